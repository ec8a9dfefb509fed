package adopt

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// An attempt is one witnessing of all the tools that were asked for, with the code run in one way.
type attempt struct {
	recipe judge.Recipe
	build  *judge.Build // nil if the code was not found
	observed
	err error // why there was no witness
}

// observed is what the witnesses of one attempt saw.
type observed struct {
	sightings []sighting
	refused   []confine.Attempt // all that a server's sandbox refused, at its start too
	writers   *judge.Writers    // nil unless a server's were tried
	lacksData bool              // the server keeps data where its reader would not see it
}

// A sighting is one tool's witness, before the code that it ran has its digest.
type sighting struct {
	subject  judge.Subject // with no Build
	confined bool
	byName   bool
	seen     witness.Report
	refusal  error // why it was not witnessed, or nil
}

func (o observed) passes() (count int) {
	for _, s := range o.sightings {
		if s.seen.Verdict == witness.Passed {
			count++
		}
	}
	return count
}

// tolerated returns the patterns for what the tools that passed work without, in a fixed order.
func (o observed) tolerated() (patterns []string) {
	for _, s := range o.sightings {
		if s.seen.Verdict == witness.Passed {
			patterns = append(patterns, s.seen.Tolerates...)
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// betterThan counts a server that started as better than one that did not.
func (t attempt) betterThan(other attempt) bool {
	return t.err == nil && (other.err != nil || t.passes() > other.passes())
}

// pinned is the code that the witnesses of one attempt run.
type pinned struct {
	build *judge.Build
	copy  *pin.Tree  // so that they run the very bytes that were hashed; nil for code that runs in place
	trace *pin.Trace // learns what else they load
}

// try finds a recipe's code, and witnesses it.
func (a *adoption) try(r judge.Recipe) attempt {
	t := attempt{recipe: r}
	t.build, t.err = a.find(r)
	if t.err != nil {
		return t
	}
	if a.Script != nil {
		if err := a.Script.CheckArguments(t.build); err != nil {
			t.err = a.labelled(err)
			return t
		}
	}
	code := pinned{build: t.build}
	if code.copy, t.err = a.pins.Copy(t.build.Code); t.err != nil {
		t.err = a.labelled(t.err)
		return t
	}
	code.trace = pin.NewTrace(a.host.Root)
	defer code.trace.Close()

	if a.Script != nil {
		t.observed, t.err = a.witnessScript(code)
	} else {
		t.observed, t.err = a.witnessServer(code)
	}
	if t.err != nil {
		return t
	}
	whole, err := a.learn(code)
	if err != nil {
		t.err = err
		return t
	}
	t.build = whole
	if a.joined == nil { // one more tool has its siblings' recipe
		recipe := whole.Recipe
		recipe.Tolerated = t.tolerated()
		recipe.Writers = t.writers
		t.build = judge.NewBuild(recipe, whole.Code, nil)
	}
	return t
}

// find returns the code, less what only a witness can show.
func (a *adoption) find(r judge.Recipe) (*judge.Build, error) {
	if a.joined != nil {
		return a.joined, nil
	}
	code, err := a.pins.Find()
	switch {
	case errors.Is(err, pin.ErrContainer):
		const next = "allow its tools with a rule, and sign their definitions"
		err = hint.Mark(fmt.Errorf("%s stays Declared: %w", a.label, err), ErrStaysDeclared)
		return nil, hint.Command(err, next, next+" with `toolgrade pin`")
	case err != nil:
		return nil, a.labelled(err)
	case code.Known != nil && code.Known.Session != "" && !a.Unconfined:
		const next = "allow its reads with a rule; or adopt it %s, which keeps one process"
		err := fmt.Errorf("%s stays Declared: %s, and a confined reader is a second process", a.label, code.Known.Session)
		return nil, hint.Command(hint.Mark(err, ErrStaysDeclared), fmt.Sprintf(next, "unconfined"), next, "with --unconfined")
	}
	r.SecretsWatched = len(r.Process.Egress) > 0
	if a.Script != nil && a.mayRunConfined() && run.CanConfine() {
		if code, err = a.withoutHidden(judge.NewBuild(r, code, nil)); err != nil {
			return nil, a.labelled(err)
		}
	}
	return judge.NewBuild(r, code, nil), nil
}

// withoutHidden returns a confined script's code, less the files that it will be unable to read once it is signed.
func (a *adoption) withoutHidden(build *judge.Build) (*pin.Code, error) {
	power := run.PowerFor(a.Script.Contract, true)
	witnessed := run.Placement{Build: build, Power: power, Vars: a.host.Vars(), Witness: &run.Witnessing{}}
	sight, err := a.host.SightOf(witnessed)
	if err != nil {
		return nil, err
	}
	hidden, err := sight.HiddenAmong(build.Code.Files())
	if err != nil {
		return nil, err
	}
	return a.pins.WithoutHidden(build.Code, hidden)
}

// learn returns the build with the code that the witnesses were seen to load.
func (a *adoption) learn(code pinned) (*judge.Build, error) {
	found := code.build.Code
	if edited := found.Edited(); edited != "" && found.InPlace {
		return nil, hint.Wrap(fmt.Errorf("%s: %s changed while it was being witnessed", a.label, edited), "adopt it again")
	}
	learned, err := a.pins.Learn(found, code.trace)
	switch {
	case err != nil:
		return nil, a.labelled(err)
	case learned == found:
		return code.build, nil
	case a.joined != nil:
		err := fmt.Errorf("%s: this tool loads code that its other tools were not pinned with", a.label)
		return nil, refuse(err, "give the tool a case in the config, and adopt the whole server")
	}
	return judge.NewBuild(code.build.Recipe, learned, nil), nil
}

// labelled names the script or the server in an error of its code. Code that can't be pinned is a refusal.
func (a *adoption) labelled(err error) error {
	err = fmt.Errorf("%s: %w", a.label, err)
	if errors.Is(err, pin.ErrUnpinnable) {
		return hint.Mark(err, ErrRefused)
	}
	return err
}
