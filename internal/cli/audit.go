package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func (a *app) auditCommand() *cobra.Command {
	var tool, since string
	var denied, all, summary, witnesses, asJSON bool
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show the calls that were made or refused",
		Long: `Show this project's calls from the audit log in the state folder, with the decision on each.
The log is not signed, and by default has only a hash of a call's arguments.

To find the prompts that are left, and what would stop each, use --summary.`,
		Args: takes(0, 0),
		Example: "  toolgrade audit --denied\n" +
			"  toolgrade audit --since 7d --summary\n" +
			"  toolgrade audit --tool 'fs__*' --json",
		RunE: func(*cobra.Command, []string) error {
			window, err := lengthOfTime("--since", since)
			if err != nil {
				return err
			}
			places, err := workspace.LocateHome()
			if err != nil {
				return err
			}
			c, err := workspace.Load(workspace.Find(a.dir))
			all = all || err != nil
			start := time.Now().Add(-window)
			t := table{{"TIME", "PRINCIPAL", "TOOL", "EFFECT", "OUTCOME", "MS", "REASON"}}
			isWanted := func(e audit.Entry) bool {
				switch {
				case !all && e.Project != c.Project:
					return false
				case tool != "" && !text.Match(tool, e.Tool):
					return false
				case denied && (e.Effect == gate.Allow.String() || e.Outcome == "pending"):
					return false
				}
				return window == 0 || !e.Time.Before(start)
			}
			asked := newQuestions()
			failed := failedFacts{}
			log := places.State.Audit()
			if witnesses {
				log = places.State.WitnessLog()
			}
			for e, err := range audit.Read(log) {
				switch {
				case err != nil:
					report("warning", err.Error(), "")
				case !isWanted(e):
				case summary:
					asked.add(e)
					failed.add(e)
				case asJSON:
					if err := printJSON(e, ""); err != nil {
						return err
					}
				default:
					reason := gate.Decision{Reason: e.Reason, Source: e.Rule}.String()
					if e.AnsweredBy != "" {
						reason += "; answered by " + strconv.Quote(e.AnsweredBy)
					}
					t.add(until(e.Time), e.Principal, e.Tool, e.Effect, e.Outcome, fmt.Sprintf("%.1f", e.DurationMS), reason)
				}
			}
			if summary {
				defer failed.warn()
				return asked.print(asJSON)
			}
			if !asJSON {
				return t.print()
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&tool, "tool", "", "only calls of `NAME`, in which * stands for any run of characters")
	cmd.Flags().StringVar(&since, "since", "", "only calls in the last `DUR`, such as 90m, 12h or 7d")
	cmd.Flags().BoolVar(&denied, "denied", false, "only calls that were not allowed")
	cmd.Flags().BoolVar(&all, "all", false, "the calls of every project, as outside a workspace")
	cmd.Flags().BoolVar(&summary, "summary", false, "the tools that asked most often, each with what would stop that")
	cmd.Flags().BoolVar(&witnesses, "witness", false, "show the runs of the witness, in place of the calls")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object on each line")
	return cmd
}

// questions sums up the calls that asked. Those of one tool stay apart where they have different remedies.
type questions struct {
	counts  map[questionKind]*questionCount
	open    map[auditedCall]*questionCount // the client's prompts whose calls have not arrived
	pending map[string]*questionCount      // the questions that wait for an answer, by the ref of their call
}

func newQuestions() questions {
	return questions{
		counts: map[questionKind]*questionCount{}, open: map[auditedCall]*questionCount{},
		pending: map[string]*questionCount{},
	}
}

// An auditedCall is what the line of a client's prompt and that of its call have in common.
type auditedCall struct{ session, tool, argsHash string }

type questionKind struct {
	Project string `json:"project"`
	Tool    string `json:"tool"`
	Remedy  string `json:"remedy"`
	Allows  string `json:"allows,omitzero"` // what a grant in the remedy lets happen
}

type questionCount struct {
	questionKind
	Asked    int  `json:"asked"`
	Approved *int `json:"approved,omitzero"` // nil where only the client knows
	Pending  int  `json:"pending,omitzero"`  // of those asked, how many have had no answer
}

func (q questions) add(e audit.Entry) {
	call := auditedCall{session: e.Session, tool: e.Tool, argsHash: e.ArgsHash}
	count := q.open[call]
	waited := q.pending[e.Ref]
	if waited != nil {
		delete(q.pending, e.Ref)
		waited.Pending--
	}
	isPending := e.Outcome == "pending"
	switch {
	case e.Outcome == "client":
		return
	case isPending && e.Parent != "": // the try of a command, which waits with it
		return
	case waited != nil && !isPending: // its answer, and no new question
		count = waited
	case e.Prompt == nil && count != nil: // serve has the call that the client prompted for
		delete(q.open, call)
	case e.Asked() || isPending:
		kind := questionKind{Project: e.Project, Tool: e.Tool, Remedy: remedyFor(e), Allows: allowedBy(e)}
		count = cmp.Or(q.counts[kind], &questionCount{questionKind: kind})
		q.counts[kind] = count
		count.Asked++
	default:
		return
	}
	isServed := e.Prompt == nil || e.Prompt.Remedy == audit.ByGrant || e.Prompt.Remedy == audit.ByAdoption
	if isServed && count.Approved == nil {
		count.Approved = new(int)
	}
	switch {
	case e.Prompt != nil:
		q.open[call] = count
	case isPending:
		q.pending[e.Ref] = count
		count.Pending++
	case e.Effect == gate.Allow.String():
		*count.Approved++
	}
}

func remedyOf(e audit.Entry) audit.Remedy {
	switch {
	case e.Prompt != nil:
		return e.Prompt.Remedy
	case e.EveryTime:
		return audit.ByPolicy
	}
	return audit.ByGrant
}

func allowedBy(e audit.Entry) string {
	if remedy := remedyOf(e); remedy != audit.ByGrant && remedy != audit.ByAdoption {
		return ""
	}
	if len(e.Commands) > 0 {
		return "the grant lets those commands run unasked, and all that they start, until you revoke that"
	}
	return "the grant lets it run unasked, with any arguments, until you revoke that"
}

// remedyFor returns the narrowest command that would have answered a call's question, or says why there is none.
func remedyFor(e audit.Entry) string {
	switch tool := text.Word(e.Tool); remedyOf(e) {
	case audit.ByGrant:
		return grantFor(e)
	case audit.ByAdoption:
		return "toolgrade adopt " + tool + " && toolgrade enable " + tool + " # if it fails: " + grantFor(e)
	case audit.BySetup:
		return "toolgrade setup"
	case audit.ByClientRule:
		return "add to permissions.allow in .claude/settings.local.json: " + string(rawjson.QuoteAll(e.Prompt.Rules))
	case audit.ByPolicy:
		if e.Rule == "" {
			return "no grant answers: " + e.Reason
		}
		return "no grant answers: see the rule at " + e.Rule
	}
	return "no command of ours stops it: " + e.Reason
}

func grantFor(e audit.Entry) string {
	command := "toolgrade grant " + text.Word(e.Tool)
	for _, pattern := range e.Commands {
		command += " --commands " + text.ForShell(pattern)
	}
	if e.Mode.IsPlan() {
		command += " --mode plan"
	}
	if e.Principal != "" && !strings.Contains(e.Principal, "/") { // a chain needs a grant for each, or one for all
		command += " --as " + text.Word(e.Principal)
	}
	return command
}

func (q questions) print(asJSON bool) error {
	var counts []*questionCount
	for _, c := range q.counts {
		counts = append(counts, c)
	}
	slices.SortFunc(counts, func(a, b *questionCount) int {
		return cmp.Or(
			cmp.Compare(b.Asked, a.Asked),
			cmp.Compare(a.Tool, b.Tool),
			cmp.Compare(a.Remedy, b.Remedy),
			cmp.Compare(a.Project, b.Project),
		)
	})
	t := table{{"PROJECT", "TOOL", "ASKED", "APPROVED", "TO STOP IT"}}
	for _, c := range counts {
		approved := "-"
		if c.Approved != nil {
			approved = strconv.Itoa(*c.Approved)
		}
		if c.Pending > 0 {
			approved += fmt.Sprintf(" (%d pending)", c.Pending)
		}
		advice := c.Remedy
		if c.Allows != "" {
			advice += " # " + c.Allows
		}
		if !asJSON {
			t.add(c.Project, c.Tool, strconv.Itoa(c.Asked), approved, advice)
		} else if err := printJSON(c, ""); err != nil {
			return err
		}
	}
	if asJSON {
		return nil
	}
	defer progress("these are toolgrade's own questions and Claude Code's prompts; " +
		"another client's prompts are not seen, and no grant stops them")
	return t.print()
}
