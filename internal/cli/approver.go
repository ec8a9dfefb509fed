package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/cli/keys"
)

func (a *app) approverCommand() *cobra.Command {
	var key string
	change := func(kind ledger.Kind, done string) runE {
		return onLedger(func(ctx context.Context, l *ledger.Ledger, args []string) error {
			e := ledger.Entry{Kind: kind}
			view, err := l.View()
			if err != nil {
				return err
			}
			isNamed := func(k ssh.PublicKey) bool { return ssh.FingerprintSHA256(k) == args[0] }
			if i := slices.IndexFunc(view.Approvers(), isNamed); i >= 0 {
				e.Key = view.Approvers()[i]
			} else if e.Key, err = keys.Public(a.file(args[0])); err != nil {
				return err
			}
			e.Comment = keys.Comment(a.file(args[0]))
			signer, err := a.signerWithNoReview(ctx, l, key)
			if err == nil {
				_, err = l.Append(ctx, e, signer)
			}
			if err == nil {
				fmt.Printf(done+"\n", ssh.FingerprintSHA256(e.Key))
			}
			return err
		})
	}
	add := &cobra.Command{
		Use:     "add KEY.pub",
		Short:   "Sign for another approver",
		Long:    `Let another OpenSSH key sign. A key that is already an approver signs for it.`,
		Args:    takes(1, 1),
		Example: "  toolgrade approver add colleague.pub",
		RunE:    change(ledger.AddApprover, "added %s"),
	}
	remove := &cobra.Command{
		Use:   "remove KEY.pub|FINGERPRINT",
		Short: "Remove an approver, and withhold what that key enabled",
		Long: `Remove an approver. Its grants end, and each tool that it enabled is withheld until it is adopted and
enabled again. "toolgrade approver list" shows the fingerprints.`,
		Args:    takes(1, 1),
		Example: "  toolgrade approver remove SHA256:…",
		RunE: change(ledger.RemoveApprover, "removed %s: its grants have ended, "+
			"and the tools that it enabled are withheld until they are adopted and enabled again"),
	}
	keyFlag(add, &key)
	keyFlag(remove, &key)
	return group("approver", "List, add or remove the keys that may sign", &cobra.Command{
		Use:     "list",
		Short:   "List the keys that may sign",
		Args:    takes(0, 0),
		Example: "  toolgrade approver list",
		RunE:    onLedger(listApprovers),
	}, add, remove)
}

func listApprovers(_ context.Context, l *ledger.Ledger, _ []string) error {
	view, err := l.View()
	if err != nil {
		return err
	}
	comments := map[string]string{}
	for e, err := range view.Entries(ledger.AddApprover) {
		if err == nil && comments[ssh.FingerprintSHA256(e.Key)] == "" {
			comments[ssh.FingerprintSHA256(e.Key)] = e.Comment
		}
	}
	var t table
	for _, k := range view.Approvers() {
		t.add(ssh.FingerprintSHA256(k), k.Type(), comments[ssh.FingerprintSHA256(k)])
	}
	return t.print()
}
