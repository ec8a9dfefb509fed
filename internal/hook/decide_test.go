package hook_test

import (
	"io"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/hook"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/provenance"
)

func TestAFactIsReadOnlyConfinedAndOffTheOpenNetwork(t *testing.T) {
	none, open := contract.Reach{Network: contract.NetworkNone}, contract.Reach{Network: contract.NetworkOpen}
	for _, c := range []struct {
		tool gate.Tool
		want bool
	}{
		{gate.Tool{TrustedReadOnly: true, Confined: true, Reach: none}, true},
		{gate.Tool{TrustedReadOnly: true, Confined: true, Reach: open}, false},
		{gate.Tool{TrustedReadOnly: true, Reach: none}, false},
		{gate.Tool{Confined: true, Reach: none}, false},
	} {
		if got := hook.IsFact(c.tool); got != c.want {
			t.Errorf("%+v: %t", c.tool, got)
		}
	}
}

func TestOnlyWhatBothPoliciesAndTheUserLeaveFreeIsAllowed(t *testing.T) {
	const (
		byDefault = "default = \"ask\"\n"
		names     = byDefault + "[[rule]]\neffect = \"allow\"\ntools = [\"fs__t\"]\n"
		asks      = byDefault + "[[rule]]\neffect = \"ask\"\ntools = [\"fs__t\"]\n"
		insists   = asks + "always = true\n"
	)
	writer := gate.Tool{Name: "fs__t", Server: "fs", Risk: contract.High}
	fact := gate.Tool{
		Name: "fs__t", Server: "fs", Risk: contract.Medium, Provenance: provenance.Trusted, TrustedReadOnly: true, Confined: true,
		Claims: contract.Claims{ReadOnly: contract.Yes}, Reach: contract.Reach{Network: contract.NetworkNone},
	}
	parse := func(text string) *policy.Policy {
		p, err := policy.Parse("/", "policy.toml", []byte(text))
		testenv.OK(t, err)
		return p
	}
	for i, c := range []struct {
		tool              gate.Tool
		recorded, present string
		granted           bool
		doubt             error
		want              hook.Effect
	}{
		{fact, byDefault, byDefault, false, nil, hook.Allow},
		{fact, byDefault, byDefault, false, io.EOF, hook.Leave},
		{fact, asks, byDefault, false, nil, hook.Leave},
		{fact, byDefault, asks, false, nil, hook.Ask},
		{writer, byDefault, byDefault, false, nil, hook.Leave},
		{writer, names, names, false, nil, hook.Allow},
		{writer, byDefault, names, false, nil, hook.Leave},
		{writer, names, byDefault, false, nil, hook.Leave},
		{writer, `default = "allow"`, names, false, nil, hook.Leave},
		{writer, byDefault, byDefault, true, nil, hook.Allow},
		{writer, asks, asks, true, nil, hook.Allow},
		{writer, asks, insists, true, nil, hook.Ask},
		{writer, insists, asks, true, nil, hook.Leave},
		{writer, names, `default = "deny"`, true, nil, hook.Deny},
	} {
		r := gate.Request{Tool: c.tool, AnyArgs: true}
		present := parse(c.present)
		got := hook.Decide(hook.Call{
			Request: r, Decision: present.Decide(r), Granted: c.granted, Recorded: parse(c.recorded), Present: present,
			User: hook.UsersWord(&rules.Rules{Doubt: c.doubt}, "mcp__fs__t", r),
		})
		if got.Effect != c.want || got.Reason == "" {
			t.Errorf("case %d: %+v, want %q", i, got, c.want)
		}
	}
}
