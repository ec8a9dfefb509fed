package foundry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/server"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// A trial is a server that is started to be witnessed, with its stage.
type trial struct {
	*server.Trial
	stage stage
}

func (a *adoption) trial(s *server.Server, c contract.ToolContract, p plan) (trial, error) {
	stage, err := a.stage(c, p)
	if err != nil {
		return trial{}, err
	}
	return trial{s.NewTrial(stage.Placement), stage}, nil
}

func (t trial) end() {
	t.Close()
	t.stage.clear()
}

func (a *adoption) server(t target) error {
	s := t.server
	if err := a.admitServer(t); err != nil {
		return err
	}
	a.label, a.entry = "the server "+s.Entry.Name, s.Entry
	a.standing = func(view *ledger.View) *source.Build { return s.Scan(a.ctx, s.Bases(view)) }
	if t.tool != "" {
		a.joined = a.siblings(t)
	}
	return a.witnessCode(s.Recipe(), s.Code(), func() error { return a.witnessServer(t) })
}

// siblings returns the build with which the server's tools were last adopted, if the code is
// still that. One reader serves them all, so one more tool has to share it.
func (a *adoption) siblings(t target) *source.Build {
	view, err := a.catalog.Ledger.View()
	if err != nil {
		return nil // recording the adoption will fail
	}
	bases := slices.DeleteFunc(slices.Clone(t.server.Bases(view)), func(b source.Basis) bool { return b.Rank == source.Lapsed })
	slices.SortFunc(bases, func(x, y source.Basis) int { return y.Seq - x.Seq })
	b := t.server.Scan(a.ctx, bases)
	if !bases.Has(b.Sum) {
		return nil
	}
	return b
}

// rounds is how often a server's tools are gone through, since one may need what a later one returns.
const rounds = 3

func (a *adoption) witnessServer(t target) error {
	s := t.server
	a.values = &witness.Values{}
	a.Progress("starting " + s.Entry.Name)
	first, l, err := a.list(s, plan{power: source.PowerOf(!a.Unconfined)})
	if err != nil && s.Entry.Process.Writes != nil && !a.Unconfined && a.ctx.Err() == nil {
		// It may have to write as it starts. Its writers can be witnessed all the same.
		first, l, err = a.list(s, plan{power: source.Writer})
	}
	if err != nil {
		return err
	}
	defer first.end()
	if err := s.CheckKeys(l.Tools); err != nil {
		return fmt.Errorf("%s: %w", s.Entry.Source, err)
	}
	cases := map[string][]manifest.Case{}
	for _, c := range s.Entry.Witness {
		if _, ok := l.Find(s.Prefix + c.Tool); !ok {
			return hint.Wrap(fmt.Errorf("%s: a witness is for %q, which the server does not list", s.Entry.Source, c.Tool), "use the server's own name for the tool, with no prefix")
		}
		cases[c.Tool] = append(cases[c.Tool], manifest.Case{Input: c.Input, Expect: c.Expect})
	}
	var wanted []contract.ToolContract
	for _, listed := range l.Tools {
		c := s.Declare(listed)
		candidate := c.Claims().ReadOnly == contract.Yes || cases[c.LocalName()] != nil
		if s.Entry.Tools.Offers(c.LocalName()) && (slices.Contains(source.Names(c), t.tool) || t.tool == "" && candidate) {
			wanted = append(wanted, c)
		}
	}
	if len(wanted) == 0 && t.tool != "" {
		return a.catalog.Current("").Unknown(t.tool)
	}
	known := map[string]int{} // how many values there were when a tool was last witnessed
	for round := range rounds {
		for _, c := range wanted {
			if round > 0 && (a.outcomeOf(c).seen.Verdict != witness.NeedsCase || known[c.Name()] == a.values.Count()) {
				continue
			}
			known[c.Name()] = a.values.Count()
			if err := a.serverTool(t, first, c, cases[c.LocalName()]); err != nil {
				return err
			}
		}
	}
	return nil
}

