package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

const flowPolicy = `
[[rule]]
effect = "ask"
tools = ["*"]
always = true
when = 'session.private && session.untrusted && tool.sends'
[[label]]
tools = ["web"]
private = false
`

func sessionRule(effect, tool, when string) string {
	return fmt.Sprintf("[[rule]]\neffect = %q\ntools = [%q]\nwhen = '%s'\n", effect, tool, when)
}

// A desk has notes, which is private; web, which is untrusted and sends; clock, which is
// never started early; and mail, which writes. It notes which calls ran.
type desk struct {
	*dispatch.Dispatcher
	mu  sync.Mutex
	ran []string
}

func newDesk(t testenv.Failer, rules string, config dispatch.Config) *desk {
	d := new(desk)
	handler := func(_ context.Context, args json.RawMessage) (contract.Result, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.ran = append(d.ran, string(args))
		return contract.Result{Text: "ok"}, nil
	}
	offline, slow := readOnly, readOnly
	offline.Claims.OpenWorld = contract.No
	slow.Claims.OpenWorld, slow.Claims.SpeculationSafe = contract.No, false
	config.Tools = append(config.Tools,
		contract.Must(contract.Builtin("notes", offline, handler)), contract.Must(contract.Builtin("clock", slow, handler)),
		contract.Must(contract.Builtin("web", readOnly, handler)), contract.Must(contract.Builtin("mail", contract.Spec{}, handler)))
	p, err := policy.Parse(".", "policy.toml", []byte("default = 'allow'\n"+rules))
	testenv.OK(t, err)
	config.Gate = p
	d.Dispatcher, err = dispatch.New(config)
	testenv.OK(t, err)
	return d
}

func oneByOne(d *dispatch.Dispatcher, calls ...dispatch.Call) (outcomes []dispatch.Outcome) {
	for _, c := range calls {
		result, err := d.Call(context.Background(), c)
		outcomes = append(outcomes, dispatch.Outcome{Result: result, Err: err})
	}
	return outcomes
}

func TestWithSessionRulesABatchDecidesAsCallsOneByOne(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs hundreds of turns to meet enough refusals")
	}
	rules := rapid.SampledFrom([]string{
		flowPolicy,
		sessionRule("deny", "web", `session.calls("web") >= 2`),
		sessionRule("ask", "notes", `session.calls("*") >= 3`),
		sessionRule("deny", "web", `session.calls("clock") == 0`),
		sessionRule("deny", "notes", `session.calls("clock") == 1`),
		sessionRule("deny", "mail", `session.untrusted`),
		sessionRule("ask", "clock", `true`),
	})
	approver := dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		return once(strings.Contains(string(q.Request.Args), "yes")), nil
	})
	var refused, early int
	testenv.Check(t, 300, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rules, 1, 3).Draw(t, "rules"), "")
		config := dispatch.Config{Approver: approver}
		serial, batched, streamed := newDesk(t, text, config), newDesk(t, text, config), newDesk(t, text, config)
		for round := range 2 {
			var calls []dispatch.Call
			for i, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"notes", "web", "web", "clock", "mail", "none"}), 1, 7).Draw(t, "calls") {
				calls = append(calls, call(name, fmt.Sprintf(`{"%s":"%d.%d"}`, rapid.SampledFrom([]string{"yes", "no"}).Draw(t, "answer"), round, i)))
			}
			turn := streamed.Turn(context.Background())
			for _, c := range calls {
				if turn.Offer(c) {
					early++
				}
			}
			want := texts(oneByOne(serial.Dispatcher, calls...))
			refused += strings.Count(fmt.Sprint(want), "refused")
			for name, outcomes := range map[string][]dispatch.Outcome{"batch": batched.Batch(context.Background(), calls), "turn": turn.Commit(calls)} {
				if got := texts(outcomes); !slices.Equal(got, want) {
					t.Fatalf("the %s gets\n%q, and one by one\n%q", name, got, want)
				}
			}
		}
		for _, args := range streamed.ran {
			if !slices.Contains(serial.ran, args) {
				t.Fatalf("the refused call %s was started early", args)
			}
		}
	})
	if refused < 100 || early < 100 {
		t.Errorf("only %d calls were refused, and %d started early", refused, early)
	}
}

func TestABudgetHoldsUnderCallsAtOnce(t *testing.T) {
	for _, tool := range []string{"web", "mail"} { // a write is decided again after its wait, and is still counted once
		d := newDesk(t, sessionRule("deny", tool, `session.calls("*") >= 20`), dispatch.Config{})
		var callers sync.WaitGroup
		for range 200 {
			callers.Go(func() { oneByOne(d.Dispatcher, call(tool, "")) })
		}
		callers.Wait()
		if len(d.ran) != 20 {
			t.Errorf("%d calls of %s ran", len(d.ran), tool)
		}
	}
}

// An overtakenGate runs rival once, between a decision and the counting of its call.
type overtakenGate struct {
	gate.Gate
	rival func()
}

func (g *overtakenGate) Decide(r gate.Request) gate.Decision {
	decision := g.Gate.Decide(r)
	if rival := g.rival; rival != nil {
		g.rival = nil
		rival()
	}
	return decision
}

