package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
	"github.com/toolgrade/toolgrade/mcpingest"
)

type toolJSON struct {
	Name              string          `json:"name"`
	Alias             string          `json:"alias"`
	Server            string          `json:"server,omitempty"`
	Description       string          `json:"description"`
	Provenance        string          `json:"provenance"`
	Risk              contract.Risk   `json:"risk"`
	TrustedReadOnly   bool            `json:"trusted_read_only"`
	TrustedIdempotent bool            `json:"trusted_idempotent"`
	Claims            contract.Claims `json:"claims"`
	Status            foundry.Status  `json:"status"`
	Digest            string          `json:"digest"`
	Confined          bool            `json:"confined"`
	Reach             contract.Reach  `json:"reach"`
	Pinned            bool            `json:"pinned"`
	Source            string          `json:"source"`
	Withheld          string          `json:"withheld,omitempty"`
	Changes           []string        `json:"changes,omitempty"`
	Next              string          `json:"next,omitempty"`
}

func describe(s foundry.Standing) toolJSON {
	c := s.Tool.Contract()
	t := toolJSON{
		Name: c.Name(), Alias: c.Alias(), Server: c.Server(), Description: c.Description(), Provenance: c.Provenance().String(), Risk: c.Risk(),
		TrustedReadOnly: c.TrustedReadOnly(), TrustedIdempotent: c.TrustedIdempotent(), Claims: c.Claims(),
		Status: s.Status, Digest: s.Digest, Confined: s.Confined, Reach: c.Reach(), Pinned: s.Pinned, Source: s.Source, Changes: s.Changes, Next: s.Next,
	}
	if s.Withheld != nil {
		t.Withheld = s.Withheld.Error()
	}
	return t
}

