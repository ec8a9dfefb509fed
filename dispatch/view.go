package dispatch

import (
	"cmp"
	"context"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A view is who calls, and within what bounds. Its slices are never changed in place.
type view struct {
	limits     gate.Limits
	mode       gate.Mode
	principals []string
	profiles   [][]string
	further    []*gate.Gate // each by its address, since a gate need not be comparable
	approver   Approver
	session    *session // nil for none
	home       *session // where its calls count: its session, or for a call in none, the common one
	isolated   *barrier // nil for the one that all views share
}

// narrow returns v with the bounds of w added.
func (v view) narrow(w view) view {
	v.limits = v.limits.Narrow(w.limits)
	if w.mode.IsPlan() {
		v.mode = gate.Plan
	}
	for _, p := range w.principals {
		if !slices.Contains(v.principals, p) {
			v.principals = append(slices.Clip(v.principals), p)
		}
	}
	for _, p := range w.profiles {
		if !slices.ContainsFunc(v.profiles, func(q []string) bool { return slices.Equal(p, q) }) {
			v.profiles = append(slices.Clip(v.profiles), p)
		}
	}
	for _, g := range w.further {
		if !slices.Contains(v.further, g) {
			v.further = append(slices.Clip(v.further), g)
		}
	}
	if v.approver == nil {
		v.approver = w.approver
	}
	if v.home == nil {
		v.session = w.session
		v.home = w.home
	}
	v.isolated = cmp.Or(w.isolated, v.isolated)
	return v
}

func (d *Dispatcher) with(w view) *Dispatcher { return &Dispatcher{d.core, d.narrow(w)} }

// ReadOnly returns the fence: a view that lists and runs only trusted read-only
// tools, whatever the gate says.
func (d *Dispatcher) ReadOnly() *Dispatcher { return d.Within(gate.Limits{ReadOnly: true}) }

// Fenced reports whether only trusted read-only tools can pass this view now: by
// [Dispatcher.ReadOnly], or by what the gate says of its principals, which can change.
func (d *Dispatcher) Fenced() bool { return (&request{core: d.core, view: d.view}).fenced() }

// Within returns a view with further hard limits.
func (d *Dispatcher) Within(l gate.Limits) *Dispatcher { return d.with(view{limits: l}) }

// Under returns a view in which g decides too. Of its answer and the dispatcher's gate's, the stricter holds.
func (d *Dispatcher) Under(g gate.Gate) *Dispatcher { return d.with(view{further: []*gate.Gate{&g}}) }

// As returns a view for a principal. The limits of d's own principals still apply.
func (d *Dispatcher) As(principal string) *Dispatcher {
	return d.with(view{principals: []string{principal}})
}

// InMode returns a view in a mode. A view in plan mode stays in it.
func (d *Dispatcher) InMode(m gate.Mode) *Dispatcher { return d.with(view{mode: m}) }

// Only returns a profile: a view of the tools whose names match a pattern, in which * stands for any run of
// characters. A call outside it starts no server, and nor does a listing for a server all of whose tools are outside.
func (d *Dispatcher) Only(patterns ...string) *Dispatcher {
	return d.with(view{profiles: [][]string{slices.Clone(patterns)}})
}

// WithApprover returns a view that puts its questions to a.
func (d *Dispatcher) WithApprover(a Approver) *Dispatcher {
	v := d.view
	v.approver = a
	return &Dispatcher{d.core, v}
}

// From returns, inside a handler, the view for calls to other tools: the caller's
// own, and read-only if the running tool is. It is nil outside a handler.
//
// Pass the handler's context to such calls. They then run under the barrier that the
// handler holds. With another context they wait for it, and fail once it times out.
// A tool that runs long, or whose calls may ask a person, should hold none: see
// [contract.Spec.Delegates]. Tools can call tools to a depth of 16.
func From(ctx context.Context) *Dispatcher {
	f := frameOf(ctx)
	if f == nil {
		return nil
	}
	return &Dispatcher{f.core, f.view}
}

func (v *view) inProfile(name string) bool {
	for _, patterns := range v.profiles {
		if !text.MatchAny(patterns, name) {
			return false
		}
	}
	return true
}

// Tools returns what the view may call, by name: every tool that is not denied whatever its arguments
// and its session. So the list stays the same as a session goes on.
func (d *Dispatcher) Tools(ctx context.Context) []contract.ToolContract {
	r := d.prepare(ctx, Call{})
	hosted := d.hosted.Load()
	tools := slices.Clone(hosted.tools)
	for _, t := range r.catalogTools() {
		if !hosted.hides(t.Contract()) {
			tools = append(tools, t)
		}
	}
	var list []contract.ToolContract
	for _, t := range tools {
		r.tool = t
		if r.judge(true).Effect != gate.Deny {
			list = append(list, t.Contract())
		}
	}
	slices.SortFunc(list, func(a, b contract.ToolContract) int { return cmp.Compare(a.Name(), b.Name()) })
	return list
}
