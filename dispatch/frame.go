package dispatch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/running"
)

// A frame is one run of a handler, and the context that the handler gets.
type frame struct {
	*running.Timeout
	*core
	view
	caller    *request
	depth     int
	delegates bool // it is a sub-agent's, and holds no barrier

	inner barrier     // for the calls that the handler makes under the barrier that it holds
	ended atomic.Bool // the handler has returned

	// These are set if the host listens to progress.
	report func(contract.Progress)
	nested listener // for the calls that the handler makes

	result contract.Result
	err    error
	done   chan struct{} // closed once the handler and the calls under inner have returned
}

type frameKey struct{}

func (f *frame) Value(key any) any {
	if key == (frameKey{}) {
		return f
	}
	if key == (running.VerifierKey{}) {
		return f.caller.verifier()
	}
	if key == (running.ReportKey{}) && f.report != nil {
		return f.report
	}
	if key == (listenerKey{}) {
		return f.nested
	}
	return f.Timeout.Value(key)
}

// verifier answers [running.Verifier].
func (r *request) verifier() string {
	if !r.fenced() {
		return ""
	}
	return fmt.Sprintf("%q in %q, nested: %t", r.principals, r.session.name(), r.parent != nil)
}

// frameOf returns the innermost running call that ctx comes from, or nil.
func frameOf(ctx context.Context) *frame {
	f, _ := ctx.Value(frameKey{}).(*frame)
	return f
}

// nest places a call that a handler makes. It takes on the bounds of the innermost call of
// the same dispatcher, and runs under the innermost that holds the barrier it would wait for.
func (r *request) nest() {
	for f := frameOf(r.ctx); f != nil && r.holder == nil; f = frameOf(f.Parent()) {
		if f.core != r.core {
			continue
		}
		if r.parent == nil {
			r.parent = f
			r.view = f.narrow(r.view)
		}
		if !f.delegates && f.isolated == r.isolated {
			r.holder = f
		}
	}
}

// orphaned reports whether the handler that makes the call, or holds its barrier, has returned.
func (r *request) orphaned() bool {
	ended := func(f *frame) bool { return f != nil && f.ended.Load() }
	return ended(r.parent) || ended(r.holder)
}

// start runs the handler on a goroutine of its own, so that the caller can give up on it.
func (r *request) start() *frame {
	c := r.tool.Contract()
	f := &frame{
		Timeout: running.WithTimeout(r.ctx, c.Timeout()), core: r.core, view: r.view,
		caller: r, delegates: c.Delegates(), done: make(chan struct{}),
	}
	f.limits.ReadOnly = f.limits.ReadOnly || c.TrustedReadOnly()
	if r.parent != nil {
		f.depth = r.parent.depth + 1
	}
	r.openFeed(f)
	go f.handle(r.tool, r.call.Args)
	return f
}

var errExited = errors.New("its handler ended its goroutine")

func (f *frame) handle(tool contract.Tool, args []byte) {
	f.err = errExited
	defer func() {
		if p := recover(); p != nil {
			f.err = fmt.Errorf("its handler panicked: %v", p)
		}
		f.ended.Store(true)
		if f.inner.state.Load() != 0 { // calls that it left behind still run under its barrier
			_, _ = f.inner.enter(context.Background(), true, forever, func() {}) // with no deadline it can't fail
			f.inner.leave(true)
		}
		close(f.done)
	}()
	f.result, f.err = tool.Run(f, args)
}

// lastWords is how long a confined tool, which is killed when its context ends, has to
// say what it printed, and what the sandbox refused it.
const lastWords = 2 * time.Second

// await waits until the handler returns or its context ends, and reports whether it has returned.
func (f *frame) await(confined bool) bool {
	select {
	case <-f.done:
		return true
	case <-f.Done():
	}
	if !confined {
		return false
	}
	select {
	case <-f.done:
		return true
	case <-time.After(lastWords):
		return false
	}
}
