package rules

import (
	"iter"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/provenance"
)

// A Cell is all that a rule's keys can see of a call, apart from names and
// arguments: how far the tool is trusted, its risk, and the mode.
type Cell uint8

// A Cells is a set of them.
type Cells uint32

const (
	riskBits    Cell = 3
	planBit     Cell = 4
	trustedBit  Cell = 8
	readOnlyBit Cell = 16
	cellCount        = 32
)

// cellOf holds a supposed tool to the rules of trust: see [contract.Grade], and a
// Declared one is never read-only.
func cellOf(t *gate.Tool, mode gate.Mode) Cell {
	var c Cell
	if t.Provenance == provenance.Trusted {
		c = trustedBit
		if t.TrustedReadOnly {
			c |= readOnlyBit
		}
	}
	if mode.IsPlan() {
		c |= planBit
	}
	return c | Cell(contract.Grade(t.Provenance, t.Risk)-contract.Low)
}

func (c Cell) Risk() contract.Risk { return contract.Low + contract.Risk(c&riskBits) }
func (c Cell) Plan() bool          { return c&planBit != 0 }
func (c Cell) Trusted() bool       { return c&trustedBit != 0 }
func (c Cell) ReadOnly() bool      { return c&readOnlyBit != 0 }

// held reports whether plan mode holds the call back.
func (c Cell) held() bool { return c.Plan() && !c.ReadOnly() }

func (c Cell) Mode() gate.Mode {
	if c.Plan() {
		return gate.Plan
	}
	return gate.Default
}

func (c Cell) Level() provenance.Level {
	if c.Trusted() {
		return provenance.Trusted
	}
	return provenance.Declared
}

func (c Cell) tool() *gate.Tool {
	return &gate.Tool{Provenance: c.Level(), Risk: c.Risk(), TrustedReadOnly: c.ReadOnly()}
}

// PossibleCells is every cell that a call can be in.
var PossibleCells = Cells(1<<cellCount - 1).Where(func(c Cell) bool { return cellOf(c.tool(), c.Mode()) == c })

func (s Cells) Has(c Cell) bool { return s>>(c%cellCount)&1 != 0 }

// All yields the cells in the set.
func (s Cells) All() iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		for c := range Cell(cellCount) {
			if s.Has(c) && !yield(c) {
				return
			}
		}
	}
}

// Where returns the cells of the set for which keep is true.
func (s Cells) Where(keep func(Cell) bool) (kept Cells) {
	for c := range s.All() {
		if keep(c) {
			kept |= 1 << c
		}
	}
	return kept
}

// Describe gives the fact that a rule's key looks at.
func (c Cell) Describe(key string) string {
	switch {
	case key == "modes":
		return "the mode is " + c.Mode().String()
	case key == "provenance":
		return "the tool is " + c.Level().String()
	case key != "trusted_read_only":
		return "the risk is " + c.Risk().String()
	case c.ReadOnly():
		return "the tool is trusted read-only"
	}
	return "the tool is not trusted read-only"
}
