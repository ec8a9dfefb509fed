package contracttest_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // a search makes much garbage, and keeps little
	m.Run()
}

// A verdict stands in for a test, and keeps what rapid reports.
type verdict struct {
	*testing.T
	said string
}

func (v *verdict) Errorf(format string, args ...any) { v.said += fmt.Sprintf(format, args...) }
func (v *verdict) Failed() bool                      { return false }
func (v *verdict) Logf(string, ...any)               {}
func (v *verdict) Log(...any)                        {}
func (v *verdict) Fail()                             {}
func (v *verdict) FailNow()                          {}

// verdictOf returns what rapid says against a law, with so many checks from a seed.
func verdictOf(t *testing.T, seed, checks int, law func(*rapid.T)) string {
	if testing.Short() {
		checks *= 5 // rapid then makes a fifth of them
	}
	settings := map[string]any{"rapid.seed": seed, "rapid.checks": checks, "rapid.shrinktime": 0, "rapid.nofailfile": true}
	for name, value := range settings {
		setting := flag.Lookup(name).Value
		defer func(was string) { testenv.OK(t, setting.Set(was)) }(setting.String())
		testenv.OK(t, setting.Set(fmt.Sprint(value)))
	}
	v := &verdict{T: t}
	rapid.Check(v, law)
	return v.said
}

// fails checks that a law fails with the given words.
func fails(t *testing.T, law func(*rapid.T), says string) {
	t.Helper()
	if said := verdictOf(t, 1, 2, law); !strings.Contains(said, says) {
		t.Errorf("want a failure with %q, got %q", says, said)
	}
}

func parse(t *testing.T, text string) *policy.Policy {
	p, err := policy.Parse(t.TempDir(), "policy.toml", []byte(text))
	testenv.OK(t, err)
	return p
}

func inOrder(ctx context.Context, d *dispatch.Dispatcher, calls []dispatch.Call) []dispatch.Outcome {
	return d.Batch(ctx, calls)
}

func allAtOnce(ctx context.Context, d *dispatch.Dispatcher, calls []dispatch.Call) []dispatch.Outcome {
	outcomes := make([]dispatch.Outcome, len(calls))
	var running sync.WaitGroup
	for i, call := range calls {
		running.Go(func() { outcomes[i].Result, outcomes[i].Err = d.Call(ctx, call) })
	}
	running.Wait()
	return outcomes
}

// laws are over sound gates, tools and wrappers, or over ones with a plausible mistake.
func laws(t *testing.T, planted bool) map[string]func(*rapid.T) {
	at := func(ceiling contract.Risk) gate.Gate {
		sound := gate.Basic{Ceiling: ceiling, Default: gate.Allow, Principals: map[string]gate.Limits{"verifier": {ReadOnly: true}}}
		return gate.Func(func(r gate.Request) gate.Decision {
			if planted && r.Tool.Claims.ReadOnly == contract.Yes && ceiling == contract.Medium {
				return gate.Decision{Effect: gate.Allow}
			}
			return sound.Decide(r)
		})
	}
	dir := t.TempDir()
	testenv.OK(t, os.WriteFile(filepath.Join(dir, "notes.md"), nil, 0o644))
	type options struct {
		Path string
		Fix  bool
	}
	check := contract.Must(contract.Func("check", contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes}}, func(_ context.Context, in options) (string, error) {
		if in.Path != filepath.Join(dir, "notes.md") {
			return "", os.ErrNotExist
		}
		if planted && in.Fix {
			return "", os.WriteFile(in.Path, []byte("fixed"), 0o644)
		}
		return "", nil
	}))
	allow := func(when string) *policy.Policy {
		return parse(t, "[[rule]]\neffect = 'allow'\ntools = ['fs__*']\nwhen = '"+when+"'")
	}
	trusting, limit, run := `within(args.path, "src")`, "100", inOrder
	if planted {
		trusting, limit, run = trusting+" && has(tool.claims.read_only) && tool.claims.read_only", "101", allAtOnce
	}
	old := allow(`args.to.all(a, a.endsWith("@acme.test")) && args.page.size < 100`)
	next := allow(`args.to.all(a, a.endsWith("@acme.test")) && args.page.size < ` + limit)
	requests := contracttest.Requests(nil, []string{"verifier"})
	return map[string]func(*rapid.T){
		"the higher ceiling":        contracttest.CeilingIsMonotone(at, requests),
		"under the ceiling":         contracttest.CeilingHolds(at(contract.Medium), contract.Medium, requests),
		"verifier gets":             contracttest.FenceHolds(at(contract.Medium), "verifier", requests),
		"its claims turn deny into": contracttest.ClaimsAddNoPower(at(contract.Medium), requests),
		"its claims turn ask into":  contracttest.ClaimsAddNoPower(allow(trusting), contracttest.Requests([]string{"fs__read"}, nil)),
		"the first gate gives":      contracttest.AllowsNoMore(next, old, contracttest.RequestsFor(next, old)),
		"changed":                   contracttest.LeavesUnchanged(check, dir, nil),
		"one by one it is":          contracttest.RunsAsOneByOne(run),
	}
}

