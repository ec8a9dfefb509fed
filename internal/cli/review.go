package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

const unconfinedNote = "unconfined: nothing holds it to its claims; " +
	"its witness ran in a copy of the workspace, which shows accidents only"

func printReview(r foundry.Review, terms foundry.Terms) {
	fmt.Println("Review of", text.Line(r.Name))
	field("changed", r.Changes...)
	field("command", words(r.Process.Command))
	field("cwd", r.Process.Cwd)
	field("env", pairs(r.Process.Env, "=")...)
	field("pinned", r.Pinned...)
	field("not pinned", "any other code, such as shared libraries and the system's programs that it runs")
	field("note", r.Notes...)
	if r.Process.Network {
		field("network", "open: effects through the network, services on this machine included, are not enforced")
	}
	if slices.ContainsFunc(r.Tools, func(t foundry.Report) bool { return t.Confined }) {
		field("reads", r.Reads...)
	}
	printReach(r.Process)
	field("tolerate", r.Process.Tolerate...)
	if r.Tools[0].Contract.Server() != "" && slices.ContainsFunc(r.Tools, isConfinedRead) {
		field("instances", "confined reads run in a second instance of the server, which shares no memory with the first")
	}
	for _, t := range r.Tools {
		fmt.Println("\n" + text.Line(t.Contract.Name()))
		field("description", strings.Split(text.Clip(t.Contract.Description(), 2000), "\n")...)
		field("claims", claims(t.Contract.Claims()))
		field("confinement", confinementInWords(t))
		field("network", networkInWords(t.Reach.Network))
		field("secrets", secretsInWords(t)...)
		field("warning", t.Warnings...)
		field("witness", passedInWords(t))
		shown := 0
		for _, trial := range t.Trials {
			isFirstAnswer := shown == 0 && trial.Output != "" && trial.Error == ""
			if !trial.Probe || isFirstAnswer {
				field("", string(trial.Input)+" gave "+text.Clip(trial.Output, 300))
				shown++
			}
		}
		field("tolerated", t.Tolerated...)
		field("unexercised", strings.Join(t.Unexercised, ", "))
		if t.Skipped > 0 {
			field("skipped", count(t.Skipped, "probe")+", for their number, their time or their requests")
		}
		if terms.Risk != 0 {
			t.Risk = terms.Risk
		}
		field("risk", t.Risk.String()+", which you sign")
	}
	printVersions(r.Enabled, terms.Keep)
	if r.Digest != "" {
		fmt.Printf("\ndigest %s\nexpires %s\n", r.Digest, until(terms.Expires))
	}
}

// secretsInWords says which of its secrets a confined tool has.
func secretsInWords(t foundry.Report) (lines []string) {
	if len(t.Holds) > 0 {
		lines = append(lines, "it holds "+strings.Join(t.Holds, ", ")+
			": each is taken out of its output where it is repeated, but not once the tool has changed it")
	}
	if len(t.Placeholders) > 0 {
		lines = append(lines, "it has only placeholders for "+strings.Join(t.Placeholders, ", ")+
			"; list one in holds if it signs or decrypts with it, or if it is no secret")
	}
	return lines
}

func isConfinedRead(t foundry.Report) bool {
	return t.Confined && t.Contract.Claims().ReadOnly == contract.Yes
}

// printVersions lists the other versions that are enabled, and says what signing does to them.
func printVersions(versions []foundry.Enablement, keep bool) {
	switch {
	case len(versions) == 0:
		return
	case keep:
		fmt.Println("\nThese versions are kept, each on its own terms, " +
			"until `toolgrade revoke` or an `enable` with no --keep:")
	default:
		fmt.Println("\nThese versions stop being enabled; --keep leaves them so:")
	}
	for _, v := range versions {
		fmt.Printf("  %s %s, enabled %s, expires %s\n",
			text.Line(v.Tool), text.Line(v.Digest), v.Enabled.Local().Format(time.DateTime), until(v.Expires))
	}
}

func egressInWords(p manifest.Process) (lines []string) {
	for _, entry := range p.Egress {
		lines = append(lines, workspace.DescribeEgress(entry)...)
	}
	return lines
}

// printReach shows the keys of a reach, as they are written.
func printReach(p manifest.Process) {
	field("egress", egressInWords(p)...)
	field("hide", p.Hide...)
	field("holds", p.Holds...)
	if p.Writes != nil && len(p.Writes) == 0 {
		field("writes", "no file")
	}
	field("writes", p.Writes...)
	field("limits", p.Limits.String())
}

// confinementInWords says what holds a tool of a review once it is signed, and no more than that.
func confinementInWords(t foundry.Report) string {
	switch {
	case !t.Confined:
		return unconfinedNote
	case t.Contract.Claims().ReadOnly != contract.Yes:
		return "confined writer: the kernel refuses any change to a file that writes does not list; " +
			"it stays serial, and outside the fence"
	case t.Reach.Network == contract.NetworkOpen:
		return "confined: the kernel refuses its writes to files, but not those through the network"
	}
	return "confined: the kernel refuses its writes at every call"
}
