package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (a *app) revokeCommand() *cobra.Command {
	var key string
	var toDeclared bool
	cmd := &cobra.Command{
		Use:   "revoke NAME|SERVER",
		Short: "Withhold a tool, from its next call on",
		Long: `Withhold a tool, or a server's signed tools, from the next call on, also in processes that are running.
This needs no key. It says which of a server's tools stay callable: deny those in the policy.

The tool comes back when it is adopted and enabled again, or as a declared one with --to-declared.`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames,
		Example:           "  toolgrade revoke todo_scan\n  toolgrade revoke todo_scan --to-declared",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) error {
			if !toDeclared {
				names, err := w.Foundry().Revoke(ctx, args[0])
				printEach("revoked", names)
				if err == nil {
					printCallable(ctx, (*engine.Engine)(w.Foundry()), args[0])
				}
				return err
			}
			signer, err := a.signerWithNoReview(ctx, w.Foundry().Ledger(), key)
			if err != nil {
				return err
			}
			names, err := w.Foundry().Declare(ctx, args[0], signer)
			printEach("returned to declared:", names)
			return err
		}),
	}
	cmd.Flags().BoolVar(&toDeclared, "to-declared", false, "sign its return to Declared, so that it can be called again")
	keyFlag(cmd, &key)
	return cmd
}

// printCallable says which tools of a server a revocation has left, since it ends only what the ledger knows.
func printCallable(ctx context.Context, e *engine.Engine, name string) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	names, err := e.Callable(ctx, name)
	switch {
	case err != nil:
		fmt.Printf("any other tool of %s stays callable, as Declared\n", name)
	case len(names) == 0:
		return
	default:
		fmt.Println("these stay callable, as Declared:", text.Line(strings.Join(names, ", ")))
	}
	fmt.Printf("to stop those too, deny %q with a rule in %s, or remove the server from %s\n",
		toolname.All(name), workspace.PolicyFile, workspace.File)
}

func printEach(done string, names []string) {
	for _, name := range names {
		fmt.Println(done, text.Line(name))
	}
}
