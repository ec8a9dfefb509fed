package setup

import (
	"cmp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/hook"
	"github.com/toolgrade/toolgrade/internal/run/shell"
)

// A Summary says what no longer prompts, in which client, what still does, and why.
type Summary struct {
	NoPrompt   []string            `json:"no_prompt"`    // in one client at least
	NoPromptIn map[string][]string `json:"no_prompt_in"` // by client
	Prompts    []Prompt            `json:"prompts"`
	Unconfined []string            `json:"unconfined"`
}

// A Prompt is a tool that a client goes on asking about.
type Prompt struct {
	Tool string `json:"tool"`
	Why  string `json:"why"`
}

// Summary is for a plan that has been applied, or that changes nothing.
func (p *Plan) Summary() *Summary {
	s := &Summary{NoPrompt: []string{}, NoPromptIn: map[string][]string{}, Prompts: []Prompt{}, Unconfined: []string{}}
	for _, c := range p.Clients {
		s.NoPromptIn[c.Name] = []string{}
	}
	add := func(t gate.Tool, why string) {
		var skipping []*clients.Client
		if why == "" && len(p.Clients) > 0 {
			skipping, why = p.skipping(t)
		}
		for _, c := range skipping {
			s.NoPromptIn[c.Name] = append(s.NoPromptIn[c.Name], t.Name)
		}
		if why == "" {
			s.NoPrompt = append(s.NoPrompt, t.Name)
		} else {
			s.Prompts = append(s.Prompts, Prompt{Tool: t.Name, Why: why})
		}
	}
	if p.hasShell() {
		reader := shell.Described(p.Config.Shell)
		add(reader, p.whyPolicyPrompts(reader))
	}
	for _, standing := range p.tools {
		t := gate.Describe(standing.Tool)
		add(t, p.whyPrompts(standing))
		if !t.Confined && !p.isRemote(t) {
			s.Unconfined = append(s.Unconfined, t.Name)
		}
	}
	return s
}

func (p *Plan) isRemote(t gate.Tool) bool { return p.Config.Server(t.Server).URL != "" }

// skipping returns the clients that skip the prompt of a tool that needs none, or else why none does.
func (p *Plan) skipping(t gate.Tool) (skipping []*clients.Client, why string) {
	var asking []string
	for _, c := range p.Clients {
		reachesIt := func(f clients.Found) bool { return f.Client == c && f.Server == t.Server }
		byHint := c.Skips == clients.ByHint && hook.IsFact(t)
		switch {
		case !slices.ContainsFunc(p.wired, reachesIt):
		case c.Skips == clients.ByHook || byHint:
			skipping = append(skipping, c)
		default:
			asking = append(asking, c.Title)
		}
	}
	switch {
	case skipping != nil:
		return skipping, ""
	case asking != nil:
		return nil, "it needs no prompt, but there is no safe way to skip one in " + strings.Join(asking, " or ")
	}
	return nil, "it needs no prompt, but no client's entry reaches it through toolgrade"
}

// whyPolicyPrompts returns "" if the policy allows some call of a tool, or leaves it to the client.
func (p *Plan) whyPolicyPrompts(t gate.Tool) string {
	anyCall := gate.Request{Tool: t, AnyArgs: true}
	d := p.w.Policy().Decide(anyCall)
	leftToClient := d.Effect == gate.Ask && p.w.Policy().Defaults(anyCall)
	if d.Effect == gate.Allow || leftToClient {
		return ""
	}
	return "the policy says " + d.Effect.String() + ": " + d.String()
}

// whyPrompts returns "" for a tool that needs no prompt.
func (p *Plan) whyPrompts(s foundry.Standing) string {
	t := gate.Describe(s.Tool)
	switch byPolicy := p.whyPolicyPrompts(t); {
	case s.Withheld != nil:
		return "it is " + string(s.Status) + ", so it is withheld; see `toolgrade list`"
	case byPolicy != "":
		return byPolicy
	case hook.IsFact(t):
		return ""
	case p.hasHook() && hook.AllowsByName(p.w.Policy(), gate.Request{Tool: t, AnyArgs: true}):
		return ""
	case p.isRemote(t):
		return "its server is remote, so nothing here can hold it to reading"
	case t.TrustedReadOnly:
		return "its network is open or it is unconfined, so nothing holds it to reading"
	case t.Claims.ReadOnly == contract.Yes:
		return cmp.Or(p.progress.Tried[t.Name].Why, "its read-only claim is not enabled; see `toolgrade list`")
	}
	return "it does not claim to be read-only"
}
