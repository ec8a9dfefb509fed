package engine

import (
	"maps"
	"slices"

	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/rulebook"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/run/script"
	"github.com/toolgrade/toolgrade/internal/run/server"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
	"github.com/toolgrade/toolgrade/provenance"
)

// An Inventory is what a workspace would run, for a person to be shown beside its config.
type Inventory struct {
	Scripts []manifest.Manifest // by name
	Code    workspace.Code      // to record, once they have been
	Before  *workspace.Code     // what they were last shown; nil if nothing
	Exposed []string            // the servers that can load code from the workspace
}

// TakeInventory reads the manifests and the code that a config leads to. It needs no record, and
// starts and writes nothing. Code that can't be read is left out, and so does not count as shown.
func TakeInventory(places workspace.Places, config *workspace.Config) Inventory {
	judging := &judge.Judge{Project: config.Project, Store: pin.NewStore(places.State)}
	e := &Engine{host: &run.Host{Places: places, Judge: judging}}
	r := reading{engine: e, old: new(Sources), src: &Sources{named: map[string][]*script.Script{}}}
	r.readScripts(config)

	found := Inventory{Code: workspace.Code{Scripts: map[string]string{}, Servers: map[string]string{}}}
	for _, name := range slices.Sorted(maps.Keys(r.src.named)) {
		s := r.src.named[name][0] // two of one name are both withheld
		if name != s.Contract.Name() {
			continue
		}
		found.Scripts = append(found.Scripts, s.Manifest)
		if sum, err := s.OwnSum(); err == nil {
			found.Code.Scripts[name] = sum
		}
	}
	for _, entry := range config.Servers {
		if entry.LacksEntry() {
			continue
		}
		s := server.New(e.host, e, nil, entry)
		if sum, err := s.OwnSum(); err == nil && sum != "" {
			found.Code.Servers[entry.Name] = sum
		}
		if s.Exposed() {
			found.Exposed = append(found.Exposed, entry.Name)
		}
		s.Close()
	}
	if found.Exposed != nil {
		found.Code.Source = judging.Store.SourceSum(places.Root)
	}
	if before, ok := places.ShownCode(); ok {
		found.Before = &before
	}
	return found
}

// A workspaceGate is a workspace's policy, with what depends on who has seen what.
//
// The policy lies beside the tools, so one pull can bring a tool and the rule that allows it.
// A tool that no one has been shown therefore runs unasked only if the policy that init or
// setup showed allows it too.
type workspaceGate struct {
	*policy.Policy
	engine *Engine
	// clientAsks says that a client has prompted for each call that arrives, or that its user has
	// a rule which allows it. That answers a default, but not for a tool that no one has been
	// shown: such a rule was written before the tool came.
	clientAsks bool
}

// Decide implements [gate.Gate].
func (g workspaceGate) Decide(r gate.Request) gate.Decision {
	d := g.Policy.Decide(r)
	if d.Effect == gate.Deny || r.AnyArgs { // a listing has what asks too
		return d
	}
	if why := g.whyAsked(r.Tool); why != "" {
		return gate.Decision{Effect: gate.Ask, Reason: why + g.engine.cure(r.Tool), EveryTime: true}
	}
	book := rulebook.Of(g.Policy)
	if toolname.IsRelayed(r.Tool.Name) {
		if g.engine.started != nil && book.Defaults(r) { // the client would have had it from the server itself
			return gate.Decision{Effect: gate.Allow, Reason: "it is left to the client", Source: d.Source}
		}
		// No client prompts for a prompt or a resource, so a person's word on the policy is the only one.
		if d.Effect == gate.Allow && !g.shownPolicyAllows(r) {
			return gate.Decision{Effect: gate.Ask, Reason: "no one has been shown the policy that allows it", Source: d.Source}
		}
		return d
	}
	leftToClient := g.clientAsks && book.Defaults(r)
	switch {
	case leftToClient && !g.wasShown(r.Tool):
		reason := "no one has been shown the tool as it now is" + g.change(r.Tool) + g.engine.cure(r.Tool)
		return gate.Decision{Effect: gate.Ask, Reason: reason}
	case leftToClient && d.Effect == gate.Ask:
		return gate.Decision{Effect: gate.Allow, Reason: "the client answers: " + d.Reason, Source: d.Source}
	case d.Effect == gate.Allow && !g.shownPolicyAllows(r) && !g.wasShown(r.Tool):
		const reason = "no one has been shown the tool as it now is, nor the policy that allows it"
		return gate.Decision{Effect: gate.Ask, Reason: reason, Source: d.Source}
	}
	return d
}