func printTools(standings []foundry.Standing, problems []contract.Problem, asJSON bool) error {
	if asJSON {
		tools := make([]toolJSON, len(standings))
		for i, s := range standings {
			tools[i] = describe(s)
		}
		return printJSON(struct {
			Tools    []toolJSON         `json:"tools"`
			Problems []contract.Problem `json:"problems"`
		}{tools, orEmpty(problems)}, "  ")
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
	case s.Status == foundry.Declared && s.Pinned:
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
	list := []string{"read_only " + c.ReadOnly.String(), "idempotent " + c.Idempotent.String(), "destructive " + c.Destructive.String(), "open_world " + c.OpenWorld.String()}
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
func survey(ctx context.Context, w *toolgrade.Workspace, readOnly bool) ([]foundry.Standing, []contract.Problem, error) {
	if _, err := w.Foundry().Ledger().View(); err != nil {
		return nil, nil, err
	}
	standings, problems := w.Foundry().Survey(ctx, readOnly)
	return standings, problems, ctx.Err()
}

func (a *app) listCommand() *cobra.Command {
	var readOnly, asJSON bool
	cmd := &cobra.Command{
		Use: "list", Short: "Show each tool's claim beside the fact, and the next step", Args: takes(0, 0),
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
				defer fmt.Fprintln(os.Stderr, "toolgrade: hint: add a manifest to "+workspace.ToolsDir+", or servers with `toolgrade init --import FILE`")
			}
			if note := unboundByHide(w.Foundry(), standings); note != "" {
				defer report("note", note, "")
			}
			return printTools(standings, problems, asJSON)
		}),
	}
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "only the tools that a read-only view may call")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) showCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "show NAME", Short: "Show one tool in full, with what has changed", Args: takes(1, 1), ValidArgsFunction: a.completeNames,
		Example: "  toolgrade show todo_scan",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) error {
			s, err := w.Foundry().Standing(ctx, args[0])
			if err != nil {
				return err
			}
			c, labels := s.Tool.Contract(), w.Policy().Labels(gate.Describe(s.Tool))
			if asJSON {
				return printJSON(struct {
					toolJSON
					Labels     []policy.Label  `json:"labels"`
					Definition json.RawMessage `json:"definition"`
				}{describe(s), labels, mcpingest.EncodeTool(c)}, "  ")
			}
			fmt.Println(text.Line(c.Name()))
			field("description", strings.Split(c.Description(), "\n")...)
			field("source", s.Source)
			field("claims", claims(c.Claims()))
			field("provenance", provenance(s))
			field("status", string(s.Status))
			field("risk", c.Risk().String())
			field("dispatch", dispatching(s))
			field("confined", fmt.Sprint(s.Confined))
			field("network", networkInWords(c.Reach().Network))
			field("writes", c.Reach().Writes.String())
			printLabels(labels)
			field("digest", s.Digest)
			if e := c.Provenance().Evidence(); e.Approver != "" {
				field("enabled", until(e.Enabled)+" by "+e.Approver)
				field("expires", until(e.Expires))
				field("witness", e.Witness)
			}
			field("input", string(c.Spec().Input))
			field("output", string(c.Spec().Output))
			field("withheld", describe(s).Withheld)
			field("changes", s.Changes...)
			field("next", s.Next)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// readTools reads a manifest or a saved tools/list. The error is for a file that is neither.
func readTools(path, server string) (tools []contract.ToolContract, problems []contract.Problem, err error) {
	if server != "" {
		if err := workspace.CheckServerName(server); err != nil {
			return nil, nil, err
		}
	}
	var data []byte
	if path == "-" {
		data, err = limit.Read("the input", os.Stdin, limit.Message)
	} else {
		data, err = limit.ReadFile(path, limit.Message)
	}
	if err != nil {
		return nil, nil, hint.Wrap(err, "%s", cmp.Or(hint.Terminal.Next(err), "name a manifest, or a file that holds a tools/list result"))
	}
	start, _ := text.Decode(data[:min(len(data), 4096)]) // the decoders report a bad encoding
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".toml" || ext != ".json" && !bytes.HasPrefix(bytes.TrimSpace(start), []byte("{")) {
		m, err := manifest.Decode(path, data)
		return []contract.ToolContract{m.Contract}, nil, err
	}
	tools, left, err := mcpingest.Decode(server, data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, p := range left {
		p.Source = path
		problems = append(problems, p)
	}
	return tools, problems, nil
}

func located(err error) (contract.Problem, bool) {
	at, ok := errors.AsType[*tomlfile.Error](err)
	if !ok {
		return contract.Problem{}, false
	}
	return contract.Problem{Source: at.Source(), Message: at.Err.Error(), Hint: hint.Terminal.Next(err)}, true
}

func (a *app) inspectCommand() *cobra.Command {
	var server string
	var asJSON bool
	cmd := &cobra.Command{
		Use: "inspect FILE", Short: "Grade a saved tools/list or a manifest; run nothing", Args: takes(1, 1),
		Long:    "Grade a saved tools/list or a manifest. It needs no workspace and runs nothing, so each\ndigest covers the contract alone. FILE may be - for standard input.",
		Example: "  toolgrade inspect tools.json --server github\n  toolgrade inspect .toolgrade/tools/todo-scan.toml --json",
		RunE: func(_ *cobra.Command, args []string) error {
			tools, problems, err := readTools(a.file(args[0]), server)
			if err != nil {
				return err
			}
			standings := make([]foundry.Standing, len(tools))
			for i, c := range tools {
				standings[i] = foundry.Standing{Tool: contract.Bind(c, nil), Source: args[0], Status: foundry.Declared, Digest: c.Provenance().Digest()}
			}
			return printTools(standings, problems, asJSON)
		},
	}
	cmd.Flags().StringVar(&server, "server", "", "name the tools as those of the server `NAME`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// networkInWords says what is enforced of a tool's network.
func networkInWords(n contract.NetworkReach) string {
	switch n {
	case contract.NetworkOpen:
		return "open: what it does through the network, to services on this machine too, is not enforced"
	case contract.NetworkListed:
		return "listed: any HTTP request, to the hosts in its egress and to no other"
	case contract.NetworkReads:
		return "reads: only HTTP requests that read, to the hosts in its egress and to no other"
	}
	return n.String()
}
