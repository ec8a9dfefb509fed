package server

import (
	"context"
	"errors"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A purpose is what a process is started for.
type purpose uint8

const (
	toList    purpose = iota // its tools, prompts or resources, which no gate decides on
	toCall                   // a tool, in a call that the gate has allowed
	toAnswer                 // a request for a prompt or a resource, which the gate or a person has allowed
	toWitness                // its tools, because a person has asked to adopt them
)

// A need is why a process is wanted.
type need struct {
	purpose     purpose
	enabledOnly bool            // on behalf of enabled tools alone, as behind the fence
	decided     judge.RecipeSum // for a call: the code that the gate decided on
	trial       run.Placement   // for a witness: the code that the adoption has pinned
}

var (
	errNotEnabled = errors.New("its code is not what was enabled")
	errNotShown   = hint.Command(errors.New("its code is not what a person was last shown"),
		"have a person read its code, and accept the workspace again", "read its code, then run `toolgrade init`")
	errNoSandbox = judge.SeeDoctor(
		errors.New("it was enabled, and its writes confine all of it, but there is no sandbox here"))
)

// launcher returns the only way in which a process of a server starts. The guard runs
// at that moment, not when an instance is chosen, so a restart can't get around it.
func (in *instance) launcher(n need) client.Launcher {
	return func(ctx context.Context) (*proc.Process, error) {
		r, err := in.guard(ctx, n)
		if err != nil {
			return nil, hint.Mark(err, client.ErrNotAllowed)
		}
		host := in.server.host
		cmd, err := host.Command(r.Placement)
		if err != nil {
			return nil, err
		}
		r.scratch = cmd.Scratch
		r.process, err = host.Runner.Start(cmd)
		if err != nil {
			return nil, err
		}
		if n.purpose != toWitness { // a witness takes the attempts itself
			r.refusals = watchRefusals(r, host.Logger.With("server", in.server.Entry.Name))
		}
		in.last.Store(r)
		return r.process, nil
	}
}

// guard reads the facts afresh, and returns what may run for a need.
func (in *instance) guard(ctx context.Context, n need) (*life, error) {
	s := in.server
	admission, err := s.registry.Admission(s)
	if err != nil {
		return nil, err
	}
	view, err := s.host.Ledger.View()
	if err != nil {
		return nil, err
	}
	a := s.approvals(view)
	r := &life{Placement: n.trial, hidden: s.host.Hidden()}
	if n.purpose != toWitness {
		r.Placement = run.Placement{Build: s.build(ctx, a), Power: in.power, Vars: s.vars}
		r.Signed = a.counting[version{r.Sum, r.Power}] // a signature for reads lends a writer nothing
		r.wasEnabled = a.countsAnyhow(r.Sum)
	}
	r.Admitted = true
	r.Inherited = s.inherited()
	r.MayAddSecrets = s.Entry.Entry != ""
	if r.Power == run.Bare { // the one start whose keys may be neither recorded nor signed
		r.Shown = admission.Shown()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := s.allow(n, r.Placement, admission, a); err != nil {
		return nil, err
	}
	if n.purpose == toList && r.Err == nil && isEntrusted(r.Placement) && s.mayLoadUnshown(r.Build, admission) {
		if in != s.browser {
			return nil, errSourceEdited
		}
		r.Unshown = true
	}
	r.shown = in == s.ordinary && s.checkShown(r.Build, admission, a) == nil
	if r.Power != run.Unconfined {
		if err := confine.Available(); err != nil {
			return nil, err
		}
	}
	// Approved code runs from its copy, which no edit can reach between the hash and the
	// start. So does a package, which has no other place. Code that runs in place has no
	// copy, and is checked again once it is loaded.
	if n.purpose != toWitness && r.Err == nil && (a.countsAnyhow(r.Sum) || r.Summary.Package != nil) {
		r.Copy, err = s.host.Store.Copy(r.Code)
		r.checked = err == nil
	}
	mayRunSource := !n.enabledOnly && r.Power == run.Unconfined // as any Declared tool does
	if err != nil && !mayRunSource {
		return nil, err
	}
	return r, nil
}

// allow is the rule: no process gets more power than was recorded or signed for its purpose.
func (s *Server) allow(n need, p run.Placement, admission workspace.Admission, a approvals) error {
	switch {
	case n.purpose == toCall && p.Sum != n.decided:
		return judge.ErrMoved
	case p.Power == run.Bare:
		return nil
	case p.Power == run.Unconfined && p.Process.Writes != nil && len(a.everSigned) > 0:
		return errNoSandbox
	case n.enabledOnly:
		// A signature covers the recipe with all its keys, and whether it runs confined.
		if !a.counting[version{p.Sum, p.Power}] {
			return errNotEnabled
		}
		return nil
	case n.purpose == toList || n.purpose == toAnswer:
		// Looking is decided by no one, so it must not be what first runs an edit.
		if err := s.checkShown(p.Build, admission, a); err != nil {
			return err
		}
	}
	return admission.Covers(p.Process, p.Power != run.Unconfined)
}
