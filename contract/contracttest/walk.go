package contracttest

import "slices"

const (
	shortSweep   = 12 // the values of each axis that are tried from each boundary
	turnsPerAxis = 8  // the changes of answer along one axis that are searched around
)

// A walk searches one space. Where an answer changes there is a boundary, and faults lie along
// boundaries, so it changes one value at a time from there. To meet conditions that no single change
// satisfies, it pairs each principal with each value of an argument, and jumps.
type walk struct {
	space
	*judge
	check  func(trial) (bool, error)
	budget int
	below  func(n int) int // random, with a fixed seed

	found []boundary
	seen  map[turn]bool
	turns map[int]int // for each axis

	exercised bool
	broken    error
}

// A boundary is a point at which the answers were new.
type boundary struct {
	at      point
	answers uint32
}

// A turn is a change of the answers along an axis, or by a jump.
type turn struct {
	axis     int
	from, to uint32
}

const byJump = -1

// values returns the number of points that differ from a given one on a single axis.
func (s space) values() (n int) {
	for _, a := range s.axes {
		n += a.size - 1
	}
	return n
}

// A tactic tries one request at each step. It reports false if it has none just now.
type tactic struct {
	step func() bool
	work int
}

// run gives each step to the tactic that has had the least work.
func (w *walk) run() {
	plainest := make(point, len(w.axes))
	w.land(plainest)
	var callers []boundary // each likely principal, alone
	if first := slices.IndexFunc(w.axes, func(a axis) bool { return a.part == ofCaller }); first >= 0 {
		for value := 1; value < w.axes[first].likely; value++ {
			p := plainest.with(move{axis: first, value: value})
			callers = append(callers, boundary{at: p, answers: w.land(p)})
		}
	}
	tactics := []tactic{
		{step: w.sweep(&w.found, func(a axis, value int) bool { return a.part == ofCaller && value < a.likely })},
		{step: w.sweep(&w.found, func(_ axis, value int) bool { return value < shortSweep })},
		{step: w.sweep(&w.found, func(_ axis, value int) bool { return value >= shortSweep })},
		{step: w.sweep(&callers, func(a axis, value int) bool { return a.part == ofArgs && value < a.likely })},
		{step: w.jump},
	}
	for len(w.axes) > 0 && w.broken == nil && w.work < w.budget {
		slices.SortStableFunc(tactics, func(a, b tactic) int { return a.work - b.work })
		before := w.work
		for i := range tactics {
			if tactics[i].step() {
				tactics[i].work += w.work - before
				break
			}
		}
	}
}

func (w *walk) try(p point) (answers uint32) {
	w.answers = 0
	w.work++ // so that a walk ends even where the law asks nothing
	exercised, err := w.check(trial{space: w.space, at: p})
	w.exercised = w.exercised || exercised
	if w.broken == nil {
		w.broken = err
	}
	return w.answers
}

// land tries a point that no single move leads to.
func (w *walk) land(p point) (answers uint32) {
	w.note(turn{axis: byJump, to: w.try(p)}, p)
	return w.answers
}

// A move sets one axis.
type move struct{ axis, value int }

// sweep makes each of the chosen moves from each point of a list, which may grow.
func (w *walk) sweep(starts *[]boundary, chosen func(a axis, value int) bool) func() bool {
	var moves []move
	for i, a := range w.axes {
		for value := range a.size {
			if chosen(a, value) {
				moves = append(moves, move{axis: i, value: value})
			}
		}
	}
	slices.SortStableFunc(moves, func(a, b move) int { return a.value - b.value }) // the likelier come first
	next := 0
	return func() bool {
		if next == len(*starts)*len(moves) {
			return false
		}
		from, m := (*starts)[next/len(moves)], moves[next%len(moves)]
		next++
		if p := from.at.with(m); from.at[m.axis] != m.value && w.try(p) != from.answers {
			w.note(turn{axis: m.axis, from: from.answers, to: w.answers}, p)
		}
		return true
	}
}

// jump tries a point that is new in all of its values, in a few, or in those that a condition is likely to join.
func (w *walk) jump() bool {
	below := w.below
	p := slices.Clone(w.found[below(2)*below(len(w.found))].at) // half start at the plainest
	style := below(4)
	joined := [...]bool{ofArgs: below(4) > 0, ofSession: below(2) == 0, ofTime: below(2) == 0}
	for i, a := range w.axes {
		switch {
		case style <= 1:
			if style == 0 || below(4) == 0 {
				p[i] = a.pick(below)
			}
		case a.part == ofTool:
			if below(8) == 0 {
				p[i] = below(a.size)
			}
		case joined[a.part], a.part == ofCaller && below(3) == 0:
			p[i] = below(a.likely)
		}
	}
	w.land(p)
	return true
}

// note keeps a point to search around, if its turn is new.
func (w *walk) note(t turn, p point) {
	limit := turnsPerAxis
	if t.axis == byJump {
		limit *= len(w.axes) + 1
	}
	if !w.seen[t] && w.turns[t.axis] < limit {
		w.seen[t] = true
		w.turns[t.axis]++
		w.found = append(w.found, boundary{at: p, answers: t.to})
	}
}
