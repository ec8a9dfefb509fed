//go:build linux && (amd64 || arm64)

package linux

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Spare keeps the ruleset of one [View] between starts, since to make it is most of their
// cost. The zero value is ready, and a nil Spare keeps nothing.
//
// A rule can't be taken out, so a ruleset still grants the scratch folder of each process that it
// has served. It serves one with another folder only once the last is removed, when its rule grants nothing.
type Spare struct {
	mu     sync.Mutex
	layer  *readingLayer
	closed bool
	timer  *time.Timer
}

const (
	maxServed = 64              // bounds the dead rules in a ruleset
	maxIdle   = 2 * time.Second // a rule keeps a deleted file on the disk, so an idle host holds none
)

// take returns the kept layer for a process with this scratch folder, or nil. It is then the caller's alone.
func (s *Spare) take(scratch string) *readingLayer {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.layer == nil {
		return nil
	}
	_, err := os.Lstat(s.layer.scratch)
	if s.layer.scratch != scratch && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	layer := s.layer
	s.layer = nil
	return layer
}

// put keeps a layer that a process has entered, in place of any other, or else closes it.
func (s *Spare) put(layer *readingLayer) {
	if s == nil {
		unix.Close(layer.fd)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop()
	s.layer = layer
	if s.closed || layer.served >= maxServed {
		s.drop()
		return
	}
	s.timer = time.AfterFunc(maxIdle, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drop()
	})
}

func (s *Spare) drop() {
	if s.timer != nil {
		s.timer.Stop()
	}
	if s.layer != nil {
		unix.Close(s.layer.fd)
		s.layer = nil
	}
}

// Close frees what is kept. Nothing is kept afterwards.
func (s *Spare) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.drop()
}
