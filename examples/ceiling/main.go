// Ceiling prints what a policy decides for a few supposed tools. Its test holds the
// same policy to the laws of package contracttest.
package main

import (
	_ "embed"
	"fmt"
	"log"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/provenance"
)

//go:embed policy.toml
var source []byte

func main() {
	p, err := policy.Parse(".", "policy.toml", source)
	if err != nil {
		log.Fatal(err)
	}
	for _, tool := range []gate.Tool{
		{Name: "grep", Provenance: provenance.Trusted, Risk: contract.Low, TrustedReadOnly: true},
		{Name: "github__get_issue", Risk: contract.High, Claims: contract.Claims{ReadOnly: contract.Yes}},
		{Name: "drop_table", Risk: contract.Destructive},
	} {
		agent := p.Decide(gate.Request{Tool: tool})
		verifier := p.Decide(gate.Request{Tool: tool, Principals: []string{"verifier"}})
		fmt.Printf("%s: %s for the agent, %s for the verifier\n", tool.Name, agent.Effect, verifier.Effect)
	}
}