// list starts a trial, which the caller ends, and returns the server's tools.
func (a *adoption) list(s *server.Server, p plan) (trial, *client.Listing, error) {
	t, err := a.trial(s, contract.ToolContract{}, p)
	if err != nil {
		return trial{}, nil, err
	}
	l, err := t.Tools(a.ctx)
	if err == nil {
		return t, l, nil
	}
	defer t.end()
	if a.Unconfined || errors.Is(err, client.ErrNotAllowed) {
		return trial{}, nil, err
	}
	var hosts []string
	hosts, a.refused = witness.Hosts(t.Refused(), t.stage.Process.Tolerate, t.stage.Vars)
	if len(hosts) > 0 {
		next := source.HowToAllow(s.Entry.Name, s.Entry.Name, workspace.File, s.Entry.Process, hosts)
		return trial{}, nil, hint.Wrap(&source.NeedsHostsError{Hosts: hosts, Err: err}, "%s", next)
	}
	return trial{}, nil, startFailure(err, t.stage.Refusals(a.refused), a.build)
}

// startFailure names the likeliest cause for which a server could not start confined, with its remedy.
func startFailure(err error, refusals []string, b *source.Build) error {
	switch {
	case len(refusals) > 0:
		err = fmt.Errorf("%w; as it started, it was refused: %s", err, strings.Join(refusals[:min(len(refusals), 3)], ", "))
		return hint.Wrap(err, "its reader can write only in ${scratch}: send what it must write there, with an option or a variable of its own; or leave it Declared")
	case wasSlow(err):
		return hint.Wrap(err, "if it takes that long to start, raise timeout_ms in its entry")
	case b.Code.InPlace || b.Code.Tree == nil:
		return hint.Wrap(err, "see that the command starts as it is written, with the variables that it needs in env")
	}
	return hint.Wrap(err, "it ran confined, from a copy of its code: list in files whatever it loads from beside itself")
}

// wasSlow reports whether a server ran, and did not answer in time.
func wasSlow(err error) bool { return strings.Contains(err.Error(), "did not answer within") }

// admitServer refuses what can't be adopted.
func (a *adoption) admitServer(t target) error {
	entry := t.server.Entry
	switch {
	case entry.URL != "":
		return refuse(hint.Mark(fmt.Errorf("the server %s is remote, so it has no code to pin", entry.Name), source.ErrStaysDeclared), "its tools stay Declared: allow them with a rule in %s, and sign their definitions with `toolgrade pin %s`", workspace.PolicyFile, entry.Name)
	case a.Input != nil && t.tool == "":
		return hint.Wrap(errors.New("an input is for one tool, not for a server"), "name the tool, as in %sTOOL", t.server.Prefix)
	case !a.Unconfined:
		if err := needSandbox("the server " + entry.Name + " can't be held to its claims"); err != nil {
			return err
		}
	}
	if err := a.catalog.CheckWrites(entry.Process); err != nil {
		return fmt.Errorf("%s: %w", entry.Source, err)
	}
	return nil
}

// serverTool witnesses one tool, in the trial that listed it if that has the power it needs.
func (a *adoption) serverTool(target target, t trial, c contract.ToolContract, cases []manifest.Case) error {
	plan, err := a.plan(c, target.server.Entry.Process)
	if definition, _ := c.Spec().MarshalJSON(); t.stage.Vars.Redact(string(definition)) != string(definition) {
		err = refuse(fmt.Errorf("the definition of %s holds the value of a variable, which would be kept in the ledger", text.Line(c.Name())),
			"leave it Declared; or, if the value is no secret, write it out in %s", workspace.File)
	}
	if err != nil && target.tool == "" { // the other tools go on
		a.note(outcome{subject: source.Subject{Contract: c}, refusal: err})
		return nil
	} else if err != nil {
		return err
	}
	if plan != t.stage.plan {
		t, err = a.trial(target.server, c, plan)
		if err != nil {
			return err
		}
		defer t.end()
	}
	if t.stage.workspace != nil {
		t.stage.workspace.Changes(true) // an earlier tool's
	}
	call := func(ctx context.Context, args json.RawMessage) (contract.Result, []confine.Attempt, error) {
		result, refused, err := t.Call(ctx, c, args)
		a.refused = append(a.refused, refused...)
		return result, refused, err
	}
	err = a.witness(t.stage, witness.Subject{Contract: c, Cases: cases, Start: t.Start, Call: call, Settle: t.Settle}, target.server.Entry.Source)
	// A new process for the next tool: it is not blamed for what this one left under
	// way, and it is blamed like this one for what the server attempts as it starts.
	if err == nil && a.outcomeOf(c).seen.Verdict == witness.Caught {
		t.Restart()
	}
	return err
}
