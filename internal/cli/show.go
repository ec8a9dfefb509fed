package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/mcpingest"
	"github.com/toolgrade/toolgrade/provenance"
)

func (a *app) showCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "show NAME",
		Short: "Show one tool in full, with what has changed",
		Long: `Show one tool in full: its claims, its status, what it can reach, its labels, who signed for it and its
schemas. For a tool that is withheld, it says what has changed and what to run next.

A server's tool is named SERVER__TOOL.`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeNames,
		Example:           "  toolgrade show todo_scan",
		RunE: a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, args []string) error {
			s, err := w.Foundry().Standing(ctx, args[0])
			if err != nil {
				return err
			}
			s.Next = setup.NewForecast(w.Foundry(), a.dir).Next(s)
			c, labels := s.Tool.Contract(), w.Policy().Labels(gate.Describe(s.Tool))
			if asJSON {
				return printWholeTool(s, labels)
			}
			fmt.Println(text.Line(c.Name()))
			field("description", strings.Split(c.Description(), "\n")...)
			field("source", s.Source)
			field("claims", claims(c.Claims()))
			field("provenance", provenanceOf(s))
			field("status", string(s.Status))
			field("risk", c.Risk().String())
			field("dispatch", dispatching(s))
			field("confined", fmt.Sprint(s.Confined))
			network, writes := networkInWords(c.Reach().Network), c.Reach().Writes.String()
			if s.Confined && c.Provenance().Level() != provenance.Trusted {
				network = "no limit is trusted now, so a policy counts it as open"
				writes = "no limit is trusted now, so a policy counts it as a writer"
			}
			field("network", network)
			field("reads", s.Reads...)
			field("writes", writes)
			field("memory", s.SuspensionInWords())
			printLabels(labels)
			field("digest", s.Digest)
			if e := c.Provenance().Evidence(); e.Approver != "" {
				field("enabled", until(e.Enabled)+" by "+e.Approver)
				field("expires", until(e.Expires))
				field("witness", e.Witness)
			}
			field("input", string(c.Spec().Input))
			field("output", string(c.Spec().Output))
			if s.Withheld != nil {
				field("withheld", s.Withheld.Error())
			}
			field("changes", s.Changes...)
			field("next", s.Next)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// printWholeTool adds to the members that a tool has in a list.
func printWholeTool(s foundry.Standing, labels []policy.Label) error {
	listed, err := json.Marshal(s)
	if err != nil {
		return err
	}
	encodedLabels, err := json.Marshal(labels)
	if err != nil {
		return err
	}
	members, _ := rawjson.Split(listed) // it has just been encoded
	members = members.With("labels", encodedLabels).With("definition", mcpingest.EncodeTool(s.Tool.Contract()))
	return printJSON(json.RawMessage(members.JSON()), "  ")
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
