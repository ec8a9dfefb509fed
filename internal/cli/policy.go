package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/disk"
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
		Use:     "test",
		Short:   "Run the policy's [[test]] tables",
		Args:    takes(0, 0),
		Example: "  toolgrade policy test",
		Long: "Run the policy's [[test]] tables. It runs no tool, starts no server and reads no ledger:\n" +
			"a script is known by its manifest, as Declared, unless the test supposes otherwise.",
		RunE: func(*cobra.Command, []string) error { return a.testPolicy() },
	}, a.diffCommand())
}

func (a *app) testPolicy() error {
	places, err := workspace.Locate(workspace.Find(a.dir), "")
	if err != nil {
		return err
	}
	c, err := places.Load()
	if err != nil {
		return err
	}
	p, err := policy.Watch(places.Root, places.Path(workspace.PolicyFile), places.State.OperatorPolicy())
	if err != nil {
		return err
	}
	var known []gate.Tool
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
	if failures > 0 {
		return hint.Wrap(failed("%d of %s failed", failures, count(len(results), "test")), "correct the rule or the test")
	}
	fmt.Println(count(len(results), "test"), "passed")
	return nil
}
