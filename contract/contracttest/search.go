package contracttest

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/mention"
	"github.com/toolgrade/toolgrade/internal/text"
)

// The bounds of a search. They count decisions, and never time, so that every machine tries the same requests.
const (
	searchWork       = 240_000 // in all, unless there are so many tools that each gets the least
	policyWork       = 120_000 // in its place where a policy decides, since a condition costs more than Go
	leastWork        = 100     // for one tool
	workPerValue     = 60      // the most for one tool, for each value on its axes
	callsPerDecision = 20      // to make so many earlier calls counts as one decision
	shortSweep       = 12      // the values of each axis that a short sweep tries; a long one tries the rest
	turnsPerAxis     = 8       // the changes of answer along one axis that are searched around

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
	own      []mention.Topic // what the law itself speaks of
	only     []string        // the patterns of the tools that it is about; nil for all
	idle     string

	// lastly, if it is not nil, returns requests that are costly to find, to try when the search has found nothing.
	lastly func() []gate.Request

	check func(j *judge, r gate.Request) (exercised bool, broken error)
}

// property returns the law for [rapid.Check]. Only the exported function that states the law may call it.
func (l gateLaw) property() func(*rapid.T) {
	var stated place
	_, stated.file, stated.line, _ = runtime.Caller(2)
	s, _ := scopeOf(l.requests)
	known := mentionsOf(slices.Concat(l.gates, s.gates), l.own)
	cases := l.requests
	if !s.anyPrincipal { // RequestsFor leaves nothing open
		cases = rapid.Custom(func(t *rapid.T) gate.Request {
			around := known.around(l.requests.Draw(t, "request"))
			return around.request(around.draw(t), new(judge))
		})
	}
	return law[gate.Request]{
		cases: cases, idle: l.idle,
		check: func(r gate.Request) (bool, error) {
			if !l.concerns(r.Tool.Name) {
				return false, nil
			}
			return l.check(&judge{principals: known.principals(r.Tool.Name, s)}, r)
		},
		search: func() (bool, error) { return l.search(known, stated) },
	}.property()
}

func (l gateLaw) concerns(tool string) bool { return l.only == nil || text.MatchAny(l.only, tool) }

