package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// A Catalog is a source of tools that change, such as a workspace's scripts and servers.
// With readOnly the caller wants only trusted read-only tools, and it must start nothing unconfined.
//
// Lookup is not called for a name that is outside the view's profile, or that a
// [gate.Screener] denies.
type Catalog interface {
	// Lookup finds a tool by name or alias. It fails with [contract.ErrUnknownTool]
	// or [contract.ErrWithheld], among others.
	Lookup(ctx context.Context, name string, readOnly bool) (contract.Tool, error)
	// Tools returns every tool that Lookup would find. It may leave out those of a server
	// for which wanted is false, and should not start that server.
	Tools(ctx context.Context, readOnly bool, wanted func(server string) bool) []contract.Tool
}

// A peeker is a [Catalog] that can find some tools without starting anything.
type peeker interface {
	// Peek is Lookup for a call that is already refused, so that its record has the
	// contract. It fails with [contract.ErrUnknownTool] only if that is sure.
	Peek(ctx context.Context, name string) (contract.Tool, error)
}

// lookup finds the call's tool: among the host's own, and then in the catalog.
func (r *request) lookup() {
	hosted := r.hosted.Load()
	r.tool, r.own = hosted.byName[r.call.Name]
	if r.own {
		r.chooseShell()
		return
	}
	if r.config.Catalog == nil {
		r.err = r.unknownTool()
		return
	}
	if denial, denied := r.screen(r.call.Name); denied {
		r.refuseByName(denial)
		return
	}
	r.tool, r.err = r.findInCatalog()
	if r.err == nil && hosted.hides(r.tool.Contract()) {
		r.err = r.unknownTool()
		r.tool = contract.Tool{}
	}
	r.noteWithheld()
}

// findInCatalog looks again if the server that it asked has just been replaced.
func (r *request) findInCatalog() (contract.Tool, error) {
	tool, err := r.config.Catalog.Lookup(r.ctx, r.call.Name, r.fenced())
	for moves := 0; moves < maxMoves && errors.Is(err, running.ErrClosed); moves++ {
		tool, err = r.config.Catalog.Lookup(r.ctx, r.call.Name, r.fenced())
	}
	if errors.Is(err, contract.ErrUnknownTool) || errors.Is(err, contract.ErrWithheld) {
		return tool, err
	}
	return tool, hint.Mark(err, ErrNotStarted)
}

// movesToSuccessor gives a call that was withheld before it was sent to the tool of a server that has
// replaced its own, and reports whether it is to be made there. The digest covers the server's entry
// and its code, so an equal contract is the very tool that was decided on, and a yes still fits it.
func (r *request) movesToSuccessor() bool {
	c := r.tool.Contract()
	wasNotSent := r.attempts == 0 && errors.Is(r.err, contract.ErrWithheld)
	if !wasNotSent || c.Server() == "" || r.own || r.speculative {
		return false
	}
	successor, err := r.findInCatalog()
	isTheSame := err == nil && successor.Contract().Equal(c) && successor.Confined() == r.tool.Confined()
	if !isTheSame || successor == r.tool {
		return false
	}
	r.tool = successor
	r.err = nil
	if r.decide(); r.decision.Effect != gate.Allow { // the lookup may have taken a while
		r.refuse()
	}
	return r.err == nil
}

func (r *request) unknownTool() error { return fmt.Errorf("%w %q", contract.ErrUnknownTool, r.name()) }

// screen decides what can be decided from a name alone. It comes before the catalog,
// because a server that is started for a call that can't run has still been started.
func (r *request) screen(called string) (denial gate.Decision, denied bool) {
	overlaps := func(pattern string) bool { return toolname.Overlaps(pattern, called) }
	for _, patterns := range r.profiles {
		if !slices.ContainsFunc(patterns, overlaps) {
			return outsideProfile, true
		}
	}
	if r.config.Gate == nil {
		return noPolicy, true
	}
	screener, ok := r.config.Gate.(gate.Screener)
	if !ok {
		return gate.Decision{}, false
	}
	defer func() {
		if p := recover(); p != nil {
			denial, denied = gatePanicked(p), true
		}
	}()
	byName := gate.Request{Tool: gate.Tool{Name: called}, Mode: r.mode, Principals: r.principals, AnyArgs: true}
	denial, denied = screener.Screen(byName)
	denial.Effect = gate.Deny
	return denial, denied
}

// refuseByName ends a call that screen has denied.
func (r *request) refuseByName(denial gate.Decision) {
	if catalog, ok := r.config.Catalog.(peeker); ok {
		tool, err := catalog.Peek(r.ctx, r.call.Name)
		if errors.Is(err, contract.ErrUnknownTool) {
			r.err = err
			return
		}
		if err == nil {
			r.tool = tool
		}
	}
	r.decision, r.screened = denial, true
	r.refuse()
}

// noteWithheld makes a loss of trust a refusal.
func (r *request) noteWithheld() {
	if errors.Is(r.err, contract.ErrWithheld) {
		r.decision = gate.Decision{Reason: r.err.Error()}
		r.err = hint.Mark(r.err, ErrRefused)
	}
}

// catalogTools lists the catalog, less the servers none of whose tools could be called.
func (r *request) catalogTools() []contract.Tool {
	if r.config.Catalog == nil {
		return nil
	}
	return r.config.Catalog.Tools(r.ctx, r.fenced(), func(server string) bool {
		_, denied := r.screen(toolname.All(server))
		return !denied
	})
}
