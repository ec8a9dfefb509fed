package setup

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/adopt"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Question asks whether a provider may have something on the network, or else some paths.
type Question struct {
	Name  string           `json:"name"`
	Host  *manifest.Egress `json:"host,omitempty"`
	Paths []string         `json:"paths,omitempty"`

	// With a Host, the flag that says yes, and the rest as in [toolgrade.ReachQuestion].
	Flag   string   `json:"flag,omitempty"`
	Tools  []string `json:"tools,omitempty"`
	ByName []string `json:"by_name,omitempty"`
}

// consent is the [toolgrade.Consent] for one provider. It asks no one: it notes each question, and says no.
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

func questionFor(q toolgrade.ReachQuestion) Question {
	return Question{Name: q.Name, Host: &q.Entry, Flag: allow.Ask{Entry: q.Entry}.Flag(), Tools: q.Tools, ByName: q.ByName}
}

// isAmong reports whether one of some questions asks for all that q does.
func (q Question) isAmong(questions []Question) bool {
	return slices.ContainsFunc(questions, func(other Question) bool {
		isNew := func(path string) bool { return !slices.Contains(other.Paths, path) }
		return other.Name == q.Name && reflect.DeepEqual(other.Host, q.Host) && !slices.ContainsFunc(q.Paths, isNew)
	})
}

func (c consent) MayReach(ctx context.Context, q toolgrade.ReachQuestion) bool {
	c.MayVouch(ctx, q)
	for _, request := range q.Requests {
		c.MayVouch(ctx, request)
	}
	return false
}

// MayVouch notes a question in place of an earlier one with the same flag.
func (c consent) MayVouch(_ context.Context, asked toolgrade.ReachQuestion) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	asked.Name = c.provider.Name
	q := questionFor(asked)
	i := slices.IndexFunc(c.Questions, func(other Question) bool { return other.Name == q.Name && other.Flag == q.Flag })
	if i < 0 {
		c.Questions = append(c.Questions, q)
	} else {
		c.Questions[i] = q
	}
	return false
}

func (c consent) MayRead(_ context.Context, _, path string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	isOfPaths := func(q Question) bool { return q.Name == c.provider.Name && q.Host == nil }
	hasPath := func(q Question) bool { return isOfPaths(q) && slices.Contains(q.Paths, path) }
	switch i := slices.IndexFunc(c.Questions, isOfPaths); {
	case slices.ContainsFunc(c.Questions, hasPath):
	case i >= 0:
		c.Questions[i].Paths = append(c.Questions[i].Paths, path)
	default:
		c.Questions = append(c.Questions, Question{Name: c.provider.Name, Paths: []string{path}})
	}
	return false
}

// Ask puts the plan's questions to a person, with no wait in between, and returns those that got a yes. It leaves
// out one about a request to a host that got a no. A yes lets a host be looked up, and if it has a
// private address, that is one more question.
func (p *Plan) Ask(ctx context.Context, agrees func(Question) bool) (allowed []Question) {
	private, _ := allow.ParseHosts(p.options.Private) // an adoption has parsed them
	refused := map[[2]string]bool{}                   // by provider and host
	for _, q := range p.Questions {
		if q.Host == nil {
			if agrees(q) {
				allowed = append(allowed, q)
			}
			continue
		}
		key := [2]string{q.Name, q.Host.Host}
		about := allow.Ask{Entry: *q.Host}.About()
		if refused[key] || !agrees(q) {
			refused[key] = refused[key] || about != allow.ARequest
			continue
		}
		allowed = append(allowed, q)
		pr := p.providers[slices.IndexFunc(p.providers, func(pr *Provider) bool { return pr.isAskedIn(q) })]
		isNewHost := about == allow.AHost && !witness.Lists(pr.Table.Process, q.Host.Host)
		if !isNewHost || private.Cover(q.Host.Host) || !egress.HasPrivateAddress(ctx, q.Host.Host) {
			continue
		}
		entry := manifest.Egress{Host: q.Host.Host, PrivateNetwork: true}
		further := questionFor(toolgrade.ReachQuestion{Name: q.Name, Entry: entry})
		p.Questions = append(p.Questions, further)
		if agrees(further) {
			allowed = append(allowed, further)
		} else {
			refused[key] = true
		}
	}
	return allowed
}

// Declined returns the questions that [Plan.Apply] had no yes for.
func (p *Plan) Declined() []Question {
	return slices.DeleteFunc(slices.Clone(p.asked), func(q Question) bool { return q.isAmong(p.allowed) })
}

// Unasked returns the questions that [Plan.Apply] has brought to light, such as one about a second host
// that a tool goes to once it has the first. The next plan has them.
func (p *Plan) Unasked() []Question {
	if !p.isApplied {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Questions), func(q Question) bool { return q.isAmong(p.asked) })
}

func (pr *Provider) isAskedIn(q Question) bool { return q.Name == pr.Name }

// give adds to each provider what it was allowed.
func (t *trial) give(allowed []Question) error {
	var edits workspace.Edits
	add := func(name string, edit func(engine.Target) error) error {
		target, err := t.engine.Target(name) // as the last edit has left it
		if err == nil {
			err = edit(target)
		}
		if err != nil {
			return errors.Join(err, edits.Undo())
		}
		return nil
	}
	for _, q := range allowed {
		if q.Host != nil {
			addHost := func(target engine.Target) error { return adopt.Allow(t.engine, &edits, target, *q.Host) }
			if err := add(q.Name, addHost); err != nil {
				return err
			}
		}
		for _, path := range q.Paths {
			addPath := func(target engine.Target) error { return adopt.AllowRead(t.engine, &edits, target, path) }
			if err := add(q.Name, addPath); err != nil {
				return err
			}
		}
	}
	return nil
}

// settleQuestions leaves only those that a person has to answer. A script's manifest gets what the
// options allow only once the plan is agreed to, and never if that would change what git tracks.
func (t *trial) settleQuestions() {
	o := t.options
	allowed, _ := allow.ParseAllowed(o.Hosts, o.Private, o.Requests) // an adoption has parsed them
	t.Questions = slices.DeleteFunc(t.Questions, func(q Question) bool {
		if q.isAmong(o.Declined) {
			return true
		}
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
			isAllowed = allowed.Cover(allow.Ask{Entry: *q.Host})
		}
		if isAllowed && !t.isAgreed {
			t.providers[i].Untried = "its manifest is to get what you have allowed"
		}
		return isAllowed
	})
}
