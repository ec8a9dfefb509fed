package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
	"github.com/toolgrade/toolgrade/mcpingest"
)

// readInput reads a file from the command line, or standard input for "-".
func readInput(path string) (data []byte, err error) {
	if path == "-" {
		data, err = limit.Read("the input", os.Stdin, limit.Message)
	} else {
		data, err = limit.ReadFile(path, limit.Message)
	}
	if err != nil {
		otherwise := hint.Wrap(err, "name a file, such as a manifest or one that holds a tools/list result")
		return nil, hint.With(otherwise, hint.Of(err))
	}
	return data, nil
}

// decodeTools reads a manifest or a saved tools/list. The error is for a file that is neither.
func decodeTools(path, server string, data []byte) ([]contract.ToolContract, []contract.Problem, error) {
	start, _ := text.Decode(data[:min(len(data), 4096)]) // the decoders report a bad encoding
	ext := strings.ToLower(filepath.Ext(path))
	looksLikeJSON := ext == ".json" || bytes.HasPrefix(bytes.TrimSpace(start), []byte("{"))
	if ext == ".toml" || !looksLikeJSON {
		m, err := manifest.Decode(path, data)
		return []contract.ToolContract{m.Contract}, nil, err
	}
	tools, left, err := mcpingest.Decode(server, data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	var problems []contract.Problem
	for _, p := range left {
		p.Source = path
		problems = append(problems, p)
	}
	return tools, problems, nil
}

func (a *app) inspectCommand() *cobra.Command {
	var server string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Grade a saved tools/list or a manifest; run nothing",
		Args:  takes(1, 1),
		Long: "Grade a saved tools/list or a manifest. It needs no workspace and runs nothing, so each\n" +
			"digest covers the contract alone. FILE may be - for standard input.",
		Example: "  toolgrade inspect tools.json --server github\n" +
			"  toolgrade inspect .toolgrade/tools/todo-scan.toml --json",
		RunE: func(_ *cobra.Command, args []string) error {
			if server != "" {
				if err := workspace.CheckServerName(server); err != nil {
					return err
				}
			}
			data, err := readInput(a.file(args[0]))
			if err != nil {
				return err
			}
			tools, problems, err := decodeTools(a.file(args[0]), server, data)
			if err != nil {
				return err
			}
			standings := make([]foundry.Standing, len(tools))
			for i, c := range tools {
				standings[i] = foundry.Standing{
					Tool: contract.Bind(c, nil), Source: args[0], Status: foundry.Declared, Digest: c.Provenance().Digest(),
				}
			}
			return printTools(standings, problems, nil, asJSON)
		},
	}
	cmd.Flags().StringVar(&server, "server", "", "name the tools as those of the server `NAME`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
