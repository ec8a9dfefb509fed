package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

func (a *app) gcCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "gc",
		Short:   "Remove the code and packages that nothing refers to, and the shell's caches",
		Args:    takes(0, 0),
		Example: "  toolgrade gc",
		Long: `Remove, from the state folder, each copy of code, installed package and witness's report that
no project's enablement or last adoption refers to. A folder that may hold a tool's data is
named, and left. It also removes each cache of the shell that no command is using.`,
		RunE: a.inWorkspace(func(_ context.Context, w *toolgrade.Workspace, _ []string) error {
			pruned, err := w.Foundry().Prune()
			if pruned.Busy {
				err = errors.Join(failed("an adoption is under way, so nothing is removed"), err)
				return hint.Wrap(err, "run `toolgrade gc` again when it has ended")
			}
			fmt.Printf("removed %s, %.1f MB\n", count(pruned.Removed, "folder"), float64(pruned.Bytes)/1e6)
			for _, dir := range pruned.Left {
				fmt.Printf("left %s: it is not used, but may hold a tool's data; remove it yourself\n", text.Line(dir))
			}
			return err
		}),
	}
}
