package contracttest

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/gate"
)

// A Mentioner is a gate that can say what its rules speak of, as a policy can. Random
// names and arguments would hardly ever meet a rule.
type Mentioner interface {
	// Mentions returns the names and patterns of tools and of principals, and sample arguments.
	Mentions() (tools, principals []string, args []json.RawMessage)
}

// RequestsFor is [Requests] for policies. It draws the tools and principals that their
// rules name, and others, with arguments on both sides of each value in their conditions,
// each at a fixed time and in a session of a few calls.
// A gate that wraps a policy says nothing, so give this the policy itself.
func RequestsFor(gates ...gate.Gate) *rapid.Generator[gate.Request] {
	tools, principals, _ := mentions(gates)
	tools = append(instances(tools), "unnamed")
	requests := Requests(tools, instances(principals))
	return withArguments(rapid.Custom(func(t *rapid.T) gate.Request {
		r := requests.Draw(t, "request")
		r.Session, r.Now = new(gate.History), time.Unix(rapid.Int64Range(1.8e9, 1.9e9).Draw(t, "now"), 0)
		for _, earlier := range rapid.SliceOfN(Tools(tools...), 0, 3).Draw(t, "earlier calls") {
			r.Session = r.Session.With(earlier.Name, earlier.Labels(), r.Now)
		}
		return r
	}), gates...)
}

func mentions(gates []gate.Gate) (tools, principals []string, args []json.RawMessage) {
	for _, g := range gates {
		if m, ok := g.(Mentioner); ok {
			t, p, a := m.Mentions()
			tools = append(tools, t...)
			principals = append(principals, p...)
			args = append(args, a...)
		}
	}
	return tools, principals, args
}

// instances returns a name that matches each pattern.
func instances(patterns []string) (names []string) {
	for _, pattern := range patterns {
		names = append(names, strings.ReplaceAll(pattern, "*", "x"))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// withArguments gives the gates' own values to each request that has no arguments.
func withArguments(requests *rapid.Generator[gate.Request], gates ...gate.Gate) *rapid.Generator[gate.Request] {
	_, _, samples := mentions(gates)
	if len(samples) == 0 {
		return requests
	}
	root := new(field)
	for _, sample := range samples {
		var value any
		if json.Unmarshal(sample, &value) == nil {
			root.add(value)
		}
	}
	return rapid.Custom(func(t *rapid.T) gate.Request {
		r := requests.Draw(t, "request")
		if !r.AnyArgs && (len(r.Args) == 0 || string(r.Args) == "{}") {
			r.Args, _ = json.Marshal(root.draw(t)) // it was decoded from JSON
		}
		return r
	})
}

// A field is a place in the arguments, with the values that conditions compare it to.
type field struct {
	values []any
	inner  map[string]*field
}

func (f *field) add(value any) {
	members, isObject := value.(map[string]any)
	if !isObject {
		f.values = append(f.values, value)
		return
	}
	if f.inner == nil {
		f.inner = map[string]*field{}
	}
	for key, member := range members {
		if f.inner[key] == nil {
			f.inner[key] = new(field)
		}
		f.inner[key].add(member)
	}
}

// draw favours the very values, and all fields at once: a condition that lacks one denies.
func (f *field) draw(t *rapid.T) any {
	if f.inner == nil {
		value := rapid.SampledFrom(f.values).Draw(t, "value")
		if rapid.Bool().Draw(t, "near it") {
			return near(t, value)
		}
		return value
	}
	members := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(f.inner)) {
		if rapid.IntRange(0, 9).Draw(t, "has "+key) < 9 {
			members[key] = f.inner[key].draw(t)
		}
	}
	return members
}

// near draws a value that a comparison, a prefix, a folder, a host or a pattern may tell from the given one.
func near(t *rapid.T, value any) any {
	switch v := value.(type) {
	case bool:
		return !v
	case float64:
		return v + rapid.SampledFrom([]float64{-1, 1}).Draw(t, "by")
	case []any:
		return []any{v[0], near(t, v[0])}[rapid.IntRange(0, 2).Draw(t, "items left out"):]
	case string:
		others := []any{
			v + "/x", "other", v + "x", "x" + v, v + "/../x",
			"https://" + v + "/", "https://x" + v + "/", []any{v},
		}
		if _, err := regexp.Compile(v); err == nil && v != regexp.QuoteMeta(v) && rapid.Bool().Draw(t, "as a pattern") {
			return rapid.StringMatching(v).Draw(t, "match")
		}
		return rapid.SampledFrom(others).Draw(t, "other")
	}
	return "other"
}
