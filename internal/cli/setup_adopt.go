package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
	"github.com/toolgrade/toolgrade/internal/standing"
	"github.com/toolgrade/toolgrade/internal/text"
)

// adopt witnesses what is new or has changed, and nothing that is settled. It leaves a survey of the outcome.
func (s *setup) adopt(ctx context.Context) error {
	f := s.w.Foundry()
	hosts, err := parseHosts(s.allowHosts)
	if err != nil {
		return err
	}
	names, err := adoptable(f)
	if err != nil {
		return err
	}
	consent := hostConsent{allowed: hosts, unseen: true, terminal: s.interactive()}
	// New servers go first, before any listing, so that a package is fetched once and first runs confined.
	fresh := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !s.isNew(name) })
	s.adoptEach(ctx, consent, fresh)

	s.survey(ctx)
	var stale []string
	for _, name := range names {
		if !slices.Contains(fresh, name) {
			stale = append(stale, s.staleIn(name)...)
		}
	}
	s.adoptEach(ctx, consent, stale)
	if len(stale) > 0 {
		s.survey(ctx)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, name := range fresh {
		s.progress.Tried[name] = clients.Attempt{Hosts: s.allowHosts, NeedsLeave: s.failures[name].NeedsLeave}
	}
	for _, j := range s.tools {
		if c := j.Contract; needsWitness(j) && (slices.Contains(fresh, owner(c)) || slices.Contains(stale, owner(c)) || slices.Contains(stale, c.Name())) {
			attempt, own := s.failures[c.Name()]
			if !own {
				attempt = s.failures[owner(c)]
			}
			attempt.Digest, attempt.Hosts = j.Digest(j.Confined), s.allowHosts
			s.progress.Tried[c.Name()] = attempt
		}
	}
	return s.progress.Save(s.places)
}

func (s *setup) survey(ctx context.Context) {
	s.tools, s.problems = catalog.Of(s.w.Foundry()).Survey(ctx, false, catalog.EveryServer)
}

// owner returns the name under which a tool is adopted: its server's, or its own.
func owner(c contract.ToolContract) string { return cmp.Or(c.Server(), c.Name()) }

// hasMoreLeave reports whether this run may give a witness what an earlier one did not.
func (s *setup) hasMoreLeave(last clients.Attempt) bool {
	newHost := slices.ContainsFunc(s.allowHosts, func(host string) bool { return !slices.Contains(last.Hosts, host) })
	return newHost || last.NeedsLeave && s.interactive()
}

// isNew reports whether the ledger does not know a script or a server, and no earlier run has settled it.
func (s *setup) isNew(name string) bool {
	view, err := s.w.Foundry().Ledger().View()
	last, tried := s.progress.Tried[name]
	again := last.NeedsLeave && s.hasMoreLeave(last)
	if err != nil || tried && !again {
		return false
	}
	return !slices.ContainsFunc(view.Names(s.config.Project), func(known string) bool { return known == name || strings.HasPrefix(known, name+"__") })
}

// needsWitness reports whether only an adoption stands between a tool and a review.
func needsWitness(j *source.Judgement) bool {
	readOnly := j.Contract.Claims().ReadOnly == contract.Yes
	return j.Ready == nil && (j.Status == standing.Changed && (readOnly || j.Confined) || j.Status == standing.Declared && readOnly)
}

// staleIn returns what to adopt of a script or a server that is not new. A revocation or an
// expiry was someone's decision, which setup does not take back: beside one, tools go singly.
func (s *setup) staleIn(name string) (tools []string) {
	singly := false
	for _, j := range s.tools {
		c := j.Contract
		if owner(c) != name {
			continue
		}
		singly = singly || j.Status == standing.Revoked || j.Status == standing.Expired
		last := s.progress.Tried[c.Name()]
		if needsWitness(j) && (last.Digest != j.Digest(j.Confined) || s.hasMoreLeave(last)) {
			tools = append(tools, c.Name())
		}
	}
	if singly || len(tools) == 0 {
		return tools
	}
	return []string{name}
}

func (s *setup) adoptEach(ctx context.Context, consent hostConsent, names []string) {
	adoptEach(ctx, s.w.Foundry(), names, foundry.AdoptOptions{Progress: progress}, consent, func(a adoption) {
		if a.err != nil {
			s.failures[a.Name] = clients.Attempt{Why: hint.Terminal.Line(a.err), NeedsLeave: errors.Is(a.err, errSkipped) || len(wantedHosts(a.Review, a.err)) > 0}
		}
		passed := 0
		for _, t := range a.Tools {
			if t.Passed() {
				passed++
			} else {
				why := fmt.Sprintf("its witness did not pass (%s); see `toolgrade adopt %s`", t.Verdict, text.Word(a.Name))
				s.failures[t.Contract.Name()] = clients.Attempt{Why: why, NeedsLeave: len(t.Hosts) > 0}
			}
		}
		if len(a.Tools) > 0 {
			progress(fmt.Sprintf("%s: %d of %s passed", a.Name, passed, count(len(a.Tools), "tool")))
		}
	})
}
