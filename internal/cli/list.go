package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// printTools says whether each prompts, unless forecast is nil.
func printTools(
	standings []foundry.Standing, problems []contract.Problem, forecast *setup.Forecast, asJSON bool,
) error {
	t := table{{"TOOL", "CLAIMS", "PROVENANCE", "RISK", "DISPATCH", "PROMPTS", "NEXT"}}
	tools := []json.RawMessage{}
	for _, s := range standings {
		c := s.Tool.Contract()
		claim := "-"
		if c.Claims().ReadOnly == contract.Yes {
			claim = "read-only"
		}
		var verdicts []setup.Verdict
		if forecast != nil {
			verdicts = forecast.Of(s, nil)
			s.Next = forecast.Next(s)
		}
		t.add(c.Name(), claim, provenanceOf(s), c.Risk().String(), dispatching(s), prompting(verdicts), s.Next)
		tools = append(tools, withVerdicts(s, verdicts))
	}
	if asJSON {
		return printJSON(struct {
			Tools    []json.RawMessage  `json:"tools"`
			Problems []contract.Problem `json:"problems"`
		}{tools, orEmpty(problems)}, "  ")
	}
	if forecast == nil {
		column := slices.Index(t[0], "PROMPTS")
		for i := range t {
			t[i] = slices.Delete(t[i], column, column+1)
		}
	}
	defer warn(problems)
	return t.print()
}

// prompting names the clients that prompt, unless all or none do.
func prompting(verdicts []setup.Verdict) string {
	var asking []string
	for _, v := range verdicts {
		if v.Prompts && len(verdicts) == 1 {
			return "yes"
		} else if v.Prompts {
			asking = append(asking, v.Client.Name)
		}
	}
	switch {
	case !slices.ContainsFunc(verdicts, func(v setup.Verdict) bool { return !v.Refused }):
		return "refused"
	case len(asking) == 0:
		return "no"
	case len(asking) == len(verdicts):
		return "yes"
	}
	return "in " + strings.Join(asking, ", ")
}

// withVerdicts returns a standing's JSON with whether any client prompts, and what each does.
func withVerdicts(s foundry.Standing, verdicts []setup.Verdict) json.RawMessage {
	data, _ := s.MarshalJSON() // it has only text and numbers
	if verdicts == nil {
		return data
	}
	prompts := slices.ContainsFunc(verdicts, func(v setup.Verdict) bool { return v.Prompts })
	members, _ := rawjson.Split(data)
	inClients, _ := json.Marshal(clientsJSON(verdicts))
	return members.With("prompts", strconv.AppendBool(nil, prompts)).With("clients", inClients).JSON()
}

// A clientJSON is what one client does with a call.
type clientJSON struct {
	Client string `json:"client"`
	Does   string `json:"does"` // "runs", "prompts" or "refuses"
	Why    string `json:"why"`
}

func clientsJSON(verdicts []setup.Verdict) []clientJSON {
	all := []clientJSON{}
	for _, v := range verdicts {
		if v.Client == nil {
			continue
		}
		one := clientJSON{Client: v.Client.Name, Does: "runs", Why: v.Why}
		switch {
		case v.Refused:
			one.Does = "refuses"
		case v.Prompts:
			one.Does = "prompts"
		}
		all = append(all, one)
	}
	return all
}

func provenanceOf(s foundry.Standing) string {
	level := s.Tool.Contract().Provenance().String()
	switch {
	case s.Status == foundry.Declared && s.DefinitionSigned:
		return level + " (pinned)"
	case s.Status == foundry.Declared:
		return level
	case s.Status != foundry.Enabled || s.Withheld != nil:
		return level + " (" + string(s.Status) + ")"
	case s.Confined && s.Tool.Reach().Network != contract.NetworkNone:
		return level + " (confined, network " + s.Tool.Reach().Network.String() + ")"
	case s.Confined:
		return level + " (confined)"
	}
	return level + " (unconfined)"
}

func dispatching(s foundry.Standing) string {
	switch {
	case s.Withheld != nil:
		return "withheld"
	case s.Tool.Contract().TrustedReadOnly():
		return "concurrent"
	}
	return "serial"
}

func claims(c contract.Claims) string {
	list := []string{
		"read_only " + c.ReadOnly.String(), "idempotent " + c.Idempotent.String(),
		"destructive " + c.Destructive.String(), "open_world " + c.OpenWorld.String(),
	}
	if c.Risk != 0 {
		list = append(list, "risk "+c.Risk.String())
	}
	if c.SpeculationSafe {
		list = append(list, "speculation_safe")
	}
	if c.RequiresApproval {
		list = append(list, "requires_approval")
	}
	return strings.Join(list, ", ")
}

