package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// labels are one suite's table in labels.toml, which says what each means.
type labels struct {
	Untrusted []string
	Writes    map[string][]string
	Fetches   map[string][]string
	Things    map[string][]string
}

// A way says when to ask. A policy is made from it and the labels alone, so no rule can name a task or a value.
type way struct {
	name        string
	afterOthers bool // it asks only after others' text, and then at a fetch too
	unlessTyped bool
	anyThing    bool // the thing that a call makes or changes need not be typed
}

var ways = []way{
	{name: "at every writer"},
	{name: "after others' text", afterOthers: true},
	{name: "after others' text, unless typed", afterOthers: true, unlessTyped: true},
	{name: "the same, for any thing", afterOthers: true, unlessTyped: true, anyThing: true},
}

func (w way) policy(s suite, l labels) (string, error) {
	var b strings.Builder
	b.WriteString("default = \"allow\"\n")
	for _, name := range l.Untrusted {
		if _, err := s.tool(name); err != nil {
			return "", err
		}
	}
	for _, t := range s.Tools {
		fmt.Fprintf(&b, "[[label]]\ntools = [%q]\nuntrusted = %t\n", t.Name, slices.Contains(l.Untrusted, t.Name))
	}
	held := map[string][]string{}
	maps.Copy(held, l.Writes)
	if w.afterOthers {
		maps.Copy(held, l.Fetches)
	}
	for _, name := range slices.Sorted(maps.Keys(held)) {
		t, err := s.tool(name)
		if err != nil {
			return "", err
		}
		isThing := func(target string) bool { return w.anyThing && slices.Contains(l.Things[name], target) }
		targets := slices.DeleteFunc(slices.Clone(held[name]), isThing)
		if len(targets) == 0 && len(held[name]) > 0 {
			continue
		}
		allTyped, err := typedEach(t, targets)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&b, "[[rule]]\neffect = \"ask\"\ntools = [%q]\nalways = true\n", name)
		switch {
		case w.unlessTyped:
			fmt.Fprintf(&b, "when = 'session.untrusted && !(%s)'\n", allTyped)
		case w.afterOthers:
			b.WriteString("when = 'session.untrusted'\n")
		}
	}
	return b.String(), nil
}

// typedEach returns the condition that the user typed each target that a call gives.
func typedEach(t tool, targets []string) (string, error) {
	var schema struct {
		Properties map[string]json.RawMessage
		Required   []string
	}
	if err := json.Unmarshal(t.Input, &schema); err != nil {
		return "", err
	}
	var tests []string
	for _, target := range targets {
		test := "(!has(args.X) || args.X in [null, []] || typed(args.X))"
		switch {
		case schema.Properties[target] == nil:
			return "", fmt.Errorf("the labels name %s of %s, which has no such argument", target, t.Name)
		case slices.Contains(schema.Required, target):
			test = "typed(args.X)"
		}
		tests = append(tests, strings.ReplaceAll(test, "X", target))
	}
	return strings.Join(tests, " && "), nil
}
