package rules

import (
	"sync/atomic"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Gate holds what is served to a client to its user's rules, as they stand at each call. It only
// restricts: it allows all that the client's rules on MCP tools decide, since the client applies those.
type Gate struct {
	read   func() *Rules
	hinted atomic.Bool // the client has been given hints on which it skips its prompt
}

// Gate returns one that reads the run's rules anew whenever it needs them.
func (run Run) Gate() *Gate { return &Gate{read: run.Read} }

// Gate returns one that keeps to these rules. It is for a single call, made as soon as they were read.
func (r *Rules) Gate() *Gate { return &Gate{read: func() *Rules { return r }} }

// Unread returns [Rules.Unread] as it is now.
func (g *Gate) Unread() []unread.Pattern { return g.read().Unread }

// MayHint reports whether a listing may have the hints on which the client skips its prompt. A client
// keeps a listing, so once it has had those, a doubt that comes later is asked about by [Gate.Decide].
func (g *Gate) MayHint() bool {
	isSure := g.read().Doubt == nil
	if isSure {
		g.hinted.Store(true)
	}
	return isSure
}

// Decide applies the rules on the client's own shell to ours.
func (g *Gate) Decide(r gate.Request) gate.Decision {
	isShell := r.Tool.Name == shell.Name || r.Tool.Name == shell.WriterName
	skipsPrompt := g.hinted.Load() && r.Tool.TrustedReadOnly && !r.AnyArgs
	if !isShell && !skipsPrompt {
		return gate.Decision{Effect: gate.Allow}
	}
	rules := g.read()
	verdict := None
	if isShell && !r.AnyArgs {
		line := rawjson.Unquote(rawjson.Field(r.Args, "command"))
		verdict = rules.Command(line)
		// Nothing is hidden in a folder that a command may write.
		if r.Tool.Name == shell.WriterName && rules.NamesUnread(line) {
			verdict = max(verdict, Ask)
		}
	}
	ask := gate.Decision{Effect: gate.Ask, EveryTime: true}
	switch {
	case isShell && rules.DeniesShell():
		return gate.Decision{Effect: gate.Deny, Reason: "your own rules in the client deny its shell"}
	case verdict == Deny:
		return gate.Decision{Effect: gate.Deny, Reason: "a rule of your own in the client denies this command"}
	case verdict == Ask:
		ask.Reason = "a rule of your own in the client may be about this command"
		return ask
	case skipsPrompt && rules.Doubt != nil:
		ask.Reason = "your own rules in the client are in doubt: " + text.Line(rules.Doubt.Error())
		return ask
	}
	return gate.Decision{Effect: gate.Allow}
}