// survey refuses when the ledger can't be read, since a list would then be a guess.
func survey(
	ctx context.Context, w *toolgrade.Workspace, readOnly bool,
) ([]foundry.Standing, []contract.Problem, error) {
	if _, err := w.Foundry().Ledger().View(); err != nil {
		return nil, nil, err
	}
	standings, problems := w.Foundry().Survey(ctx, readOnly)
	return standings, problems, ctx.Err()
}

func (a *app) listCommand() *cobra.Command {
	var readOnly, asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show each tool's claim beside the fact, whether it prompts, and the next step",
		Long: `Show each tool, with read_shell and shell if the workspace has them.

  CLAIMS      what the tool says of itself
  PROVENANCE  trusted once it is witnessed and signed for, and else declared. A tool that is changed,
              revoked or expired is withheld
  RISK        its grade, which is at least high while it is declared
  DISPATCH    concurrent for a trusted read, serial for any other, or withheld
  PROMPTS     whether a client that setup has wired asks before a call; with none, whether the policy does
  NEXT        the command that takes it a step further

A manifest, a tool or a server that can't be read is reported, and the command still exits with 0.
--json prints "tools" and "problems".`,
		Args:    takes(0, 0),
		Example: "  toolgrade list\n  toolgrade list --read-only --json",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, _ []string) error {
			standings, problems, err := a.listedAsServed(ctx, w, readOnly)
			if err != nil {
				return err
			}
			if len(standings)+len(problems) == 0 && !asJSON && !readOnly {
				defer fmt.Fprintln(os.Stderr, "toolgrade: hint: add a manifest to "+workspace.ToolsDir+
					", or servers with `toolgrade init --import FILE`")
			}
			if note := a.unboundByHide(standings); note != "" {
				defer report("note", note, "")
			}
			return printTools(standings, problems, setup.NewForecast(w.Foundry(), a.dir), asJSON)
		}),
	}
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "only the tools that a read-only view may call")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// listed returns a workspace's tools, or those of them that a read-only view may call.
func listed(
	ctx context.Context, w *toolgrade.Workspace, readOnly bool,
) ([]foundry.Standing, []contract.Problem, error) {
	standings, problems, err := survey(ctx, w, readOnly)
	if err != nil {
		return nil, nil, err
	}
	standings = append((*engine.Engine)(w.Foundry()).Shells(), standings...)
	if !readOnly {
		return standings, problems, nil
	}
	callable := map[string]bool{}
	for _, c := range w.ReadOnly().Tools(ctx) {
		callable[c.Name()] = true
	}
	isFenced := func(s foundry.Standing) bool { return !callable[s.Tool.Contract().Name()] }
	return slices.DeleteFunc(standings, isFenced), problems, nil
}

// listedAsServed is [listed], with each server's tools from the workspace that [app.openFor] gives it.
func (a *app) listedAsServed(
	ctx context.Context, w *toolgrade.Workspace, readOnly bool,
) ([]foundry.Standing, []contract.Problem, error) {
	here, problems, err := listed(ctx, w, readOnly)
	_, servers := a.servedFromMain()
	if err != nil || servers == nil {
		return here, problems, err
	}
	main, err := a.openFor(ctx, servers)
	if err != nil {
		return nil, nil, err
	}
	defer main.Close()
	there, _, err := listed(ctx, main, readOnly)
	runsThere := func(s foundry.Standing) bool { return slices.Contains(servers, gate.Describe(s.Tool).Server) }
	runsHere := func(s foundry.Standing) bool { return !runsThere(s) }
	return append(slices.DeleteFunc(here, runsThere), slices.DeleteFunc(there, runsHere)...), problems, err
}

// unboundByHide returns a note on the tools that the workspace's hide does not bind, or "".
func (a *app) unboundByHide(standings []foundry.Standing) string {
	const most = 8
	var names []string
	for _, s := range standings {
		if !s.Tool.Confined() && s.Withheld == nil {
			names = append(names, s.Tool.Contract().Name())
		}
	}
	config, err := workspace.Load(workspace.Find(a.dir))
	if len(names) == 0 || err != nil || len(config.Hide) == 0 {
		return ""
	}
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more, for which `list --json` has confined false", len(names)-most))
	}
	return "hide does not bind the tools that run unconfined: " + strings.Join(names, ", ")
}
