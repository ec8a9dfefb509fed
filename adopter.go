package toolgrade

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// An adopter adopts one name.
type adopter struct {
	w       *Workspace
	options AdoptOptions
	allowed allow.Allowed
	name    string
}

// maxRounds bounds how often one name is adopted. A tool may ask for a second host or path only once it has the first.
const maxRounds = 8

// A reach is what is added to a tool before one round.
type reach struct {
	hosts []allow.Entry
	paths []string
}

func (r reach) isEmpty() bool { return len(r.hosts) == 0 && len(r.paths) == 0 }

func (a adopter) adopt(ctx context.Context) Adoption {
	if err := a.getConsent(ctx); err != nil {
		return Adoption{Err: err}
	}
	var granted reach
	var askedHosts, askedPaths, named []string
	if a.options.AddUnasked {
		granted.paths = a.existingReads()
		askedPaths = slices.Clone(granted.paths)
		named = a.options.AllowHosts
	}
	if err := a.checkHosts(named); err != nil {
		return Adoption{Err: err}
	}
	if target, err := a.w.engine.Target(a.name); err == nil && a.w.engine.IsSupplied(target) {
		return a.adoptSupplied(ctx, target, named)
	}
	for round := 1; ; round++ {
		adoption := a.adoptWith(ctx, granted)
		if round == maxRounds || ctx.Err() != nil {
			return adoption
		}
		granted = reach{
			hosts: a.hostsToAdd(ctx, adoption, &askedHosts),
			paths: a.pathsToAdd(ctx, adoption, &askedPaths),
		}
		// The named hosts that it has not asked for come last, when it is known that they need no secret.
		if granted.isEmpty() {
			granted.hosts = a.unlisted(named)
			named = nil
		}
		if granted.isEmpty() {
			return adoption
		}
	}
}

// adoptWith adds some reach, and adopts once.
func (a adopter) adoptWith(ctx context.Context, more reach) Adoption {
	var edits workspace.Edits
	var review foundry.Review
	err := a.addHosts(&edits, more.hosts)
	if err == nil {
		err = a.addPaths(&edits, more.paths)
	}
	if err == nil {
		review, err = a.w.Foundry().Adopt(ctx, a.name, a.options.AdoptOptions)
	}
	// A server that asks for more as it starts has come further by what was added, so that stays.
	if atStart, ok := errors.AsType[*adopt.NeedsHostsError](err); ok {
		return Adoption{Err: err, WantedHosts: atStart.Wanted.Hosts(), wanted: atStart.Wanted}
	}
	if atStart, ok := errors.AsType[*adopt.NeedsPathsError](err); ok {
		return Adoption{Err: err, WantedReads: notHidden(atStart.Unread), unread: atStart.Unread}
	}
	if err != nil {
		if !more.isEmpty() {
			a.options.Progress("nothing is added to " + a.name)
		}
		return Adoption{Err: errors.Join(err, edits.Undo())}
	}
	adoption := Adoption{Review: review}
	for _, t := range review.Tools {
		adoption.wanted = adoption.wanted.With(t.Wanted...)
		adoption.unread = append(adoption.unread, t.Unread...)
		adoption.WantedHosts = text.Distinct(slices.Concat(adoption.WantedHosts, t.Hosts))
	}
	adoption.WantedReads = text.Distinct(notHidden(adoption.unread))
	return adoption
}

// getConsent returns nil if the witness may run.
func (a adopter) getConsent(ctx context.Context) error {
	if a.options.Consent == nil {
		return nil
	}
	target, err := a.w.engine.Target(a.name)
	if err != nil {
		return err
	}
	p := target.Process()
	q := WitnessQuestion{Name: a.name, Process: p.Clone(), Cases: writingCases(target)}
	q.UnallowedHosts = slices.DeleteFunc(hostsOf(p), a.allowed.Hosts.Cover)
	q.Reads, err = a.w.engine.Host().ReadsBeyondDefault(target.Code())
	if err != nil {
		return err
	}
	q.UnallowedReads = a.unallowed(q.Reads)
	isWritingScript := target.Script != nil && !target.Script.ClaimsReadOnly()
	mayWrite := isWritingScript || len(q.Cases) > 0
	q.Unconfined = a.options.Unconfined || (mayWrite && p.Writes == nil)
	given := slices.Concat(hostsOf(p), p.Variables(), q.Reads, p.Writes, q.Cases)
	if len(given) == 0 && !p.Network && !q.Unconfined {
		return nil
	}
	q.Shown = a.w.engine.WasShown(target)
	if err := a.options.Consent.MayWitness(ctx, q); err != nil {
		return fmt.Errorf("%s is skipped: %w", text.Line(a.name), err)
	}
	return nil
}

// writingCases returns the written cases that may write. Which of a server's tools claim
// read-only is not known until it runs, so only its entry's word counts.
func writingCases(t engine.Target) (cases []string) {
	add := func(tool string, input []byte) { cases = append(cases, strings.TrimSpace(tool+" "+string(input))) }
	if t.Server != nil {
		for _, c := range t.Server.Entry.Witness {
			if !slices.Contains(t.Server.Entry.ReadOnly, c.Tool) {
				add(c.Tool, c.Input)
			}
		}
	} else if !t.Script.ClaimsReadOnly() {
		for _, c := range t.Script.Witness {
			add(t.Script.Contract.Name(), c.Input)
		}
	}
	return cases
}
