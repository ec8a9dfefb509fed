package adopt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// ErrRefused marks an adoption or an enablement that the rules of trust do not allow.
var ErrRefused = errors.New("refused")

// ErrStaysDeclared is that case for what by its nature can't become a fact, such as a remote server.
var ErrStaysDeclared = hint.Mark(errors.New("it stays Declared"), ErrRefused)

// A Request says what to adopt, and how.
type Request struct {
	engine.Target
	Input      json.RawMessage   // one more case, for a single tool
	Unconfined bool              // witness and run a read-only tool with no sandbox
	Progress   func(step string) // told of each step before it starts; may be nil
	Repeats    Repeats           // if not nil, the only tools to witness

	// TryLikely has a server's [LikelyReads] witnessed too. Those that pass are added to its entry's read_only.
	TryLikely bool
}

// A Result is the attempt that was kept.
type Result struct {
	Build    *judge.Build
	Outcomes []Outcome
}

// An Outcome is one tool's witness.
type Outcome struct {
	Subject judge.Subject
	Item    ledger.Item // as the ledger has it
	Seen    witness.Report
	Refusal error // why it was not witnessed; the rest is then zero, but for its contract
	Revoked bool  // it was enabled unconfined, and has been caught writing
	ByName  bool  // it was witnessed as one of [LikelyReads]

	// Unclaimed is for one of those that passed, in an entry that only the host can change. It is not
	// in the ledger: were it enabled with a claim that its entry lacks, it would be withheld.
	Unclaimed bool
}

// An adoption is what all the attempts of one Run share. It never changes.
type adoption struct {
	Request
	ctx   context.Context
	host  *run.Host
	gate  gate.Gate
	label string // of the script or the server, in an error
	pins  *pin.Adoption

	// isSupplied says that only the host can change its keys.
	isSupplied bool
	// joined is the build of a server's other tools, where one more tool is adopted beside them.
	joined *judge.Build
	// unknown returns the error for a tool that its server does not list.
	unknown func(name string) error
}

// Run adopts a script, a server's tool, or each tool of a server that claims read-only or has a
// case. A witness that does not pass is no error: its outcome says so.
func Run(ctx context.Context, e *engine.Engine, r Request) (Result, error) {
	if r.Progress == nil {
		r.Progress = func(string) {}
	}
	a := &adoption{Request: r, ctx: ctx, host: e.Host(), gate: e.Gate()}
	a.unknown = func(name string) error { return e.Sources().Unknown(name) }
	a.TryLikely = r.TryLikely && !r.Unconfined && r.Input == nil
	a.isSupplied = e.IsSupplied(r.Target)
	if err := a.check(); err != nil {
		return Result{}, err
	}
	// Until the adoption is on record, nothing refers to its copy of the code.
	release, err := a.host.Store.Hold()
	if err != nil {
		return Result{}, err
	}
	defer e.Tidy(ctx)
	defer release()

	var recipe judge.Recipe
	var code pin.Request
	if r.Script != nil {
		a.label = r.Script.Source
		recipe, code = r.Script.Recipe(), r.Script.Code()
	} else {
		a.label = "the server " + r.Server.Entry.Name
		recipe, code = r.Server.Recipe(), r.Server.Code()
		if a.joined, err = a.siblings(); err != nil {
			return Result{}, err
		}
	}
	if a.mayRunConfined() {
		recipe.FoundReads, err = a.host.FindReads(recipe.Process, code.Vars)
		if err != nil {
			return Result{}, a.labelled(err)
		}
	}
	a.pins = a.host.Store.Adopt(ctx, code, r.Progress)
	defer a.pins.Close()

	best := a.try(recipe)
	if _, keepsData := errors.AsType[*pin.DataError](best.err); keepsData { // which no remedy changes
		return Result{}, best.err
	}
	if a.joined == nil { // one more tool has to run as its siblings do
		best = a.withInstallScripts(a.withPrivatePlaces(best))
	}
	if best.err != nil {
		return Result{}, best.err
	}
	if err := a.checkRepeated(best); err != nil {
		return Result{}, err
	}
	result, err := a.record(best)
	if err != nil {
		return Result{}, err
	}
	return result, a.addClaims(e, result.Outcomes)
}

// mayRunConfined reports whether the kernel will hold any process of the script or the server.
func (a *adoption) mayRunConfined() bool {
	switch {
	case a.Process().Writes != nil:
		return true
	case a.Unconfined:
		return false
	}
	return a.Server != nil || a.Script.ClaimsReadOnly()
}

// check refuses what can't be adopted, before anything is installed or run.
func (a *adoption) check() error {
	if a.Input != nil && (rawjson.Check(a.Input) != nil || rawjson.Kind(a.Input) != '{') {
		return hint.Wrap(errors.New("the input is not a JSON object"), `write it as '{"path": "src"}'`)
	}
	// A host with nowhere for scratch folders would fail each case, and the tool would get the blame.
	scratch, err := a.host.Runner.Scratch()
	if err != nil {
		return err
	}
	proc.Remove(scratch)
	if a.Script != nil {
		return a.checkScript()
	}
	return a.checkServer()
}

func (a *adoption) checkScript() error {
	s := a.Script
	if err := cmp.Or(s.CheckKeys(), a.host.CheckWrites(s.Process)); err != nil {
		return fmt.Errorf("%s: %w", s.Source, err)
	}
	_, err := a.plan(s.Contract)
	return err
}

func (a *adoption) checkServer() error {
	entry := a.Server.Entry
	switch {
	case entry.URL != "":
		err := fmt.Errorf("the server %s is remote, so it has no code to pin", entry.Name)
		return hint.Command(hint.Mark(err, ErrStaysDeclared),
			"its tools stay Declared: allow them with a rule in the policy, and sign their definitions",
			"its tools stay Declared: allow them with a rule in %s, and sign their definitions with `toolgrade pin %s`",
			workspace.PolicyFile, entry.Name)
	case a.Input != nil && a.Tool == "":
		err := errors.New("an input is for one tool, not for a server")
		return hint.Wrap(err, "name the tool, as in %s", toolname.Join(entry.Name, "TOOL"))
	case !a.Unconfined:
		if err := needSandbox("the server " + entry.Name + " can't be held to its claims"); err != nil {
			return err
		}
	}
	if err := a.host.CheckWrites(entry.Process); err != nil {
		return fmt.Errorf("%s: %w", entry.Source, err)
	}
	return nil
}

// siblings returns the build with which a server's tools were last adopted, if one more is
// asked for and the code is still that. One reader serves them all, so the new tool has to share it.
func (a *adoption) siblings() (*judge.Build, error) {
	if a.Tool == "" {
		return nil, nil
	}
	view, err := a.host.Ledger.View()
	if err != nil {
		return nil, err
	}
	bases := slices.Clone(a.Server.Bases(view))
	bases = slices.DeleteFunc(bases, func(b judge.Basis) bool { return !a.mayJoin(b) })
	slices.SortFunc(bases, func(x, y judge.Basis) int { return y.Seq - x.Seq })
	build := a.Server.Scan(a.ctx, bases)
	switch {
	case !bases.Has(build.Sum):
		return nil, nil
	case build.ByEarlierRules():
		err := fmt.Errorf("%s: its other tools were pinned by earlier rules, under which nothing new is signed", a.label)
		return nil, refuse(err, "adopt the whole server")
	}
	return build, nil
}

func refuse(cause error, next string, args ...any) error {
	return hint.Wrap(hint.Mark(cause, ErrRefused), next, args...)
}
