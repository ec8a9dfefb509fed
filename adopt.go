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

// AdoptOptions change [Workspace.Adopt]. The zero value adopts each name as it is written.
type AdoptOptions struct {
	foundry.AdoptOptions

	// Hosts are allowed with no question, each as NAME, NAME:PORT or *.DOMAIN. One is added to a
	// tool's egress only once that tool has asked for it, since it gets the tool's secrets.
	Hosts []string
	// HostsFirst adds them before the witness instead, for a tool that a person has named with them.
	HostsFirst bool

	// Consent is for names that no person has chosen one by one, since a pull may have added any
	// of them. With none, each witness runs, and no host is added but those in Hosts.
	Consent Consent

	// Done, if not nil, is told of each outcome as it comes.
	Done func(Adoption)
}

// Consent is whoever can be asked during an adoption.
type Consent interface {
	// MayWitness is asked before a witness that would be given a host, a variable or a path, or
	// that has a case which may write. An error skips that name, and is its outcome.
	MayWitness(ctx context.Context, q WitnessQuestion) error
	// MayReach is asked about a host that a tool has asked for, with the entry that would allow it.
	MayReach(ctx context.Context, name string, entry manifest.Egress) bool
}

// A WitnessQuestion is what a witness would be given. Its texts come from files: escape them for a terminal.
type WitnessQuestion struct {
	Name      string
	Process   manifest.Process
	Cases     []string // those that may write, each as a tool's name and its arguments
	Unallowed []string // the hosts in its egress that are not among [AdoptOptions.Hosts]
}

// ErrSkipped marks the outcome for a name whose witness got no consent.
var ErrSkipped = errors.New("skipped")

// An Adoption is the outcome for one name. It can be enabled if its review has a Digest.
type Adoption struct {
	foundry.Review
	Err   error    // why there was no witness, or nil
	Hosts []string // that it asked for, and was not allowed
}

// Adopt is [foundry.Foundry.Adopt] for several names, such as those of [foundry.Foundry.Adoptable],
// with the hosts that they need. It goes on past a name that fails, and grants nothing.
//
// A host that is allowed is written into the tool's manifest, or its server's entry in the
// config. If the adoption then fails before any verdict, that is taken back.
func (w *Workspace) Adopt(ctx context.Context, names []string, o AdoptOptions) ([]Adoption, error) {
	allowed, err := allow.ParseHosts(o.Hosts)
	if err != nil {
		return nil, err
	}
	var adoptions []Adoption
	names = text.Distinct(names)
	for i, name := range names {
		if ctx.Err() != nil {
			break
		}
		one := adopter{w: w, options: o, allowed: allowed, name: name}
		one.options.Progress = func(step string) {
			if o.Progress == nil {
				return
			}
			if len(names) > 1 {
				step = fmt.Sprintf("[%d/%d] %s", i+1, len(names), step)
			}
			o.Progress(step)
		}
		adoption := one.adopt(ctx)
		adoption.Name = name
		adoptions = append(adoptions, adoption)
		if o.Done != nil {
			o.Done(adoption)
		}
	}
	return adoptions, ctx.Err()
}

// An adopter adopts one name.
type adopter struct {
	w       *Workspace
	options AdoptOptions
	allowed allow.Hosts
	name    string
}

// maxRounds bounds how often one name is adopted. A tool may ask for a second host only once the first has answered.
const maxRounds = 4

func (a adopter) adopt(ctx context.Context) Adoption {
	if err := a.getConsent(ctx); err != nil {
		return Adoption{Err: err}
	}
	var granted, asked []string
	if a.options.HostsFirst {
		granted = a.options.Hosts
	}
	for round := 1; ; round++ {
		adoption := a.adoptWith(ctx, granted)
		granted = nil
		for _, host := range adoption.Hosts {
			if round < maxRounds && !slices.Contains(asked, host) && a.mayReach(ctx, host) {
				granted = append(granted, host)
			}
			asked = append(asked, host)
		}
		if len(granted) == 0 {
			return adoption
		}
	}
}

// adoptWith adds some hosts, and adopts once.
func (a adopter) adoptWith(ctx context.Context, hosts []string) Adoption {
	var edits workspace.Edits
	var review foundry.Review
	err := a.add(&edits, hosts)
	if err == nil {
		review, err = a.w.Foundry().Adopt(ctx, a.name, a.options.AdoptOptions)
	}
	// A server that asks for one more host as it starts has come further by these, so they stay.
	if atStart, ok := errors.AsType[*adopt.NeedsHostsError](err); ok {
		return Adoption{Err: err, Hosts: atStart.Hosts}
	}
	if err != nil {
		if len(hosts) > 0 {
			a.options.Progress("no host is added to " + a.name)
		}
		return Adoption{Err: errors.Join(err, edits.Undo())}
	}
	adoption := Adoption{Review: review}
	for _, t := range review.Tools {
		adoption.Hosts = append(adoption.Hosts, t.Hosts...)
	}
	adoption.Hosts = text.Distinct(adoption.Hosts)
	return adoption
}

// add gives the name an egress entry for each host that it lacks one for.
func (a adopter) add(edits *workspace.Edits, hosts []string) error {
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
	given := slices.Concat(hostsOf(p), p.Variables(), p.Reads, p.Writes, q.Cases)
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
