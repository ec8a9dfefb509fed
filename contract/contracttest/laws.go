package contracttest

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
)

const allDenied = "the gate denies every request; check the names of the tools and principals, or use RequestsFor"

// broken is the failure of a law, with the request that shows it.
func broken(r gate.Request, format string, args ...any) error {
	what := fmt.Sprintf(format, args...)
	return fmt.Errorf("%s\ntool: %+v\narguments: %s\nmode: %s, principals: %q",
		what, r.Tool, r.Args, r.Mode, r.Principals)
}

// CeilingIsMonotone is the law that lowering a ceiling never allows more. at returns
// the gate under test with a given ceiling.
func CeilingIsMonotone(
	at func(ceiling contract.Risk) gate.Gate, requests *rapid.Generator[gate.Request],
) func(*rapid.T) {
	var gates [contract.Destructive + 1]gate.Gate
	for ceiling := contract.Low; ceiling <= contract.Destructive; ceiling++ {
		gates[ceiling] = at(ceiling)
	}
	return law[gate.Request]{
		cases: withArguments(requests, gates[contract.Low:]...),
		idle:  "the ceiling changes no answer; check that the gate is given it, and the names of the tools and principals",
		check: func(r gate.Request) (differs bool, _ error) {
			for low := contract.Low; low < contract.Destructive; low++ {
				a, b := gates[low].Decide(r).Effect, gates[low+1].Decide(r).Effect
				if a > b {
					return true, broken(r, "the ceiling %s gives %s, but the higher ceiling %s gives %s", low, a, low+1, b)
				}
				differs = differs || a != b
			}
			return differs, nil
		},
	}.property()
}

// CeilingHolds is the law that a gate denies every tool above a risk.
func CeilingHolds(g gate.Gate, ceiling contract.Risk, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return law[gate.Request]{
		cases: withArguments(requests, g), idle: "no risk is above the ceiling, or " + allDenied,
		check: func(r gate.Request) (bool, error) {
			r.Tool.Risk = min(r.Tool.Risk, ceiling)
			passesBelow := g.Decide(r).Effect != gate.Deny
			for r.Tool.Risk = ceiling + 1; r.Tool.Risk <= contract.Destructive; r.Tool.Risk++ {
				if d := g.Decide(r); d.Effect != gate.Deny {
					return true, broken(r, "a tool of risk %s gets %s under the ceiling %s: %s", r.Tool.Risk, d.Effect, ceiling, d)
				}
			}
			return passesBelow && ceiling < contract.Destructive, nil
		},
	}.property()
}

// FenceHolds is the law that a gate denies a principal every tool that is not trusted
// read-only, and so every Declared one, whatever it claims.
func FenceHolds(g gate.Gate, principal string, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return law[gate.Request]{
		cases: withArguments(requests, g),
		idle: fmt.Sprintf("the gate denies %q every trusted read-only tool too; "+
			"check the spelling of the principal, and the names of the tools", principal),
		check: func(r gate.Request) (readPasses bool, _ error) {
			r.Principals = append(slices.Clip(r.Principals), principal)
			if r.Tool.TrustedReadOnly {
				readPasses = g.Decide(r).Effect != gate.Deny
				r.Tool = declared(r.Tool)
			}
			if d := g.Decide(r); d.Effect != gate.Deny {
				return true, broken(r, "%s gets %s for a %s tool that is not trusted read-only: %s",
					principal, d.Effect, r.Tool.Provenance, d)
			}
			return readPasses, nil
		},
	}.property()
}

// ClaimsAddNoPower is the law that a Declared tool never gets more by what it says of
// itself than it would by saying nothing.
func ClaimsAddNoPower(g gate.Gate, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return law[gate.Request]{
		cases: withArguments(requests, g), idle: allDenied,
		check: func(r gate.Request) (bool, error) {
			passes := g.Decide(r).Effect != gate.Deny
			r.Tool = declared(r.Tool)
			silent := r
			silent.Tool.Claims = contract.Claims{}
			silent.Tool = declared(silent.Tool)
			if with, without := g.Decide(r), g.Decide(silent); with.Effect > without.Effect {
				return true, broken(r, "its claims turn %s into %s: %s", without.Effect, with.Effect, with)
			}
			return passes, nil
		},
	}.property()
}

// AllowsNoMore is the law that one gate never gives a request more than another does:
// a tenant's policy beside the operator's, or a new version beside the old.
func AllowsNoMore(g, than gate.Gate, requests *rapid.Generator[gate.Request]) func(*rapid.T) {
	return law[gate.Request]{
		cases: withArguments(requests, g, than), idle: allDenied,
		check: func(r gate.Request) (bool, error) {
			got, bound := g.Decide(r), than.Decide(r)
			if got.Effect > bound.Effect {
				return true, broken(r, "the first gate gives %s (%s), where the second gives %s (%s)",
					got.Effect, got, bound.Effect, bound)
			}
			return got.Effect != gate.Deny, nil
		},
	}.property()
}
