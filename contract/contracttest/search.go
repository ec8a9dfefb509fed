package contracttest

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"runtime"
	"slices"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/text"
)

// The bounds of a search. They count decisions, and never time, so that every machine tries the same requests.
const (
	searchWork       = 240_000 // in all, unless there are so many tools that each gets the least
	policyWork       = 120_000 // in its place where a policy decides, since a condition costs more than Go
	leastWork        = 100     // for one tool
	workPerValue     = 60      // the most for one tool, for each value on its axes
	callsPerDecision = 10      // to make so many earlier calls counts as one decision

	foreignExamples = 2000 // the requests that are taken from a caller's own generator
	foreignSearched = 150  // those of them around which is searched
)

// A judge puts requests to gates, and keeps what a search steers by.
type judge struct {
	work      int
	answers   uint32 // a hash of those for the present request
	histories map[telling]*gate.History

	principals []string // those that the gates may know
}

func newJudge(principals []string) *judge {
	return &judge{histories: map[telling]*gate.History{}, principals: principals}
}

// decide returns the gate's answer as a dispatcher takes it: a panic denies.
func (j *judge) decide(g gate.Gate, r gate.Request) (d gate.Decision) {
	defer func() {
		if p := recover(); p != nil {
			d = gate.Decision{Reason: fmt.Sprintf("the gate panicked: %v", p)}
		}
		j.work++
		ground := d.Source + d.Reason[:min(len(d.Reason), 16)] // its end may quote the request
		j.answers = crc32.Update(j.answers+uint32(leniency(r, d))+1, crc32.IEEETable, []byte(ground))
	}()
	return g.Decide(r)
}

// A gateLaw is a law about the answers of gates.
type gateLaw struct {
	gates    []gate.Gate
	requests *rapid.Generator[gate.Request]
	own      []rulebook.Topic // what the law itself speaks of
	only     []string         // the patterns of the tools that it is about; nil for all
	idle     string

	// lastly, if it is not nil, returns requests that are costly to find, to try when the search has found nothing.
	lastly func() []gate.Request

	check func(j *judge, r gate.Request) (exercised bool, broken error)
}

// property returns the law for [rapid.Check]. Only the exported function that states the law may call it.
func (l gateLaw) property() func(*rapid.T) {
	var stated place
	_, stated.file, stated.line, _ = runtime.Caller(2)
	all, isOurs := scopeOf(l.requests)
	known := mentionsOf(slices.Concat(l.gates, all.gates), l.own)
	cases := rapid.Custom(func(t *rapid.T) trial {
		r := l.requests.Draw(t, "request")
		s := known.around(r)
		if isOurs {
			s = known.spaceOf(r.Tool.Name, all)
		}
		return trial{space: s, at: s.draw(t)}
	})
	return law[trial]{
		cases: cases, idle: l.idle,
		check: func(c trial) (bool, error) {
			if !l.concerns(c.name) {
				return false, nil
			}
			return l.checkBy(newJudge(known.principals(c.name, all)))(c)
		},
		search: func() (bool, error) { return l.search(known, stated) },
	}.property()
}

// A trial is one request of a space. It is minimised within that space, so it keeps what a caller's generator set.
type trial struct {
	space
	at point
}

// GoString is what rapid logs of a draw. A failure shows the request.
func (c trial) GoString() string { return "a call of " + c.name }

func (c trial) simpler() (less []trial) {
	for i, a := range c.axes {
		if c.at[i] != a.least {
			less = append(less, trial{space: c.space, at: c.at.with(move{axis: i, value: a.least})})
		}
	}
	return less
}

func (l gateLaw) checkBy(j *judge) func(trial) (bool, error) {
	return minimised(func(c trial) (bool, error) { return l.check(j, c.request(c.at, j)) }, trial.simpler)
}

func (l gateLaw) concerns(tool string) bool { return l.only == nil || text.MatchAny(l.only, tool) }

// search tries the fixed cases of the law: the same ones in every run.
func (l gateLaw) search(known *mentions, stated place) (exercised bool, _ error) {
	all, isOurs := scopeOf(l.requests)
	gates := slices.Concat(l.gates, all.gates)
	if len(known.opaque) > 0 {
		known = mentionsOf(gates, l.own, readSource(known.opaque, stated))
	}
	var plan []share
	if isOurs {
		plan = sharesOf(all, known)
	} else {
		examples, err := examplesOf(l.requests, foreignExamples)
		if err != nil {
			return false, err
		}
		plan = sharesAround(examples, known)
	}
	plan = slices.DeleteFunc(plan, func(s share) bool { return !l.concerns(s.name) })
	total := 0
	for _, s := range plan {
		total += s.weight
	}
	work := searchWork
	if len(known.policies) > 0 {
		work = policyWork
	}
	random := rand.New(rand.NewPCG(1, 1)) // shared, so that no two tools get the same jumps
	// A brief pass comes first, so that a plain fault in the last tool is soon found.
	for _, brevity := range []int{10, 1} {
		for _, s := range plan {
			w := walk{space: s.space, below: random.IntN, seen: map[turn]bool{}, turns: map[int]int{}}
			w.judge = newJudge(known.principals(s.name, all))
			w.check = l.checkBy(w.judge)
			budget := min(work*s.weight/max(1, total), workPerValue*w.values())
			if brevity == 1 && budget <= leastWork {
				continue // it has had all of its share
			}
			w.budget = max(leastWork, budget/brevity)
			w.run()
			if w.broken != nil {
				return true, w.broken
			}
			exercised = exercised || w.exercised
		}
	}
	if l.lastly != nil && isOurs {
		for _, r := range l.lastly() {
			if _, err := l.check(newJudge(nil), r); err != nil && all.holds(r) {
				return true, err
			}
		}
	}
	return exercised, nil
}

// A share is a space with its part of a search.
type share struct {
	space
	weight int
}

// sharesOf covers the scope of one of this package's generators.
func sharesOf(s scope, known *mentions) (plan []share) {
	for _, name := range s.tools {
		plan = append(plan, share{space: known.spaceOf(name, s), weight: namedWeight})
	}
	if plan == nil {
		for _, c := range known.candidates() {
			plan = append(plan, share{space: known.spaceOf(c.name, s), weight: c.weight})
		}
	}
	return plan
}

// sharesAround covers a caller's own generator. What that has set is never changed, nor
// combined anew, since the law may be meant for just those requests.
func sharesAround(examples []gate.Request, known *mentions) (plan []share) {
	searched := map[string]bool{}
	for _, r := range examples {
		plan = append(plan, share{space: space{name: r.Tool.Name, given: &r}})
		caller := fmt.Sprint(r.Tool.Name, r.Tool.Provenance, r.Tool.TrustedReadOnly, r.Tool.Risk, r.Mode, r.Principals)
		if len(searched) < foreignSearched && !searched[caller] && !r.Tool.Claims.RequiresApproval {
			searched[caller] = true
			plan = append(plan, share{space: known.around(r), weight: namedWeight})
		}
	}
	return plan
}
