package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func printTools(standings []foundry.Standing, problems []contract.Problem, asJSON bool) error {
	if asJSON {
		return printJSON(struct {
			Tools    []foundry.Standing `json:"tools"`
			Problems []contract.Problem `json:"problems"`
		}{orEmpty(standings), orEmpty(problems)}, "  ")
	}
	t := table{{"TOOL", "CLAIMS", "PROVENANCE", "RISK", "DISPATCH", "NEXT"}}
	for _, s := range standings {
		c := s.Tool.Contract()
		claim := "-"
		if c.Claims().ReadOnly == contract.Yes {
			claim = "read-only"
		}
		t.add(c.Name(), claim, provenance(s), c.Risk().String(), dispatching(s), s.Next)
	}
	defer warn(problems)
	return t.print()
}

func provenance(s foundry.Standing) string {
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
		Use:     "list",
		Short:   "Show each tool's claim beside the fact, and the next step",
		Args:    takes(0, 0),
		Example: "  toolgrade list\n  toolgrade list --read-only --json",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, _ []string) error {
			standings, problems, err := survey(ctx, w, readOnly)
			if err != nil {
				return err
			}
			if readOnly {
				set := map[string]bool{}
				for _, c := range w.ReadOnly().Tools(ctx) {
					set[c.Name()] = true
				}
				standings = slices.DeleteFunc(standings, func(s foundry.Standing) bool { return !set[s.Tool.Contract().Name()] })
			} else if len(standings)+len(problems) == 0 && !asJSON {
				defer fmt.Fprintln(os.Stderr, "toolgrade: hint: add a manifest to "+workspace.ToolsDir+
					", or servers with `toolgrade init --import FILE`")
			}
			if note := a.unboundByHide(standings); note != "" {
				defer report("note", note, "")
			}
			return printTools(standings, problems, asJSON)
		}),
	}
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "only the tools that a read-only view may call")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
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
