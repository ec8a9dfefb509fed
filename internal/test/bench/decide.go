package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	"github.com/cedar-policy/cedar-go"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
)

// The policy has one rule for each of n tools. Every fourth denies, and the others
// allow. The ceiling is high, and the default is deny.
func denied(i int) bool { return i%4 == 0 }

func toolName(i int) string { return fmt.Sprintf("server%d__tool_%d", i%10, i) }

// A query is a call, with the right answer to it.
type query struct {
	name    string
	risk    contract.Risk
	allowed bool
}

// queries go round the tools, some unknown and some above the ceiling.
func queries(n int) []query {
	list := make([]query, 256)
	for k := range list {
		i := k * 7919 % (n + n/5)
		list[k] = query{toolName(i), contract.High, i < n && !denied(i)}
		if k%16 == 5 {
			list[k].risk, list[k].allowed = contract.Destructive, false
		}
	}
	return list
}

// names returns the tools of the allow rules or of the deny rules, each put into a format.
func names(n int, deny bool, format string) string {
	var list []string
	for i := range n {
		if denied(i) == deny {
			list = append(list, fmt.Sprintf(format, toolName(i)))
		}
	}
	return strings.Join(list, ", ")
}

// A policyEngine compiles the policy. For each query it then prepares its own form of
// input, so that only the decision is timed.
type policyEngine func(n int) func(query) func() bool

func ours(n int) func(query) func() bool {
	var text strings.Builder
	text.WriteString("ceiling = \"high\"\ndefault = \"deny\"\n")
	for i := range n {
		fmt.Fprintf(&text, "[[rule]]\neffect = %q\ntools = [%q]\n", effect(i), toolName(i))
	}
	p := must(policy.Parse(".", "policy.toml", []byte(text.String())))
	return func(q query) func() bool {
		r := gate.Request{Tool: gate.Tool{Name: q.name, Risk: q.risk}}
		return func() bool { return p.Decide(r).Effect == gate.Allow }
	}
}

// Cedar gets three policies over two groups of tools.
func withCedar(n int) func(query) func() bool {
	set := must(cedar.NewPolicySetFromBytes("policy.cedar", []byte(`
		permit (principal, action, resource in Group::"allow");
		forbid (principal, action, resource in Group::"deny");
		forbid (principal, action, resource) when { context.risk > 3 };`)))
	entities := cedar.EntityMap{}
	for i := range n {
		id := cedar.NewEntityUID("Tool", cedar.String(toolName(i)))
		group := cedar.NewEntityUID("Group", map[bool]cedar.String{true: "deny", false: "allow"}[denied(i)])
		entities[id] = cedar.Entity{UID: id, Parents: cedar.NewEntityUIDSet(group)}
	}
	return func(q query) func() bool {
		r := cedar.Request{
			Principal: cedar.NewEntityUID("Agent", "a"),
			Action:    cedar.NewEntityUID("Action", "call"),
			Resource:  cedar.NewEntityUID("Tool", cedar.String(q.name)),
			Context:   cedar.NewRecord(cedar.RecordMap{"risk": cedar.Long(q.risk)}),
		}
		return func() bool {
			decision, _ := cedar.Authorize(set, entities, r)
			return decision == cedar.Allow
		}
	}
}

// OPA gets a prepared query over two sets, and parsed input.
func withOPA(n int) func(query) func() bool {
	const rules = `package p
allowed := {%s}
denied := {%s}
allow if {
	input.risk <= 3
	input.name in allowed
	not input.name in denied
}`
	module := fmt.Sprintf(rules, names(n, false, "%q"), names(n, true, "%q"))
	ctx := context.Background()
	prepared := must(rego.New(rego.Query("data.p.allow"), rego.Module("p.rego", module)).PrepareForEval(ctx))
	return func(q query) func() bool {
		input := rego.EvalParsedInput(ast.MustInterfaceToValue(map[string]any{"name": q.name, "risk": int(q.risk)}))
		return func() bool { return must(prepared.Eval(ctx, input)).Allowed() }
	}
}

// CEL gets one optimized expression, whose constant lists become sets.
func withCEL(n int) func(query) func() bool {
	env := must(cel.NewEnv(cel.Variable("name", cel.StringType), cel.Variable("risk", cel.IntType)))
	const rule = "risk <= 3 && name in [%s] && !(name in [%s])"
	checked, issues := env.Compile(fmt.Sprintf(rule, names(n, false, "%q"), names(n, true, "%q")))
	check(issues.Err())
	program := must(env.Program(checked, cel.EvalOptions(cel.OptOptimize)))
	return func(q query) func() bool {
		input := must(cel.NewActivation(map[string]any{"name": q.name, "risk": int64(q.risk)}))
		return func() bool {
			out, _, err := program.Eval(input)
			check(err)
			return out.Value() == true
		}
	}
}

// deciding returns a function that makes the next decision, once each answer has been checked.
func deciding(e policyEngine, n int) func() {
	var prepared []func() bool
	prepare := e(n)
	for _, q := range queries(n) {
		prepared = append(prepared, prepare(q))
		if prepared[len(prepared)-1]() != q.allowed {
			log.Panicf("an engine is wrong about %+v", q)
		}
	}
	var next uint8
	return func() { prepared[next](); next++ }
}

func decide() {
	own := deciding(ours, 1000)
	t := measure(own, deciding(withCEL, 1000), deciding(withCedar, 1000), deciding(withOPA, 1000),
		deciding(ours, 10), deciding(ours, 10_000))
	for i, peer := range []string{"cel-go", "cedar-go", "OPA"} {
		report("1,000 rules: "+peer+" / toolgrade", t[i+1], t[0], "over 1")
	}
	report("10,000 rules / 10 rules", t[5], t[4], "at most 2")
	fmt.Printf("  allocations in a decision: %v\n", testing.AllocsPerRun(1000, own))
	diffPolicies()
}

// effect is that of the rule for the tool i.
func effect(i int) string {
	if denied(i) {
		return "deny"
	}
	return "allow"
}
