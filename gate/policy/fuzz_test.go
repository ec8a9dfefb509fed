package policy_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
)

// No call contradicts a proof about an edited condition, and a call that is shown does widen.
func FuzzDiffOfConditions(f *testing.F) {
	f.Add(`args.n <= 2`, `args.n < 2 && has(args.s)`, `{"n":1.5}`, false)
	f.Add(`args.s.startsWith("ab")`, `args.s in ["a", "b"] || size(args.s) > 2`, `{"s":"abc"}`, true)
	f.Add(`args.to.all(r, r.endsWith("a"))`, `host(args.u) == "a.test"`, `{"to":["a"],"u":"https://a.test"}`, false)
	f.Fuzz(func(t *testing.T, before, after, args string, denies bool) {
		if rawjson.Check([]byte(args)) != nil || rawjson.Kind([]byte(args)) != '{' {
			return
		}
		effect := "allow"
		if denies {
			effect = "deny"
		}
		var texts []string
		for _, condition := range []string{before, after} {
			text := ruleFor(effect, "a", "when = "+tomlfile.Inline(rawjson.Quote(condition)))
			if _, err := policy.Parse(".", "policy.toml", []byte(text)); err != nil {
				return
			}
			texts = append(texts, text)
		}
		verdict := diff(t, texts[0], texts[1]).Verdict
		was, is := rank(parse(t, texts[0]).Decide(request("a", args))), rank(parse(t, texts[1]).Decide(request("a", args)))
		if (verdict == policy.Same && is != was) || (verdict == policy.Narrower && is > was) {
			t.Errorf("it is called %s, and the answer to %s goes from %d to %d", verdict, args, was, is)
		}
	})
}
