package gate

import (
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/provenance"
)

// Labels say what a tool can do, not what a call of it did. The three together are what
// it takes for someone else's text to carry a user's data away.
//
// So a read of a public file is Private if the tool could read a private one. And an offline tool that
// reads a stranger's file, such as a cloned repository's, is not Untrusted unless a policy's [[label]] says so.
type Labels struct {
	Private   bool // it can read the user's data
	Untrusted bool // it can bring in others' text
	Sends     bool // it can pass data out
}

// Labels returns each label that neither the tool's enforced reach nor a built-in's compiled
// contract rules out. Any other tool's claim rules out nothing, so a Declared or unconfined one has all three.
// A tool that only sends GETs has Sends, since a URL carries data.
func (t Tool) Labels() Labels {
	if t.Provenance != provenance.Trusted {
		return Labels{Private: true, Untrusted: true, Sends: true}
	}
	if t.Builtin && t.Delegates {
		return Labels{} // each call that it makes has labels of its own
	}
	offline := t.Reach.Network == contract.NetworkNone
	writesNothing := t.Reach.Writes == contract.WritesNone
	if t.Builtin { // its claims are compiled into the host, so they count as facts
		offline = offline || t.Claims.OpenWorld == contract.No
		writesNothing = writesNothing || t.TrustedReadOnly
	}
	return Labels{
		Private:   !offline || !t.Reach.ReadsNothing,
		Untrusted: !offline,
		Sends:     !offline || !writesNothing,
	}
}

// A History is the calls that a session has had admitted, and what its user has typed. It never changes,
// so it can be kept and shared.
//
// The zero value has no calls. A nil one is unknown: anything may have happened.
type History struct {
	uses   []*Use
	words  Words
	looked *atomic.Bool // see Traced
}

// A Use is a session's calls of one tool, while it had the same labels.
type Use struct {
	Name   string
	Labels Labels
	Calls  int

	newest *moment
	timed  int // how many moments there are
}

// A moment is the time of one call, in a list that later histories share.
type moment struct {
	unixMicro int64
	older     *moment
}

// timesKept is how many of a tool's latest calls are sure to keep their times. It bounds
// the memory of a session that lasts for months.
const timesKept = 1000

// With returns h followed by one more call. What is unknown stays so.
func (h *History) With(name string, labels Labels, at time.Time) *History {
	if h == nil {
		return nil
	}
	use := Use{Name: name, Labels: labels}
	uses := slices.Clone(h.uses)
	i := slices.IndexFunc(uses, func(u *Use) bool { return u.Name == name && u.Labels == labels })
	if i < 0 {
		uses = append(uses, &use)
	} else {
		use = *uses[i]
		uses[i] = &use
	}
	if use.timed == 2*timesKept {
		use.newest, use.timed = use.newest.first(timesKept), timesKept
	}
	use.newest = &moment{at.UnixMicro(), use.newest}
	use.timed++
	use.Calls++
	return &History{uses: uses, words: h.words, looked: h.looked}
}

// first returns a copy of the first n moments of the list.
func (m *moment) first(n int) *moment {
	if n == 0 {
		return nil
	}
	return &moment{m.unixMicro, m.older.first(n - 1)}
}

// Traced returns the same history, which sets looked when its calls are read. A dispatcher
// learns by it whether a decision depends on the session; a gate has no use for it.
func (h *History) Traced(looked *atomic.Bool) *History {
	if h == nil {
		return nil
	}
	h.noteLook() // whoever traces h would not see the reads of this one
	return &History{uses: h.uses, words: h.words, looked: looked}
}

// noteLook must come before each way in which the calls can be read. A dispatcher first shows
// a gate a history with no calls, and keeps the answer if nothing looked at it.
func (h *History) noteLook() {
	if h.looked != nil {
		h.looked.Store(true)
	}
}

// Uses yields the tools in the order of their first calls.
func (h *History) Uses() iter.Seq[Use] {
	return func(yield func(Use) bool) {
		if h == nil {
			return
		}
		h.noteLook()
		for _, u := range h.uses {
			if !yield(*u) {
				return
			}
		}
	}
}

// After counts the calls that were made after start. It is exact up to 1,000. Beyond
// that it may count earlier calls too, and never counts too few.
func (u Use) After(start time.Time) int {
	n, since := 0, start.UnixMicro()
	for m := u.newest; m != nil; m = m.older {
		if m.unixMicro <= since {
			continue
		}
		n++
		if m.older == nil {
			n += u.Calls - u.timed // those whose times are gone may be as late as this one
		}
	}
	return n
}
