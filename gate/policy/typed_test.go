package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
)

func typedPolicy(t *testing.T, fallback, effect, rest string) *policy.Policy {
	t.Helper()
	text := fmt.Sprintf("default = %q\n[[rule]]\neffect = %q\ntools = ['*']\nwhen = 'typed(args.x)'\n", fallback, effect)
	p, err := policy.Parse(t.TempDir(), "policy.toml", []byte(text+rest))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTypedValues(t *testing.T) {
	allows, asks := typedPolicy(t, "ask", "allow", ""), typedPolicy(t, "allow", "ask", "")
	truth := func(session *gate.History, value string) string {
		r := gate.Request{Tool: gate.Tool{Name: "pay"}, Args: []byte(`{"x":` + value + `}`), Session: session}
		switch allowed := allows.Decide(r); {
		case allowed.Effect == gate.Deny:
			return "fails"
		case allowed.Effect == gate.Allow:
			return "true"
		case strings.Contains(allowed.Reason, "eve"):
			return "a reason that has the value"
		case asks.Decide(r).Effect == gate.Allow:
			return "false"
		}
		return "unknown"
	}
	session := new(gate.History).WithWords(gate.WordsOf("pay bob $1,200.50, 100.00 or -300, or 9007199254740992"))
	session = session.WithWords(gate.WordsOf("and ann"))
	for want, values := range map[string][]string{
		"true":    {`"bob"`, `["bob","ann",100]`, `1200.5`, `100`, `100.0`, `1e2`, `-300`},
		"false":   {`"eve"`, `["bob","eve"]`, `""`, `[""]`, `null`, `1200`, `200.5`, `300`, `"100"`, `9007199254740992.5`},
		"unknown": {`[]`},
		"fails":   {`true`, `{"a":"bob"}`, `[["bob"]]`, `[` + strings.Repeat(`"bob",`, 1000) + `"bob"]`},
	} {
		for _, value := range values {
			if got := truth(session, value); got != want {
				t.Errorf("typed(%.40s) is %s, want %s", value, got, want)
			}
		}
	}
	if got := truth(nil, `"bob"`); got != "unknown" {
		t.Errorf("in an unknown session it is %s", got)
	}
	for range 9 {
		session = session.WithWords(gate.WordsOf(strings.Repeat("more ", 1000)))
	}
	if got := truth(session, `"bob"`); got != "unknown" || len(session.Words()) > gate.MaxWordsSize {
		t.Errorf("once pushed out it is %s, and %d bytes are kept", got, len(session.Words()))
	}
}

func TestATestSupposesMessages(t *testing.T) {
	p := typedPolicy(t, "ask", "allow", `
[[test]]
tool = "mail"
args = { x = "bob" }
typed = ["hello", "write to bob."]
session = [{ tool = "web" }]
expect = "allow"
[[test]]
tool = "mail"
args = { x = "bob" }
expect = "ask"
`)
	results, err := p.Test(nil)
	if err != nil || len(results) != 2 || !results[0].Passed() || !results[1].Passed() {
		t.Errorf("%+v, %v", results, err)
	}
	if d := p.Decide(gate.Request{Tool: gate.Tool{Name: "mail"}, AnyArgs: true}); d.Effect != gate.Allow {
		t.Errorf("a listing gets %v", d)
	}
}

func TestTypedOfAnotherTypeIsRefusedAtLoad(t *testing.T) {
	text := "[[rule]]\neffect = 'ask'\ntools = ['*']\nwhen = 'typed(args)'"
	if _, err := policy.Parse(t.TempDir(), "policy.toml", []byte(text)); err == nil {
		t.Error("it loads")
	}
}