func TestLawsHold(t *testing.T) {
	slow(t)
	for name, law := range laws(t, false) {
		t.Run(name, func(t *testing.T) { testenv.Check(t, 50, law) })
	}
}

func TestEachLawFindsAPlantedFault(t *testing.T) {
	for says, law := range laws(t, true) {
		fails(t, law, says)
	}
}

func TestASearchIsGivenWordsThatItFinds(t *testing.T) {
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes.md")
	testenv.OK(t, os.WriteFile(notes, []byte("Quarterly Figures\n"), 0o644))
	type query struct{ File, Word string }
	marks := 0
	find := contract.Must(contract.Func("find", contract.Spec{}, func(_ context.Context, in query) (string, error) {
		if in.File != notes || in.Word != "Figures" {
			return "", nil
		}
		marks++
		return "", os.WriteFile(notes, []byte(strings.Repeat("seen ", marks)), 0o644)
	}))
	fails(t, contracttest.LeavesUnchanged(find, dir, nil), "changed")
}

func TestAWriteThatHappensOnceIsReportedByItsFile(t *testing.T) {
	dir := t.TempDir()
	index := filepath.Join(dir, "index")
	find := contract.Must(contract.Func("find", contract.Spec{}, func(_ context.Context, in struct{ Limit int }) (string, error) {
		if _, err := os.Stat(index); err == nil {
			return "", nil
		}
		return "", os.WriteFile(index, nil, 0o644)
	}))
	said := verdictOf(t, 1, 2, contracttest.LeavesUnchanged(find, dir, nil))
	if !strings.Contains(said, "changed "+index) || strings.Contains(said, "flaky") {
		t.Errorf("it said %q", said)
	}
}

func TestAMissingFileOfEachKindIsTried(t *testing.T) {
	dir := testenv.Folder(t, map[string]string{"logs/app.log": "", "notes.md": ""})
	tail := contract.Must(contract.Func("tail", contract.Spec{}, func(_ context.Context, in struct{ Path string }) (string, error) {
		if !filepath.IsAbs(in.Path) || filepath.Ext(in.Path) != ".log" {
			return "", nil
		}
		f, err := os.OpenFile(in.Path, os.O_CREATE, 0o644)
		if err != nil {
			return "", err
		}
		return "", f.Close()
	}))
	fails(t, contracttest.LeavesUnchanged(tail, dir, nil), "absent.log")
}

func TestALargeNumberIsTried(t *testing.T) {
	dir := t.TempDir()
	find := contract.Must(contract.Func("find", contract.Spec{}, func(_ context.Context, in struct{ Limit int }) (string, error) {
		if in.Limit <= 10_000 {
			return "", nil
		}
		return "", os.WriteFile(filepath.Join(dir, "spill"), nil, 0o644)
	}))
	fails(t, contracttest.LeavesUnchanged(find, dir, nil), "spill")
}

func TestTheCeilingOfOnePrincipal(t *testing.T) {
	onlySearches(t)
	law := func(ceiling string) func(*rapid.T) {
		p := parse(t, "default = 'allow'\n[principals.trainee]\nceiling = '"+ceiling+"'")
		return contracttest.CeilingHolds(p, contract.Medium, rapid.Map(contracttest.RequestsFor(p), func(r gate.Request) gate.Request {
			r.Principals = append(r.Principals, "trainee")
			return r
		}))
	}
	holds(t, law("medium"))
	fails(t, law("high"), "under the ceiling medium")
}

