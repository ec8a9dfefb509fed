package proc

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/internal/running"
)

// A queue bounds the programs that run at once, and admits the rest in the order of arrival.
type queue struct {
	measure func() int // how many programs the machine has room for

	mu       sync.Mutex
	running  int
	places   int
	measured time.Time
	waiting  []chan struct{} // each is closed when its place is taken for it
}

// machine is shared by every runner, as the limits that it keeps to are.
var machine = &queue{measure: room}

// What one program is taken to need, and what the host keeps for itself. A script is often
// a shell and a short pipeline; the host holds its pipes, its supervisor and handles on it.
const (
	tasksEach       = 4
	descriptorsEach = 6
	hostTasks       = 32
	plenty          = 1 << 20 // stands for no limit
)

// room gives programs half of what is free. The rest is for servers, for connections, and for
// the host's threads: a Go program that can't make a thread crashes.
func room() int {
	return max(1, min((freeTasks()-hostTasks)/2/tasksEach, freeDescriptors()/2/descriptorsEach))
}

// Connections returns how many connections a host may accept, beside its programs' share of descriptors.
func Connections() int { return max(8, freeDescriptors()/4) }

// remeasure is how old a measurement must be before another is taken.
const remeasure = time.Second

// enter takes a place, and reports whether it had to wait for it.
func (q *queue) enter(ctx context.Context) (waited bool, err error) {
	q.mu.Lock()
	// The machine is measured as programs begin to overlap, so a lone one pays nothing.
	if q.running == 1 && time.Since(q.measured) > remeasure {
		q.places = q.measure()
		q.measured = time.Now()
		q.admit()
	}
	if q.running < max(1, q.places) && len(q.waiting) == 0 {
		q.running++
		q.mu.Unlock()
		return false, nil
	}
	turn := make(chan struct{})
	q.waiting = append(q.waiting, turn)
	q.mu.Unlock()
	return true, q.await(ctx, turn)
}

var errAlone = errors.New("no other program is running")

// yield is for a program that had a place and still found no room. It lowers the bound to
// those that run, and waits at the head of the queue. After an error it has no place.
func (q *queue) yield(ctx context.Context) error {
	q.mu.Lock()
	q.running--
	if q.running == 0 {
		q.admit()
		q.mu.Unlock()
		return errAlone
	}
	q.places = q.running
	q.measured = time.Now()
	turn := make(chan struct{})
	q.waiting = slices.Insert(q.waiting, 0, turn)
	q.mu.Unlock()
	return q.await(ctx, turn)
}

func (q *queue) await(ctx context.Context, turn chan struct{}) error {
	defer running.PauseForHost(ctx)() // a busy machine is not a slow tool
	select {
	case <-turn:
	case <-ctx.Done():
	}
	if ctx.Err() == nil {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.waiting, turn); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	} else {
		q.running--
		q.admit()
	}
	return ctx.Err()
}

func (q *queue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	// While programs wait, the bound follows the machine, or a passing shortage would last.
	if len(q.waiting) > 0 && time.Since(q.measured) > remeasure {
		q.places = q.measure()
		q.measured = time.Now()
	}
	q.admit()
}

// admit gives the free places to the head of the queue. The caller holds mu.
func (q *queue) admit() {
	for len(q.waiting) > 0 && q.running < max(1, q.places) {
		q.running++
		close(q.waiting[0])
		q.waiting = q.waiting[1:]
	}
}
