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
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/editor"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/provenance"
)

func (a *app) lintCommand() *cobra.Command {
	var asJSON bool
	var builtins []string
	cmd := &cobra.Command{
		Use:   "lint [FILE]",
		Short: "Check a workspace, one of its files or a saved tools/list",
		Args:  takes(0, 1),
		Long: "Check a workspace, or one file: a policy, a config, a manifest or a saved tools/list.\n" +
			"It exits with 1 on errors, and 0 on warnings.",
		Example: "  toolgrade lint\n" +
			"  toolgrade lint --builtin read_file,run_tests\n" +
			"  toolgrade lint policy.toml\n" +
			"  toolgrade lint tools.json --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			var findings []contract.Problem
			var err error
			if len(args) == 0 {
				findings, err = a.lintWorkspace(cmd.Context(), builtins)
			} else {
				findings, err = a.lintFile(cmd.Context(), args[0], builtins)
				if _, isLocated := errors.AsType[*tomlfile.Error](err); isLocated {
					findings = []contract.Problem{workspace.ProblemIn(args[0], err, hint.Terminal)}
					err = nil
				}
			}
			if err != nil {
				return err
			}
			return printFindings(findings, asJSON)
		},
	}
	cmd.Flags().StringSliceVar(&builtins, "builtin", nil,
		"the `NAMES` of tools that a Go host supplies, so that rules for them count as matching")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) lintWorkspace(ctx context.Context, builtins []string) (findings []contract.Problem, _ error) {
	w, err := a.open(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	standings, problems, err := survey(ctx, w, false)
	if err != nil {
		return nil, err
	}
	for _, s := range standings {
		findings = append(findings, lint.Check(s.Source, s.Tool.Contract())...)
	}
	return slices.Concat(
		findings,
		lint.Count(workspace.File, len(standings)+len(builtins)),
		w.Policy().Lint(knownTools(w, standings, builtins), contractsOf(standings)...),
		editor.Stale((*engine.Engine)(w.Foundry()).Places()),
		problems,
	), nil
}

// knownTools never returns nil, which to Lint means that the tools are not known.
func knownTools(w *toolgrade.Workspace, standings []foundry.Standing, builtins []string) []gate.Tool {
	known := describeBuiltins(builtins)
	for _, s := range slices.Concat(standings, (*engine.Engine)(w.Foundry()).Shells()) {
		known = append(known, gate.Describe(s.Tool))
	}
	return append([]gate.Tool{}, known...)
}

func contractsOf(standings []foundry.Standing) (contracts []contract.ToolContract) {
	for _, s := range standings {
		contracts = append(contracts, s.Tool.Contract())
	}
	return contracts
}

// describeBuiltins gives each the lowest risk, so that no ceiling hides a way round a rule.
func describeBuiltins(names []string) (tools []gate.Tool) {
	for _, name := range names {
		name = strings.TrimSpace(name)
		tools = append(tools, gate.Tool{Name: name, Provenance: provenance.Trusted, Risk: contract.Low, Builtin: true})
	}
	return tools
}

func (a *app) lintFile(ctx context.Context, name string, builtins []string) (findings []contract.Problem, _ error) {
	data, err := readInput(a.file(name))
	if err != nil {
		return nil, err
	}
	switch kind := editor.KindOf(name, data); {
	case kind == editor.Policy:
		return a.lintPolicy(ctx, name, data, builtins)
	case len(builtins) > 0:
		err := fmt.Errorf("--builtin is for a policy, and %s is none", name)
		return nil, hint.Wrap(err, "leave out one of the two")
	case kind == editor.Config:
		return nil, workspace.CheckFile(name, data)
	}
	tools, problems, err := decodeTools(a.file(name), "", data)
	if err != nil {
		return nil, err
	}
	for _, c := range tools {
		findings = append(findings, lint.Check(name, c)...)
	}
	return append(findings, problems...), nil
}

// lintPolicy checks a policy against the workspace's tools, if there is a workspace.
func (a *app) lintPolicy(ctx context.Context, name string, data []byte, builtins []string) ([]contract.Problem, error) {
	p, err := policy.Parse(workspace.Find(a.dir), name, data)
	if err != nil {
		return nil, err
	}
	if !a.hasWorkspace() {
		if len(builtins) == 0 {
			report("warning", "there is no workspace here, so the names of tools are not checked", "")
		}
		return p.Lint(describeBuiltins(builtins)), nil
	}
	w, err := a.open(ctx)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if a.isOwnPolicy(name) {
		p = w.Policy() // which has the operator's too
	}
	standings, problems, err := survey(ctx, w, false)
	for _, problem := range problems { // which may be why a name is not known
		report("warning", problem.Source+": "+problem.Message, problem.Hint)
	}
	return p.Lint(knownTools(w, standings, builtins), contractsOf(standings)...), err
}

func printFindings(findings []contract.Problem, asJSON bool) error {
	faults := 0
	for _, f := range findings {
		if f.Severity == contract.SeverityError {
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
