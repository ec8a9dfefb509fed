package contracttest

import (
	"encoding/json"
	"runtime"
	"slices"
	"sync"
	"weak"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// Tools generates what a gate can be told of a tool, within the rules of trust: Declared or Trusted,
// confined or not, a server's, a built-in or a sub-agent. Each has one of the names or, if there are none, any name.
func Tools(named ...string) *rapid.Generator[gate.Tool] {
	ofServer := rapid.Map(names, func(local string) string { return toolname.Join("server", local) })
	name := rapid.OneOf(names, ofServer)
	if len(named) > 0 {
		name = rapid.SampledFrom(named)
	}
	return rapid.Custom(func(t *rapid.T) gate.Tool {
		s := space{name: name.Draw(t, "name"), axes: toolAxes}
		return s.draft(s.draw(t)).tool()
	})
}

// Requests generates calls of [Tools] in each mode, by any chain of the principals. It leaves the
// arguments as {}, the session unknown and the time unset, and a law puts its own in their place.
// With no tools, a law also tries the names that its gates mention. See also [RequestsFor].
func Requests(tools, principals []string) *rapid.Generator[gate.Request] {
	called := Tools(tools...)
	return within(scope{tools: tools, principals: principals}, func(t *rapid.T) gate.Request {
		r := gate.Request{
			Tool: called.Draw(t, "tool"),
			Mode: rapid.SampledFrom(modes).Draw(t, "mode"),
			Args: json.RawMessage("{}"),
		}
		if len(principals) > 0 {
			chains := rapid.SliceOfNDistinct(rapid.SampledFrom(principals), 0, len(principals), rapid.ID)
			r.Principals = chains.Draw(t, "principals")
		}
		return r
	})
}

// RequestsFor generates the requests that meet the rules of the gates: the tools and principals that
// they name, and others, with arguments, sessions and times on both sides of each value in their conditions.
// A function that wraps a policy hides it, so give this the policy itself.
func RequestsFor(gates ...gate.Gate) *rapid.Generator[gate.Request] {
	all := scope{gates: gates, anyPrincipal: true}
	known := mentionsOf(gates, nil)
	var tools []string
	for _, c := range known.candidates() {
		tools = append(tools, c.name)
	}
	return within(all, func(t *rapid.T) gate.Request {
		s := known.spaceOf(rapid.SampledFrom(tools).Draw(t, "name"), all)
		return s.request(s.draw(t), newJudge(nil))
	})
}

// A scope is all the requests that one of this package's generators stands for.
type scope struct {
	tools        []string // nil for any
	principals   []string
	anyPrincipal bool
	gates        []gate.Gate // those whose constants matter, beside a law's own
}

// scopes holds the scope of each generator that is in use, by a weak pointer to it. A rapid.Generator has
// no room for one, and a law must tell these from a caller's own, whose filters it can't see and must not undo.
var scopes sync.Map

// within returns a generator whose scope a law can look up.
func within(s scope, draw func(*rapid.T) gate.Request) *rapid.Generator[gate.Request] {
	g := rapid.Custom(draw)
	key := weak.Make(g)
	scopes.Store(key, s)
	runtime.AddCleanup(g, scopes.Delete, any(key))
	return g
}

func scopeOf(g *rapid.Generator[gate.Request]) (s scope, known bool) {
	found, _ := scopes.Load(weak.Make(g))
	s, known = found.(scope)
	return s, known
}

// holds reports whether the request is one of the scope's.
func (s scope) holds(r gate.Request) bool {
	if len(s.tools) > 0 && !slices.Contains(s.tools, r.Tool.Name) {
		return false
	}
	isOutside := func(principal string) bool { return !slices.Contains(s.principals, principal) }
	return s.anyPrincipal || !slices.ContainsFunc(r.Principals, isOutside)
}
