package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (a *app) diffCommand() *cobra.Command {
	var asJSON, malformedMayAsk bool
	cmd := &cobra.Command{
		Use:   "diff OLD [NEW]",
		Short: "Show whether an edit of the policy allows anything new",
		Args:  takes(1, 2),
		Long: `Show whether an edit of the policy allows anything new. NEW is the workspace's policy
unless it is given, and either file may be - for standard input.

It exits with 0 if NEW allows nothing more than OLD. It exits with 1 if it shows a call
that NEW treats more leniently, or if it can't tell.

A call on which a condition fails, as for a missing argument, is malformed, and is denied.
Many an edit that tightens a rule lets such a call ask instead.`,
		Example: "  git show main:.toolgrade/policy.toml | toolgrade policy diff - --malformed-may-ask\n" +
			"  toolgrade policy diff old.toml new.toml --json",
		RunE: func(_ *cobra.Command, args []string) error {
			root := workspace.Find(a.dir)
			name, path := workspace.PolicyFile, filepath.Join(root, filepath.FromSlash(workspace.PolicyFile))
			if len(args) == 2 {
				name, path = args[1], a.file(args[1])
			}
			if args[0] == "-" && name == "-" {
				return hint.Wrap(errors.New("only one policy can come from standard input"), "name a file for the other")
			}
			before, err := readPolicy(root, args[0], a.file(args[0]))
			if err != nil {
				return err
			}
			after, err := readPolicy(root, name, path)
			if err != nil {
				return err
			}
			return reportDifference(policy.Diff(before, after), asJSON, malformedMayAsk)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&malformedMayAsk, "malformed-may-ask", false,
		"exit with 0 if it is proved that only malformed calls widen, as the output then says")
	return cmd
}

// readPolicy also reads a pipe, such as a shell's <(git show …).
func readPolicy(root, name, path string) (*policy.Policy, error) {
	in := os.Stdin
	if path == "-" {
		name = "stdin"
	} else {
		f, err := os.Open(path)
		if err != nil {
			return nil, hint.Wrap(err, "name a policy file, or - for standard input")
		}
		defer f.Close()
		in = f
	}
	data, err := limit.Read(name, in, limit.File)
	if err != nil {
		return nil, err
	}
	return policy.Parse(root, name, data)
}

func reportDifference(d policy.Difference, asJSON, malformedMayAsk bool) error {
	if !asJSON {
		printDifference(d)
	} else if err := printJSON(d, "  "); err != nil {
		return err
	}
	switch {
	case d.OnlyMalformed && malformedMayAsk:
		return nil
	case d.OnlyMalformed:
		err := failed("the new policy may ask about a malformed call that the old denied")
		return hint.Command(err, "", "if that does no harm, add --malformed-may-ask")
	case d.Verdict == policy.Wider:
		err := failed("the new policy allows more than the old")
		return hint.Wrap(err, "if that is meant, have someone review it; there may be other such calls")
	case d.Verdict == policy.Unknown:
		err := failed("the new policy may allow more than the old")
		return hint.Wrap(err, "have someone review it, or keep the old rule and add a stricter one beside it")
	}
	return nil
}

const onlyMalformed = `
It is proved that only malformed calls can widen: those on which an old condition failed.
None of them is now allowed unasked, unless its tool is trusted read-only and only the
failure of an allow rule held it back.
`

func printDifference(d policy.Difference) {
	switch d.Verdict {
	case policy.Same:
		fmt.Println("same: every call gets the same answer")
	case policy.Narrower:
		fmt.Println("narrower: no call is treated more leniently")
	case policy.Unknown:
		fmt.Println("unknown:", text.Line(d.Doubt))
	case policy.Wider:
		fmt.Printf("wider: a call of %s goes from %s to %s\n", text.Line(d.Call.Tool.Name), answerOf(d.Old), answerOf(d.New))
		field("before", d.Old.String())
		field("after", d.New.String())
	}
	if d.OnlyMalformed {
		fmt.Print(onlyMalformed)
	}
	if d.Verdict == policy.Wider {
		fmt.Print("\n", text.Block(d.Test()))
	}
}

// answerOf is a decision's effect, and tells a question that no grant answers from one that a grant can.
func answerOf(d gate.Decision) string {
	if d.EveryTime {
		return "ask (always)"
	}
	return d.Effect.String()
}
