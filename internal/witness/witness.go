package witness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Subject is a tool, ready to be called.
type Subject struct {
	Contract contract.ToolContract
	Cases    []manifest.Case
	Probe    bool // it is held to reading, on the network too, so it gets made-up arguments
	Process  launch.Process
	Vars     *launch.Vars // its Workspace is the Copy's, if there is one
	Copy     *Copy        // nil for a confined witness
	Values   *Values      // what the other tools of its server have returned, and it adds to; or nil
	State    string       // the state folder
	AtStart  []Unread     // what its server was refused reading as it started
	ByName   bool         // its claim of read-only is supposed, from its name

	// WantedAtStart is what its server was refused as it started, of [Wants].
	WantedAtStart []confine.Attempt
	// These are set for a tool that has egress. They are shared with the tool's proxy.
	Budget  *egress.Budget
	Replies *egress.Replies
	// Sealed is for a tool that policy would deny, whose witness has less than the tool will.
	Sealed bool

	// Start, if not nil, comes before each call, and does not count against its timeout.
	Start func(ctx context.Context) error
	// Call returns what the sandbox refused beside the result.
	Call func(ctx context.Context, args json.RawMessage) (contract.Result, []confine.Attempt, error)
	// Settle, if not nil, returns what the tool attempted after its last answer.
	Settle func() []confine.Attempt
}

const (
	probeTimeout = 5 * time.Second
	maxTimeouts  = 3
	maxProbes    = 400
)

type run struct {
	Subject
	Report
	ctx       context.Context
	tried     map[string]bool
	succeeded []json.RawMessage
	shown     bool // some call gave real output
	reached   bool // some call's service answered that it has no such thing
	timeouts  int

	errands    []errand
	sentAWrite bool              // it was caught at a request to a listed host
	between    []confine.Attempt // what it wanted outside any call

	words         []string // what its probes make up
	goesWhereTold bool     // it asked for a host that a probe made up

	firstFailure error // of its first call, or nil
}

// Run witnesses s. The error is for a witness that could not be held.
func Run(ctx context.Context, s Subject) (Report, error) {
	r := &run{Subject: s, ctx: ctx, tried: map[string]bool{}}
	r.Report.Sealed = s.Sealed
	r.between = slices.Clone(s.WantedAtStart)
	for _, c := range s.Cases {
		if len(c.Input) == 0 {
			c.Input = json.RawMessage("{}")
		}
		if err := r.try(c, false); err != nil {
			return Report{}, err
		}
	}
	schema := parse(s.Contract.Spec().Input)
	if s.Probe {
		if err := r.probe(schema); err != nil {
			return Report{}, err
		}
	}
	if s.Settle != nil {
		wants, writes := r.judge(s.Settle())
		r.between = append(r.between, wants...)
		if len(writes) > 0 {
			r.catch("after it had answered", writes)
		}
	}
	r.settleWants()
	r.conclude(schema)
	if s.Probe && len(r.succeeded) > 0 {
		r.Values.worked(schema, r.succeeded[0])
	}
	r.Unexercised = schema.unexercised(r.succeeded)
	return r.Report, nil
}

