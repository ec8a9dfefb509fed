package main

import (
	"fmt"
	"log"
	"strings"

	"github.com/toolgrade/toolgrade/gate/policy"
)

// ruleKinds spell the keys of the i-th of 1,000 rules, beside its effect.
var ruleKinds = []struct {
	name string
	keys func(i int) string
}{
	{"names", func(i int) string { return fmt.Sprintf("tools = [%q]", toolName(i)) }},
	{"patterns", func(i int) string {
		if i%40 == 0 {
			return fmt.Sprintf(`tools = ["*_verb%d"]`, i)
		}
		return fmt.Sprintf(`tools = ["server%d__*"]`, i)
	}},
	{"principals", func(i int) string { return fmt.Sprintf("tools = [\"*\"]\nprincipals = [\"tenant-%d\"]", i) }},
	{"conditions", func(i int) string {
		return fmt.Sprintf("tools = [%q]\nwhen = 'args.n > %d && !session.private'", toolName(i), i)
	}},
}

// diffPolicies edits each kind of policy in three ways, and reports the slowest comparison.
func diffPolicies() {
	defer fewRounds()()
	for _, kind := range ruleKinds {
		spell := func(fallback string, without int) []byte {
			var text strings.Builder
			fmt.Fprintf(&text, "default = %q\n[principals.\"tenant-*\"]\n", fallback)
			for i := range 1000 {
				if i != without {
					fmt.Fprintf(&text, "[[rule]]\neffect = %q\n%s\n", effect(i), kind.keys(i))
				}
			}
			return []byte(text.String())
		}
		load := func(text []byte) *policy.Policy { return must(policy.Parse(".", "policy.toml", text)) }
		text := spell("ask", -1)
		before := load(text)
		contenders := []func(){func() { load(text); load(text) }}
		edits := map[policy.Verdict]*policy.Policy{
			policy.Same:     load(text),
			policy.Narrower: load(spell("deny", -1)),
			policy.Wider:    load(spell("ask", 996)),
		}
		for want, after := range edits {
			contenders = append(contenders, func() {
				if got := policy.Diff(before, after).Verdict; got != want {
					log.Panicf("%s: the verdict is %s, not %s", kind.name, got, want)
				}
			})
		}
		t := measure(contenders...)
		report("1,000 rules with "+kind.name+": diff / loading both", max(t[1], t[2], t[3]), t[0], "at most 20")
	}
}
