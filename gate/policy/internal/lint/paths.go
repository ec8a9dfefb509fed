package lint

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cel.dev/cel-go/common/operators"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy/internal/rules"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A pathLimit is what a rule seems to want of one argument: that it stay out of a folder, or in it.
type pathLimit struct {
	argument, folder string
	keepsOut         bool
}

// pathLimitOf returns the first that the rule's condition states.
func pathLimitOf(r *rules.Rule) (limit pathLimit, found bool) {
	if r.When == nil {
		return limit, false
	}
	for _, e := range r.When.Nodes() {
		if !rules.IsCall(e, "within") || len(rules.StringsIn(e.Children()[1])) == 0 {
			continue
		}
		limit = pathLimit{argument: "path", folder: rules.StringsIn(e.Children()[1])[0], keepsOut: r.Effect != gate.Allow}
		if name := e.Children()[0].AsSelect().FieldName(); name != "" {
			limit.argument = name
		}
		for outer, ok := e.Parent(); ok; outer, ok = outer.Parent() {
			if rules.IsCall(outer, operators.LogicalNot) {
				limit.keepsOut = !limit.keepsOut
			}
		}
		return limit, true
	}
	return limit, false
}

// maxProbes bounds the decisions that lint makes to find ways round path rules.
const maxProbes = 5000

// A prober asks the policy about calls that a path rule's author may not have thought of.
type prober struct {
	gate   gate.Gate
	root   string
	known  []gate.Tool
	probes int
}

// waysRound finds how a call can get at what a path rule guards. A rule sees one argument
// of the tools that it names; only the kernel sees what a process opens.
func (p *prober) waysRound(f *rules.File, r *rules.Rule) (findings []contract.Problem) {
	limit, found := pathLimitOf(r)
	if !found {
		return nil
	}
	named := slices.DeleteFunc(slices.Clone(p.known), func(t gate.Tool) bool { return !r.Names(t.Name) })
	if len(named) == 0 {
		return nil
	}
	folder := path.Clean(strings.Replace(limit.folder, rules.WorkspaceVariable, ".", 1))
	guarded := "/"
	if limit.keepsOut {
		guarded = folder + "/file"
	}
	stopped := p.probe(r, named[0], limit.argument, guarded)

	if siblings := p.siblings(r, named, limit.argument, guarded); len(siblings) > 0 {
		message := "this path rule does not name " + rules.List(siblings) + ", which may reach the same files"
		next := "keep this rule, and name them in it too" + mayOpen(f, r) + byKernel(limit, folder, named)
		findings = append(findings, warning(r.Source, message, next))
	}
	if parent := path.Dir(folder); limit.keepsOut && p.probe(r, named[0], limit.argument, parent) > stopped {
		message := fmt.Sprintf("this path rule lets the parent folder %q through, "+
			"so a tool that searches, copies or moves it reaches %q", text.Clip(parent, 80), text.Clip(folder, 80))
		next := fmt.Sprintf("keep this rule, and add a deny rule on the same tools with when = 'within(%q, args.%s)'",
			text.Clip(folder, 200), limit.argument)
		next += byKernel(limit, folder, named)
		findings = append(findings, warning(r.Source, message, next))
	}
	return findings
}

// byKernel says what the kernel can add to a path rule. It can't take the rule's place, since it
// holds only confined processes. To a reader, or a writer that has less, writes would give more.
func byKernel(limit pathLimit, folder string, named []gate.Tool) string {
	runsAProcess := func(t gate.Tool) bool { return !t.Builtin || t.Confined }
	writesAnywhere := func(t gate.Tool) bool { return !t.Builtin && !t.Confined && t.Claims.ReadOnly != contract.Yes }
	folder = text.Clip(folder, 200)
	switch {
	case limit.keepsOut && slices.ContainsFunc(named, runsAProcess):
		return fmt.Sprintf("; beside it, adding %q to hide in config.toml keeps confined tools from reading it, "+
			"but no built-in and no tool that runs unconfined", folder)
	case !limit.keepsOut && slices.ContainsFunc(named, writesAnywhere):
		return fmt.Sprintf("; beside it, writes = [%q] confines a writer that has no such key yet", folder)
	}
	return ""
}

// siblings returns a few tools from the same sources as the named ones, to which the
// policy is more lenient than the rule is. A rule for writers alone leaves readers free on purpose.
func (p *prober) siblings(r *rules.Rule, named []gate.Tool, argument, guarded string) (names []string) {
	servers := map[string]bool{}
	for _, t := range named {
		servers[t.Server] = true
	}
	reads := func(t gate.Tool) bool { return t.Claims.ReadOnly == contract.Yes }
	forReaders := slices.ContainsFunc(named, reads)
	for _, t := range p.known {
		if r.Effect == gate.Allow || len(names) == 5 {
			break
		}
		sibling := servers[t.Server] && !r.Names(t.Name)
		freeOnPurpose := reads(t) && !forReaders
		if !sibling || freeOnPurpose || t.Reach.ReadsNothing {
			continue
		}
		if p.probe(r, t, argument, guarded) > r.Effect {
			names = append(names, t.Name)
		}
	}
	return names
}

// probe decides a call with one argument, by someone whom the rule is for. Past the limit
// it denies, which finds nothing.
func (p *prober) probe(r *rules.Rule, t gate.Tool, argument, value string) gate.Effect {
	if p.probes == maxProbes {
		return gate.Deny
	}
	p.probes++
	if !filepath.IsAbs(value) && !strings.HasPrefix(value, "~") { // so that it is the same file to every tool
		value = filepath.Join(p.root, value)
	}
	args, _ := json.Marshal(map[string]string{argument: value}) // strings always encode
	someone := r.Principals[:min(1, len(r.Principals))]
	return p.gate.Decide(gate.Request{Tool: t, Args: args, Principals: someone, Session: new(gate.History)}).Effect
}
