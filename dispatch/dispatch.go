package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/steps"
)

// The failures of a call, beside those in package contract, for [errors.Is].
var (
	// ErrRefused means that the tool did not run because of policy, a fence, a
	// profile, a lack of approval, or a loss of trust.
	ErrRefused = running.ErrRefused
	// ErrInvalidArgs means that the tool did not run because the arguments fail its schema.
	ErrInvalidArgs = errors.New("invalid arguments")
	// ErrNotStarted means that the tool did not run, although nothing refused it: its context ended
	// first, it gave up waiting, or its server could not be reached. The call can be made again.
	ErrNotStarted = running.ErrNotStarted
	// ErrOutcomeUnknown means that the tool started, and may or may not have taken effect.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// A Call is a model's request to run one tool.
type Call struct {
	ID   string          // the runtime's own, for the record
	Name string          // the tool's name or alias
	Args json.RawMessage // a JSON object; empty for {}
}

// An Outcome is what [Dispatcher.Call] returns, as one value. Output that comes with an error is kept.
// Show a model [Outcome.Text] or [Outcome.Content], and a person [FailureOf].
type Outcome struct {
	Result contract.Result
	Err    error
}

// Grants are standing answers to a gate's "ask". They never answer for a tool that
// requires approval.
type Grants interface {
	// Granted reports whether a grant answers a call of c. A grant should be for one digest
	// of the tool, so that it ends when the tool changes.
	Granted(c contract.ToolContract, r gate.Request) bool
}

// A Config is the parts of a dispatcher. All but Gate are optional.
type Config struct {
	Gate      gate.Gate       // nil denies every call
	Tools     []contract.Tool // a name here hides the Catalog's
	Catalog   Catalog         // further tools, which may change
	Grants    Grants          // a [GrantKeeper] also puts [Always] on offer
	Approver  Approver        // nil denies whatever asks
	Observers []Observer
	Filters   []Filter     // applied in order
	Logger    *slog.Logger // told when a call has long waited for another

	// Sessions keeps each [Dispatcher.Session]; nil for a [sessions.Memory] of the dispatcher's own.
	// Dispatchers that share a store share their sessions only if they have the same Project.
	Sessions sessions.Store
	Project  string

	// ProgressFilter redacts the words of progress: see [WithProgress]. It gets each message, and
	// each run of whole lines of output, as a Result.Text. One of Filters will do, if it needs
	// no more than a line to judge it. If it fails, the call's later reports have no words.
	ProgressFilter Filter
}

// A Dispatcher governs calls of tools. It is safe for concurrent use.
type Dispatcher struct {
	*core
	view
}

// A core is what the views of a dispatcher share.
type core struct {
	config  Config
	limiter gate.Limiter
	shell   *steps.Shell // nil unless the catalog has one
	barrier barrier      // of every view that is not isolated
	common  *session     // of every call that is in no session

	changing sync.Mutex // held to replace hosted
	hosted   atomic.Pointer[hosted]
}

// New returns a dispatcher. It refuses two tools with one name or alias.
func New(config Config) (*Dispatcher, error) {
	tools, err := newHosted(slices.Clone(config.Tools))
	if err != nil {
		return nil, err
	}
	config.Tools = nil
	config.Observers, config.Filters = slices.Clone(config.Observers), slices.Clone(config.Filters)
	if config.Sessions == nil {
		config.Sessions = new(sessions.Memory)
	}
	// The common session has a store to itself, so that no other can push it out.
	c := &core{config: config, common: &session{store: new(sessions.Memory)}}
	c.hosted.Store(tools)
	c.limiter, _ = config.Gate.(gate.Limiter)
	if source, ok := config.Catalog.(steps.Source); ok {
		c.shell = source.ShellSteps()
	}
	return &Dispatcher{c, view{approver: config.Approver}}, nil
}

// Call runs one call. A timeout, a cancellation or a panic is its error. That returns at once or, for a confined
// tool, once it has been killed and has said what it printed. But the barrier holds until the handler has returned.
// A call that gives up waiting names the tool that holds the barrier, and a wait of 5 s is logged with that name.
//
// After a timeout or [contract.ErrLost], a trusted idempotent call is tried up to twice more while ctx lasts.
// Any other fails with [ErrOutcomeUnknown], and is never run twice.
//
// The tool has not run if the error is [ErrRefused], [ErrInvalidArgs], [contract.ErrUnknownTool], [ErrNotStarted]
// or [ErrPending].
func (d *Dispatcher) Call(ctx context.Context, call Call) (contract.Result, error) {
	r := d.begin(ctx, call)
	r.lookup()
	ended := r.isShell() && r.tryAsRead(nil)
	if !ended {
		r.run()
	}
	if r.waitsFor != nil {
		return contract.Result{}, d.stop(ctx, r, []Call{call}, nil)[0].Err
	}
	return r.end()
}

// maxParallel bounds the calls that one batch has in flight.
const maxParallel = 128

// Batch runs a turn's calls, with the results of running them one by one, in their
// order. Neighbouring trusted read-only calls run side by side, up to 128 at once. So do neighbouring
// commands of the built-in shell: when one does more than read, the later tries are dropped, and made again after it.
//
// The one exception is sub-agents ([contract.Spec.Delegates]): neighbouring ones run side
// by side too, and only each call that they make takes its place at the barrier.
//
// A batch stops at a call that is answered [Later]: see [PendingOf]. Where there is an approver, it also
// stops at one that is refused because a store failed, and the rest is refused.
func (d *Dispatcher) Batch(ctx context.Context, calls []Call) []Outcome {
	return d.Turn(ctx).Commit(calls)
}

// Preview decides a call as [Dispatcher.Call] would, standing grants included, and
// neither asks nor runs. It does not check the arguments against the schema. For a tool
// that is denied by its name alone, the Contract may be zero.
func (d *Dispatcher) Preview(ctx context.Context, call Call) (Question, error) {
	r := d.prepare(ctx, call)
	r.lookup()
	if r.screened {
		return r.question(), nil
	}
	if r.err != nil {
		return Question{}, r.err
	}
	r.decideAsStored()
	if r.isShell() && r.decision.Effect == gate.Ask && r.mayTry() {
		r.decision.Reason = "unless the command only reads: " + r.decision.Reason
	}
	return r.question(), nil
}
