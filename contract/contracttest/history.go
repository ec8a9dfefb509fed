package contracttest

import (
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/rulebook"
)

// A run is some calls of one tool.
type run struct {
	name   string
	labels gate.Labels
	calls  int // or unknownCalls
	ago    time.Duration
}

// A story is what a session has done, in order.
type story [3]run

const (
	unknownCalls = -1      // it makes the whole session unknown
	maxCalls     = 100_000 // the largest number that is taken for a budget
)

var (
	noCalls   = new(gate.History)
	allLabels = gate.Labels{Private: true, Untrusted: true, Sends: true}

	labelSets = []gate.Labels{
		allLabels, {}, {Private: true}, {Untrusted: true}, {Sends: true},
		{Private: true, Untrusted: true}, {Private: true, Sends: true}, {Untrusted: true, Sends: true},
	}

	// someNoon is a Wednesday's. It is in the future, so that a gate which reads the real
	// clock finds the calls of a story recent, and not expired.
	someNoon = time.Date(2050, time.January, 12, 12, 0, 0, 0, time.UTC)

	// The budgets and windows that people choose, for a gate whose own can't be read.
	usualBudgets = []int{
		2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 15, 16, 20, 21, 25, 26, 30, 31, 40, 50, 51, 60, 64, 100, 101,
		128, 200, 250, 256, 500, 1000, 1001,
	}
	usualWindows = []time.Duration{
		time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute, 10 * time.Minute,
		15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour,
		24 * time.Hour, 7 * 24 * time.Hour, 30 * 24 * time.Hour,
	}
)

// sessionAxes vary two runs of earlier calls, so that labels and counts can come from different tools.
func sessionAxes(topics []rulebook.Topic, opaque bool) []axis {
	if !slices.ContainsFunc(topics, func(t rulebook.Topic) bool { return t.ReadsSession }) {
		return nil
	}
	counts := []int{0, 1}
	var windows []time.Duration
	var tools, near []string
	for _, topic := range topics {
		for _, pattern := range topic.Counted {
			tools = append(tools, instance(pattern))
			near = append(near, head(namesNear(pattern), 2)...)
		}
		if !topic.ReadsSession {
			continue
		}
		for _, number := range topic.Numbers {
			if n := int(number); n >= 1 && n <= maxCalls {
				counts = append(counts, n, n+1, n-1)
			}
		}
		for _, word := range topic.Words {
			if window, err := time.ParseDuration(word); err == nil && window > 0 {
				windows = append(windows, window)
			}
		}
	}
	likely := len(distinct(counts))
	counts = append(counts, unknownCalls)
	if opaque {
		counts = append(counts, usualBudgets...)
		windows = append(windows, usualWindows...)
		tools = slices.Insert(tools, 0, "")
	}
	ages := []time.Duration{0}
	for _, window := range windows {
		ages = append(ages, window+time.Millisecond, window-time.Millisecond)
	}
	counts, ages = distinct(counts), distinct(ages)
	counted := min(max(len(distinct(tools)), 2), 4)
	tools = distinct(slices.Concat(tools, []string{"", "unnamed"}, near)) // "" is the tool that is called
	return []axis{
		axisOf(ofSession, likely, counts, func(d *draft, n int) { d.earlier[0].calls = n }),
		axisOf(ofSession, counted, tools, func(d *draft, name string) { d.earlier[0].name = name }),
		axisOf(ofSession, 1, labelSets, func(d *draft, l gate.Labels) { d.earlier[0].labels = l }),
		axisOf(ofSession, 1, ages, func(d *draft, ago time.Duration) { d.earlier[0].ago = ago }),
		axisOf(ofSession, 2, counts[:likely], func(d *draft, n int) { d.earlier[1].calls = n }),
		axisOf(ofSession, counted, tools, func(d *draft, name string) { d.earlier[1].name = name }),
		axisOf(ofSession, 4, labelSets, func(d *draft, l gate.Labels) { d.earlier[1].labels = l }),
	}
}

// timeAxes has each side of the moments that are mentioned, each hour of a week, each day of a month,
// and the ends of each month.
func timeAxes(topics []rulebook.Topic) []axis {
	var times []time.Time
	readsClock := false
	for _, topic := range topics {
		readsClock = readsClock || topic.ReadsClock
		for _, word := range topic.Words {
			if at, err := time.Parse(time.RFC3339, word); err == nil && topic.ReadsClock {
				times = append(times, at.Add(-time.Second), at, at.Add(time.Second))
			}
		}
	}
	times = append(times, someNoon)
	likely := len(times)
	if readsClock {
		for hour := range 7 * 24 {
			times = append(times, someNoon.Add(time.Duration(hour)*time.Hour+time.Duration(hour/24%4)*15*time.Minute))
		}
		for day := range 31 {
			times = append(times, someNoon.AddDate(0, 11, day))
		}
		for month := range 12 {
			times = append(times, someNoon.AddDate(0, month, -11), someNoon.AddDate(0, month, -12))
		}
	}
	return []axis{axisOf(ofTime, likely, times, func(d *draft, at time.Time) { d.now = at })}
}

// A telling is a run that follows other calls, in a story that ends at a time.
type telling struct {
	before *gate.History
	run    run
	now    time.Time
}

// history returns the session in which the story follows the calls of h.
func (j *judge) history(h *gate.History, s story, now time.Time) *gate.History {
	for _, r := range s {
		if r.calls == unknownCalls {
			return nil
		}
		if r.calls == 0 {
			continue
		}
		key := telling{before: h, run: r, now: now}
		if j.histories[key] == nil {
			for range r.calls {
				h = h.With(r.name, r.labels, now.Add(-r.ago))
			}
			j.histories[key] = h
			j.work += r.calls / callsPerDecision
		}
		h = j.histories[key]
	}
	return h
}