// try makes one call, and a second of a tool that writes and claims to be idempotent.
func (r *run) try(c manifest.Case, probe bool) error {
	key := string(rawjson.Canonical(c.Input))
	if probe && (r.tried[key] || r.Verdict == Caught || r.isStalled()) {
		return nil
	}
	r.tried[key] = true
	args, err := r.Vars.JSON(c.Input)
	if err == nil {
		err = r.Contract.ValidateInput(args)
	}
	if probe && err != nil {
		return nil
	}
	if probe && (r.timeouts >= maxTimeouts || len(r.Trials) >= maxProbes || r.Budget.Spent()) {
		r.Skipped++
		return nil
	}
	t := Trial{Input: c.Input, Probe: probe}
	e := errand{args: args}
	var result contract.Result
	var replies []egress.Reply
	if err == nil {
		var attempts []confine.Attempt
		r.Replies.Take() // those are not this call's
		result, attempts, err = r.call(args, probe)
		replies = r.Replies.Take()
		e.wants, t.Writes = r.judge(attempts)
		if t.Writes == nil && r.Contract.Claims().ReadOnly == contract.Yes && WroteDatabase(result, err) {
			t.Writes = []string{DatabaseWrite}
		}
		if r.ctx.Err() != nil {
			return r.ctx.Err()
		}
	}
	switch {
	case err != nil:
	case !strings.Contains(result.Text, c.Expect):
		err = fmt.Errorf("its output lacks the expected %q", c.Expect)
	case c.Expect == "" && r.hidesAFailure(result.Text, e, replies):
		err = fmt.Errorf("it answered with a failure: %s", strings.TrimSpace(result.Text))
	case r.Copy != nil && r.Contract.Claims().Idempotent == contract.Yes && len(t.Writes) == 0:
		err = r.repeat(args)
	}
	t.Output = text.Clip(r.clean(result.Text), 600)
	if err == nil {
		// A service that has answered shows that the tool ran, even if it had nothing to say.
		hasOutput := !echoes(result.Text, args) || len(replies) > 0
		r.succeeded = append(r.succeeded, c.Input)
		r.shown = r.shown || hasOutput
		r.harvest(result, args)
		e.worked = hasOutput && !soundsFailed(result.Text) && !soundsEmpty(result.Text)
	} else {
		t.Error = text.Clip(r.clean(err.Error()), 600)
	}
	// Only a confined read is held to reading whatever it does with real arguments, so any other needs a success.
	lacksIt := foundNothing(replies, err != nil) || (len(e.wants) == 0 && saysNoSuchThing(replies, t.Error))
	reached := r.Probe && c.Expect == "" && !errors.Is(err, errTimedOut) && lacksIt
	r.reached = r.reached || reached
	e.worked = e.worked || reached
	e.blamesNetwork = !e.worked && (BlamesTheNetwork(t.Output) || BlamesTheNetwork(t.Error))
	r.errands = append(r.errands, e)
	if err != nil && !probe && !reached && r.Verdict == "" {
		r.Verdict, r.Reason = Failed, fmt.Sprintf("the case %s failed: %s", c.Input, t.Error)
	}
	if len(r.Trials) == 0 {
		r.firstFailure = err
	}
	r.Trials = append(r.Trials, t)
	if len(t.Writes) > 0 {
		r.catch("with the input "+string(c.Input), t.Writes)
	}
	return nil
}

// hidesAFailure reports whether a call that claims a success has only passed on that its service, or
// the proxy, said no.
func (r *run) hidesAFailure(answer string, e errand, replies []egress.Reply) bool {
	return isTurnedAway(replies) || (len(e.wants) > 0 && soundsFailed(answer))
}

var errTimedOut = errors.New("it timed out")

// harvest keeps a result's values for the tool's siblings.
func (r *run) harvest(result contract.Result, args json.RawMessage) {
	if r.Copy == nil && !echoes(result.Text, args) { // a copy of the workspace is gone before a sibling runs
		r.Values.harvest(string(result.Structured), r.Vars)
		r.Values.harvest(result.Text, r.Vars)
	}
}

func (r *run) clean(s string) string {
	return strings.ToValidUTF8(r.Vars.Redact(strings.ReplaceAll(s, r.Vars.Workspace, "${workspace}")), "\uFFFD")
}

func (r *run) call(args json.RawMessage, probe bool) (contract.Result, []confine.Attempt, error) {
	if r.Start != nil {
		if err := r.Start(r.ctx); err != nil {
			return contract.Result{}, nil, err
		}
	}
	timeout := r.Contract.Timeout()
	if probe {
		timeout = min(timeout, probeTimeout)
	}
	ctx, cancel := context.WithTimeout(r.ctx, timeout)
	defer cancel()
	result, attempts, err := r.Call(ctx, args)
	if errors.Is(err, context.DeadlineExceeded) {
		r.timeouts++
		err = fmt.Errorf("%w after %v", errTimedOut, timeout)
	} else if err == nil {
		if err = r.Contract.ValidateOutput(result); err != nil {
			err = fmt.Errorf("its result fails its output schema: %w", err)
		}
	}
	if r.Copy != nil && r.Contract.Claims().ReadOnly == contract.Yes {
		attempts = r.Copy.Changes(true)
	}
	return result, attempts, err
}

func (r *run) repeat(args json.RawMessage) error {
	r.Copy.Changes(false)
	_, attempts, err := r.call(args, false)
	if err != nil {
		return fmt.Errorf("it claims to be idempotent, but a second run failed: %w", err)
	}
	if _, more := r.judge(append(attempts, r.Copy.Changes(false)...)); len(more) > 0 {
		return fmt.Errorf("it claims to be idempotent, but a second run changed more: %s", strings.Join(more, ", "))
	}
	return nil
}
