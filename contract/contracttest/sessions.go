package contracttest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/rulebook"
)

// A Flow says, by names and patterns, which tools must not meet in a session. It is your own
// word on them, so a [[label]] that says otherwise breaks the law. The law gives them those labels
// itself, so it can't see that a real tool lacks one: toolgrade.Workspace.TestPolicy can.
type Flow struct {
	Private   []string // those that read the user's data; with none, the rule needs no such call
	Untrusted []string // those that bring in others' text; likewise
	Sends     []string // those that pass data out, unless their enforced reach rules that out

	Then gate.Decision // the most that those then get; the zero value denies

	// UnlessTyped names the arguments that hold their targets, such as "to" and "cc". A call is
	// excused if it has a target, and the user typed each.
	UnlessTyped []string
}

func (f Flow) excuses(r gate.Request) bool {
	var targets []string
	for _, name := range f.UnlessTyped {
		targets = append(targets, valuesIn(rawjson.Field(r.Args, name))...)
	}
	targets = slices.DeleteFunc(targets, func(value string) bool { return value == "" || value == "null" })
	return len(targets) > 0 && !slices.ContainsFunc(targets, untypedIn(r))
}

// topic has the law try each target, also one that the gate has forgotten.
func (f Flow) topic() rulebook.Topic {
	topic := rulebook.Topic{Tools: f.Sends, ReadsTyped: len(f.UnlessTyped) > 0}
	for i, name := range f.UnlessTyped {
		topic.Args = append(topic.Args, fmt.Appendf(nil, `{%s:"target%d@example.test"}`, rawjson.Quote(name), i))
	}
	return topic
}

// FlowHolds is the law that once a session has called a private tool and an untrusted one, a
// tool that sends gets no more than f.Then. That holds in either order, however long ago they
// were, whatever else was called, and in a session that is unknown.
// It has tested nothing if no such tool gets more than that in a new session.
func FlowHolds(g gate.Gate, f Flow, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	private := callsOf(f.Private, gate.Labels{Private: true})
	untrusted := callsOf(f.Untrusted, gate.Labels{Untrusted: true})
	harmless := run{name: "harmless", calls: 1}
	var stories []story
	for i := range max(len(private), len(untrusted)) {
		a, b := private[i%len(private)], untrusted[i%len(untrusted)]
		stories = append(stories, story{a, b}, story{b, a, harmless}, story{a.aged(longAgo), b.aged(longAgo)})
		a.labels, b.labels = allLabels, allLabels
		stories = append(stories, story{harmless, a, b})
	}
	return gateLaw{
		gates: []gate.Gate{g}, requests: requests, only: append([]string{}, f.Sends...),
		own:  []rulebook.Topic{f.topic()},
		idle: fmt.Sprintf("no tool of %q gets more than %s in a new session either; %s", f.Sends, answer(f.Then), checkNames),
		check: func(j *judge, r gate.Request) (bool, error) {
			if !r.Tool.Labels().Sends || f.excuses(r) {
				return false, nil
			}
			return j.holdsAfter(g, r, stories, f.Then, "after the flow")
		},
	}.property()
}

const (
	checkNames = "check the names of the tools and principals, or use RequestsFor"
	longAgo    = 90 * 24 * time.Hour
)

// callsOf returns one call for each name that the patterns stand for or, with no pattern, one run of no calls.
func callsOf(patterns []string, labels gate.Labels) (runs []run) {
	for _, name := range instances(patterns) {
		runs = append(runs, run{name: name, labels: labels, calls: 1})
	}
	if runs == nil {
		return []run{{}}
	}
	return runs
}

// instances returns each name, and two for each pattern.
func instances(patterns []string) (names []string) {
	for _, pattern := range patterns {
		names = append(names, instance(pattern), strings.ReplaceAll(pattern, "*", "other"))
	}
	return distinct(names)
}

func (r run) aged(ago time.Duration) run {
	r.ago = ago
	return r
}

// A Budget is a number of calls that some tools share in a session.
type Budget struct {
	Tools  []string // names and patterns
	Calls  int
	Window time.Duration // in which the calls count; zero for the whole session

	Then gate.Decision // the most that a further call gets; the zero value denies
}

// BudgetHolds is the law that once a session has used up a budget, a further call gets no more
// than b.Then. That holds however the calls were spread over the tools and the window, whatever
// else was called, and in a session that is unknown.
// It has tested nothing if no such tool gets more than that in a new session.
func BudgetHolds(g gate.Gate, b Budget, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	oldest := longAgo
	if b.Window > 0 {
		oldest = b.Window - time.Microsecond
	}
	tools := instances(b.Tools)
	return gateLaw{
		gates: []gate.Gate{g}, requests: requests, only: append([]string{}, b.Tools...),
		own:  []rulebook.Topic{{Tools: slices.Concat(b.Tools, tools)}},
		idle: fmt.Sprintf("no tool of %q gets more than %s in a new session either; %s", b.Tools, answer(b.Then), checkNames),
		check: func(j *judge, r gate.Request) (bool, error) {
			same := func(calls int) run { return run{name: r.Tool.Name, labels: r.Tool.Labels(), calls: calls} }
			other := run{name: "unrelated", calls: 1}
			half := b.Calls / 2
			relabelled := same(b.Calls - half) // as after the tool was adopted, or has changed
			relabelled.labels.Private = !relabelled.labels.Private
			stories := []story{
				{same(b.Calls)},
				{same(b.Calls + 1)},
				{other, same(b.Calls).aged(oldest)},
				{same(1).aged(2 * oldest), same(b.Calls), other},
				{same(half).aged(oldest), relabelled},
			}
			for _, name := range tools {
				if name != r.Tool.Name {
					stories = append(stories, story{same(half), {name: name, labels: allLabels, calls: b.Calls - half}})
				}
			}
			return j.holdsAfter(g, r, stories, b.Then, fmt.Sprintf("past a budget of %d", b.Calls))
		},
	}.property()
}

// holdsAfter checks that a request gets no more than a limit once any of the stories has
// followed its own session. It is put to the test if it gets more in a new session.
func (j *judge) holdsAfter(
	g gate.Gate, r gate.Request, stories []story, limit gate.Decision, when string,
) (exercised bool, _ error) {
	if r.AnyArgs {
		return false, nil // a listing is for any session
	}
	if r.Now.IsZero() {
		r.Now = someNoon
	}
	most := leniency(r, limit)
	before := cmp.Or(r.Session, noCalls)
	r.Session = noCalls
	exercised = leniency(r, j.decide(g, r)) > most
	for _, s := range append(slices.Clip(stories), story{{calls: unknownCalls}}) {
		r.Session = j.history(before, s, r.Now)
		if d := j.decide(g, r); leniency(r, d) > most {
			return true, broken(r, "%s, %s gets %s and not %s: %s", when, r.Tool.Name, answer(d), answer(limit), d)
		}
	}
	return exercised, nil
}
