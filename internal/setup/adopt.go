package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// An adopter witnesses what is new or has changed, and nothing that is settled.
type adopter struct {
	w        *toolgrade.Workspace
	options  toolgrade.AdoptOptions
	canAsk   bool
	project  string
	tried    map[string]clients.Attempt // by tool or server, in earlier runs too
	failures map[string]clients.Attempt // in this run

	tools    []foundry.Standing // as last surveyed
	problems []contract.Problem // of that survey
}

func (a *adopter) run(ctx context.Context) error {
	names, err := a.w.Foundry().Adoptable()
	if err != nil {
		return err
	}
	// New servers go first, before any listing, so that a package is fetched once and first runs confined.
	fresh := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !a.isNew(name) })
	if err := a.adopt(ctx, fresh); err != nil {
		return err
	}
	var stale []string
	for _, name := range names {
		if !slices.Contains(fresh, name) {
			stale = append(stale, a.staleIn(name)...)
		}
	}
	if len(stale) > 0 {
		if err := a.adopt(ctx, stale); err != nil {
			return err
		}
	}
	for _, name := range fresh {
		needsLeave := a.failures[name].NeedsLeave
		a.tried[name] = clients.Attempt{Hosts: a.options.Hosts, Reads: a.options.Reads, NeedsLeave: needsLeave}
	}
	a.remember(slices.Concat(fresh, stale))
	return nil
}

// adopt adopts some names, and surveys the outcome.
func (a *adopter) adopt(ctx context.Context, names []string) error {
	adoptions, err := a.w.Adopt(ctx, names, a.options)
	if err != nil {
		return err
	}
	for _, adoption := range adoptions {
		if adoption.Err != nil {
			needsLeave := errors.Is(adoption.Err, toolgrade.ErrSkipped) || len(adoption.Hosts)+len(adoption.Reads) > 0
			a.failures[adoption.Name] = clients.Attempt{Why: hint.Terminal.Line(adoption.Err), NeedsLeave: needsLeave}
		}
		for _, t := range adoption.Tools {
			if t.Passed() {
				continue
			}
			why := fmt.Sprintf("its witness did not pass (%s); see `toolgrade adopt %s`", t.Verdict, text.Word(adoption.Name))
			a.failures[t.Contract.Name()] = clients.Attempt{Why: why, NeedsLeave: len(t.Hosts)+len(t.MayNeed()) > 0}
		}
	}
	a.tools, a.problems = a.w.Foundry().Survey(ctx, false)
	return ctx.Err()
}

// remember notes each tool that was just adopted to no avail, so that the next run leaves it alone.
func (a *adopter) remember(adopted []string) {
	for _, s := range a.tools {
		c := s.Tool.Contract()
		wasTried := slices.Contains(adopted, judge.Owner(c)) || slices.Contains(adopted, c.Name())
		if !wasTried || !needsWitness(s) {
			continue
		}
		attempt, own := a.failures[c.Name()]
		if !own {
			attempt = a.failures[judge.Owner(c)]
		}
		attempt.Digest = c.Provenance().Digest()
		attempt.Hosts = a.options.Hosts
		attempt.Reads = a.options.Reads
		a.tried[c.Name()] = attempt
	}
}

// hasMoreLeave reports whether this run may give a witness what an earlier one did not.
func (a *adopter) hasMoreLeave(last clients.Attempt) bool {
	if last.NeedsLeave && a.canAsk {
		return true
	}
	return hasMore(a.options.Hosts, last.Hosts) || hasMore(a.options.Reads, last.Reads)
}

func hasMore(now, before []string) bool {
	return slices.ContainsFunc(now, func(item string) bool { return !slices.Contains(before, item) })
}

// isNew reports whether the ledger does not know a script or a server, and no earlier run has settled it.
func (a *adopter) isNew(name string) bool {
	last, tried := a.tried[name]
	again := last.NeedsLeave && a.hasMoreLeave(last)
	if tried && !again {
		return false
	}
	view, err := a.w.Foundry().Ledger().View()
	if err != nil {
		return false
	}
	isKnown := func(known string) bool { return known == name || toolname.Under(name, known) }
	return !slices.ContainsFunc(view.Names(a.project), isKnown)
}

// needsWitness reports whether only an adoption stands between a tool and a review.
func needsWitness(s foundry.Standing) bool {
	readOnly := s.Tool.Contract().Claims().ReadOnly == contract.Yes
	switch {
	case s.Ready:
		return false
	case s.Status == foundry.Changed:
		return readOnly || s.Tool.Confined()
	default:
		return readOnly && (s.Status == foundry.Declared || s.Status == foundry.Witnessed)
	}
}

// staleIn returns what to adopt of a script or a server that is not new. A revocation or an
// expiry was someone's decision, which setup does not take back: beside one, tools go singly.
func (a *adopter) staleIn(name string) (tools []string) {
	singly := false
	for _, s := range a.tools {
		c := s.Tool.Contract()
		if judge.Owner(c) != name {
			continue
		}
		singly = singly || s.Status == foundry.Revoked || s.Status == foundry.Expired
		last := a.tried[c.Name()]
		if needsWitness(s) && (last.Digest != c.Provenance().Digest() || a.hasMoreLeave(last)) {
			tools = append(tools, c.Name())
		}
	}
	if singly || len(tools) == 0 {
		return tools
	}
	return []string{name}
}
