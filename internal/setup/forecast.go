package setup

import (
	"cmp"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hook"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/provenance"
)

// A Tool is one whose prompts are foretold.
type Tool struct {
	gate.Tool
	Local   string // the name that its server gives it
	Prompts bool   // in every client, if no answer is yes and no further trial passes
	// MayBeFreed says that it stops prompting if it passes a trial that waits for a yes, or for the signature.
	MayBeFreed bool

	standing foundry.Standing
	granted  func(gate.Request) bool

	isLikely   bool // it is one of [adopt.LikelyReads]
	isReturned bool // an approver has returned it to Declared
}

func toolOf(s foundry.Standing, e *engine.Engine) Tool {
	c := s.Tool.Contract()
	granted := func(r gate.Request) bool { return e.Grants().Granted(c, r) }
	return Tool{Tool: gate.Describe(s.Tool), Local: c.LocalName(), standing: s, granted: granted}
}

// Contract returns its definition.
func (t Tool) Contract() contract.ToolContract { return t.standing.Tool.Contract() }

// suppose makes the tool what it will be once a report is signed.
func (t *Tool) suppose(r foundry.Report) {
	t.Provenance = provenance.Trusted
	t.Risk = r.Risk
	t.Confined = r.Confined
	t.Reach = r.Reach
	t.TrustedReadOnly = t.Claims.ReadOnly == contract.Yes
	t.TrustedIdempotent = t.Claims.Idempotent == contract.Yes
	t.standing.Status = foundry.Enabled
	t.standing.Withheld = nil
}

// suspended returns the tool as it is once a writer that may keep state in memory has been called.
func (t Tool) suspended() Tool {
	t.Provenance = provenance.Declared
	t.Risk = max(t.Risk, contract.High)
	t.TrustedReadOnly = false
	t.TrustedIdempotent = false
	t.Reach = contract.Reach{}
	return t
}

func (t Tool) hasEnded() bool {
	return t.standing.Status == foundry.Revoked || t.standing.Status == foundry.Expired
}

// isDecided reports whether its standing is someone's decision, which setup does not take back.
func (t Tool) isDecided() bool { return t.hasEnded() || t.isReturned }

// mayRead reports whether it has a claim of read-only, or would be given one.
func (t Tool) mayRead() bool { return t.Claims.ReadOnly == contract.Yes || t.isLikely }

// isCurrent reports whether it has passed a witness as it now is.
func (t Tool) isCurrent() bool { return t.standing.Status == foundry.Enabled || t.standing.Ready }

// needsWitness reports whether only an adoption stands between a tool and a review.
func (t Tool) needsWitness() bool {
	claimsReading := t.mayRead()
	switch status := t.standing.Status; {
	case t.standing.Ready || t.isReturned:
		return false
	case status == foundry.Changed:
		return claimsReading || t.Confined
	default:
		return claimsReading && (status == foundry.Declared || status == foundry.Witnessed)
	}
}

func (t Tool) anyCall() gate.Request { return gate.Request{Tool: t.Tool, AnyArgs: true} }

// A Verdict is what one client does with a call.
type Verdict struct {
	Client  *clients.Client
	Prompts bool
	Refused bool
	Why     string

	isForced bool // toolgrade asks, beside any prompt of the client's
}

func (v Verdict) runs() bool { return !v.Prompts && !v.Refused }

// A forecaster says what the clients do, by the same decision that the hook gets.
type forecaster struct {
	present, recorded *policy.Policy
	dir               string
	rules             map[*clients.Client]*rules.Rules
}

func newForecaster(present, recorded *policy.Policy, dir string) *forecaster {
	return &forecaster{present: present, recorded: recorded, dir: dir, rules: map[*clients.Client]*rules.Rules{}}
}

func (f *forecaster) rulesOf(c *clients.Client) *rules.Rules {
	if f.rules[c] == nil {
		f.rules[c] = rules.Idle(c.Name, f.dir).Read()
	}
	return f.rules[c]
}

// usersVerdict returns what the user's own rules in Claude Code say of a tool.
func (f *forecaster) usersVerdict(e clients.Entry, t Tool) rules.Verdict {
	if e.Client != clients.Claude {
		return rules.None
	}
	return f.rulesOf(e.Client).Tool(clients.ClaudeName(e.Name, t.Local))
}

// direct is for a client that reaches the tool without toolgrade.
func (f *forecaster) direct(e clients.Entry, t Tool) Verdict {
	v := Verdict{Client: e.Client, Why: e.Client.Title + " reaches it directly"}
	switch verdict := f.usersVerdict(e, t); {
	case verdict == rules.Deny:
		v.Refused = true
	case verdict != rules.Allow:
		v.Prompts = !e.SkipsPrompt(t.Local, t.Claims)
	}
	return v
}