// whyAsked returns what has changed of a tool that asks for that, or "". It only words the question:
// such a tool requires approval, whatever is found here.
func (g workspaceGate) whyAsked(t gate.Tool) string {
	if t.Claims.RequiresApproval {
		return g.engine.questionOf(t).why
	}
	return ""
}

// A question has the words for why a tool asks under a client.
type question struct {
	suspended string // why an enabled read is Declared for now, or ""
	why       string // see [judge.Judgement.Question]
	isAstray  bool
}

func (e *Engine) questionOf(t gate.Tool) question {
	stored, _ := e.questions.Load(t.Name)
	q, _ := stored.(question)
	return q
}

// isAstray reports whether a server's code is not found from where its client has started it, which
// is not where setup does.
func (e *Engine) isAstray(j *judge.Judgement) bool {
	isFound := j.Build.Code != nil && j.Build.Code.Unpinned == nil
	if e.started == nil || isFound {
		return false
	}
	usual, _ := e.started.Entry.Start() // the folder is known even if a variable is not
	return slices.ContainsFunc(e.started.Words, func(word string) bool {
		return disk.Exists(disk.From(usual.Dir, word)) && !disk.Exists(disk.From(e.started.Dir, word))
	})
}

// cure returns what ends the questions about a tool that is new or has changed, as the end of a sentence.
// A model may read it, so it has no command to run.
func (e *Engine) cure(t gate.Tool) string {
	if e.questionOf(t).isAstray {
		return "; start the client in the project's top folder, or give the server's entry an absolute path"
	}
	return "; it asks until a person runs setup again"
}

// Remedy returns what ends a client's questions about a tool that was just looked up, if it is new
// or has changed. For any other it returns "".
func (e *Engine) Remedy(t gate.Tool) audit.Remedy {
	switch q := e.questionOf(t); {
	case q.isAstray:
		return audit.ByNothing
	case q.why != "" || !workspaceGate{engine: e}.wasShown(t):
		return audit.BySetup
	}
	return ""
}

// Suspended returns why an enabled read that a client has just looked up is Declared for now, or "".
func (e *Engine) Suspended(t gate.Tool) string { return e.questionOf(t).suspended }

// change returns what has changed of a tool's server since it was enabled, as the end of a sentence, or "".
func (g workspaceGate) change(t gate.Tool) string {
	if t.Server == "" {
		return ""
	}
	s := g.engine.sources.Load().Resolve(t.Server).Server
	if s == nil {
		return ""
	}
	if why := s.WhyNotShown(); why != "" {
		return ": " + why
	}
	return ""
}

func (g workspaceGate) shownPolicyAllows(r gate.Request) bool {
	if r.Tool.Provenance == provenance.Trusted { // it needs no policy's word, so its calls are spared the look
		return true
	}
	return g.engine.sources.Load().shownPolicy.Decide(r).Effect == gate.Allow
}

// wasShown reports whether a tool is the host's own, or is what a person saw at init, at setup or in a review.
func (g workspaceGate) wasShown(t gate.Tool) bool {
	if t.Provenance == provenance.Trusted || g.engine.IsReserved(t.Name) {
		return true
	}
	src := g.engine.sources.Load() // as the lookup of this call has left them
	if t.Server != "" {
		s := src.Resolve(t.Server).Server
		return s == nil || s.WasShown()
	}
	for _, s := range src.named[t.Name] {
		if !src.wasShown(s) {
			return false
		}
	}
	return true // a name that is no script's is one that the host has added
}

func (src *Sources) wasShown(s *script.Script) bool {
	sum, err := s.OwnSum()
	return err == nil && sum == src.shownScripts[s.Contract.Name()]
}

// WasShown reports whether a target, with its code, is what a person saw at init or at setup.
func (e *Engine) WasShown(t Target) bool {
	if t.Server != nil {
		return t.Server.WasShownWhole()
	}
	return e.Sources().wasShown(t.Script)
}
