package server

import (
	"context"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/internal/running"
)

// A drain lets the calls that a life has taken end before it is restarted.
type drain struct {
	mu     sync.Mutex
	active int
	empty  chan struct{} // nil until the life is due to end; closed once it has no call
}

// drainTime is how long those calls have. A restart must not wait for one that is stuck.
const drainTime = 5 * time.Second

// enter counts a call, and reports false instead if the life is due to end.
func (d *drain) enter() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.empty != nil {
		return false
	}
	d.active++
	return true
}

func (d *drain) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.active--
	if d.active == 0 && d.empty != nil {
		close(d.empty)
	}
}

func (d *drain) begun() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.empty != nil
}

// wait admits no more calls, and returns nil when the life may be ended.
func (d *drain) wait(ctx context.Context) error {
	d.mu.Lock()
	if d.empty == nil {
		d.empty = make(chan struct{})
		if d.active == 0 {
			close(d.empty)
		}
	}
	empty := d.empty
	d.mu.Unlock()
	defer running.PauseForHost(ctx)()
	select {
	case <-empty:
	case <-time.After(drainTime):
	case <-ctx.Done():
	}
	return ctx.Err()
}
