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
	"github.com/toolgrade/toolgrade/manifest"
)

// An adopter adopts one name.
type adopter struct {
	w       *Workspace
	options AdoptOptions
	allowed allow.Hosts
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
	if a.options.AddFirst {
		granted.paths = a.options.Reads
		askedPaths = slices.Clone(a.options.Reads)
		named = a.options.Hosts
	}
	if err := a.checkHosts(named); err != nil {
		return Adoption{Err: err}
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
		return Adoption{Err: err, Hosts: atStart.Wanted.Hosts(), wanted: atStart.Wanted}
	}
	if atStart, ok := errors.AsType[*adopt.NeedsPathsError](err); ok {
		return Adoption{Err: err, Reads: notHidden(atStart.Unread), unread: atStart.Unread}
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
	}
	adoption.Hosts = adoption.wanted.Hosts()
	adoption.Reads = text.Distinct(notHidden(adoption.unread))
	return adoption
}

// checkHosts refuses hosts that could not be added, before any witness has run for them.
func (a adopter) checkHosts(hosts []string) error {
	for _, entry := range a.unlisted(hosts) {
		target, err := a.w.engine.Target(a.name)
		if err != nil {
			return err
		}
		if err := adopt.CheckAllow(a.w.engine, target, entry.Host); err != nil {
			return err
		}
	}
	return nil
}

// unlisted returns an entry with no secrets for each of the hosts that the name has none for.
func (a adopter) unlisted(hosts []string) (entries []allow.Entry) {
	target, err := a.w.engine.Target(a.name)
	if err != nil { // the adoption reports it
		return nil
	}
	written := hostsOf(target.Process())
	for _, host := range hosts {
		listed, _ := allow.ParseHosts(written) // they were checked as they were read
		if !listed.Cover(host) {
			entries = append(entries, allow.Entry{Host: strings.TrimSpace(host)})
			written = append(written, host)
		}
	}
	return entries
}

// hostsToAdd returns the entries that a witness asked for and that are allowed. asked has those
// that were decided before, and gets the others. A host comes up again if it is sent another secret.
func (a adopter) hostsToAdd(ctx context.Context, adoption Adoption, asked *[]string) (entries []allow.Entry) {
	target, err := a.w.engine.Target(a.name)
	if err != nil {
		return nil
	}
	for _, entry := range adoption.wanted.For(target.Process()) {
		question := strings.Join(workspace.DescribeEgress(entry), "; ")
		if !slices.Contains(*asked, question) && a.mayReach(ctx, entry) {
			entries = append(entries, entry)
		}
		*asked = append(*asked, question)
	}
	return entries
}

// addHosts adds entries to the name's egress.
func (a adopter) addHosts(edits *workspace.Edits, entries []allow.Entry) error {
	for _, entry := range entries {
		target, err := a.w.engine.Target(a.name) // as the last edit has left it
		if err != nil {
			return err
		}
		if err := adopt.Allow(a.w.engine, edits, target, entry); err != nil {
			return err
		}
		a.options.Progress(a.name + " may now reach " + strings.Join(workspace.DescribeEgress(entry), "; "))
	}
	return nil
}

func hostsOf(p manifest.Process) (hosts []string) {
	for _, entry := range p.Egress {
		hosts = append(hosts, entry.Host)
	}
	return hosts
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
	q.UnallowedHosts = slices.DeleteFunc(hostsOf(p), a.allowed.Cover)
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
		return fmt.Errorf("%s is %w: %w", text.Line(a.name), ErrSkipped, err)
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

func (a adopter) mayReach(ctx context.Context, entry allow.Entry) bool {
	if a.allowed.Cover(entry.Host) {
		return true
	}
	return a.options.Consent != nil && a.options.Consent.MayReach(ctx, a.name, entry)
}
