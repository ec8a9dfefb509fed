package policy

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
)

// A table holds the answers that a file gives to the commonest call: one with no
// principal, of a tool that does not require approval and meets no condition. They
// are worked out at load, by the code that decides every other call.
//
// It is not a Go map, with which a decision takes about a tenth longer.
type table struct {
	slots  []slot // a power of two of them, at most half in use
	seed   uint64
	others *answers // for a tool that no rule names; nil if a pattern with * might
}

type slot struct {
	name    string
	answers *answers // nil where they depend on more than the cell
}

type answers [cellCount]*verdict

// fewRules bounds the work that one name costs at load.
const fewRules = 8

func newTable(f *file) table {
	t := table{slots: make([]slot, 2<<bits.Len(uint(len(f.index.exact)))), seed: rand.Uint64()}
	work := func(name string) *answers {
		plain := true
		f.index.visit(name, func(b *bucket) {
			plain = plain && len(b.rules) <= fewRules && !slices.ContainsFunc(b.rules, func(r *rule) bool { return r.when != nil })
		})
		if !plain {
			return nil
		}
		a := new(answers)
		for c := range possible.all() {
			a[c] = new(stack).decideIn(f, &call{Request: gate.Request{Tool: gate.Tool{Name: name}}, cell: c})
		}
		return a
	}
	for name := range f.index.exact {
		*t.find(name) = slot{name, work(name)}
	}
	if f.index.globs == nil {
		t.others = work("")
	}
	return t
}

// find returns the slot of a name, or the empty one where it would go.
func (t *table) find(name string) *slot {
	h := t.seed + uint64(len(name))
	mix := func(word uint64) {
		high, low := bits.Mul64(h^word, 0x9e3779b97f4a7c15)
		h = high ^ low
	}
	for i := 0; i < len(name); i += 8 {
		if len(name) >= 8 {
			s := name[min(i, len(name)-8):][:8]
			mix(uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 | uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56)
			continue
		}
		for j := range len(name) {
			mix(uint64(name[j]))
		}
	}
	for ; ; h++ {
		if s := &t.slots[h&uint64(len(t.slots)-1)]; s.name == name || s.name == "" {
			return s
		}
	}
}

// lookUp returns nil unless every file has the answer in its table.
func (s *stack) lookUp(r *gate.Request, c cell) (strictest *verdict) {
	if len(r.Principals) > 0 || r.Tool.Claims.RequiresApproval {
		return nil
	}
	for _, f := range s.files {
		found := f.table.find(r.Tool.Name)
		a := found.answers
		if found.name == "" {
			a = f.table.others
		}
		if a == nil {
			return nil
		}
		strictest = stricter(strictest, a[c%cellCount])
	}
	return strictest
}
