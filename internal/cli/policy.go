package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/lint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

func (a *app) policyCommand() *cobra.Command {
	return group("policy", "Work with the policy", &cobra.Command{
		Use: "test", Short: "Run the policy's [[test]] tables", Args: takes(0, 0), Example: "  toolgrade policy test",
		Long: "Run the policy's [[test]] tables. It runs no tool, starts no server and reads no ledger:\na script is known by its manifest, as Declared, unless the test supposes otherwise.",
		RunE: func(*cobra.Command, []string) error { return a.testPolicy() },
	}, a.diffCommand())
}

func (a *app) testPolicy() error {
	places, err := workspace.Locate(workspace.Find(a.dir), "")
	if err != nil {
		return err
	}
	c, err := workspace.Load(places.Root)
	if err != nil {
		return err
	}
	p, err := policy.Watch(places.Root, filepath.FromSlash(workspace.PolicyFile), places.State.OperatorPolicy())
	if err != nil {
		return err
	}
	var known []gate.Tool
	for _, dir := range c.ToolDirs {
		files, _ := workspace.Manifests(disk.From(places.Root, dir)) // list and lint report what can't be read
		for _, file := range files {
			data, _ := limit.ReadFile(file, limit.File)
			if m, err := manifest.Decode(file, data); err == nil {
				known = append(known, gate.Describe(contract.Bind(m.Contract, nil)))
			}
		}
	}
	results, err := p.Test(known)
	if err != nil {
		return err
	}
	failures := 0
	for _, r := range results {
		if !r.Passed() {
			failures++
			fmt.Printf("FAIL %s: %s: expected %s, got %s\n", r.Source, text.Line(r.Request.Tool.Name), answerOf(gate.Decision{Effect: r.Want, EveryTime: r.WantEveryTime == contract.Yes}), answerOf(r.Got.Decision))
			explained(r.Request.Tool.Name, r.Got.Decision, r.Got).print()
		}
	}
	if failures > 0 {
		return hint.Wrap(failed("%d of %s failed", failures, count(len(results), "test")), "correct the rule or the test")
	}
	fmt.Println(count(len(results), "test"), "passed")
	return nil
}

func (a *app) lintCommand() *cobra.Command {
	var asJSON bool
	var builtins []string
	cmd := &cobra.Command{
		Use: "lint [FILE]", Short: "Check a workspace, a manifest or a saved tools/list", Args: takes(0, 1),
		Long:    "Check a workspace, a manifest or a saved tools/list. It exits with 1 on errors, and 0 on warnings.",
		Example: "  toolgrade lint\n  toolgrade lint --builtin read_file,run_tests\n  toolgrade lint tools.json --json",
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
			if p, ok := located(err); ok {
				tools, problems = nil, []contract.Problem{p}
			} else if err != nil {
				return err
			}
			var findings []contract.Problem
			for _, c := range tools {
				findings = append(findings, lint.Check(args[0], c)...)
			}
			return printFindings(findings, problems, asJSON)
		},
	}
	cmd.Flags().StringSliceVar(&builtins, "builtin", nil, "the `NAMES` of tools that a Go host supplies, so that rules for them count as matching")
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
		findings, known = append(findings, lint.Check(s.Source, s.Tool.Contract())...), append(known, gate.Describe(s.Tool))
	}
	findings = append(findings, lint.Count(workspace.File, len(standings)+len(builtins))...)
	for _, name := range builtins {
		known = append(known, gate.Tool{Name: strings.TrimSpace(name)})
	}
	for _, f := range w.Policy().Lint(known) {
		findings = append(findings, contract.Problem{Severity: contract.Warning, Source: f.Source, Message: f.Message, Hint: f.Hint})
	}
	return printFindings(findings, problems, asJSON)
}

func printFindings(findings []contract.Problem, problems []contract.Problem, asJSON bool) error {
	for _, p := range problems {
		findings = append(findings, contract.Problem{Severity: contract.Error, Source: p.Source, Message: p.Message, Hint: p.Hint})
	}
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
