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
const maxRounds = 5

// A reach is what is added to a tool before one round.
type reach struct{ hosts, paths []string }

func (r reach) isEmpty() bool { return len(r.hosts) == 0 && len(r.paths) == 0 }

func (a adopter) adopt(ctx context.Context) Adoption {
	if err := a.getConsent(ctx); err != nil {
		return Adoption{Err: err}
	}
	var granted, asked reach
	if a.options.AddFirst {
		granted = reach{hosts: a.options.Hosts, paths: a.options.Reads}
		asked.paths = slices.Clone(a.options.Reads)
	}
	for round := 1; ; round++ {
		adoption := a.adoptWith(ctx, granted)
		if round == maxRounds {
			return adoption
		}
		granted = reach{}
		for _, host := range adoption.Hosts {
			if !slices.Contains(asked.hosts, host) && a.mayReach(ctx, host) {
				granted.hosts = append(granted.hosts, host)
			}
			asked.hosts = append(asked.hosts, host)
		}
		granted.paths = a.pathsToAdd(ctx, adoption, &asked.paths)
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
		return Adoption{Err: err, Hosts: atStart.Hosts}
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
		adoption.Hosts = append(adoption.Hosts, t.Hosts...)
		adoption.Reads = append(adoption.Reads, notHidden(t.MayNeed())...)
		adoption.unread = append(adoption.unread, t.Unread...)
	}
	adoption.Hosts = text.Distinct(adoption.Hosts)
	adoption.Reads = text.Distinct(adoption.Reads)
	return adoption
}

// addHosts gives the name an egress entry for each host that it lacks one for.
func (a adopter) addHosts(edits *workspace.Edits, hosts []string) error {
	for _, host := range hosts {
		target, err := a.w.engine.Target(a.name) // as the last edit has left it
		if err != nil {
			return err
		}
		listed, _ := allow.ParseHosts(hostsOf(target.Process())) // they were checked as they were read
		if listed.Cover(host) {
			continue
		}
		entry := workspace.EntryFor(target.Process(), strings.TrimSpace(host))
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
	q.Unallowed = slices.DeleteFunc(hostsOf(p), a.allowed.Cover)
	q.Reads, err = a.w.engine.Host().ReadsBeyondDefault(target.Code())
	if err != nil {
		return err
	}
	given := slices.Concat(hostsOf(p), p.Variables(), q.Reads, p.Writes, q.Cases)
	if len(given) == 0 && !p.Network {
		return nil
	}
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

func (a adopter) mayReach(ctx context.Context, host string) bool {
	if a.allowed.Cover(host) {
		return true
	}
	target, err := a.w.engine.Target(a.name)
	if err != nil || a.options.Consent == nil {
		return false
	}
	return a.options.Consent.MayReach(ctx, a.name, workspace.EntryFor(target.Process(), host))
}
