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

	idle   string // what it means that no case did, and what to do about it
	costly bool   // a case runs a tool, so the survey ends at the first that counts
}

// The number of cases in a survey.
const (
	surveyed       = 1000
	surveyedCostly = 200
)

// property returns the law for [rapid.Check]. rapid has no hook at the end of a run, and a
// single case can't know that the others were idle too. So the second also surveys
// fixed cases. The first does not: a law that is applied once is one step of a larger
// property, such as one over generated policies, some of which deny everything.
func (l law[V]) property() func(*rapid.T) {
	survey := sync.OnceValue(l.survey)
	var applied atomic.Bool
	return func(t *rapid.T) {
		t.Helper()
		if applied.Swap(true) {
			if err := survey(); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := l.check(l.cases.Draw(t, "case")); err != nil {
			t.Fatal(err)
		}
	}
}

func (l law[V]) survey() (err error) {
	n, drawing := surveyed, false
	if l.costly {
		n = surveyedCostly
	}
	defer func() {
		if drawing { // Example panics when all that it draws is discarded
			err = fmt.Errorf("the law tested nothing: no valid case could be generated, "+
				"so give it a generator of your own: %.300v", recover())
		}
	}()
	tested := false
	for seed := 0; seed < n && (!tested || !l.costly); seed++ {
		drawing = true
		c := l.cases.Example(seed)
		drawing = false
		exercised, err := l.check(c)
		if err != nil {
			return err
		}
		tested = tested || exercised
	}
	if !tested {
		return fmt.Errorf("the law tested nothing in %d cases: %s", n, l.idle)
	}
	return nil
}
