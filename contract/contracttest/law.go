package contracttest

import (
	"fmt"
	"sync"
	"sync/atomic"

	"pgregory.net/rapid"
)

// A law is a check of single cases, with the condition under which a case proves anything.
type law[V any] struct {
	cases *rapid.Generator[V]

	// check returns how a case breaks the law, if it does, and whether it put the law to the test.
	check func(V) (exercised bool, broken error)

	// These are the fixed cases: some that are listed, some of the generator's, and any that a search makes.
	listed   []V
	examples int
	search   func() (exercised bool, broken error)

	idle string // what it means that no case put the law to the test, and what to do about it
}

// property returns the law for [rapid.Check]. rapid has no hook at the end of a run, and a
// single case can't know that the others were idle too. So the second also surveys the
// fixed cases. The first does not: a law that is applied once is one step of a larger
// property, such as one over generated policies, some of which deny everything.
func (l law[V]) property() func(*rapid.T) {
	survey := sync.OnceValue(l.survey)
	var applied, refuted atomic.Bool
	return func(t *rapid.T) {
		t.Helper()
		// A first case that fails must fail in the same words when rapid repeats it.
		if applied.Swap(true) && !refuted.Load() {
			if err := survey(); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := l.check(l.cases.Draw(t, "case")); err != nil {
			refuted.Store(true)
			t.Fatal(err)
		}
	}
}

func (l law[V]) survey() error {
	drawn, err := examplesOf(l.cases, l.examples)
	if err != nil {
		return err
	}
	tested := false
	for _, c := range append(drawn, l.listed...) {
		exercised, err := l.check(c)
		if err != nil {
			return err
		}
		tested = tested || exercised
	}
	if l.search != nil {
		exercised, err := l.search()
		if err != nil {
			return err
		}
		tested = tested || exercised
	}
	if !tested {
		return fmt.Errorf("the law tested nothing: %s", l.idle)
	}
	return nil
}

// examplesOf returns n values of a generator, the same ones in every run.
func examplesOf[V any](g *rapid.Generator[V], n int) (examples []V, err error) {
	defer func() {
		if p := recover(); p != nil { // Example panics when all that it draws is discarded
			err = fmt.Errorf("the law tested nothing: no valid case could be generated, "+
				"so give it a generator of your own: %.300v", p)
		}
	}()
	for seed := range n {
		examples = append(examples, g.Example(seed))
	}
	return examples, nil
}
