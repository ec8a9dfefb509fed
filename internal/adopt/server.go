package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/run/server"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/manifest"
)

// A trial is a server that is started to be witnessed, with its stage.
type trial struct {
	*server.Trial
	stage stage

	// What it was refused as it started. Any of its tools may fail for a read or a host; the first is blamed for the rest.
	unread []witness.Unread
	wants  []confine.Attempt
	early  []confine.Attempt
}

func (t *trial) end() {
	t.Close()
	t.stage.clear()
}

// A serverWitness goes through a server's tools, for one attempt.
type serverWitness struct {
	*adoption
	code   pinned
	values *witness.Values   // that its tools have returned, which serve as the arguments of others
	sought []confine.Attempt // its reads of what may be its data, missing or refused
	likely []string          // the tools that are tried as reads by their names
	observed
}

func (a *adoption) witnessServer(code pinned) (observed, error) {
	w := &serverWitness{adoption: a, code: code, values: new(witness.Values)}
	err := w.run()
	return w.observed, err
}

func (w *serverWitness) run() error {
	entry := w.Server.Entry
	w.Progress("starting " + entry.Name)
	reader := plan{power: run.Confined}
	if w.Unconfined {
		reader.power = run.Unconfined
	}
	first, listing, err := w.list(reader)
	if err != nil && entry.Process.Writes != nil && !w.Unconfined && w.ctx.Err() == nil {
		// It may have to write as it starts. Its writers can be witnessed all the same.
		first, listing, err = w.list(plan{power: run.Writer})
	}
	if err != nil {
		return err
	}
	defer first.end()
	if w.likely, err = w.likelyReads(listing.Tools); err != nil {
		return err
	}
	var tools []contract.ToolContract
	for _, listed := range listing.Tools {
		tools = append(tools, w.declare(listed))
	}
	if err := w.Server.CheckKeys(tools); err != nil {
		return fmt.Errorf("%s: %w", entry.Source, err)
	}
	cases, err := casesOf(entry, listing)
	if err != nil {
		return err
	}
	wanted := w.wanted(tools, cases)
	if len(wanted) == 0 && w.Tool != "" {
		return w.unknown(w.Tool)
	}

	if err := w.witnessAll(first, wanted, tools, cases); err != nil {
		return err
	}
	return w.studyWriters(listing)
}

// casesOf returns an entry's cases, by the server's own name for each tool.
func casesOf(entry workspace.Server, listing *client.Listing) (map[string][]manifest.Case, error) {
	cases := map[string][]manifest.Case{}
	for _, c := range entry.Witness {
		if _, ok := listing.Find(toolname.Join(entry.Name, c.Tool)); !ok {
			err := fmt.Errorf("%s: a witness is for %q, which the server does not list", entry.Source, c.Tool)
			return nil, hint.Wrap(err, "use the server's own name for the tool, with no prefix")
		}
		cases[c.Tool] = append(cases[c.Tool], manifest.Case{Input: c.Input, Expect: c.Expect})
	}
	return cases, nil
}

// wanted returns the tool that was named or, with none, each that claims read-only or has a case.
func (w *serverWitness) wanted(
	all []contract.ToolContract, cases map[string][]manifest.Case,
) (tools []contract.ToolContract) {
	for _, c := range all {
		isMeant := c.Claims().ReadOnly == contract.Yes || cases[c.LocalName()] != nil
		if w.Tool != "" {
			isMeant = slices.Contains(judge.Names(c), w.Tool)
		}
		if w.Repeats != nil {
			isMeant = w.Repeats.include(c)
		}
		if isMeant && w.Server.Entry.Offers(c.LocalName()) {
			tools = append(tools, c)
		}
	}
	return tools
}

// trial returns one that the caller ends. It starts when it is first used.
func (w *serverWitness) trial(p plan, readOnly bool) (*trial, error) {
	stage, err := w.stage(w.code, p, readOnly)
	if err != nil {
		return nil, err
	}
	stage.Witness.Lookups = p.power == run.Confined
	return &trial{Trial: w.Server.NewTrial(stage.Placement), stage: stage}, nil
}

