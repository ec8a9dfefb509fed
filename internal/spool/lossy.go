package spool

import (
	"bytes"
	"fmt"
	"sync"
)

// Lossy is a writer for a log, which must never hold up the work that it tells of. While
// its spool is full it drops each write, and afterwards it says how many.
type Lossy struct {
	*Spool

	mu      sync.Mutex
	dropped int
}

// Write never fails, and never waits for the reader.
func (l *Lossy) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	const notice = "%d lines of this log were dropped, since it was not being read\n"
	if l.dropped > 0 && l.Offer(fmt.Appendf(nil, notice, l.dropped)) {
		l.dropped = 0
	}
	if l.dropped > 0 || !l.Offer(bytes.Clone(line)) {
		l.dropped++
	}
	return len(line), nil
}