func TestALawThatTestedNothingFails(t *testing.T) {
	fenced := gate.Basic{Default: gate.Allow, Principals: map[string]gate.Limits{"verifier": {ReadOnly: true}}}
	requests := contracttest.Requests(nil, nil)
	picky := func(input string) contract.Tool {
		return contract.Must(contract.Builtin("picky", contract.Spec{Input: json.RawMessage(input)}, func(context.Context, json.RawMessage) (contract.Result, error) {
			return contract.Result{}, errors.New("no such order")
		}))
	}
	for _, law := range []func(*rapid.T){
		contracttest.FenceHolds(fenced, "verifer", requests),
		contracttest.CeilingHolds(gate.Basic{}, contract.Medium, requests),
		contracttest.CeilingHolds(fenced, contract.Destructive, requests),
		contracttest.CeilingIsMonotone(func(contract.Risk) gate.Gate { return fenced }, requests),
		contracttest.ClaimsAddNoPower(parse(t, "default = 'deny'\n[[rule]]\neffect = 'allow'\ntools = ['fs__read_file']"), contracttest.Requests([]string{"read_file"}, nil)),
		contracttest.FlowHolds(gate.Basic{}, leak, requests),
		contracttest.FlowHolds(fenced, contracttest.Flow{}, requests),
		contracttest.BudgetHolds(fenced, mails, contracttest.Requests([]string{"mail"}, nil)),
		contracttest.AllowsNoMore(gate.Basic{}, fenced, requests),
		contracttest.LeavesUnchanged(picky(`{"type":"object"}`), t.TempDir(), nil),
		contracttest.LeavesUnchanged(picky(`{"type":"object","not":{}}`), t.TempDir(), nil),
	} {
		fails(t, law, "tested nothing")
	}
}

func TestArgumentsFitAStrictSchema(t *testing.T) {
	for _, property := range []string{
		`{"type":"string","pattern":"^ORD-[0-9]{6}$"}`,
		`{"type":"string","pattern":"^[a-f]+$","minLength":40}`,
		`{"type":"string","minLength":20,"maxLength":20}`,
		`{"type":"integer","minimum":5000,"exclusiveMaximum":5011,"multipleOf":5}`,
		`{"type":"integer","maximum":-100}`,
		`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}`,
		`{"type":"array","minItems":5,"maxItems":5,"items":{"$ref":"#/$defs/tree"}}`,
		`{"type":"array","prefixItems":[{"type":"boolean"},{"const":7}],"items":false,"minItems":2}`,
		`{"allOf":[{"$ref":"#/$defs/tree"},{"required":["more"]}]}`,
		`{"oneOf":[{"type":"null"},{"type":"object","additionalProperties":{"type":"boolean"},"minProperties":1}]}`,
	} {
		c, err := contract.New(contract.Spec{Name: "x", Input: json.RawMessage(`{"type":"object","required":["p"],"properties":{"p":` + property + `},
			"$defs":{"tree":{"type":"object","required":["id"],"properties":{"id":{"type":"integer"},"more":{"$ref":"#/$defs/tree"}}}}}`)})
		testenv.OK(t, err)
		seen := map[string]bool{}
		testenv.Check(t, 30, func(t *rapid.T) {
			args := contracttest.Arguments(c).Draw(t, "args")
			testenv.OK(t, c.ValidateInput(args))
			seen[string(args)] = true
		})
		if len(seen) < 2 {
			t.Errorf("%s gives only %v", property, seen)
		}
	}
}

func TestBatchesFitTheirTools(t *testing.T) {
	testenv.Check(t, 200, func(t *rapid.T) {
		c := contracttest.Contracts().Draw(t, "contract")
		for _, call := range contracttest.Batches(c).Draw(t, "batch") {
			if err := c.ValidateInput(call.Args); err != nil || call.Name != c.Name() {
				t.Fatalf("%s with %s: %v", call.Name, call.Args, err)
			}
		}
	})
}
