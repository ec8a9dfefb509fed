package adopt

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/witness"
)

// A server's confined reads go to a second process, which sees what its writers keep only if that is
// in a service, or in files that it may read. So the writers are tried, in a process that is thrown away.
// Nothing can come of that: whatever the entry says, the kernel holds the process to reading, it has
// placeholders for its secrets, and no request is sent for a writer.

// A writersTrial is what one or more such processes showed.
type writersTrial struct {
	effects map[string]witness.Effect // by the server's own name, of each writer that was called
	data    []confine.Attempt         // on files that may be the server's data
}

// maxSilent is after how many writers that never answer the rest are left in doubt.
const maxSilent = 3

// studyWriters signs nothing itself. It notes which writers may keep state in memory, and fails the
// reads if they could not see the server's files.
func (w *serverWitness) studyWriters(listing *client.Listing) error {
	recipe, writers := w.code.build.Recipe, w.writersIn(listing)
	isKnownStateless := recipe.Summary.Known != nil && recipe.Summary.Known.Stateless
	switch {
	case w.joined != nil: // one more tool has its siblings' recipe
		return nil
	case len(writers) == 0 || isKnownStateless || !slices.ContainsFunc(w.sightings, sighting.isForTheReader):
		return nil
	}
	w.Progress("trying the writers of " + w.Server.Entry.Name + ", with no network and no power to write")
	seen := w.tryWriters(recipe, writers)
	if !recipe.Stateless {
		w.writers = new(judge.Writers)
		for _, c := range writers {
			list := &w.writers.InMemory
			if seen.effects[c.LocalName()].Outside {
				list = &w.writers.Outside
			}
			*list = append(*list, c.LocalName())
		}
	}
	if err := w.checkDataIsReadable(seen, writers); err != nil {
		return err
	}
	return w.ctx.Err()
}

// isForTheReader reports whether the tool has passed as a confined read.
func (s sighting) isForTheReader() bool {
	return s.seen.Verdict == witness.Passed && s.confined && s.subject.Contract.Claims().ReadOnly == contract.Yes
}

// writersIn returns the tools to try, by name. One that can never be called is not run even here.
func (w *serverWitness) writersIn(listing *client.Listing) (writers []contract.ToolContract) {
	for _, listed := range listing.Tools {
		c := w.Server.Entry.Declare(listed)
		hasPassedAsRead := func(s sighting) bool { return s.isForTheReader() && s.subject.Contract.Name() == c.Name() }
		isRead := c.Claims().ReadOnly == contract.Yes || slices.ContainsFunc(w.sightings, hasPassedAsRead)
		if _, forbidden := w.forbids(c.Name()); !isRead && !forbidden && w.Server.Entry.Offers(c.LocalName()) {
			writers = append(writers, c)
		}
	}
	slices.SortFunc(writers, func(a, b contract.ToolContract) int { return strings.Compare(a.Name(), b.Name()) })
	return writers
}

// tryWriters calls each writer. One that works may save its work later, while another is being called and
// would get the credit. So those that seem to need a write after that are tried again, in a process without it.
func (w *serverWitness) tryWriters(recipe judge.Recipe, writers []contract.ToolContract) writersTrial {
	seen := writersTrial{effects: map[string]witness.Effect{}}
	w.tryInOneProcess(&seen, recipe, writers)
	worked := func(c contract.ToolContract) bool { return seen.effects[c.LocalName()].Worked }
	first := slices.IndexFunc(writers, worked)
	if first < 0 {
		return seen
	}
	var again []contract.ToolContract
	for _, c := range writers[first:] {
		if seen.effects[c.LocalName()].Outside {
			again = append(again, c)
			delete(seen.effects, c.LocalName())
		}
	}
	if again != nil {
		w.tryInOneProcess(&seen, recipe, again)
	}
	return seen
}

// tryInOneProcess adds to seen. If the server does not start, that is nothing, which leaves its writers in doubt.
func (w *serverWitness) tryInOneProcess(seen *writersTrial, recipe judge.Recipe, writers []contract.ToolContract) {
	t, err := w.startHarmless(recipe)
	if err != nil {
		return
	}
	defer t.end()
	writer := witness.Writer{
		Process: recipe.Process, Vars: t.stage.Vars, Values: w.values, Tolerated: w.tolerated(), Refused: t.Refused,
	}
	t.Refused() // what it attempts as it starts is no writer's
	home := watchHome(t.PrivateHome())
	silent, anyWorked, anyUnseen := 0, false, false
	for _, c := range writers {
		if silent == maxSilent || t.Start(w.ctx) != nil {
			break
		}
		seen.data = append(seen.data, writer.DataIn(t.Refused())...)
		writer.Contract = c
		writer.Call = func(ctx context.Context, args json.RawMessage) (contract.Result, error) {
			return t.CallAndLeave(ctx, c, args)
		}
		e := writer.Try(w.ctx)
		seen.effects[c.LocalName()] = e
		seen.data = append(seen.data, e.Data...)
		anyWorked = anyWorked || e.Worked
		anyUnseen = anyUnseen || (!e.Worked && !e.Outside)
		if e.TimedOut {
			silent++
			t.Restart()
		}
	}
	seen.data = append(seen.data, home.dataWritten(anyUnseen)...)
	if !anyWorked {
		t.Restart() // which ends it at once
		return
	}
	t.Close() // it has time to save what it was putting off
	seen.data = append(seen.data, writer.DataIn(t.Refused())...)
}

// startHarmless returns a trial, which the caller ends, of a server that is running and can have no effect.
func (w *serverWitness) startHarmless(recipe judge.Recipe) (*trial, error) {
	t, err := w.startForWriters(recipe, true)
	p := recipe.Process
	if err == nil || len(p.Egress) == 0 || p.Network || len(p.Holds) > 0 {
		return t, err
	}
	// It may check its login as it starts. So it starts as its reader has, and then loses the network for good.
	t, err = w.startForWriters(recipe, false)
	if err == nil {
		t.stage.Witness.Budget.Cut()
	}
	return t, err
}

func (w *serverWitness) startForWriters(recipe judge.Recipe, offline bool) (*trial, error) {
	code := pinned{build: judge.NewBuild(recipe, w.code.build.Code, nil), copy: w.code.copy}
	stage, err := w.stage(code, plan{power: run.Confined}, false)
	if err != nil {
		return nil, err
	}
	stage.Witness.Offline = offline
	t := &trial{Trial: w.Server.NewTrial(stage.Placement), stage: stage}
	if err := t.Start(w.ctx); err != nil {
		t.end()
		return nil, err
	}
	return t, nil
}
