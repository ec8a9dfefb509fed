package policy

import (
	"encoding/json"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/diff"
)

// A Verdict says how an edited policy stands to the one before it.
type Verdict string

// The verdicts. Same, Narrower and Wider are proved.
const (
	Same     Verdict = "same"     // every call gets the same answer
	Narrower Verdict = "narrower" // no call gets a more lenient answer, and some may get a stricter one
	Wider    Verdict = "wider"    // some call gets a more lenient answer
	Unknown  Verdict = "unknown"  // there is neither such a call to show, nor a proof that there is none
)

// A Difference is what [Diff] finds.
type Difference struct {
	Verdict Verdict

	// For Wider: a call, and the two answers to it. It is one on which
	// an old condition failed only if Diff finds no other.
	Call     gate.Request
	Old, New gate.Decision

	Doubt string // for Unknown: what could not be settled

	// OnlyMalformed is true, for Wider or Unknown, if it is proved that each call that gets a more lenient
	// answer was denied because a condition failed on it, and now asks. A grant may answer that question.
	// The one exception is a call of a trusted read-only tool that only the failure of an allow rule
	// held back. Such a tool needs no rule, so the call may now run.
	OnlyMalformed bool

	widening *diff.Widening // for Wider
}

// Diff reports whether the policy after an edit allows anything that the one before it did not.
// From strict to lenient, the answers are: deny, ask with always, ask, allow. Both policies must
// come from [Parse].
//
// Every name, principal, mode, risk, provenance, [[label]] and pattern of commands is covered, for every tool
// and call that there could be. Each file is read alone, without the operator's policy and the grants.
// A condition is taken apart at &&, || and !, and Diff knows how these parts bear on each other:
//
//   - a number, a size or a time against a constant, as in size(args.to) <= 5 or now.getHours() < 18;
//   - session.calls, with a lower budget, a longer window or a wider pattern;
//   - ==, !=, in and has(), also of host(args.url);
//   - startsWith, endsWith and contains;
//   - within, with more or fewer folders, or one inside another;
//   - all and exists over any of those.
//
// Any other part, such as typed(x), a regular expression or a sum, is known only to have the same value where it
// is spelt the same. Diff does not know how commands bear on a condition on args.command. Where the parts might
// widen, it tries calls made from what the rules mention. If none of them widens, the verdict is Unknown.
//
// Some edits only seem to tighten. Under default = "ask", to remove or narrow an allow rule can be Wider: a call on
// which the old condition failed was denied, and now asks. See OnlyMalformed in [Difference]. So can moving a deny
// rule on a server's tool from "data/private" up to "data": the path private/x was in doubt, and no longer is.
//
// A proof has two limits. It reads the folders that within() names as they are now, so it does not hold
// once one of them has become a link. And it does not count that an edit moves the size at which an
// argument is too large for a condition to go through, and so is denied.
func Diff(before, after *Policy) Difference {
	if before == nil || after == nil || before.fixed == nil || after.fixed == nil {
		return Difference{Verdict: Unknown, Doubt: "only policies that are one file, read once, can be compared"}
	}
	comparison := diff.New(before.fixed.Files[0], after.fixed.Files[0], before.fixed.decide, after.fixed.decide)
	finding := comparison.FindWidening()
	switch found := finding.Widening; {
	case found != nil:
		return Difference{
			Verdict: Wider, Call: found.Call, Old: found.Old, New: found.New,
			OnlyMalformed: finding.OnlyMalformed, widening: found,
		}
	case finding.Doubt != "":
		return Difference{Verdict: Unknown, Doubt: finding.Doubt, OnlyMalformed: finding.OnlyMalformed}
	case comparison.MayNarrow():
		return Difference{Verdict: Narrower}
	}
	return Difference{Verdict: Same}
}

// Test returns the call as a [[test]] table that the old policy passes and the new one
// fails. It is empty unless the verdict is Wider.
func (d Difference) Test() string {
	if d.widening == nil {
		return ""
	}
	return d.widening.Test()
}

// MarshalJSON gives the verdict and its grounds. The call has the keys of a [[test]].
func (d Difference) MarshalJSON() ([]byte, error) {
	type answer struct {
		Effect    string `json:"effect"`
		EveryTime bool   `json:"always,omitempty"`
		Reason    string `json:"reason"`
		Rule      string `json:"rule,omitempty"`
	}
	out := struct {
		Verdict Verdict         `json:"verdict"`
		Call    json.RawMessage `json:"call,omitempty"`
		Old     *answer         `json:"old,omitempty"`
		New     *answer         `json:"new,omitempty"`
		Doubt   string          `json:"doubt,omitempty"`

		OnlyMalformed bool `json:"only_malformed,omitempty"`
	}{Verdict: d.Verdict, Doubt: d.Doubt, OnlyMalformed: d.OnlyMalformed}
	if d.widening != nil {
		answerOf := func(d gate.Decision) *answer {
			return &answer{Effect: d.Effect.String(), EveryTime: d.EveryTime, Reason: d.Reason, Rule: d.Source}
		}
		out.Call = d.widening.CallJSON()
		out.Old, out.New = answerOf(d.Old), answerOf(d.New)
	}
	return json.Marshal(out)
}
