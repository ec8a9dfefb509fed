package hook

import (
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/text"
)

// An Effect is the hook's word on a call.
type Effect string

// The effects. Only Allow removes a prompt.
const (
	Leave Effect = ""      // the client prompts, unless a rule of the user's own decides
	Allow Effect = "allow" // it runs with no prompt
	Ask   Effect = "ask"   // it prompts, whatever the user has allowed in the client
	Deny  Effect = "deny"
)

// An Answer is an effect with its reason.
type Answer struct {
	Effect Effect       `json:"effect"`
	Reason string       `json:"reason"`
	Rule   string       `json:"rule,omitzero"`   // "file:line" of the policy's rule that decided
	Remedy audit.Remedy `json:"remedy,omitzero"` // what would stop a prompt
}

// A Call is all that bears on a call of a tool that is behind toolgrade.
type Call struct {
	// Request may have AnyArgs. The answer is then the best that some call of the tool gets.
	Request gate.Request
	// Decision is that of a dispatcher under a client, as its Preview gives it.
	Decision gate.Decision
	Granted  bool // a signed grant covers the call
	IsOpen   bool // the tool's server is remote, or has the open network, so no adoption makes it a fact

	Recorded *policy.Policy // the one that setup showed; nil if there is none, and then nothing is allowed
	Present  *policy.Policy

	// User is from [UsersWord]. The zero value stands for a user with no rules.
	User Answer
}

// Decide answers a call. It reads nothing and starts nothing, so it needs no running client.
//
// The stricter of the two policies counts for an allow, so that a pull which edits the policy
// removes no prompt until setup has shown it.
func Decide(c Call) Answer {
	d := c.Decision
	// For any arguments a dispatcher gives the policy's own answer, though the client answers a default.
	isLeftToClient := c.Request.AnyArgs && rulebook.Of(c.Present).Defaults(c.Request) && d == c.Present.Decide(c.Request)
	isGranted := c.Granted && !c.asksEveryTime()
	switch {
	case d.Effect == gate.Deny:
		return Answer{Effect: Deny, Reason: d.String(), Rule: d.Source}
	case c.User.Effect == Deny:
		return c.User
	case d.Effect == gate.Ask && !isLeftToClient && !isGranted:
		return c.question()
	case c.User != Answer{}:
		return c.User
	case c.Recorded == nil:
		return Answer{Reason: "setup has no record of this workspace", Remedy: audit.BySetup}
	}

	recorded := c.Recorded.Decide(c.Request)
	mayBeGranted := recorded.Effect == gate.Ask && !recorded.EveryTime
	isAllowed := recorded.Effect == gate.Allow
	switch {
	case isAllowed && IsFact(c.Request.Tool):
		return Answer{Effect: Allow, Reason: "it is trusted read-only, and confined"}
	case isAllowed && AllowsByName(c.Recorded, c.Request) && AllowsByName(c.Present, c.Request):
		return Answer{Effect: Allow, Reason: "an allow rule names it"}
	case !isAllowed && !mayBeGranted:
		return Answer{Reason: "the policy that setup showed does not allow it", Remedy: audit.BySetup}
	case c.Granted:
		return Answer{Effect: Allow, Reason: "a signed grant covers it"}
	}
	return c.whyNoFact()
}

func (c Call) asksEveryTime() bool {
	return c.Decision.EveryTime || c.Request.Tool.Claims.RequiresApproval
}

// question is the answer to a call that the dispatcher would ask about.
func (c Call) question() Answer {
	a := Answer{Effect: Ask, Reason: c.Decision.String(), Rule: c.Decision.Source, Remedy: audit.ByGrant}
	switch {
	case c.Decision.EveryTime && a.Rule == "" && !c.Request.Tool.Claims.RequiresApproval: // it is not the policy's
		a.Remedy = audit.ByNothing
	case c.asksEveryTime():
		a.Remedy = audit.ByPolicy
	case c.User != Answer{}:
		a.Reason += ", and " + c.User.Reason
		a.Remedy = c.User.Remedy
	}
	return a
}

// whyNoFact is the answer to a call that may run, and that nothing frees from the client's prompt.
func (c Call) whyNoFact() Answer {
	switch t := c.Request.Tool; {
	case IsFact(t):
		return Answer{Reason: "the policy that setup showed asks about it", Remedy: audit.ByGrant}
	case t.Builtin && t.Name == shell.WriterName:
		const reason = "the client decides before the command is tried, so for a read use read_shell"
		return Answer{Reason: reason, Remedy: audit.ByGrant}
	case t.TrustedReadOnly:
		const reason = "its network is open or it is unconfined, so nothing holds it to reading"
		return Answer{Reason: reason, Remedy: audit.ByGrant}
	case t.Claims.ReadOnly == contract.Yes && c.IsOpen:
		const reason = "its server is remote or has the open network, so nothing here can hold it to reading"
		return Answer{Reason: reason, Remedy: audit.ByGrant}
	case t.Claims.ReadOnly == contract.Yes:
		return Answer{Reason: "its read-only claim is not enabled", Remedy: audit.ByAdoption}
	}
	return Answer{Reason: "it does not claim to be read-only", Remedy: audit.ByGrant}
}

// UsersWord returns what the user's own rules in the client make of a call, or the zero value if they
// surely neither ask about it nor deny it. spelt is the client's name for the tool.
//
// The client applies a rule on the tool itself. It does not know that our shells run commands, so
// its rules on those count here, as they do in a serve's dispatcher.
func UsersWord(users *rules.Rules, spelt string, r gate.Request) Answer {
	onCommand := rules.None
	isShell := r.Tool.Server == "" && (r.Tool.Name == shell.Name || r.Tool.Name == shell.WriterName)
	if isShell && !r.AnyArgs {
		onCommand = users.Command(rawjson.Salvage(r.Args).TextOf("command"))
	}
	a := Answer{Remedy: audit.ByNothing}
	switch onTool := users.Tool(spelt); {
	case onCommand == rules.Deny:
		a.Effect = Deny
		a.Reason = "a rule of your own in the client denies this command"
	case onCommand == rules.Ask:
		a.Effect = Ask
		a.Reason = "a rule of your own in the client asks about this command"
	case onTool == rules.Deny:
		a.Reason = "a rule of your own in the client denies it"
	case onTool == rules.Ask:
		a.Reason = "a rule of your own in the client asks about it"
	case users.Doubt != nil:
		a.Reason = "your own rules in the client are in doubt: " + text.Line(users.Doubt.Error())
	default:
		return Answer{}
	}
	return a
}

// IsFact reports whether a tool needs no prompt by its nature: it only reads, and the
// kernel holds it to that over the network too.
func IsFact(t gate.Tool) bool {
	return t.TrustedReadOnly && t.Confined && t.Reach.Network != contract.NetworkOpen
}
