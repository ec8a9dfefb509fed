package policy

import (
	"iter"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/provenance"
)

// A cell is all that a rule's keys can see of a call, apart from names and
// arguments: how far the tool is trusted, its risk, and the mode.
type cell uint8

// A cells is a set of them.
type cells uint32

const (
	riskBits    cell = 3
	planBit     cell = 4
	trustedBit  cell = 8
	readOnlyBit cell = 16
	cellCount        = 32
)

// cellOf holds a supposed tool to the rules of trust: see [contract.Grade], and a
// Declared one is never read-only.
func cellOf(t *gate.Tool, mode gate.Mode) cell {
	var c cell
	if t.Provenance == provenance.Trusted {
		c = trustedBit
		if t.TrustedReadOnly {
			c |= readOnlyBit
		}
	}
	if mode.IsPlan() {
		c |= planBit
	}
	return c | cell(contract.Grade(t.Provenance, t.Risk)-contract.Low)
}

func (c cell) risk() contract.Risk { return contract.Low + contract.Risk(c&riskBits) }
func (c cell) plan() bool          { return c&planBit != 0 }
func (c cell) trusted() bool       { return c&trustedBit != 0 }
func (c cell) readOnly() bool      { return c&readOnlyBit != 0 }

// held reports whether plan mode holds the call back.
func (c cell) held() bool { return c.plan() && !c.readOnly() }

func (c cell) mode() gate.Mode {
	if c.plan() {
		return gate.Plan
	}
	return gate.Default
}

func (c cell) level() provenance.Level {
	if c.trusted() {
		return provenance.Trusted
	}
	return provenance.Declared
}

func (c cell) tool() *gate.Tool {
	return &gate.Tool{Provenance: c.level(), Risk: c.risk(), TrustedReadOnly: c.readOnly()}
}

// possible is every cell that a call can be in.
var possible = cells(1<<cellCount - 1).where(func(c cell) bool { return cellOf(c.tool(), c.mode()) == c })

func (s cells) has(c cell) bool { return s>>(c%cellCount)&1 != 0 }

func (s cells) all() iter.Seq[cell] {
	return func(yield func(cell) bool) {
		for c := range cell(cellCount) {
			if s.has(c) && !yield(c) {
				return
			}
		}
	}
}

func (s cells) where(keep func(cell) bool) (kept cells) {
	for c := range s.all() {
		if keep(c) {
			kept |= 1 << c
		}
	}
	return kept
}
