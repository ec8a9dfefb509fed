package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

var errNoPolicy = errors.New("no policy is loaded")

// Watch returns the stricter of a workspace's policy and the operator's, and follows
// edits: a decision sees each one that ended before it. It starts no
// goroutine and needs no closing. Relative paths start at root.
//
// The operator's file is optional: its path may be empty, or name no file yet. An
// edit to it applies as written. The workspace's file is within an agent's reach, so
// an edit to it applies together with the version that Watch found: it can tighten
// the policy, never loosen it.
//
// A bad file, or a missing workspace policy, is an error here. Later, a file that
// is broken or removed denies every call, with the reason, until it is mended.
func Watch(root, workspacePath, operatorPath string) (*Policy, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	w := &watcher{workspace: newSource(root, workspacePath)}
	if operatorPath != "" {
		w.operator = newSource(root, operatorPath)
		w.operator.optional = true
	}
	w.refresh()
	if err := w.stack.fault; err != nil {
		return nil, err
	}
	return &Policy{live: w}, nil
}

type watcher struct {
	mu           sync.Mutex
	stack        *stack
	workspace    *source
	operator     *source // nil if there is none
	original     *rules.File
	originalData []byte
}

func (w *watcher) current() *stack {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refresh()
	return w.stack
}

func (w *watcher) refresh() {
	changed := w.workspace.refresh()
	if w.operator != nil {
		changed = w.operator.refresh() || changed
	}
	if changed || w.stack == nil {
		w.stack = w.combine()
	}
}

func (w *watcher) combine() *stack {
	s := &stack{}
	for _, src := range []*source{w.operator, w.workspace} {
		if src != nil && src.err != nil {
			return broken(src.err, src.name)
		}
	}
	if w.operator != nil && w.operator.file != nil {
		s.Operator = w.operator.file
		s.Files = append(s.Files, s.Operator)
	}
	if w.original == nil {
		w.original, w.originalData = w.workspace.file, w.workspace.data
	}
	if !bytes.Equal(w.workspace.data, w.originalData) {
		s.Superseded = w.original
		s.Files = append(s.Files, s.Superseded)
	}
	s.Files = append(s.Files, w.workspace.file)
	return s
}

func broken(err error, source string) *stack {
	cause := err
	if at, ok := errors.AsType[*tomlfile.Error](err); ok {
		cause, source = at.Err, at.Source()
	}
	reason := "the policy can't be used: " + text.Line(cause.Error())
	return &stack{fault: err, refusal: rules.NewRuling(rules.ByFault, gate.Deny, reason, source)}
}

// A source is a policy file as it was last read.
type source struct {
	root, path, name string
	optional         bool // it may be absent, until it has been seen
	stamp            disk.Stamp
	data             []byte
	file             *rules.File
	err              error
}

func newSource(root, path string) *source {
	if !filepath.IsAbs(path) {
		path = filepath.Join(root, path)
	}
	s := &source{root: root, path: path, name: path}
	if rel, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(rel) {
		s.name = filepath.ToSlash(rel)
	}
	return s
}

// refresh reads the file if it may have changed, and reports whether that may matter.
func (s *source) refresh() bool {
	if s.stamp.Holds(s.path) {
		return false
	}
	s.stamp = disk.StampOf(s.path)
	data, err := limit.ReadFile(s.path, limit.File)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Lstat(s.path); s.optional && err != nil { // a dangling link is not absence
			s.err = nil
			return true
		}
		err = hint.Mark(fmt.Errorf("%s is missing", s.name), fs.ErrNotExist)
		s.fail(hint.Command(err, "restore it", "restore it; `toolgrade init` writes a workspace's first policy"))
	case err != nil:
		s.stamp = disk.Stamp{} // the fault may pass with no change to the file
		s.fail(hint.Wrap(err, "make %s a readable file of at most 1 MiB", s.name))
	case s.data != nil && bytes.Equal(data, s.data):
		return false
	default:
		s.data = data
		s.optional = false
		s.file, s.err = rules.Parse(s.root, s.name, data)
	}
	return true
}

// fail forgets what was read, so that nothing is decided by a file that is gone.
func (s *source) fail(err error) {
	s.data = nil
	s.file = nil
	s.err = err
}
