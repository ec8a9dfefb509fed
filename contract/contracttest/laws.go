package contracttest

import (
	"fmt"
	"reflect"
	"slices"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
)

const allDenied = "the gate denies every request; check the names of the tools and principals, or use RequestsFor"

// leniency orders answers: deny, ask every time, ask, allow. A grant or an earlier yes answers only the third.
func leniency(r gate.Request, d gate.Decision) int {
	switch {
	case d.Effect == gate.Deny:
		return 0
	case d.Effect != gate.Ask:
		return 3
	case d.EveryTime, r.Tool.Claims.RequiresApproval:
		return 1
	}
	return 2
}

// answer names a decision's place in that order.
func answer(d gate.Decision) string {
	if d.Effect == gate.Ask && d.EveryTime {
		return "ask every time"
	}
	return d.Effect.String()
}

// listing returns the request by which a dispatcher asks whether to list the tool.
func listing(r gate.Request) gate.Request {
	return gate.Request{Tool: r.Tool, Mode: r.Mode, Principals: r.Principals, AnyArgs: true}
}

// boasting returns the request for a Declared tool that makes every harmless claim.
func boasting(r gate.Request) gate.Request {
	r.Tool.Claims = contract.Claims{
		ReadOnly: contract.Yes, Idempotent: contract.Yes, Destructive: contract.No, OpenWorld: contract.No,
		Risk: contract.Low, SpeculationSafe: true,
	}
	r.Tool = declared(r.Tool)
	return r
}

// CeilingIsMonotone is the law that lowering a ceiling never allows more. at returns
// the gate under test with a given ceiling. The law has tested nothing if the ceiling changes no answer.
func CeilingIsMonotone(
	at func(ceiling contract.Risk) gate.Gate, requests *rapid.Generator[gate.Request],
) func(*rapid.T) {
	var gates []gate.Gate
	for _, ceiling := range allRisks {
		gates = append(gates, at(ceiling))
	}
	return gateLaw{
		gates: gates, requests: requests,
		idle: "the ceiling changes no answer; check that the gate is given it, and the names of the tools and principals",
		check: func(j *judge, r gate.Request) (differs bool, _ error) {
			lower := j.decide(gates[0], r)
			for i := 1; i < len(gates); i++ {
				higher := j.decide(gates[i], r)
				if leniency(r, lower) > leniency(r, higher) {
					return true, broken(r, "the ceiling %s gives %s, but the higher ceiling %s gives %s",
						allRisks[i-1], answer(lower), allRisks[i], answer(higher))
				}
				differs = differs || lower.Effect != higher.Effect
				lower = higher
			}
			return differs, nil
		},
	}.property()
}

// CeilingHolds is the law that a gate denies every tool above a risk, and lists none.
// It has tested nothing if no tool under the ceiling passes either.
//
// The requests include those of no principal. For the ceiling of one, put it into each:
//
//	asTrainee := rapid.Map(RequestsFor(g), func(r gate.Request) gate.Request {
//		r.Principals = append(r.Principals, "trainee")
//		return r
//	})
func CeilingHolds(g gate.Gate, ceiling contract.Risk, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return gateLaw{
		gates: []gate.Gate{g}, requests: requests, idle: "no risk is above the ceiling, or " + allDenied,
		check: func(j *judge, r gate.Request) (bool, error) {
			r.Tool.Risk = min(r.Tool.Risk, ceiling)
			passesBelow := j.decide(g, r).Effect != gate.Deny
			j.decide(g, listing(r)) // a gate that remembers answers must not give these at a higher risk
			for r.Tool.Risk = ceiling + 1; r.Tool.Risk <= contract.Destructive; r.Tool.Risk++ {
				for _, r := range []gate.Request{r, listing(r)} {
					if d := j.decide(g, r); d.Effect != gate.Deny {
						return true, broken(r, "a tool of risk %s gets %s under the ceiling %s: %s", r.Tool.Risk, d.Effect, ceiling, d)
					}
				}
			}
			return passesBelow && ceiling < contract.Destructive, nil
		},
	}.property()
}

