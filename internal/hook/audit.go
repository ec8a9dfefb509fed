package hook

import (
	"context"
	"time"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// audit writes the line of a call that no serve will record, or of a prompt. A line that can't be
// written stops nothing.
//
// A question of ours has its line at once, since with no one to ask the client refuses the call
// and sends no PermissionRequest. So it gets no second line at that event.
func (c *call) audit(name string, a Answer) {
	atPrompt := c.name == clients.PermissionRequest
	isCounted := a.Effect == Ask || a.Effect == Deny
	if c.Root == "" || (atPrompt && (isCounted || c.skipsPrompt(a))) {
		return
	}
	options := audit.Options{Tolerant: true}
	if c.config != nil {
		options.Project = c.config.Project
	}
	log, err := audit.Open(c.State.Audit(), options)
	if err != nil {
		return
	}
	defer log.Close()
	r := dispatch.Record{
		Call:     dispatch.Call{ID: c.callID, Name: name, Args: c.args},
		Mode:     c.mode,
		Decision: gate.Decision{Reason: a.Reason, Source: a.Rule},
		Start:    time.Now(),
	}
	if c.session != nil {
		r.Session = c.session.ID()
	}
	switch {
	case a.Effect == Deny:
		r.Outcome = "refused"
		log.End(context.Background(), r)
	case a.Effect == Ask || atPrompt:
		r.Decision.Effect = gate.Ask
		p := audit.Prompt{Remedy: a.Remedy}
		switch {
		case a.Effect == Allow:
			r.Decision.Reason = "the client asks although the call is allowed, so a rule or a hook of your own does"
			p.Remedy = audit.ByNothing
		case a.Remedy == audit.ByClientRule:
			p.Rules = c.suggestedRules()
		}
		log.Prompted(context.Background(), r, p)
	default:
		r.Decision.Effect = gate.Allow
		r.Outcome = "client" // what came of it is known only to the client
		log.End(context.Background(), r)
	}
}

// suggestedRules returns the allow rules that the client offers at a prompt.
func (c *call) suggestedRules() (spelt []string) {
	suggestions, _ := rawjson.Elements(c.suggestions) // there may be none
	for _, suggestion := range suggestions {
		s := rawjson.Salvage(suggestion)
		if s.TextOf("type") != "addRules" || s.TextOf("behavior") != "allow" {
			continue
		}
		rules, _ := rawjson.Elements(s.Get("rules"))
		for _, rule := range rules {
			r := rawjson.Salvage(rule)
			written := r.TextOf("toolName")
			if content := r.TextOf("ruleContent"); content != "" {
				written += "(" + content + ")"
			}
			spelt = append(spelt, text.Clip(written, 512))
		}
	}
	return spelt
}
