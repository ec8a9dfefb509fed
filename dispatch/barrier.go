package dispatch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var errStuck = errors.New("an earlier call has timed out and is still running")

// A barrier is a readers-writer lock that serves its waiters in order.
type barrier struct {
	state   atomic.Int64  // oneReader for each reader, plus contended while a writer holds or anyone waits
	writes  atomic.Uint64 // how many writers have entered
	overdue atomic.Int64  // holders whose callers have given up on them

	mu      sync.Mutex
	writing bool
	queue   []*waiter
}

const (
	contended = 1
	oneReader = 2
)

type waiter struct {
	write    bool
	admitted chan struct{}
}

// enter takes the lock, and reports whether it may have had to wait. Behind a holder
// that is in time it waits as long as ctx lasts; behind one that is overdue, for patience.
func (b *barrier) enter(ctx context.Context, write bool, patience time.Duration) (waited bool, err error) {
	for s := b.state.Load(); !write && s&contended == 0; s = b.state.Load() {
		if b.state.CompareAndSwap(s, s+oneReader) {
			return false, nil
		}
	}
	b.mu.Lock()
	if write && b.state.CompareAndSwap(0, contended) {
		b.writing = true
		b.writes.Add(1)
		b.mu.Unlock()
		return false, nil
	}
	w := &waiter{write, make(chan struct{})}
	b.state.Or(contended)
	b.queue = append(b.queue, w)
	b.admit()
	b.mu.Unlock()

	tick := time.NewTicker(patience)
	defer tick.Stop()
	for err == nil {
		select {
		case <-w.admitted:
			return true, nil
		case <-ctx.Done():
			err = ctx.Err()
		case <-tick.C:
			if b.overdue.Load() > 0 {
				err = errors.Join(errStuck, context.DeadlineExceeded)
			}
		}
	}
	b.mu.Lock()
	i := slices.Index(b.queue, w)
	if i >= 0 {
		b.queue = slices.Delete(b.queue, i, i+1)
		b.admit()
	}
	b.mu.Unlock()
	if i < 0 {
		b.leave(write)
	}
	return true, err
}

func (b *barrier) leave(write bool) {
	if !write && b.state.Add(-oneReader) != contended {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if write {
		b.writing = false
	}
	b.admit()
}

// admit lets in the head of the queue for as long as it can. The caller holds mu.
func (b *barrier) admit() {
	for len(b.queue) > 0 && !b.writing {
		w := b.queue[0]
		if !w.write {
			b.state.Add(oneReader)
		} else if b.writing = b.state.Load() == contended; b.writing {
			b.writes.Add(1)
		} else {
			return
		}
		b.queue[0], b.queue = nil, b.queue[1:]
		close(w.admitted)
	}
	if !b.writing {
		b.state.And(^contended)
	}
}
