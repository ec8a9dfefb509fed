package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

func (a *app) enableCommand() *cobra.Command {
	var key, risk, expires, digest string
	var all bool
	var terms foundry.Terms
	cmd := &cobra.Command{
		Use:   "enable NAME|SERVER... | --all",
		Short: "Review adoptions, and sign them",
		Long: `Show the review of what adopt has witnessed, and sign it. A tool is then trusted until its code or its
definition changes, it is revoked, or it expires. From then on it is withheld.

With no terminal, give --digest the digest that "toolgrade adopt --json" prints.`,
		Args:              namesOrAll(&all),
		ValidArgsFunction: a.completeSeveral,
		Example: "  toolgrade enable todo_scan\n" +
			"  toolgrade enable --all\n" +
			"  toolgrade enable fs --expires 30d --digest sha256:…",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, names []string) (err error) {
			if terms.Expires, err = expiry(expires); err != nil {
				return err
			}
			if risk != "" {
				if terms.Risk, err = contract.ParseRisk(risk); err != nil {
					return err
				}
			}
			reviews, err := reviewEach(ctx, w.Foundry(), names)
			if err != nil {
				return err
			}
			for i, r := range reviews {
				if i > 0 {
					fmt.Println()
				}
				printReview(r, terms)
				if r.Digest == "" { // its review says why
					err := hint.Mark(fmt.Errorf("%s can't be enabled", text.Line(r.Name)), foundry.ErrRefused)
					return hint.Wrap(err, "run `toolgrade adopt %s`", text.Word(r.Name))
				}
			}
			if err := agreeToSign(ctx, "enable "+words(namesOf(reviews)), reviews.Digest(), digest); err != nil {
				return err
			}
			signer, err := a.signer(ctx, w.Foundry().Ledger(), key)
			if err != nil {
				return err
			}
			terms.Expires, _ = expiry(expires) // from the signing, not from the review
			for _, r := range reviews {
				terms.Digest = r.Digest
				if err := w.Foundry().Enable(ctx, r.Name, signer, terms); err != nil {
					return err
				}
				printEach("enabled", toolsOf(r))
			}
			return nil
		}),
	}
	keyFlag(cmd, &key)
	cmd.Flags().BoolVar(&all, "all", false, "enable each script and server that has a passed witness")
	cmd.Flags().StringVar(&digest, "digest", "", "sign with no prompt, if `D` is still the digest")
	cmd.Flags().BoolVar(&terms.Keep, "keep", false,
		"leave the versions that are enabled now so, for other branches and worktrees")
	cmd.Flags().StringVar(&risk, "risk", "", "sign the risk `R`: low, medium, high or destructive")
	cmd.Flags().StringVar(&expires, "expires", "", "end the enablement after `DUR`, such as 12h or 30d")
	return cmd
}

// reviewEach returns the review of each name. With no names, it returns those of all the
// scripts and servers that can be enabled.
func reviewEach(ctx context.Context, f *foundry.Foundry, names []string) (reviews foundry.Reviews, err error) {
	for _, name := range text.Distinct(names) {
		r, err := f.Review(ctx, name)
		if err != nil {
			return nil, err
		}
		reviews = append(reviews, r)
	}
	if len(names) > 0 {
		return reviews, nil
	}
	reviews, problems, err := f.ReviewAll(ctx)
	warn(problems)
	if err == nil && len(reviews) == 0 {
		err = hint.Mark(errors.New("nothing has a passed witness to enable"), foundry.ErrRefused)
		return nil, hint.Wrap(err, "run `toolgrade adopt --all`")
	}
	return reviews, err
}

func namesOf(reviews foundry.Reviews) (names []string) {
	for _, r := range reviews {
		names = append(names, r.Name)
	}
	return names
}

func toolsOf(r foundry.Review) (names []string) {
	for _, t := range r.Tools {
		names = append(names, t.Contract.Name())
	}
	return names
}