// search tries the fixed cases of the law: the same ones in every run.
func (l gateLaw) search(known *mentions, stated place) (exercised bool, _ error) {
	all, isOurs := scopeOf(l.requests)
	gates := slices.Concat(l.gates, all.gates)
	if len(known.opaque) > 0 {
		tools, rest := readSource(known.opaque, stated)
		known = mentionsOf(gates, append(slices.Clip(l.own), tools), rest)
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
	// A brief pass comes first, so that a plain fault in the last tool is soon found.
	for _, brevity := range []int{10, 1} {
		for _, s := range plan {
			w := walk{space: s.space(), check: l.check, seen: map[turn]bool{}, turns: map[int]int{}}
			w.histories = map[telling]*gate.History{}
			w.principals = known.principals(s.name, all)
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
			if _, err := l.check(new(judge), r); err != nil && all.holds(r) {
				return true, err
			}
		}
	}
	return exercised, nil
}

// A share is a space with its part of a search.
type share struct {
	candidate
	space func() space
}

func single(r gate.Request) share {
	return share{candidate: candidate{name: r.Tool.Name}, space: func() space { return space{given: &r} }}
}

// sharesOf covers the scope of one of this package's generators.
func sharesOf(s scope, known *mentions) (plan []share) {
	var tools []candidate
	for _, name := range s.tools {
		tools = append(tools, candidate{name: name, weight: namedWeight})
	}
	if tools == nil {
		tools = known.candidates()
	}
	for _, c := range tools {
		plan = append(plan, share{candidate: c, space: func() space { return known.spaceOf(c.name, s) }})
	}
	return plan
}

// sharesAround covers a caller's own generator. What that has set is never changed, nor
// combined anew, since the law may be meant for just those requests.
func sharesAround(examples []gate.Request, known *mentions) (plan []share) {
	searched := map[string]bool{}
	for _, r := range examples {
		plan = append(plan, single(r))
		caller := fmt.Sprint(r.Tool.Name, r.Tool.Provenance, r.Tool.TrustedReadOnly, r.Tool.Risk, r.Mode, r.Principals)
		if len(searched) < foreignSearched && !searched[caller] && !r.Tool.Claims.RequiresApproval {
			searched[caller] = true
			c := candidate{name: r.Tool.Name, weight: namedWeight}
			plan = append(plan, share{candidate: c, space: func() space { return known.around(r) }})
		}
	}
	return plan
}

// A walk searches one space. From a point it tries every value of each axis. Where an answer
// changes there is a boundary, and faults lie along boundaries, so it does the same from there.
// Meanwhile it jumps, to meet conditions that no single change satisfies.
type walk struct {
	space
	judge
	check  func(*judge, gate.Request) (bool, error)
	budget int
	random *rand.Rand // with a fixed seed

	found  []point // each point at which an answer was new
	sweeps [2]sweeps
	seen   map[turn]bool
	turns  map[int]int // for each axis

	exercised bool
	broken    error
}

// sweeps are those over one range of the values of each axis.
type sweeps struct {
	start, end int
	next       []point // those still to be swept from
	rare       int     // so many of them, at the front, have a rare value
	work       int
}

// A turn is a change of the answers along an axis, or by a jump.
type turn struct {
	axis     int
	from, to uint32
}

const byJump = -1

// values returns the number of requests in one sweep.
func (s space) values() (n int) {
	for _, a := range s.axes {
		n += a.size - 1
	}
	return n
}

func (w *walk) over() bool { return w.broken != nil || w.work >= w.budget }

// run shares the work evenly among short sweeps, long ones and jumps.
func (w *walk) run() {
	plainest := make(point, len(w.axes))
	w.note(turn{axis: byJump, to: w.try(plainest)}, plainest)
	w.random = rand.New(rand.NewPCG(1, 1))
	short, long := &w.sweeps[0], &w.sweeps[1]
	long.rare = 1 // nothing goes before the plainest
	short.end = shortSweep
	long.start, long.end = shortSweep, math.MaxInt
	jumped := 0
	for w.values() > 0 && !w.over() {
		before := w.work
		switch {
		case len(short.next) > 0 && short.work <= jumped:
			w.sweep(short)
			short.work += w.work - before
		case len(long.next) > 0 && long.work <= jumped:
			w.sweep(long)
			long.work += w.work - before
		default:
			w.jump()
			jumped += w.work - before
		}
	}
}

func (w *walk) try(p point) (answers uint32) {
	w.answers = 0
	w.work++ // so that a walk ends even where the law asks nothing
	exercised, err := w.check(&w.judge, w.request(p, &w.judge))
	w.exercised = w.exercised || exercised
	if w.broken == nil {
		w.broken = err
	}
	return w.answers
}

// sweep tries the values of a range from the next point. It takes the axes in turn, so
// that if it is cut short it has still met the likelier values of each.
func (w *walk) sweep(s *sweeps) {
	from := s.next[0]
	s.next = s.next[1:]
	s.rare = max(0, s.rare-1)
	before := w.try(from)
	p := slices.Clone(from)
	for value, more := s.start, true; more && value < s.end; value++ {
		more = false
		for i, a := range w.axes {
			if value >= a.size || w.over() {
				continue
			}
			more = true
			if value == from[i] {
				continue
			}
			p[i] = value
			if after := w.try(p); after != before {
				w.note(turn{axis: i, from: before, to: after}, p)
			}
			p[i] = from[i]
		}
	}
}

// jump tries a point that is new in all of its values, in a few, or in those that a condition is likely to join.
func (w *walk) jump() {
	below := w.random.IntN
	p := slices.Clone(w.found[below(2)*below(len(w.found))]) // half start at the plainest
	style := below(4)
	joined := [...]bool{ofCaller: below(2) == 0, ofArgs: below(4) > 0, ofSession: below(2) == 0, ofTime: below(2) == 0}
	for i, a := range w.axes {
		switch {
		case style == 0:
			p[i] = a.pick(below)
		case style == 1:
			if below(4) == 0 {
				p[i] = a.pick(below)
			}
		case a.part == ofTool:
			if below(8) == 0 {
				p[i] = below(a.size)
			}
		case joined[a.part]:
			p[i] = below(a.likely)
		}
	}
	w.note(turn{axis: byJump, to: w.try(p)}, p)
}

// note keeps a point to search around, if its turn is new.
func (w *walk) note(t turn, p point) {
	limit := turnsPerAxis
	if t.axis == byJump {
		limit *= len(w.axes) + 1
	}
	if w.seen[t] || w.turns[t.axis] >= limit {
		return
	}
	w.seen[t] = true
	w.turns[t.axis]++
	p = slices.Clone(p)
	w.found = append(w.found, p)
	// A jump seldom lands on one of the many values of an argument, a count or a time, so those go first.
	rare := t.axis != byJump && w.axes[t.axis].part >= ofArgs && w.turns[t.axis] <= 2
	for i := range w.sweeps {
		s := &w.sweeps[i]
		if rare {
			s.next = slices.Insert(s.next, s.rare, p)
			s.rare++
		} else {
			s.next = append(s.next, p)
		}
	}
}
