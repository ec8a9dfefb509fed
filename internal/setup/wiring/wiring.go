package wiring

import (
	"errors"
	"maps"
	"slices"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// errUnsupported is the error of Changes and Apply on Windows, where there is no stub.
var errUnsupported = errors.New("setup needs a POSIX shell to stand in front of a client, which Windows lacks")

// errTaken marks the error for a part whose place holds something of the user's own.
var errTaken = errors.New("is taken")

// A Wiring is toolgrade's part in the clients' files for one repository.
type Wiring struct {
	places workspace.Places
	unlock func()
}

// Open takes the repository's lock, which is held until Close. If another setup has it, Open
// calls waiting, which may be nil, and waits.
func Open(places workspace.Places, waiting func()) (*Wiring, error) {
	unlock, err := lockFolder(places.Main, recordPath(places)+".lock", waiting)
	if err != nil {
		return nil, err
	}
	return &Wiring{places: places, unlock: unlock}, nil
}

// Close lets the next setup go on.
func (w *Wiring) Close() { w.unlock() }

// A Want is how the files are to be.
type Want struct {
	// Clients are those whose files are to have exactly Parts. The files of others stay as they are.
	Clients []*clients.Client
	Parts   []Part
	// Share says that a file of servers which setup makes is for git. Claude Code's local settings never are.
	Share bool
	// Exclude has further absolute paths to keep out of `git status`; a folder's ends in a slash.
	// Include has those for which setup's line is to go again.
	Exclude, Include []string
	// Restore has those of [Wiring.Old] that are to be as the user wrote them, before Parts go in.
	Restore []OldEntry
}

// Changes returns the files that Apply would change. It writes nothing.
func (w *Wiring) Changes(want Want) ([]string, error) {
	if !hasStub {
		return nil, errUnsupported
	}
	j, err := newJob(w.places, want)
	if err != nil {
		return nil, err
	}
	changes, _, err := j.preview()
	return changes, err
}

// Exclusions returns the paths that Apply would add to git's exclude file, from the top of their checkout.
func (w *Wiring) Exclusions(want Want) ([]string, error) {
	j, err := newJob(w.places, want)
	if err != nil {
		return nil, err
	}
	_, made, err := j.preview()
	exclude, _ := j.exclusions(made)
	return j.repo.seenByGit(exclude), err
}

// Apply makes the files as they are wanted, and returns those that it changed. If one of them
// can't be edited, it changes none. After a kill, each file is whole, and either Apply or Undo
// can be run.
func (w *Wiring) Apply(want Want) ([]string, error) {
	if !hasStub {
		return nil, errUnsupported
	}
	j, unlock, err := w.begin(want)
	if err != nil {
		return nil, err
	}
	defer unlock()
	_, made, err := j.preview()
	if err != nil {
		return nil, err
	}
	if len(want.Parts) > 0 {
		if err := writeStub(w.places.State); err != nil {
			return nil, err
		}
	}
	// The lines come first, so that git never sees a file that is not for it.
	exclude, include := j.exclusions(made)
	if err := j.editExclusions(exclude, include); err != nil {
		return nil, err
	}
	return j.run(exclude)
}

// Undo takes every part out, also those of the earlier release, and returns the files that it
// changed. It goes on past a file that it can't edit. A line in git's exclude file stays for as
// long as its file does, so remove any of those first.
func (w *Wiring) Undo() ([]string, error) {
	j, unlock, err := w.begin(Want{Clients: clients.All})
	if err != nil {
		return nil, err
	}
	defer unlock()
	j.undoing = true
	return j.run(nil)
}

// begin takes the lock that all repositories share, since they share the user's files too.
func (w *Wiring) begin(want Want) (j *job, unlock func(), err error) {
	unlock, err = lockFolder(w.places.State.Dir(), sharedLockPath(w.places), nil)
	if err != nil {
		return nil, nil, err
	}
	j, err = newJob(w.places, want)
	if err == nil {
		err = j.writer.recover(slices.Collect(maps.Keys(j.files)))
	}
	if err != nil {
		unlock()
		return nil, nil, err
	}
	return j, unlock, nil
}

// Parts returns those that setup has put in for a repository, going by its record.
func Parts(places workspace.Places) ([]Part, error) {
	r, _, err := loadRecord(recordPath(places))
	return r.Parts, err
}