// list starts a trial, which the caller ends, and returns the server's tools.
func (w *serverWitness) list(p plan) (*trial, *client.Listing, error) {
	t, err := w.trial(p, false)
	if err != nil {
		return nil, nil, err
	}
	listing, err := t.Tools(w.ctx)
	atStart := t.Refused()
	w.noteSought(t, atStart, false)
	t.unread, t.early = witness.Reads(atStart, t.stage.Vars, w.host.State.Dir())
	t.wants, t.early = witness.Wants(t.early, t.stage.Process.Tolerate, t.stage.Vars)
	if err == nil {
		return t, listing, nil
	}
	defer t.end()
	if w.Unconfined || errors.Is(err, client.ErrNotAllowed) {
		return nil, nil, err
	}
	w.refused = t.early
	entry := w.Server.Entry
	place := workspace.PlaceOf(entry.Source)
	if why := witness.NotHTTP(w.refused); why != "" && len(t.wants) == 0 {
		err = hint.Mark(fmt.Errorf("%s stays Declared: %s", w.label, t.stage.Vars.Redact(why)), ErrStaysDeclared)
		const next = "allow its reads with a rule; or give it a role that can only read, and network = true"
		return nil, nil, hint.Wrap(err, next)
	}
	if hosts := witness.WantedFor(t.wants, nil, t.stage.Vars); len(hosts) > 0 {
		next := howToAllowHosts(entry.Name, entry.Name, place, entry.Process, hosts)
		return nil, nil, hint.With(&NeedsHostsError{Wanted: hosts, Err: err}, next)
	}
	next, err := startFailure(err, t.stage.Refusals(w.refused), w.code.build)
	if !p.sealed {
		keys := run.Unreplaced(w.code.build.Recipe, t.stage.Power, t.stage.Vars.In(os.DevNull))
		next = withHowToHold(next, place, entry.Process, keys)
	}
	if len(t.unread) > 0 {
		err = &NeedsPathsError{Unread: t.unread, Err: err}
		next = howToAllowReads(entry.Name, place, entry.Process, t.unread, next)
	}
	return nil, nil, hint.With(err, next)
}

// startFailure names the likeliest cause for which a server could not start confined, with its remedy.
func startFailure(err error, refusals []string, b *judge.Build) (hint.Step, error) {
	switch {
	case len(refusals) > 0:
		first := strings.Join(refusals[:min(len(refusals), 3)], ", ")
		const next = "its reader can write only in ${scratch}: send what it must write there, " +
			"with an option or a variable of its own; or leave it Declared"
		return forAll(next), fmt.Errorf("%w; as it started, it was refused: %s", err, first)
	case errors.Is(err, client.ErrSilent):
		return forAll("if it takes that long to start, raise timeout_ms in its entry"), err
	case b.Code.InPlace || b.Code.Tree == nil:
		return forAll("see that the command starts as it is written, with the variables that it needs in env"), err
	}
	return forAll("it ran confined, from a copy of its code: list in files whatever it loads from beside itself"), err
}

// witnessTool witnesses one tool, in the trial that listed it if that has the power it needs.
func (w *serverWitness) witnessTool(t *trial, c contract.ToolContract, cases []manifest.Case) (sighting, error) {
	p, err := w.plan(c)
	if leak := holdsAValue(c, t.stage.Vars); leak != nil {
		err = leak
	}
	switch {
	case err != nil && w.Tool == "": // the other tools go on
		return sighting{subject: judge.Subject{Contract: c}, refusal: err}, nil
	case err != nil:
		return sighting{}, err
	}
	if p != t.stage.plan {
		t, err = w.trial(p, c.Claims().ReadOnly == contract.Yes)
		if err != nil {
			return sighting{}, err
		}
		defer t.end()
	}
	if t.stage.workspace != nil {
		t.stage.workspace.Changes(true) // an earlier tool's
	}
	call := func(ctx context.Context, args json.RawMessage) (contract.Result, []confine.Attempt, error) {
		result, refused, err := t.Call(ctx, c, args)
		w.noteSought(t, refused, true)
		refused = append(t.early, refused...)
		t.early = nil
		w.refused = append(w.refused, slices.DeleteFunc(slices.Clone(refused), confine.Attempt.IsRead)...)
		return result, refused, err
	}
	subject := witness.Subject{
		Contract: c, Cases: cases, Values: w.values, ByName: slices.Contains(w.likely, c.LocalName()),
		AtStart: t.unread, WantedAtStart: t.wants, Start: t.Start, Call: call, Settle: t.Settle,
	}
	s, err := w.witness(t.stage, subject, w.Server.Entry.Source)
	// A new process for the next tool: it is not blamed for what this one left under
	// way, and it is blamed like this one for what the server attempts as it starts.
	if err == nil && s.seen.Verdict == witness.Caught {
		t.Restart()
	}
	return s, err
}

// holdsAValue refuses a definition that has a variable's value in it, since an adoption's record is not private.
func holdsAValue(c contract.ToolContract, vars *launch.Vars) error {
	definition, _ := c.Spec().MarshalJSON() // contract.New has encoded it before
	if vars.Redact(string(definition)) == string(definition) {
		return nil
	}
	name := text.Line(c.Name())
	err := fmt.Errorf("the definition of %s holds the value of a variable, which would be kept in the ledger", name)
	return refuse(err, "leave it Declared; or, if the value is no secret, write it out in its server's entry")
}
