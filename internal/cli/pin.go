package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

func (a *app) pinCommand() *cobra.Command {
	var key, digest string
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "pin SERVER",
		Short:             "Sign the definitions of a server's Declared tools",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames,
		Long: `Sign the definitions of the tools that stay Declared, a remote server's above all. One that
then changes is withheld, and so is a new one, until the server is pinned again. It makes
nothing Trusted.`,
		Example: "  toolgrade pin github\n" +
			"  toolgrade pin github --json\n" +
			"  toolgrade pin github --digest sha256:…",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) error {
			d, err := w.Foundry().Definitions(ctx, args[0])
			if err != nil {
				return err
			}
			if len(d.Tools) == 0 {
				err := fmt.Errorf("the server %s has no Declared tool to pin", d.Server)
				return hint.Wrap(hint.Mark(err, foundry.ErrRefused), "see its tools with `toolgrade list`")
			}
			if asJSON && digest == "" {
				return printDefinitionsJSON(d, false)
			}
			if !asJSON {
				printDefinitions(d)
			}
			if err := agreeToSign(ctx, "pin "+d.Server, d.Digest, digest); err != nil {
				return err
			}
			signer, err := a.signer(ctx, w.Foundry().Ledger(), key)
			if err != nil {
				return err
			}
			if err := w.Foundry().SignDefinitions(ctx, d.Server, signer, d.Digest); err != nil {
				return err
			}
			if asJSON {
				return printDefinitionsJSON(d, true)
			}
			for _, c := range d.Tools {
				fmt.Println("pinned", text.Line(c.Name()))
			}
			return nil
		}),
	}
	keyFlag(cmd, &key)
	cmd.Flags().StringVar(&digest, "digest", "", "sign with no prompt, if `D` is still the digest")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON; with no --digest, sign nothing")
	return cmd
}

func printDefinitions(d foundry.Definitions) {
	fmt.Println("Definitions of", d.Server)
	field("changed", d.Changes...)
	field("not pinned", "what the tools do: they stay Declared")
	for _, c := range d.Tools {
		fmt.Println("\n" + text.Line(c.Name()))
		field("description", strings.Split(c.Description(), "\n")...) // all of it, since a model reads all of it
		field("claims", claims(c.Claims()))
		field("input", string(c.Spec().Input))
	}
	fmt.Printf("\ndigest %s\n", d.Digest)
}

func printDefinitionsJSON(d foundry.Definitions, signed bool) error {
	type toolJSON struct {
		Name        string `json:"name"`
		Description string `json:"description"`
	}
	var tools []toolJSON
	for _, c := range d.Tools {
		tools = append(tools, toolJSON{c.Name(), c.Description()})
	}
	return printJSON(struct {
		Name    string     `json:"name"`
		Digest  string     `json:"digest"`
		Signed  bool       `json:"signed"`
		Changes []string   `json:"changes"`
		Tools   []toolJSON `json:"tools"`
	}{d.Server, d.Digest, signed, orEmpty(d.Changes), tools}, "  ")
}
