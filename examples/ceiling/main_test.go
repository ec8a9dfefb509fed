package main

import (
	"bytes"
	"flag"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
)

func Example() {
	main()
	// Output:
	// grep: allow for the agent, allow for the verifier
	// github__get_issue: allow for the agent, deny for the verifier
	// drop_table: deny for the agent, deny for the verifier
}

func TestLaws(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1") // the same cases on every run, unless -rapid.seed asks for others
	}
	at := func(ceiling contract.Risk) gate.Gate {
		p, err := policy.Parse(".", "policy.toml", bytes.Replace(source, []byte(`"high"`), []byte(strconv.Quote(ceiling.String())), 1))
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	p, requests := at(contract.High), contracttest.Requests([]string{"github__get_issue", "shell", "grep"}, []string{"verifier"})

	rapid.Check(t, contracttest.CeilingHolds(p, contract.High, requests))
	rapid.Check(t, contracttest.CeilingIsMonotone(at, requests))
	rapid.Check(t, contracttest.FenceHolds(p, "verifier", requests))
	rapid.Check(t, contracttest.ClaimsAddNoPower(p, requests))
}