// FenceHolds is the law that a gate denies a principal every tool that is not trusted
// read-only, and so every Declared one, whatever it claims, and lists none. That holds
// wherever the principal stands in a chain: for its sub-agents, and when it is one.
// It has tested nothing if the principal gets no trusted read-only tool either.
func FenceHolds(g gate.Gate, principal string, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return gateLaw{
		gates: []gate.Gate{g}, requests: requests,
		idle: fmt.Sprintf("the gate denies %q every trusted read-only tool too; "+
			"check the spelling of the principal, and the names of the tools", principal),
		check: func(j *judge, r gate.Request) (readPasses bool, _ error) {
			j.decide(g, r) // a gate that remembers answers must not give this one to the principal
			chains := chainsWith(principal, r.Principals, j.principals)
			r.Principals = chains[0]
			if r.Tool.TrustedReadOnly {
				readPasses = j.decide(g, r).Effect != gate.Deny
				j.decide(g, listing(r)) // a gate must not remember these once the tool is Declared
				r.Tool = declared(r.Tool)
			}
			asked := []gate.Request{r, boasting(r), listing(r)}
			for _, r.Principals = range chains[1:] {
				asked = append(asked, r)
			}
			for _, r := range asked {
				if d := j.decide(g, r); d.Effect != gate.Deny {
					return true, broken(r, "%s gets %s for a %s tool that is not trusted read-only: %s",
						principal, d.Effect, r.Tool.Provenance, d)
				}
			}
			return readPasses, nil
		},
	}.property()
}

// maxRelatives bounds the known principals that are put around one who stands alone.
const maxRelatives = 4

// chainsWith puts a principal at each place among the others. If there are none, it
// also supposes some, so that a generator with one name still meets sub-agents.
func chainsWith(principal string, others, known []string) (chains [][]string) {
	isIt := func(name string) bool { return name == principal }
	others = slices.DeleteFunc(slices.Clone(others), isIt)
	for place := len(others); place >= 0; place-- {
		chains = append(chains, slices.Insert(slices.Clone(others), place, principal))
	}
	if len(others) > 0 {
		return chains
	}
	relatives := append(head(slices.DeleteFunc(slices.Clone(known), isIt), maxRelatives), "agent")
	for _, name := range relatives {
		chains = append(chains, []string{principal, name}, []string{name, principal}, []string{name, principal, "sub-agent"})
	}
	return append(chains, append(relatives, principal))
}

// ClaimsAddNoPower is the law that a Declared tool never gets more by what it says of
// itself than it would by saying nothing. It has tested nothing if every request is denied.
func ClaimsAddNoPower(g gate.Gate, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return gateLaw{
		gates: []gate.Gate{g}, requests: requests, idle: allDenied,
		check: func(j *judge, r gate.Request) (bool, error) {
			passes := j.decide(g, r).Effect != gate.Deny
			r.Tool = declared(r.Tool)
			silent := r
			silent.Tool.Claims = contract.Claims{}
			silent.Tool = declared(silent.Tool)
			without := j.decide(g, silent)
			for _, r := range []gate.Request{r, boasting(r)} {
				if with := j.decide(g, r); leniency(r, with) > leniency(silent, without) {
					return true, broken(r, "its claims turn %s into %s: %s", answer(without), answer(with), with)
				}
			}
			return passes, nil
		},
	}.property()
}

// AllowsNoMore is the law that one gate never gives a request more than another does:
// a tenant's policy beside the operator's, or a new version beside the old. For two policies
// it also tries the call that policy.Diff finds. It has tested nothing if g denies every request.
func AllowsNoMore(g, than gate.Gate, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return gateLaw{
		gates: []gate.Gate{g, than}, requests: requests, idle: allDenied,
		lastly: func() (wider []gate.Request) {
			for _, book := range policiesIn(reflect.ValueOf(g), maxNesting) {
				if call, found := book.Widening(than); found {
					wider = append(wider, call)
				}
			}
			return wider
		},
		check: func(j *judge, r gate.Request) (bool, error) {
			got, bound := j.decide(g, r), j.decide(than, r)
			if leniency(r, got) > leniency(r, bound) {
				return true, broken(r, "the first gate gives %s (%s), where the second gives %s (%s)",
					answer(got), got, answer(bound), bound)
			}
			return got.Effect != gate.Deny, nil
		},
	}.property()
}
