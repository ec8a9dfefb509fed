package dispatch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A request is one call on its way through a dispatcher. Each step does nothing once err is set.
type request struct {
	*core
	view
	ctx    context.Context
	call   Call
	parent *frame // the running call that makes this one, if any
	holder *frame // the running call that holds its barrier, if any

	tool        contract.Tool
	own         bool // the tool is the host's, not the catalog's
	decision    gate.Decision
	screened    bool // it was denied by its name, before any lookup
	approved    bool
	speculative bool
	stepOf      string   // the shell's name, if this is the first step of a call of it
	wanted      *Wanted  // what its own first step was refused
	notARead    string   // why that step did not end it, where wanted does not say
	place       place    // in its session
	lock        *barrier // where it takes its place
	writes      uint64   // of its barrier, when it entered

	tried         bool     // as a read, and it is none
	hasNeighbours bool     // the next calls of its batch may start once it has taken its place
	waitsFor      *request // itself or its first step, once that is answered [Later]
	stepReply     *reply   // for its first step, when it is resumed
	haltsBatch    bool     // a store failed before it took its place

	ref        string // as in its [Record]
	parentRef  string
	answeredBy string

	started  time.Time
	attempts int
	refused  []string // by the sandbox, in all attempts
	feed     *feed    // of its progress, if the host listens
	result   contract.Result
	err      error
	outcome  string // set at its end, before any filter
}

func (d *Dispatcher) prepare(ctx context.Context, call Call) *request {
	// A copy, so that what was decided is what runs, even after Call has returned.
	call.Args = bytes.Clone(bytes.TrimSpace(call.Args))
	if len(call.Args) == 0 || string(call.Args) == "null" {
		call.Args = json.RawMessage("{}")
	}
	r := &request{core: d.core, view: d.view, ctx: ctx, call: call}
	r.nest()
	if r.home == nil {
		r.home = d.common // its frame keeps it, so that a tool's calls can't leave it for a new session
	}
	// The fence follows a read-only tool's context into any dispatcher.
	r.limits.ReadOnly = r.limits.ReadOnly || running.Fenced(ctx)
	return r
}

func (r *request) name() string {
	if name := r.tool.Contract().Name(); name != "" {
		return text.Line(name)
	}
	return text.Line(text.Clip(r.call.Name, 200))
}

// fenced reports whether only trusted read-only tools can pass, by the view or by the gate.
func (r *request) fenced() (fenced bool) {
	if r.limits.ReadOnly || r.limiter == nil {
		return r.limits.ReadOnly
	}
	defer func() {
		if recover() != nil {
			fenced = true
		}
	}()
	return r.limiter.Limits(r.principals).ReadOnly
}

// The denials that no gate is asked about.
var (
	outsideProfile = gate.Decision{Reason: "the tool is outside the profile"}
	noPolicy       = gate.Decision{Reason: "there is no policy"}
)

func gatePanicked(p any) gate.Decision {
	return gate.Decision{Reason: fmt.Sprintf("the gate panicked: %v", p)}
}

func (r *request) request(anyArgs bool) gate.Request {
	req := gate.Request{Tool: gate.Describe(r.tool), Mode: r.mode, Principals: r.principals, AnyArgs: anyArgs}
	if !anyArgs {
		req.Args = r.call.Args
		req.Session = r.place.before.Traced(&r.place.looked)
	}
	return req
}

// judge applies what holds whatever the gate says, then the gate.
func (r *request) judge(anyArgs bool) gate.Decision {
	req := r.request(anyArgs)
	if reason := r.limits.Refuses(&req.Tool); reason != "" {
		return gate.Decision{Reason: reason}
	}
	switch {
	case !r.inProfile(req.Tool.Name):
		return outsideProfile
	case r.removed():
		return gate.Decision{Reason: "the host has removed the tool"}
	}
	return r.askGate(req)
}

// askGate returns the gate's answer. A gate that is missing or misbehaves denies.
func (r *request) askGate(req gate.Request) (d gate.Decision) {
	if r.config.Gate == nil {
		return noPolicy
	}
	defer func() {
		if p := recover(); p != nil {
			d = gatePanicked(p)
		}
	}()
	d = r.config.Gate.Decide(req)
	for _, g := range r.further {
		if d.Effect != gate.Allow && d.Effect != gate.Ask {
			break
		}
		d = stricter(d, (*g).Decide(req))
	}
	switch {
	case d.Effect > gate.Allow:
		return gate.Decision{Reason: "the gate gave an unknown effect"}
	case d.Effect == gate.Allow && req.Tool.Claims.RequiresApproval:
		return gate.Decision{Effect: gate.Ask, Reason: "the tool requires approval"}
	}
	return d
}

// stricter returns the one of two decisions that lets less through, or else the first.
func stricter(first, second gate.Decision) gate.Decision {
	asksMore := first.Effect == gate.Ask && second.Effect == gate.Ask && second.EveryTime && !first.EveryTime
	isUnknown := second.Effect > gate.Allow
	if second.Effect < first.Effect || asksMore || isUnknown {
		return second
	}
	return first
}

// weigh is judge, with an "ask" answered by an approval or a grant where there is one.
func (r *request) weigh() {
	r.decision = r.judge(false)
	switch {
	case r.decision.Effect != gate.Ask || r.speculative:
	case r.approved:
		r.decision.Effect, r.decision.Reason = gate.Allow, "approved when asked: "+r.decision.Reason
	case r.asksEveryTime():
	case r.approvedForSession():
		r.decision.Effect, r.decision.Reason = gate.Allow, "approved for this session: "+r.decision.Reason
	case r.granted():
		r.decision.Effect, r.decision.Reason = gate.Allow, "a standing grant answers: "+r.decision.Reason
	}
}

func (r *request) granted() bool {
	return r.config.Grants != nil && r.config.Grants.Granted(r.tool.Contract(), r.request(false))
}

// admit validates and decides, asks if it has to, and counts the call in its session.
func (r *request) admit() {
	defer func() {
		if r.place.placed != nil {
			r.haltsBatch = errors.Is(r.err, errStore)
		}
		r.place.release()
	}()
	if r.err != nil {
		return
	}
	if err := r.tool.Contract().ValidateInput(r.call.Args); err != nil {
		// A denied tool does not give away its schema.
		r.decision = r.judge(true)
		if r.decision.Effect != gate.Deny {
			r.decision = gate.Decision{Reason: ErrInvalidArgs.Error()}
			err = fmt.Errorf("%s: %w: %w", r.name(), ErrInvalidArgs, err)
			r.err = hint.Command(err, "call it with arguments that fit its input schema",
				"see its input schema with `toolgrade show %s`", text.Word(r.name()))
			return
		}
		r.refuse()
		return
	}
	r.permit(!r.speculative)
	if r.err == nil && r.decision.Effect != gate.Allow {
		r.refuse()
	}
}

func (r *request) refuse() {
	if r.place.fault != nil {
		r.err = r.storeError()
		return
	}
	next := hint.Step{Terminal: "see why with `toolgrade explain " + text.Word(r.name()) + "`"}
	if r.place.looked.Load() {
		next.Terminal += ", naming the session's earlier calls in --after"
	}
	if c := r.tool.Contract(); c.Claims().ReadOnly == contract.Yes && !c.TrustedReadOnly() {
		next.Host = "its read-only claim counts once it is adopted and enabled"
		next.Terminal += "; " + next.Host
	}
	err := fmt.Errorf("%s is refused: %s", r.name(), r.decision)
	r.err = hint.With(hint.Mark(err, ErrRefused), next)
}
