package toolgrade

import (
	"context"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// checkHosts refuses hosts that could not be added, before any witness has run for them.
func (a adopter) checkHosts(hosts []string) error {
	if len(a.unlisted(hosts)) == 0 {
		return nil
	}
	target, err := a.w.engine.Target(a.name)
	if err != nil {
		return err
	}
	return adopt.CheckAllow(target)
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
	// No one is asked about a host that the tool works without, but whoever names one knows better.
	wanted := adoption.wanted
	for _, t := range adoption.Tools {
		isUnnamed := func(entry allow.Entry) bool { return !a.allowed.Hosts.Cover(entry.Host) }
		wanted = wanted.With(slices.DeleteFunc(slices.Clone(t.Spared), isUnnamed)...)
	}
	reached := target.Process().Clone()
	asks := wanted.Asks(reached)
	for _, ask := range asks {
		question := workspace.EgressInALine(ask.Entry)
		lacksItsHost := ask.About() != allow.AHost && !witness.Lists(reached, ask.Entry.Host)
		if lacksItsHost || slices.Contains(*asked, question) {
			continue
		}
		*asked = append(*asked, question)
		if a.allowed.Cover(ask) || a.consents(ctx, adoption, ask, asks) {
			entries = append(entries, ask.Entry)
			reached.Egress = append(reached.Egress, ask.Entry)
		}
	}
	return entries
}

// consents puts one of some asks to whoever can be asked.
func (a adopter) consents(ctx context.Context, adoption Adoption, ask allow.Ask, asks []allow.Ask) bool {
	if a.options.Consent == nil {
		return false
	}
	q := a.questionFor(adoption, ask)
	if ask.About() != allow.AHost {
		return a.options.Consent.MayVouch(ctx, q)
	}
	for _, t := range adoption.Tools {
		if t.ByName {
			q.ByName = append(q.ByName, t.Contract.LocalName())
		}
	}
	for _, other := range asks {
		if other.About() == allow.ARequest && other.Entry.Host == ask.Entry.Host && !a.allowed.Cover(other) {
			q.Requests = append(q.Requests, a.questionFor(adoption, other))
		}
	}
	return a.options.Consent.MayReach(ctx, q)
}

func (a adopter) questionFor(adoption Adoption, ask allow.Ask) ReachQuestion {
	q := ReachQuestion{Name: a.name, Entry: ask.Entry}
	for _, t := range adoption.Tools {
		if t.Wanted.Has(ask) {
			q.Tools = append(q.Tools, t.Contract.LocalName())
		}
	}
	return q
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
		a.options.Progress(a.name + " may now reach " + workspace.EgressInALine(entry))
	}
	return nil
}

func hostsOf(p manifest.Process) (hosts []string) {
	for _, entry := range p.Egress {
		hosts = append(hosts, entry.Host)
	}
	return hosts
}
