// Package clientrun is the session that every `serve` and hook of one run of an agent client
// share, through a file in the state folder.
//
// Each process calls [Join], and hands its [Session.Store] to [dispatch.Dispatcher.SessionIn].
// They need to be told nothing: each finds the client among its own ancestors. Whatever goes wrong
// leaves the session unknown, which a policy takes as having every label.
package clientrun

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/state"
)

// A Session is the record of one run, safe for concurrent use.
type Session struct {
	id      string
	path    string // "" if the run was not found
	summary string // the file that sums up the start of that one

	mu      sync.Mutex
	file    *os.File
	read    int64         // the bytes of it that are in history
	summed  int64         // those of them that the last summary which this process knows of covers
	history *gate.History // nil once the session is unknown
	fault   error         // why it is
}

// A line is one call in the file or, with wordsVersion, one message of the user's.
type line struct {
	Version   int    `json:"version"`
	Tool      string `json:"tool"`
	Private   bool   `json:"private"`
	Untrusted bool   `json:"untrusted"`
	Sends     bool   `json:"sends"`
	Words     []byte `json:"words,omitempty"`

	// Time comes last, so that it is in the end of the record which a summary's checksum covers.
	Time time.Time `json:"time"`
}

const (
	formatVersion = 1
	wordsVersion  = 2
	// incomplete is the mode of a file that lacks a call. A mode can be set on a full disk too.
	incomplete = 0o400
	// lockWait is long beside the one write for which the lock is held, so only a stopped process outlasts it.
	lockWait = 5 * time.Second
)

// Join returns the session of the client that started this process.
func Join(folder state.Folder) *Session {
	id, err := findRun()
	if err != nil {
		return &Session{fault: err}
	}
	if _, err := os.Stat(folder.Session(id)); err != nil {
		prune(folder) // once for each run
	}
	return open(folder, id)
}

func open(folder state.Folder, id string) *Session {
	s := &Session{id: id, path: folder.Session(id), summary: folder.SessionSummary(id), history: new(gate.History)}
	err := os.MkdirAll(folder.Sessions(), 0o700)
	if err == nil {
		s.file, err = os.OpenFile(s.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	}
	if err != nil {
		s.forget(err)
	}
	return s
}

// ID names the run in records. It is "" if the run was not found.
func (s *Session) ID() string { return s.id }

// Fault says why the session is unknown, or is nil.
func (s *Session) Fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	return s.fault
}

// Load returns the calls that every process has recorded, or nil if they are unknown.
func (s *Session) Load() *gate.History {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	return s.history
}

// Add records a call, unless seen is given and is no longer the latest history. A call that
// can't be written makes the session unknown to every process. Only if that fails too is it an error.
func (s *Session) Add(seen *gate.History, name string, labels gate.Labels) (added bool, err error) {
	return s.record(seen, line{
		Version:   formatVersion,
		Tool:      name,
		Private:   labels.Private,
		Untrusted: labels.Untrusted,
		Sends:     labels.Sends,
	})
}

// AddWords records a message of the user's, and fails as [Session.Add] does.
func (s *Session) AddWords(words gate.Words) error {
	_, err := s.record(nil, line{Version: wordsVersion, Words: []byte(words)})
	return err
}

func (s *Session) record(seen *gate.History, l line) (added bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault == nil {
		l.Time = time.Now().UTC()
		added, err = s.append(seen, l)
		if err == nil {
			return added, nil
		}
		s.forget(err)
	}
	if seen != nil {
		return false, nil // what was seen no longer stands
	}
	return true, s.markIncomplete()
}

// append writes under a lock, so that no other process comes between the comparison and the line.
func (s *Session) append(seen *gate.History, call line) (added bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(s.path, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return false, fmt.Errorf("locking %s: %w", s.path, err)
	}
	defer lock.Close()
	if seen != nil {
		s.catchUp()
	} else if _, err := s.size(); err != nil { // a call that rests on no history need not read it
		return false, err
	}
	overtaken := seen != nil && seen != s.history // the call was decided on a history that has since grown
	if s.fault != nil || overtaken {
		return false, s.fault
	}
	data, err := json.Marshal(call)
	if err != nil {
		return false, err
	}
	_, err = s.file.Write(append(data, '\n'))
	return err == nil, err
}

// markIncomplete tells the other processes that there has been a call which they can't see.
func (s *Session) markIncomplete() error {
	if s.path == "" {
		return nil
	}
	err := os.Chmod(s.path, incomplete)
	if errors.Is(err, os.ErrNotExist) {
		err = os.WriteFile(s.path, nil, incomplete)
	}
	if _, absent := os.Stat(s.path); absent != nil {
		return nil // no process has a record that could mislead it
	}
	return err
}

func (s *Session) forget(why error) { s.history, s.fault = nil, why }

// catchUp reads the lines that have been added since the last look.
func (s *Session) catchUp() {
	if s.fault != nil {
		return
	}
	if s.read == 0 {
		s.resume()
	}
	data, err := s.unread()
	if err != nil {
		s.forget(err)
		return
	}
	for text := range bytes.Lines(data) {
		if !bytes.HasSuffix(text, []byte("\n")) {
			break // it is being written, so its call has not started
		}
		var l line
		switch err := json.Unmarshal(text, &l); {
		case err == nil && l.Version == formatVersion:
			labels := gate.Labels{Private: l.Private, Untrusted: l.Untrusted, Sends: l.Sends}
			s.history = s.history.With(l.Tool, labels, l.Time)
		case err == nil && l.Version == wordsVersion && len(l.Words) > 0:
			s.history = s.history.WithWords(gate.Words(l.Words))
		default:
			s.forget(fmt.Errorf("%s has a line that this release can't read", s.path))
			return
		}
		s.read += int64(len(text))
	}
	if s.read-s.summed >= sumEvery {
		s.sumUp()
	}
}

// unread returns the rest of the file.
func (s *Session) unread() ([]byte, error) {
	size, err := s.size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size-s.read)
	_, err = io.ReadFull(io.NewSectionReader(s.file, s.read, int64(len(data))), data)
	return data, err
}

// size returns the file's, if it is still the whole record of the run.
func (s *Session) size() (int64, error) {
	named, err := os.Stat(s.path)
	if err != nil {
		return 0, err
	}
	opened, err := s.file.Stat()
	switch {
	case err != nil:
		return 0, err
	case !os.SameFile(named, opened) || opened.Size() < s.read:
		return 0, fmt.Errorf("%s was replaced or cut short", s.path)
	case opened.Mode().Perm() == incomplete:
		return 0, fmt.Errorf("a call could not be written to %s", s.path)
	}
	return opened.Size(), nil
}

// Close lets go of the file. The record stays for the other processes, until the client has ended.
func (s *Session) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
