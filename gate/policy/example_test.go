package policy_test

import (
	"fmt"
	"log"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
)

func ExampleParse() {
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
