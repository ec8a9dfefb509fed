package dispatch

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// holders are the calls that hold a barrier, oldest first. They are kept so that a call
// that waits can say for whom.
type holders struct {
	mu    sync.Mutex
	calls []*holding
}

// A holding is one call's stay in a barrier.
type holding struct {
	tool    string
	since   time.Time
	overdue time.Time // when its caller gave up on it; zero until then
	named   bool      // a waiter has logged it
}

// stuckAfter is how long a handler has to return once its caller has given up. Ending a
// cancelled tool takes a moment, and that is no reason to fail the calls behind it.
const stuckAfter = 2 * time.Second

func (h *holders) add(tool string) *holding {
	call := &holding{tool: tool, since: time.Now()}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, call)
	return call
}

func (h *holders) giveUpOn(call *holding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	call.overdue = time.Now()
}

func (h *holders) remove(call *holding) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := slices.Index(h.calls, call); i >= 0 {
		h.calls = slices.Delete(h.calls, i, i+1)
	}
}

// culprit returns the oldest call that is stuck, or else the oldest, or nil. The caller holds mu.
func (h *holders) culprit() *holding {
	if i := slices.IndexFunc(h.calls, (*holding).stuck); i >= 0 {
		return h.calls[i]
	}
	if len(h.calls) > 0 {
		return h.calls[0]
	}
	return nil
}

// blame describes the call that others wait for, and reports whether it is stuck.
func (h *holders) blame() (who string, stuck bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	call := h.culprit()
	if call == nil { // the barrier is changing hands
		return "another call", false
	}
	return call.String(), call.stuck()
}

// blameOnce is blame for a log: it describes each call once, however many wait for it.
func (h *holders) blameOnce() (who string, first bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	call := h.culprit()
	if call == nil || call.named {
		return "", false
	}
	call.named = true
	return call.String(), true
}

func (c *holding) stuck() bool { return !c.overdue.IsZero() && time.Since(c.overdue) >= stuckAfter }

func (c *holding) String() string {
	held := time.Since(c.since).Round(100 * time.Millisecond)
	if c.overdue.IsZero() {
		return fmt.Sprintf("%s, which has held the barrier for %v", c.tool, held)
	}
	return fmt.Sprintf("%s, which has timed out or been cancelled, and still holds the barrier after %v", c.tool, held)
}
