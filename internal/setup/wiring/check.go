package wiring

import (
	"fmt"
	"os"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// Check returns what is wrong with a repository's wiring, each with a hint. It takes no lock, and
// writes nothing. A repository that has no part has no fault.
func Check(places workspace.Places) (faults []error) {
	fault := func(format string, args ...any) {
		faults = append(faults, hint.Command(fmt.Errorf(format, args...),
			"set the client up again", "run `toolgrade setup` again"))
	}
	j, err := newJob(places, Want{Clients: clients.All})
	if err != nil {
		return []error{err}
	}
	switch {
	case j.former != "":
		fault("%s has been renamed since setup, so nothing in it is governed", places.Main)
	case len(j.record.Parts) > 0:
	case j.hasOwnParts():
		fault("%s is wired, but setup has no record of it, so nothing in it is governed", places.Main)
	default:
		return nil
	}

	stub, _ := read(j.stub) // one that can't be read can't be run
	self, _ := os.Executable()
	switch started := programOf(stub.text); {
	case !canRun(j.stub):
		fault("the stub %s is missing, or can't be run", j.stub)
	case !canRun(started):
		fault("the stub starts %s, which is gone", started)
	case disk.Resolve(started) != disk.Resolve(self):
		fault("the stub starts %s, and this is %s", started, self)
	}

	present := partSet{}
	for _, f := range j.files {
		now, _ := read(f.path) // then its parts count as gone
		if !mayHaveParts(now.text) || check(f.path, now.text) != nil {
			continue
		}
		d := parse(f.path, now.text, nil)
		for _, p := range f.parts(d) {
			present[p.id()] = p.Kind != KindHook || len(d.hookedEvents(isHookCommand)) == len(events)
		}
	}
	for _, p := range j.record.Parts {
		if !present.has(p) {
			fault("%s: %s is no longer as setup left it", p.Path, p)
		}
	}
	return faults
}
