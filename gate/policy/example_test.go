package policy_test

import (
	"fmt"
	"log"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
)

func Example() {
	p, err := policy.Parse(".", "policy.toml", []byte(`default = "deny"
[[rule]]
effect = "allow"
tools = ["github__get_*"]
when = 'args.owner == "acme"'`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Decide(gate.Request{Tool: gate.Tool{Name: "github__get_issue"}, Args: []byte(`{"owner": "acme"}`)}))
	// Output: an allow rule matches (policy.toml:2)
}

func ExampleDiff() {
	withBudget := func(calls int) *policy.Policy {
		p, err := policy.Parse(".", "policy.toml", fmt.Appendf(nil, `default = "allow"
[[rule]]
effect = "deny"
tools = ["mail"]
when = 'session.calls("mail") >= %d'`, calls))
		if err != nil {
			log.Fatal(err)
		}
		return p
	}
	fmt.Println(policy.Diff(withBudget(20), withBudget(10)).Verdict)

	d := policy.Diff(withBudget(20), withBudget(50))
	fmt.Println(d.Verdict, "since", d.Call.Tool.Name, "goes from", d.Old.Effect, "to", d.New.Effect)
	// Output:
	// narrower
	// wider since mail goes from deny to allow
}
