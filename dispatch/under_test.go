package dispatch

import (
	"testing"

	"github.com/toolgrade/toolgrade/gate"
)

type fixedGate gate.Decision

func (g fixedGate) Decide(gate.Request) gate.Decision { return gate.Decision(g) }

func TestAFurtherGateOnlyRestricts(t *testing.T) {
	fromStrictest := []fixedGate{{Effect: gate.Deny}, {Effect: gate.Ask, EveryTime: true}, {Effect: gate.Ask}, {Effect: gate.Allow}}
	for i, own := range fromStrictest {
		for j, further := range fromStrictest {
			d := &Dispatcher{core: &core{config: Config{Gate: own}}}
			r := request{core: d.core, view: d.Under(further).ReadOnly().view}
			if got := r.askGate(gate.Request{}); fixedGate(got) != fromStrictest[min(i, j)] {
				t.Errorf("%+v under %+v gives %+v", own, further, fixedGate(got))
			}
		}
	}
}
