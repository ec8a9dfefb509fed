package setup

import (
	"context"
	"errors"
	"slices"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Question asks whether a provider may have a host, or else some paths.
type Question struct {
	Name  string           `json:"name"`
	Host  *manifest.Egress `json:"host,omitempty"`
	Paths []string         `json:"paths,omitempty"`
}

// consent is the [toolgrade.Consent] for one provider. It asks no one. Before the plan is agreed to, it
// notes each question and says no. Afterwards it gives the answers.
type consent struct {
	*trial
	provider *Provider
}

// needsConsent is why a witness waits until a person has seen the plan.
type needsConsent struct{ why string }

func (n *needsConsent) Error() string { return n.why }

func (c consent) MayWitness(_ context.Context, q toolgrade.WitnessQuestion) error {
	pr := c.provider
	switch {
	case q.Unconfined && pr.IsScript:
		return errors.New("it would run with no sandbox, which takes `toolgrade adopt`")
	case c.isAgreed:
		return nil
	}
	pr.Reads = slices.Concat([]string{"the workspace", "the toolchains"}, q.Reads)
	switch {
	case q.Unconfined:
		return &needsConsent{"it has a case that runs with your rights"}
	case pr.isShown:
		return nil
	case q.Process.Network:
		return &needsConsent{"it has the whole network"}
	case len(q.Process.Writes) > 0 || len(q.Process.Holds) > 0 || (q.Process.Writes != nil && len(q.Cases) > 0):
		return &needsConsent{"it may write, or hold a secret"}
	case len(q.UnallowedHosts) > 0:
		return &needsConsent{"it contacts a host"}
	case len(q.UnallowedReads) > 0 && len(c.options.Hosts) > 0:
		return &needsConsent{"it reads outside the workspace, and could send that to a host"}
	}
	return nil
}

func (c consent) MayReach(_ context.Context, _ string, entry manifest.Egress) bool {
	if c.isAgreed {
		return c.mayGetMore() && slices.ContainsFunc(c.allowed, func(q Question) bool {
			isNew := func(secret string) bool { return !slices.Contains(q.Host.Secrets, secret) }
			return q.Name == c.provider.Name && q.Host != nil && q.Host.Host == entry.Host &&
				!slices.ContainsFunc(entry.Secrets, isNew) && len(entry.SecretsIn) <= len(q.Host.SecretsIn)
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	isSame := func(q Question) bool { return q.Name == c.provider.Name && q.Host != nil && q.Host.Host == entry.Host }
	c.Questions = append(slices.DeleteFunc(c.Questions, isSame), Question{Name: c.provider.Name, Host: &entry})
	return false
}

func (c consent) MayRead(_ context.Context, _, path string) bool {
	isOfPaths := func(q Question) bool { return q.Name == c.provider.Name && q.Host == nil }
	if c.isAgreed {
		i := slices.IndexFunc(c.allowed, isOfPaths)
		return i >= 0 && slices.Contains(c.allowed[i].Paths, path) && c.mayGetMore()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.Questions, isOfPaths); i >= 0 {
		c.Questions[i].Paths = append(c.Questions[i].Paths, path)
	} else {
		c.Questions = append(c.Questions, Question{Name: c.provider.Name, Paths: []string{path}})
	}
	return false
}

func (c consent) mayGetMore() bool { return !c.provider.IsScript || c.mayAddTo(c.provider) }

// settleQuestions leaves only those that a person has to answer. A script's manifest gets what the
// options allow only once the plan is agreed to, and never if that would change what git tracks.
func (t *trial) settleQuestions() {
	hosts, _ := allow.ParseHosts(t.options.Hosts) // an adoption has parsed them
	t.Questions = slices.DeleteFunc(t.Questions, func(q Question) bool {
		lacksNothing := func(pr *Provider) bool { return pr.Name == q.Name && len(pr.whyNot) == 0 && pr.failure == "" }
		if slices.ContainsFunc(t.providers, lacksNothing) {
			return true
		}
		i := slices.IndexFunc(t.providers, func(pr *Provider) bool { return pr.IsScript && pr.Name == q.Name })
		if i < 0 {
			return false
		}
		target, err := t.engine.Target(q.Name)
		if err != nil || !t.mayEdit(target.Script.Path) {
			t.providers[i].whyNot[q.Name] = "its manifest lacks a host or a path, and only `setup --share` edits it"
			return true
		}
		isAllowed := len(t.options.Reads) > 0
		if q.Host != nil {
			isAllowed = hosts.Cover(q.Host.Host)
		}
		if isAllowed {
			t.providers[i].Untried = "its manifest is to get what you have allowed"
		}
		return isAllowed
	})
}