func TestTwoCallsDoNotBothTakeTheLastOfABudget(t *testing.T) {
	p, err := policy.Parse(".", "policy.toml", []byte("default = 'allow'\n"+sessionRule("deny", "mail", `session.calls("mail") >= 1`)))
	testenv.OK(t, err)
	g := &overtakenGate{Gate: p}
	mail := contract.Must(contract.Func("mail", contract.Spec{}, func(context.Context, struct{}) (string, error) { return "sent", nil }))
	d, err := dispatch.New(dispatch.Config{Gate: g, Tools: []contract.Tool{mail}})
	testenv.OK(t, err)
	g.rival = func() { testenv.OK(t, oneByOne(d, call("mail", ""))[0].Err) }
	testenv.Says(t, oneByOne(d, call("mail", ""))[0].Err, "refused", "1 × mail")
}

// A racedStore has another process take a call just after the first look.
type racedStore struct {
	sessions.Memory
	raced bool
}

func (s *racedStore) AddIf(ctx context.Context, id sessions.ID, decide func(sessions.State) *sessions.Call) error {
	return s.Memory.AddIf(ctx, id, func(state sessions.State) *sessions.Call {
		if !s.raced {
			s.raced = true
			_, _ = s.Add(ctx, id, sessions.Call{Name: "mail"})
		}
		return decide(state)
	})
}

func TestACallIsDecidedAgainIfItsSessionMovesOn(t *testing.T) {
	d := newDesk(t, sessionRule("deny", "mail", `session.calls("mail") >= 1`), dispatch.Config{})
	testenv.Says(t, oneByOne(d.SessionIn("", new(racedStore)), call("mail", ""))[0].Err, "refused", "1 × mail")
}

func TestARetryIsNotCountedAgain(t *testing.T) {
	var attempts atomic.Int32
	flaky := contract.Must(contract.Builtin("flaky", contract.Spec{Claims: contract.Claims{Idempotent: contract.Yes}}, func(context.Context, json.RawMessage) (contract.Result, error) {
		if attempts.Add(1) == 1 {
			return contract.Result{}, contract.ErrLost
		}
		return contract.Result{Text: "ok"}, nil
	}))
	d := newDesk(t, sessionRule("deny", "flaky", `session.calls("flaky") >= 1`), dispatch.Config{Tools: []contract.Tool{flaky}})
	outcomes := oneByOne(d.Dispatcher, call("flaky", ""), call("flaky", ""))
	testenv.OK(t, outcomes[0].Err)
	testenv.Says(t, outcomes[1].Err, "1 × flaky")
}

func TestASubAgentSharesItsParentsHistory(t *testing.T) {
	agent := contract.Must(contract.Builtin("agent", contract.Spec{Delegates: true}, func(ctx context.Context, args json.RawMessage) (contract.Result, error) {
		var a arguments
		_ = json.Unmarshal(args, &a)
		return dispatch.From(ctx).Session("its own").Call(ctx, call(a.Text, ""))
	}))
	d := newDesk(t, flowPolicy, dispatch.Config{Tools: []contract.Tool{agent}})
	for _, run := range []*dispatch.Dispatcher{d.Dispatcher, d.Session(""), d.Session("")} {
		outcomes := oneByOne(run, call("agent", `{"text":"notes"}`), call("web", ""), call("notes", ""), call("agent", `{"text":"mail"}`))
		for _, o := range outcomes[:3] {
			testenv.OK(t, o.Err)
		}
		testenv.Says(t, outcomes[3].Err, "private from notes; untrusted from web")
	}
}

func TestNothingButAPersonAnswersAnAlwaysRule(t *testing.T) {
	asked := 0
	approver := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		asked++
		return dispatch.ForSession, nil
	})
	d := newDesk(t, flowPolicy, dispatch.Config{Grants: grantAll{}, Approver: approver})
	oneByOne(d.Session(""), call("notes", ""), call("web", ""), call("mail", ""), call("mail", ""))
	if asked != 2 {
		t.Errorf("a person was asked %d times", asked)
	}
}

func TestWhatAHostDoesWithNoCallCounts(t *testing.T) {
	d := newDesk(t, flowPolicy+sessionRule("ask", "docs__*", "true"), dispatch.Config{})
	resource := gate.Tool{Name: "docs__resources/read"}
	testenv.OK(t, d.Count(t.Context(), resource))
	testenv.Says(t, oneByOne(d.Dispatcher, call("mail", ""))[0].Err, "untrusted from docs__resources/read")
	if err := d.Count(t.Context(), resource); !errors.Is(err, dispatch.ErrRefused) {
		t.Errorf("a second read, which could carry data out: %v", err)
	}
}

func TestACountIsRefusedOnlyForTheSessionsSake(t *testing.T) {
	const again = `session.calls("docs__resources/read") > 0`
	for name, c := range map[string]struct {
		rules   string
		refused bool
	}{
		"a rule that holds in any session": {sessionRule("deny", "docs__*", "true"), false},
		"a count":                          {sessionRule("deny", "docs__*", again), true},
		"a second rule that asks":          {sessionRule("ask", "docs__*", again) + sessionRule("ask", "docs__*", "true"), true},
		"a second rule that always asks":   {sessionRule("ask", "docs__*", "true") + sessionRule("ask", "docs__*", again) + "always = true", true},
		"a rule that comes to fail":        {sessionRule("ask", "docs__*", "!("+again+") || args.missing"), true},
	} {
		d, resource := newDesk(t, c.rules, dispatch.Config{}), gate.Tool{Name: "docs__resources/read"}
		testenv.OK(t, d.Count(t.Context(), resource))
		if err := d.Count(t.Context(), resource); errors.Is(err, dispatch.ErrRefused) != c.refused {
			t.Errorf("with %s, a second read gave %v", name, err)
		}
	}
}
