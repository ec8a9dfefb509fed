package engine

import (
	"cmp"
	"errors"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run/script"
	"github.com/toolgrade/toolgrade/internal/run/server"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// Sources are a workspace's files as they were last read. They never change.
type Sources struct {
	Err     error // nothing may run
	Scripts []*script.Script
	Servers []*server.Server

	named        map[string][]*script.Script // by name and by alias
	admissions   map[*server.Server]admission
	shell        workspace.Shells
	hidden       []string
	hiddenByKey  []string
	shownScripts map[string]string // the sum of each, when init ran
	shownPolicy  *policy.Policy    // nil denies
	problems     []contract.Problem
	files        *disk.Sightings // all that was read; nil if it has to be read again
}

// An admission is the outcome of comparing a server's entry with init's record.
type admission struct {
	workspace.Admission
	err error
}

// unreadable is false for a new clone, whose scripts can be listed though not run.
func (src *Sources) unreadable() bool {
	return src.Err != nil && !errors.Is(src.Err, workspace.ErrNoRecord)
}

// Sources returns the workspace's files, read again if any of them may have changed. It looks
// at every manifest, since an edit of one can take the name of another.
func (e *Engine) Sources() *Sources {
	if src := e.sources.Load(); src.files != nil && src.files.Hold() {
		return src
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return &Sources{Err: errors.New("the workspace is closed")}
	}
	return e.readAgain()
}

// Reload reads a service's tools again. If they can't be read, the old ones stay.
func (e *Engine) Reload() error {
	if e.host.Supplied == nil {
		return errors.New("the workspace is not a service's, and follows its files by itself")
	}
	e.reloading.Lock()
	defer e.reloading.Unlock()
	tools, err := e.host.Supplied.Tools() // this may wait for a database, so calls go on meanwhile
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.closed {
		e.supplied = tools
		e.readAgain()
	}
	return nil
}

// Script implements [script.Registry].
func (e *Engine) Script(name string) (*script.Script, error) {
	src := e.Sources()
	if src.Err != nil || len(src.named[name]) != 1 {
		return nil, cmp.Or(src.Err, judge.ErrMoved)
	}
	return src.named[name][0], nil
}

// Admission implements [server.Registry].
func (e *Engine) Admission(s *server.Server) (workspace.Admission, error) {
	return e.Sources().admission(s)
}

func (src *Sources) admission(s *server.Server) (workspace.Admission, error) {
	a, listed := src.admissions[s]
	if !listed {
		return workspace.Admission{}, cmp.Or(src.Err, judge.ErrMoved)
	}
	return a.Admission, a.err
}
