package diff

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
)

// The bounds on the calls that are tried, for one kind of call and for all.
const (
	maxKindSteps   = 3_000
	maxSearchSteps = 60_000
	atomsPerStep   = 20    // a call counts for more where it meets many conditions
	maxLookAhead   = 2_000 // steps of proof, after one choice
	proofPerStep   = 100   // steps of proof that count as one call
)

// A trial is a call in the making.
type trial struct {
	rules.Scene
	arguments map[string]string // each as JSON
}

// A choice is one thing about a call that can vary, with the ways to try.
type choice struct {
	subject string // the variable of a condition that it changes: "tool", "args.path" and so on
	ways    []func(*trial)

	readLater bool // an atom reads it together with the subject of a later choice
}

// A search tries calls of one kind, one choice after another. It turns back as soon as
// the atoms that are settled leave no widening.
type search struct {
	*callKind
	choices []choice
	settled [][]*atom // for each choice, the atoms that no later one changes
	steps   int

	verified int             // the calls that have been put to the policies
	deadEnds map[string]bool // the states from which no choices led to such a call
}

// findCall looks for a call of this kind that is treated more leniently after the edit.
// Whatever guides it, what it returns has been put to both policies.
func (d *Comparison) findCall(k *callKind) *Widening {
	key := k.key()
	if d.searched[key] {
		return nil
	}
	s := &search{callKind: k, choices: k.choices(), deadEnds: map[string]bool{}}
	s.settled = make([][]*atom, len(s.choices))
	last := map[string]int{}
	for i, c := range s.choices {
		last[c.subject] = i
	}
	readLater := map[string]bool{}
	for _, a := range k.atoms {
		at := -1
		for _, subject := range a.subjects() {
			i, chosen := last[subject]
			if !chosen {
				i = len(s.choices) - 1
			}
			at = max(at, i)
		}
		for _, subject := range a.subjects() {
			if i, chosen := last[subject]; chosen && i < at {
				readLater[subject] = true
			}
		}
		if at >= 0 {
			s.settled[at] = append(s.settled[at], a)
		} else if a.parts == [2]*rules.Condition{} {
			a.options = []pair{{rules.False, rules.False}} // no call that is tried is large enough to overrun
		}
	}
	for i, c := range s.choices {
		s.choices[i].readLater = readLater[c.subject]
	}
	var found *Widening
	if s.mayStillFind() {
		found = s.from(0, k.plainTrial(), "")
	}
	d.searched[key] = found == nil
	return found
}

// key is the same for two kinds of call for which the same search would fail.
func (k *callKind) key() string {
	key := k.proofKey()
	for _, a := range k.atoms {
		if a.settleable {
			key += fmt.Sprint(" ", k.cell)
		}
		if slices.Contains(a.subjects(), "principal") {
			key += fmt.Sprint(" ", k.cell, k.who)
		}
		if a.reads("name", "server") {
			key += " " + k.tool
		}
	}
	return key
}

// plainTrial is the call of this kind that supposes least.
func (k *callKind) plainTrial() trial {
	tool := rules.Supposition{
		Name:  plainName(k.tool, &k.toolPatterns),
		Level: k.cell.Level().String(),
		Risk:  k.cell.Risk(),
	}
	t := trial{Scene: rules.Scene{Mode: k.cell.Mode(), Supposition: tool}}
	if k.cell.Trusted() {
		t.ReadOnly = contract.HintOf(k.cell.ReadOnly())
	}
	if k.who.name != "" {
		t.Principals = []string{plainName(k.who.name, &k.principalPatterns)}
	}
	return t
}

// from makes the choices from the given one on. The state is all that the atoms can tell of the earlier ones.
func (s *search) from(next int, t trial, state string) *Widening {
	if next == len(s.choices) {
		return s.verify(t)
	}
	atoms := s.settled[next]
	open := make([][]pair, len(atoms))
	for i, a := range atoms {
		open[i] = a.options
	}
	defer func() {
		for i, a := range atoms {
			a.options = open[i]
		}
	}()
	for i, way := range s.choices[next].ways {
		if s.steps > maxKindSteps+len(s.choices) || s.searchSteps > maxSearchSteps {
			break
		}
		s.steps++
		s.searchSteps += 1 + len(s.atoms)/atomsPerStep
		chosen := t
		way(&chosen)
		s.settle(atoms, chosen)
		reached := []byte(state)
		if s.choices[next].readLater {
			reached = fmt.Appendf(reached, "%d,", i)
		}
		if len(atoms) == 0 {
			if found := s.from(next+1, chosen, string(reached)); found != nil {
				return found
			}
			continue
		}
		for _, a := range atoms {
			reached = append(reached, byte(a.options[0][older]), byte(a.options[0][newer]))
		}
		key, verified := string(reached), s.verified
		if !s.deadEnds[key] && s.mayStillFind() {
			if found := s.from(next+1, chosen, key); found != nil {
				return found
			}
		}
		s.deadEnds[key] = s.verified == verified
	}
	return nil
}

// mayStillFind tries briefly to prove that the atoms which are settled leave no widening.
// It takes its steps from the search, so that they are not missed in a later proof.
func (s *search) mayStillFind() bool {
	spent := s.proofSteps
	s.proofSteps = maxProofSteps - maxLookAhead
	may := s.canHold(s.widening())
	s.searchSteps += (s.proofSteps - (maxProofSteps - maxLookAhead)) / proofPerStep
	s.proofSteps = spent
	return may
}

// settle gives atoms the values that they have for a call.
func (s *search) settle(atoms []*atom, t trial) {
	if len(atoms) == 0 {
		return
	}
	in := &rules.Input{
		Request:   t.finished().Request(nil),
		Cell:      s.cell,
		Viewpoint: rules.Viewpoint{Principal: strings.Join(t.Principals, "")},
	}
	call := rules.NewCall(in.Request)
	for _, a := range atoms {
		if a.rule != nil {
			holds, _ := call.MatchCommands(a.rule)
			a.options = []pair{{holds, holds}}
			continue
		}
		var p pair
		for _, side := range sides {
			in.Labels = rules.Labelling{Own: s.files[side]}
			p[side] = a.evaluate(side, in)
		}
		a.options = []pair{p}
	}
}

// verify puts the call to both policies.
func (s *search) verify(t trial) *Widening {
	scene := t.finished()
	r := scene.Request(nil)
	s.verified++
	before, after := s.judges[older](rules.NewCall(r)), s.judges[newer](rules.NewCall(r))
	malformed := before.Cause == rules.ByCondition
	widens := rules.Leniency(after.Decision) > rules.Leniency(before.Decision)
	if !widens || !s.sought.has(malformed, after.Effect) || !couldExist(r.Tool) {
		return nil
	}
	return &Widening{Call: r, Old: before.Decision, New: after.Decision, scene: scene, malformed: malformed}
}

// couldExist is false for a tool that is graded under its own claim.
func couldExist(t gate.Tool) bool { return t.Risk >= rules.ClaimedRisk(t.Claims) }

// finished returns the call with its arguments as one object.
func (t trial) finished() rules.Scene {
	if t.SessionUnknown {
		t.Session, t.Typed = nil, nil
	}
	t.Args = []byte(jsonObject(t.arguments))
	return t.Scene
}

func jsonObject(members map[string]string) string {
	var list []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		list = append(list, jsonString(name)+":"+members[name])
	}
	return "{" + strings.Join(list, ",") + "}"
}
