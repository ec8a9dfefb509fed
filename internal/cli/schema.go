package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/internal/editor"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (a *app) schemaCommand() *cobra.Command {
	var write bool
	cmd := &cobra.Command{
		Use:   "schema manifest|config|policy",
		Short: "Print the JSON Schema of a file, for an editor",
		Args:  takes(0, 1),
		Long: "Print the JSON Schema of a file, for an editor. init keeps a copy of each in " +
			workspace.SchemasDir + ",\nand the files that it writes point there.",
		Example:   "  toolgrade schema policy\n  toolgrade schema --write",
		ValidArgs: []string{string(editor.Manifest), string(editor.Config), string(editor.Policy)},
		RunE: func(_ *cobra.Command, args []string) error {
			const usage = "name one of manifest, config and policy, or give --write alone"
			switch {
			case write && len(args) == 0:
				return a.writeSchemas()
			case write || len(args) == 0:
				return hint.Wrap(errors.New("schema takes either a kind of file or --write"), usage)
			}
			schema := editor.Kind(args[0]).Schema()
			if schema == nil {
				return hint.Wrap(fmt.Errorf("there is no schema of %.80q", args[0]), usage)
			}
			_, err := os.Stdout.Write(schema)
			return err
		},
	}
	cmd.Flags().BoolVar(&write, "write", false, "bring the workspace's copies up to date, and change nothing else")
	return cmd
}

// writeSchemas does without init, which would also record the servers and the policy as shown.
func (a *app) writeSchemas() error {
	places, _, err := a.load()
	if err != nil {
		return err
	}
	wrote, err := editor.Write(places, editor.Due(places, workspace.SchemaLine))
	printEach("wrote", wrote)
	return err
}
