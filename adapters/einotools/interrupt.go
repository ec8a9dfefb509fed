package einotools

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"

	"github.com/toolgrade/toolgrade/dispatch"
)

// A Reply is the data with which to resume a run that a pending question has interrupted:
//
//	ctx = compose.ResumeWithData(ctx, id, einotools.Reply{Answer: dispatch.Once, By: "ann"})
//
// That interrupt's Info is the [dispatch.Question], as JSON in a string, and eino's checkpoint
// holds the [dispatch.Pending]. Each of the dispatcher's calls after it in the turn has an interrupt
// with no Info, which needs no reply. Tools of your own in that turn are not held up.
// A run that is resumed with no Reply is interrupted again. One whose question has been answered
// before fails with [dispatch.ErrNotPending], and runs none of the dispatcher's calls.
//
// An approver can also return eino's own interrupt as its error. The call is then on record as refused,
// and is asked about anew when the run resumes.
type Reply struct {
	Answer dispatch.Answer
	By     string // who answered, for the audit log
}

// A caller makes the calls of one set of tools.
type caller struct {
	dispatcher *dispatch.Dispatcher

	// Eino goes on to a turn's next call after an interrupt, and after an error. So these
	// are the runs whose turn has stopped, by runOf, the newest last.
	mu      sync.Mutex
	stopped []any
}

// maxStopped bounds that list. An entry matters only until eino has come to the end of its turn.
const maxStopped = 256

// runOf tells one run from another by its graph's state, which eino makes anew at each start and resumption.
// It is nil in a graph with no state, whose runs then hold each other up if they share their tools.
func runOf(ctx context.Context) (run any) {
	_ = compose.ProcessState(ctx, func(_ context.Context, state any) error {
		if reflect.ValueOf(state).Kind() == reflect.Pointer {
			run = state
		}
		return nil
	})
	return run
}

func (c *caller) isStopped(run any) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.stopped, run)
}

func (c *caller) setStopped(run any, stopped bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = slices.DeleteFunc(c.stopped, func(other any) bool { return other == run })
	if stopped {
		c.stopped = append(c.stopped, run)
	}
	if len(c.stopped) > maxStopped {
		c.stopped = slices.Delete(c.stopped, 0, 1)
	}
}

// beginTurn is a ToolArgumentsHandler, which eino calls for a turn's calls before it runs any.
func (c *caller) beginTurn(ctx context.Context, _, args string) (string, error) {
	c.setStopped(runOf(ctx), false)
	return args, nil
}

// call fails only if the run is to stop: it is interrupted or cancelled, or its question can't be answered.
func (c *caller) call(ctx context.Context, name, args string) (dispatch.Outcome, error) {
	run := runOf(ctx)
	_, hasAsked, stored := tool.GetInterruptState[string](ctx)
	if !hasAsked && c.isStopped(run) {
		return dispatch.Outcome{}, tool.Interrupt(ctx, nil)
	}

	var outcome dispatch.Outcome
	var err error
	if hasAsked {
		outcome, err = c.resume(ctx, stored)
	} else {
		call := dispatch.Call{ID: compose.GetToolCallID(ctx), Name: name, Args: json.RawMessage(args)}
		outcome.Result, outcome.Err = c.dispatcher.Call(ctx, call)
	}
	if err == nil {
		err = stopFor(ctx, outcome)
	}
	stops := err != nil && ctx.Err() == nil
	if stops || hasAsked {
		c.setStopped(run, stops)
	}
	return outcome, err
}

// stopFor returns the error with which an outcome stops the run, or nil.
func stopFor(ctx context.Context, outcome dispatch.Outcome) error {
	if pending := dispatch.PendingOf(outcome); pending != nil {
		return interrupt(ctx, pending)
	}
	if outcome.Err != nil && ctx.Err() != nil {
		return outcome.Err
	}
	// An approver may return eino's own interrupt. The call has not run, and is asked about anew on resumption.
	_, interrupts := compose.IsInterruptRerunError(outcome.Err)
	if interrupts && errors.Is(outcome.Err, dispatch.ErrRefused) {
		return outcome.Err
	}
	return nil
}

// interrupt gives eino only strings, which each of its stores can encode.
func interrupt(ctx context.Context, pending *dispatch.Pending) error {
	question, questionErr := json.Marshal(pending.Question())
	stored, storedErr := json.Marshal(pending)
	if err := errors.Join(questionErr, storedErr); err != nil {
		return err
	}
	return tool.StatefulInterrupt(ctx, string(question), string(stored))
}

func (c *caller) resume(ctx context.Context, stored string) (dispatch.Outcome, error) {
	pending := new(dispatch.Pending)
	if err := json.Unmarshal([]byte(stored), pending); err != nil {
		return dispatch.Outcome{}, err
	}
	_, answered, reply := tool.GetResumeContext[Reply](ctx)
	if !answered {
		return dispatch.Outcome{}, interrupt(ctx, pending)
	}
	outcomes, err := c.dispatcher.Resume(ctx, pending, reply.Answer, reply.By)
	if err != nil {
		return dispatch.Outcome{}, err
	}
	return outcomes[0], nil
}