// behind is for a client that reaches it through toolgrade. A client that is nil stands for a Go host.
func (f *forecaster) behind(e clients.Entry, t Tool, r gate.Request) Verdict {
	v := Verdict{Client: e.Client}
	call := hook.Call{
		Request: r, Decision: f.present.Decide(r), Granted: t.granted(r), Recorded: f.recorded, Present: f.present,
		IsOpen: e.Kind == clients.Remote,
	}
	if !r.AnyArgs && call.Decision.Effect == gate.Ask && rulebook.Of(f.present).Defaults(r) {
		call.Decision.Effect = gate.Allow // the client answers
	}
	if e.Client == clients.Claude {
		call.User = hook.UsersWord(f.rulesOf(e.Client), clients.ClaudeName(e.Name, t.Local), r)
	}
	a := hook.Decide(call)
	v.Why = a.Reason
	switch {
	case a.Effect == hook.Deny || f.usersVerdict(e, t) == rules.Deny:
		v.Refused = true
	case t.standing.Status == foundry.Changed && e.Client != nil:
		v.Prompts = true
		v.isForced = true
		v.Why = "it has changed since it was signed"
	case t.standing.Withheld != nil:
		v.Refused = true
		v.Why = "it is " + string(t.standing.Status) + ", so it is withheld"
	case a.Effect == hook.Ask:
		v.Prompts = true
		v.isForced = true
	case e.Client == nil:
		v.Prompts = call.Decision.Effect == gate.Ask && !call.Granted
	case e.Client.Skips == clients.ByHook:
		v.Prompts = a.Effect != hook.Allow && f.usersVerdict(e, t) != rules.Allow
	case e.SkipsPrompt(t.Local, f.hints(e.Client, t)):
	case e.Client.Skips == clients.ByHint && f.hints(e.Client, t).ReadOnly == contract.Yes:
		v.Prompts = true
		v.Why = "your entry in " + e.Client.Title + " asks about it"
	default:
		v.Prompts = true
		if a.Effect == hook.Allow {
			v.Why = "it needs no prompt, but there is no safe way to skip one in " + e.Client.Title
		}
	}
	return v
}

// hints returns those that relax a client, of a tool behind toolgrade.
func (f *forecaster) hints(c *clients.Client, t Tool) contract.Claims {
	if hook.IsFact(t.Tool) && f.rulesOf(c).Doubt == nil {
		return contract.Claims{ReadOnly: contract.Yes}
	}
	return contract.Claims{}
}

// promptsMore reports whether a client would prompt for a tool behind toolgrade where it does not
// without. A question that a rule asks about the tool by name is wanted, and does not count.
func (f *forecaster) promptsMore(e clients.Entry, t Tool) bool {
	before, after := f.direct(e, t), f.behind(e, t, t.anyCall())
	// In plan mode, the user's allow rule holds only for a tool with the hint, which only a fact keeps.
	losesHint := t.Claims.ReadOnly == contract.Yes && !t.TrustedReadOnly && f.usersVerdict(e, t) == rules.Allow
	switch {
	case after.Refused || before.Refused:
		return false
	case after.isForced && t.standing.Status != foundry.Changed && hook.NamesTool(f.present, t.anyCall()):
		return false
	case after.isForced && e.Client.Skips != clients.ByHook: // that client prompts too
		return true
	}
	return losesHint || (after.Prompts && !before.Prompts)
}

// A Forecast says what the clients that setup has wired do with the workspace's tools.
type Forecast struct {
	*forecaster
	engine  *engine.Engine
	record  clients.Record
	entries []clients.Entry
}

// NewForecast reads what setup has recorded for a workspace, and its clients' entries as they now
// are from dir. What can't be read counts as absent: doctor reports that.
func NewForecast(f *foundry.Foundry, dir string) *Forecast {
	e := (*engine.Engine)(f)
	places := e.Places()
	record, _, _ := clients.LoadRecord(places)
	present, _ := e.Gate().(*policy.Policy)
	recorded, _ := policy.Parse(places.Root, "", []byte(record.Policy))
	dir = within(places, dir)
	forecast := &Forecast{forecaster: newForecaster(present, recorded, dir), engine: e, record: record}
	for _, c := range record.Wired() {
		entries, _ := c.Entries(places, dir)
		forecast.entries = append(forecast.entries, entries...)
	}
	return forecast
}

// Of returns the verdict of each client that has a tool, on a call, or with nil on the best of its
// calls. With no such client it returns one for no client, which says whether the policy asks.
func (f *Forecast) Of(s foundry.Standing, call *gate.Request) (verdicts []Verdict) {
	t := toolOf(s, f.engine)
	r := *cmp.Or(call, new(t.anyCall()))
	entry := ""
	if server, err := f.engine.Server(t.Server); err == nil {
		entry = server.Entry.Entry
	}
	for _, e := range f.entries {
		switch server, isBehind := f.record.Behind(e); {
		case isBehind && server == t.Server:
			verdicts = append(verdicts, f.behind(e, t, r))
		case e.Name == entry && !isBehind:
			verdicts = append(verdicts, f.direct(e, t))
		}
	}
	if verdicts == nil {
		return []Verdict{f.behind(clients.Entry{}, t, r)}
	}
	return verdicts
}

// Next returns a tool's next step. For a change in one that a client reaches through toolgrade, that is setup.
func (f *Forecast) Next(s foundry.Standing) string {
	isAskedInClient := func(v Verdict) bool { return v.Client != nil && v.isForced }
	isSignedBySetup := s.Confined && s.Tool.Contract().Claims().ReadOnly == contract.Yes
	if s.Status == foundry.Changed && isSignedBySetup && slices.ContainsFunc(f.Of(s, nil), isAskedInClient) {
		return "toolgrade setup"
	}
	return s.Next
}
