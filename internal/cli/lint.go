package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (a *app) lintCommand() *cobra.Command {
	var asJSON bool
	var builtins []string
	cmd := &cobra.Command{
		Use:   "lint [FILE]",
		Short: "Check a workspace, a manifest or a saved tools/list",
		Args:  takes(0, 1),
		Long:  "Check a workspace, a manifest or a saved tools/list. It exits with 1 on errors, and 0 on warnings.",
		Example: "  toolgrade lint\n" +
			"  toolgrade lint --builtin read_file,run_tests\n" +
			"  toolgrade lint tools.json --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, _ []string) error {
					return lintWorkspace(ctx, w, builtins, asJSON)
				})(cmd, nil)
			}
			if len(builtins) > 0 {
				return hint.Wrap(errors.New("--builtin is for a workspace's policy, not for a file"), "leave out one of the two")
			}
			tools, problems, err := readTools(a.file(args[0]), "")
			if _, isLocated := errors.AsType[*tomlfile.Error](err); isLocated {
				tools = nil
				problems = []contract.Problem{workspace.ProblemIn(args[0], err, hint.Terminal)}
			} else if err != nil {
				return err
			}
			var findings []contract.Problem
			for _, c := range tools {
				findings = append(findings, lint.Check(args[0], c)...)
			}
			return printFindings(append(findings, problems...), asJSON)
		},
	}
	cmd.Flags().StringSliceVar(&builtins, "builtin", nil,
		"the `NAMES` of tools that a Go host supplies, so that rules for them count as matching")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func lintWorkspace(ctx context.Context, w *toolgrade.Workspace, builtins []string, asJSON bool) error {
	standings, problems, err := survey(ctx, w, false)
	if err != nil {
		return err
	}
	var findings []contract.Problem
	var known []gate.Tool
	for _, s := range standings {
		findings = append(findings, lint.Check(s.Source, s.Tool.Contract())...)
		known = append(known, gate.Describe(s.Tool))
	}
	findings = append(findings, lint.Count(workspace.File, len(standings)+len(builtins))...)
	for _, name := range builtins {
		known = append(known, gate.Tool{Name: strings.TrimSpace(name)})
	}
	return printFindings(slices.Concat(findings, w.Policy().Lint(known), problems), asJSON)
}

func printFindings(findings []contract.Problem, asJSON bool) error {
	faults := 0
	for _, f := range findings {
		if f.Severity == contract.Error {
			faults++
		}
		if f.Tool != "" {
			f.Message = f.Tool + ": " + f.Message
		}
		if !asJSON {
			fmt.Printf("%s: %s: %s\n", text.Line(f.Source), f.Severity, text.Line(f.Message))
			field("  hint", f.Hint)
		}
	}
	if asJSON {
		if err := printJSON(map[string][]contract.Problem{"findings": orEmpty(findings)}, "  "); err != nil {
			return err
		}
	}
	if faults > 0 {
		return failed("lint found %s", count(faults, "error"))
	}
	fmt.Fprintln(os.Stderr, "toolgrade: no errors,", count(len(findings), "warning"))
	return nil
}
