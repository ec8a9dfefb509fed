package hook

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// audit writes the line of a call that no serve will record, or of a prompt. A line that can't be
// written stops nothing.
//
// A question of ours has its line at once, since with no one to ask the client refuses the call
// and sends no PermissionRequest. So it gets no second line at that event.
func (c *call) audit(name string, a Answer) {
	atPrompt := c.name == clients.PermissionRequest
	isCounted := a.Effect == Ask || a.Effect == Deny
	isNoPrompt := c.skipsPrompt(a) || ownTool(c.tool).keepsBooks // such as the model's own question to the user
	if c.Root == "" || (atPrompt && (isCounted || isNoPrompt)) {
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
		var p audit.Prompt
		r.Decision.Reason, p = c.prompt(a)
		if name == shell.WriterName && p.Remedy == audit.ByGrant {
			r.Commands = shell.Patterns(c.args)
		}
		log.Prompted(context.Background(), r, p)
	default:
		r.Decision.Effect = gate.Allow
		r.Outcome = "client" // what came of it is known only to the client
		log.End(context.Background(), r)
	}
}

// prompt returns why the client prompts for a call, and what would stop that.
func (c *call) prompt(a Answer) (reason string, p audit.Prompt) {
	unstoppable := audit.Prompt{Remedy: audit.ByNothing}
	switch {
	case a.Effect == Allow:
		return "the client asks although the hook allows it, so a rule or a hook of your own does", unstoppable
	case a.Remedy != audit.ByClientRule:
		return a.Reason, audit.Prompt{Remedy: a.Remedy}
	case c.mode.IsPlan():
		return "the client is in plan mode", unstoppable
	}
	users := usersRules(c.project)
	command := rawjson.Salvage(c.args).TextOf("command")
	isCommand := ownTool(c.tool).touches == byCommand
	suggested := c.suggestedRules()
	switch {
	case users.AsksAtEachCall(c.tool):
		return "a rule of your own in the client asks about it", unstoppable
	case isCommand && users.Command(command) == rules.Ask:
		return "a rule of your own in the client may be about this command", unstoppable
	case !isCommand && suggested == nil && users.Tool(c.tool) == rules.Ask:
		return "the client offers no rule that allows it, and one of your own there may be about this call", unstoppable
	case suggested == nil:
		return "the client offers no rule that allows it", unstoppable
	case slices.ContainsFunc(suggested, mayHoldSecret): // the log keeps no arguments, and such a rule repeats them
		return "the client offers a rule at its prompt, which is not logged since it may hold a secret", unstoppable
	}
	return a.Reason, audit.Prompt{Remedy: audit.ByClientRule, Rules: suggested}
}

// plainRule is one that is short, and has only the words of a plain command, a path or a host.
var plainRule = lazy.Regexp(`^[\w-]+(\((domain:)?[\w ./*~+-]{1,200}(:\*)?\))?$`)

func mayHoldSecret(rule string) bool {
	_, content, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
	return !plainRule.MatchString(rule) || len(secret.Find("", content)) > 0
}

// suggestedRules returns the allow rules that the client offers at a prompt.
func (c *call) suggestedRules() (spelt []string) {
	suggestions, _ := rawjson.Elements(c.suggestions) // there may be none
	for _, suggestion := range suggestions {
		s := rawjson.Salvage(suggestion)
		if s.TextOf("mode") == "acceptEdits" && len(suggestions) == 1 && ownTool(c.tool).touches == byPath {
			return []string{"Edit(/**)"} // for a file outside the project, it offers that folder too
		}
		if s.TextOf("type") != "addRules" || s.TextOf("behavior") != "allow" {
			continue
		}
		offered, _ := rawjson.Elements(s.Get("rules"))
		for _, rule := range offered {
			r := rawjson.Salvage(rule)
			written := r.TextOf("toolName")
			if content := r.TextOf("ruleContent"); content != "" {
				written += "(" + content + ")"
			}
			spelt = append(spelt, written)
		}
	}
	return spelt
}
