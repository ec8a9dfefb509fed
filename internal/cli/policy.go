package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/editor"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/manifest"
)

func (a *app) policyCommand() *cobra.Command {
	return group("policy", "Work with the policy", &cobra.Command{
		Use:     "test [FILE]",
		Short:   "Run the policy's [[test]] tables",
		Args:    takes(0, 1),
		Example: "  toolgrade policy test\n  toolgrade policy test edited.toml",
		Long: `Run the policy's [[test]] tables. It runs no tool, starts no server and reads no ledger, so
it supposes that a tool is Declared unless the test says otherwise, and prints what it supposed.

FILE, or - for standard input, is read without the operator's policy, and needs no workspace.`,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || a.isOwnPolicy(args[0]) {
				return a.testOwnPolicy()
			}
			return a.testPolicyFile(args[0])
		},
	}, a.diffCommand())
}

// load reads the workspace's config, and starts nothing.
func (a *app) load() (workspace.Places, *workspace.Config, error) {
	places, err := workspace.Locate(workspace.Find(a.dir), "")
	if err != nil {
		return places, nil, err
	}
	config, err := places.Load()
	return places, config, err
}

// hasWorkspace reports whether there is a config, even one that does not load.
func (a *app) hasWorkspace() bool {
	_, err := workspace.Load(workspace.Find(a.dir))
	return !errors.Is(err, fs.ErrNotExist)
}

// isOwnPolicy reports whether a file from the command line is the workspace's policy.
func (a *app) isOwnPolicy(name string) bool {
	if !a.hasWorkspace() {
		return false
	}
	places, err := workspace.Locate(workspace.Find(a.dir), "")
	if err != nil {
		return false
	}
	own, ownErr := os.Stat(places.Path(workspace.PolicyFile))
	named, err := os.Stat(a.file(name))
	return ownErr == nil && err == nil && os.SameFile(own, named)
}

func (a *app) testOwnPolicy() error {
	places, config, err := a.load()
	if err != nil {
		return err
	}
	p, err := policy.Watch(places.Root, places.Path(workspace.PolicyFile), places.State.OperatorPolicy())
	if err != nil {
		return err
	}
	for _, stale := range editor.Stale(places) {
		report("warning", stale.Message, stale.Hint)
	}
	return runTests(p, configuredTools(places, config))
}

func (a *app) testPolicyFile(name string) error {
	p, err := readPolicy(workspace.Find(a.dir), name, a.file(name))
	if err != nil {
		return err
	}
	if !a.hasWorkspace() {
		return runTests(p, nil)
	}
	places, config, err := a.load()
	if err != nil {
		return err
	}
	return runTests(p, configuredTools(places, config))
}

// configuredTools returns what the workspace's files alone say of its tools.
func configuredTools(places workspace.Places, c *workspace.Config) (known []gate.Tool) {
	for _, dir := range c.ToolDirs {
		files, _ := workspace.Manifests(disk.From(places.Root, dir)) // list and lint report what can't be read
		for _, file := range files {
			data, _ := limit.ReadFile(file, limit.File)
			if m, err := manifest.Decode(file, data); err == nil {
				script := gate.Describe(contract.Bind(m.Contract, nil))
				script.Starts = m.Process.ScriptStarts(&launch.Vars{Workspace: places.Root})
				known = append(known, script)
			}
		}
	}
	for _, s := range c.Servers { // no server is asked for its tools, so one stands for them all
		known = append(known, gate.Tool{Name: toolname.Join(s.Name, "*"), Server: s.Name, Starts: s.Starts(places.Root)})
	}
	return append(known, engine.DescribeShells(c.Shell)...)
}

func runTests(p *policy.Policy, known []gate.Tool) error {
	results, err := p.Test(known)
	if err != nil {
		return err
	}
	failures := 0
	for _, r := range results {
		if !r.Passed() {
			failures++
			want := gate.Decision{Effect: r.Want, EveryTime: r.WantEveryTime == contract.Yes}
			fmt.Printf("FAIL %s: %s: expected %s, got %s\n",
				r.Source, text.Line(r.Request.Tool.Name), answerOf(want), answerOf(r.Got.Decision))
			explained(r.Request.Tool.Name, r.Got.Decision, r.Got).print()
		}
	}
	printSupposed(results, known)
	if failures > 0 {
		return hint.Wrap(failed("%d of %s failed", failures, count(len(results), "test")), "correct the rule or the test")
	}
	fmt.Println(count(len(results), "test"), "passed")
	return nil
}

// printSupposed says what the answers rest on. With no ledger, only a built-in is known as it really is.
func printSupposed(results []policy.TestResult, known []gate.Tool) {
	isKnown := map[string]bool{}
	for _, tool := range known {
		isKnown[tool.Name] = true
	}
	byFacts := map[string][]string{}
	var strangers []string
	for _, r := range results {
		supposed := r.Supposed
		if !r.Request.Tool.Builtin {
			supposed = append(supposed, r.Request.Tool)
		}
		for _, tool := range supposed {
			facts := factsOf(tool)
			byFacts[facts] = append(byFacts[facts], tool.Name)
			if !isKnown[tool.Name] && tool.Server == "" {
				strangers = append(strangers, tool.Name)
			}
		}
		// Enabling a tool takes labels from it, so a flow rule that holds here may not hold for the real one.
		for earlier := range r.Request.Session.Uses() {
			if labels := labelsOf(earlier.Labels); labels != "" {
				facts := labels + " in a session"
				byFacts[facts] = append(byFacts[facts], earlier.Name)
			}
		}
	}
	list := func(names []string) string {
		slices.Sort(names)
		return text.Line(strings.Join(slices.Compact(names), ", "))
	}
	for _, facts := range slices.Sorted(maps.Keys(byFacts)) {
		fmt.Printf("supposed %s: %s\n", facts, list(byFacts[facts]))
	}
	if strangers != nil {
		fmt.Printf("not known here: %s. A Go host's own tools may get other answers; its TestPolicy gives those\n",
			list(strangers))
	}
}

func labelsOf(l gate.Labels) string {
	var names []string
	if l.Private {
		names = append(names, "private")
	}
	if l.Untrusted {
		names = append(names, "untrusted")
	}
	if l.Sends {
		names = append(names, "sends")
	}
	return strings.Join(names, ", ")
}

func factsOf(tool gate.Tool) string {
	facts := []string{tool.Provenance.String()}
	if tool.Builtin {
		facts = append(facts, "built in")
	}
	if tool.TrustedReadOnly {
		facts = append(facts, "read-only")
	}
	if tool.Confined {
		facts = append(facts, "confined")
	}
	return strings.Join(append(facts, "risk "+tool.Risk.String()), ", ")
}
