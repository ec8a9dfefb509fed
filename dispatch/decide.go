package dispatch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A request is one call on its way through a dispatcher. Each step does nothing once err is set.
type request struct {
	*core
	view
	ctx    context.Context
	call   Call
	parent *frame // the running call that makes this one, if any

	tool        contract.Tool
	decision    gate.Decision
	approved    bool
	speculative bool
	writes      uint64 // of its barrier, when it entered

	started  time.Time
	attempts int
	result   contract.Result
	err      error
}

func (d *Dispatcher) prepare(ctx context.Context, call Call) *request {
	// A copy, so that what was decided is what runs, even after Call has returned.
	if call.Args = bytes.Clone(bytes.TrimSpace(call.Args)); len(call.Args) == 0 || string(call.Args) == "null" {
		call.Args = json.RawMessage("{}")
	}
	r := &request{core: d.core, view: d.view, ctx: ctx, call: call}
	for f, _ := ctx.Value(frameKey{}).(*frame); f != nil; f = f.outer() {
		if f.core == d.core {
			r.parent, r.view = f, f.narrow(d.view)
			break
		}
	}
	return r
}

func (r *request) name() string {
	if name := r.tool.Contract().Name(); name != "" {
		return text.Line(name)
	}
	return text.Line(text.Clip(r.call.Name, 200))
}

// fenced reports whether only trusted read-only tools can pass.
func (r *request) fenced() (fenced bool) {
	if r.limits.ReadOnly || r.limiter == nil {
		return r.limits.ReadOnly
	}
	defer func() { fenced = recover() != nil || fenced }()
	return r.limiter.Limits(r.principals).ReadOnly
}

func (r *request) lookup() {
	var ok bool
	if r.tool, ok = r.byName[r.call.Name]; ok {
		return
	}
	if r.config.Catalog == nil {
		r.err = fmt.Errorf("%w %q", contract.ErrUnknownTool, r.name())
		return
	}
	r.tool, r.err = r.config.Catalog.Lookup(r.ctx, r.call.Name, r.fenced())
	if _, taken := r.byName[r.tool.Contract().Name()]; taken && r.err == nil {
		r.tool, r.err = contract.Tool{}, fmt.Errorf("%w %q", contract.ErrUnknownTool, r.name())
	}
	r.noteWithheld()
}

func (r *request) noteWithheld() {
	if errors.Is(r.err, contract.ErrWithheld) {
		r.decision, r.err = gate.Decision{Reason: r.err.Error()}, hint.Mark(r.err, ErrRefused)
	}
}

func (r *request) request(anyArgs bool) gate.Request {
	req := gate.Request{Tool: gate.Describe(r.tool), Mode: r.mode, Principals: r.principals, AnyArgs: anyArgs}
	if !anyArgs {
		req.Args = r.call.Args
	}
	return req
}

func (r *request) question() Question {
	req := r.request(false)
	req.Args, req.Principals = bytes.Clone(req.Args), slices.Clone(req.Principals)
	return Question{r.tool.Contract(), req, r.decision}
}

// judge applies what holds whatever the gate says, then the gate.
func (r *request) judge(anyArgs bool) (d gate.Decision) {
	req := r.request(anyArgs)
	if reason := r.limits.Refuses(&req.Tool); reason != "" {
		return gate.Decision{Reason: reason}
	}
	switch {
	case !r.inProfile(req.Tool.Name):
		return gate.Decision{Reason: "the tool is outside the profile"}
	case r.config.Gate == nil:
		return gate.Decision{Reason: "there is no policy"}
	}
	defer func() {
		if p := recover(); p != nil {
			d = gate.Decision{Reason: fmt.Sprintf("the gate panicked: %v", p)}
		}
	}()
	switch d = r.config.Gate.Decide(req); {
	case d.Effect > gate.Allow:
		return gate.Decision{Reason: "the gate gave an unknown effect"}
	case d.Effect == gate.Allow && req.Tool.Claims.RequiresApproval:
		return gate.Decision{Effect: gate.Ask, Reason: "the tool requires approval"}
	}
	return d
}

// decide is judge, with an "ask" answered by an approval or a grant where there is one.
func (r *request) decide() {
	switch r.decision = r.judge(false); {
	case r.decision.Effect != gate.Ask || r.speculative:
	case r.approved:
		r.decision.Effect, r.decision.Reason = gate.Allow, "approved when asked: "+r.decision.Reason
	case r.config.Grants != nil && r.config.Grants.Granted(r.tool.Contract(), r.mode):
		r.decision.Effect, r.decision.Reason = gate.Allow, "a standing grant answers: "+r.decision.Reason
	}
}

// admit validates and decides, and asks if it has to.
func (r *request) admit() {
	if r.err != nil {
		return
	}
	if err := r.tool.Contract().ValidateInput(r.call.Args); err != nil {
		// A denied tool does not give away its schema.
		if r.decision = r.judge(true); r.decision.Effect != gate.Deny {
			r.decision = gate.Decision{Reason: ErrInvalidArgs.Error()}
			r.err = hint.Wrap(fmt.Errorf("%s: %w: %w", r.name(), ErrInvalidArgs, err), "see its input schema with `toolgrade show %s`", text.Word(r.name()))
			return
		}
	} else if r.decide(); r.decision.Effect == gate.Ask && !r.speculative {
		r.ask()
	}
	if r.err == nil && r.decision.Effect != gate.Allow {
		r.refuse()
	}
}

func (r *request) refuse() {
	next := "see why with `toolgrade explain " + text.Word(r.name()) + "`"
	if r.tool.Contract().Claims().ReadOnly == contract.Yes && !r.tool.Contract().TrustedReadOnly() {
		next += "; its read-only claim counts once it is adopted and enabled"
	}
	r.err = hint.Wrap(hint.Mark(fmt.Errorf("%s is refused: %s", r.name(), r.decision), ErrRefused), "%s", next)
}

func (r *request) ask() {
	var err error
	if r.approver == nil {
		err = errors.New("there is no one to ask")
	} else if r.approved, err = r.approve(); err == nil && !r.approved {
		r.err = hint.Mark(fmt.Errorf("%s is refused: the approver said no", r.name()), ErrRefused)
		return
	}
	if err != nil {
		grant := "toolgrade grant " + text.Word(r.name())
		if r.mode == gate.Plan {
			grant += " --mode plan"
		}
		r.err = hint.Wrap(hint.Mark(fmt.Errorf("%s needs approval: %s, and %w", r.name(), r.decision, err), ErrRefused),
			"an approver can allow it from now on with `%s`", grant)
		return
	}
	r.decide()
}

func (r *request) approve() (yes bool, err error) {
	defer func() {
		if p := recover(); p != nil {
			yes, err = false, fmt.Errorf("the approver panicked: %v", p)
		}
	}()
	return r.approver.Approve(r.ctx, r.question())
}
