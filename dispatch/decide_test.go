package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

var yesGate = gate.Func(func(gate.Request) gate.Decision { return gate.Decision{Effect: gate.Allow} })

func TestRefusals(t *testing.T) {
	type view = func(*dispatch.Dispatcher) *dispatch.Dispatcher
	approver := func(f func() (bool, error)) view {
		return func(d *dispatch.Dispatcher) *dispatch.Dispatcher {
			return d.WithApprover(dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
				yes, err := f()
				return once(yes), err
			}))
		}
	}
	ask := gate.Basic{Default: gate.Ask}
	team := gate.Basic{Default: gate.Allow, Principals: map[string]gate.Limits{"worker": {}, "verifier": {ReadOnly: true}}}
	for says, c := range map[string]struct {
		gate gate.Gate
		view view
	}{
		"no policy":         {},
		"gate panicked":     {gate: gate.Func(func(gate.Request) gate.Decision { panic("boom") })},
		"unknown effect":    {gate: gate.Func(func(gate.Request) gate.Decision { return gate.Decision{Effect: 9} })},
		"no one to ask":     {gate: ask},
		"said no":           {ask, approver(func() (bool, error) { return false, nil })},
		"hung up":           {ask, approver(func() (bool, error) { return true, errors.New("hung up") })},
		"approver panicked": {ask, approver(func() (bool, error) { panic("boom") })},
		"ceiling":           {gate.Ceiling(contract.Medium), approver(func() (bool, error) { return true, nil })},
		"read-only fence":   {yesGate, (*dispatch.Dispatcher).ReadOnly},
		"principal":         {team, func(d *dispatch.Dispatcher) *dispatch.Dispatcher { return d.As("nobody") }},
		"fence":             {team, func(d *dispatch.Dispatcher) *dispatch.Dispatcher { return d.As("verifier").As("worker") }},
		"--mode plan":       {allowAll, func(d *dispatch.Dispatcher) *dispatch.Dispatcher { return d.InMode(gate.Plan).InMode(gate.Default) }},
		"profile":           {yesGate, func(d *dispatch.Dispatcher) *dispatch.Dispatcher { return d.Only("g*").Only("*") }},
	} {
		t.Run(says, func(t *testing.T) {
			w := new(world)
			d := w.dispatcher(t, c.gate)
			if c.view != nil {
				d = c.view(d)
			}
			_, err := d.Call(t.Context(), call("claim", ""))
			testenv.Says(t, err, says)
			if !errors.Is(err, dispatch.ErrRefused) || w.runs.Load() != 0 || !cmp.Equal(w.outcomes, []string{"refused"}) {
				t.Errorf("%v: it ran %d times, and was recorded as %q", err, w.runs.Load(), w.outcomes)
			}
		})
	}
}

func TestRequiresApprovalOutranksAGate(t *testing.T) {
	spec := readOnly
	spec.Claims.RequiresApproval = true
	w := new(world)
	d := w.dispatcher(t, yesGate, contract.Must(contract.Builtin("secret", spec, w.handler(false, func(arguments) string { return "" }))))
	_, err := d.Call(t.Context(), call("secret", ""))
	testenv.Says(t, err, "requires approval")
}

type grantAll struct{}

func (grantAll) Granted(contract.ToolContract, gate.Request) bool { return true }

func TestAGrantAnswersOnlyAnAsk(t *testing.T) {
	d, err := dispatch.New(dispatch.Config{Gate: gate.Basic{Ceiling: contract.High, Default: gate.Ask}, Tools: new(world).tools(), Grants: grantAll{}})
	testenv.OK(t, err)
	_, err = d.Call(t.Context(), call("claim", ""))
	testenv.OK(t, err)
	_, err = d.Call(t.Context(), call("drop", ""))
	testenv.Says(t, err, "ceiling")
	_, err = d.ReadOnly().Call(t.Context(), call("claim", ""))
	testenv.Says(t, err, "fence")
}

func TestSchemasHoldBothWays(t *testing.T) {
	ran := 0
	echo := contract.Must(contract.Builtin("echo", contract.Spec{
		Input:  json.RawMessage(`{"type":"object","properties":{"dir":{"type":"string"}}}`),
		Output: json.RawMessage(`{"type":"object","required":["dir"]}`),
	}, func(_ context.Context, args json.RawMessage) (contract.Result, error) {
		ran++
		return contract.Result{Structured: args}, nil
	}))
	d := new(world).dispatcher(t, allowAll, echo)
	for _, args := range []string{`{"dir":"a","dir":"b"}`, `{"dir":1}`, `[]`, `{"dir":"a"} {}`, "{\"dir\":\"\xff\"}"} {
		if _, err := d.Call(t.Context(), call("echo", args)); !errors.Is(err, dispatch.ErrInvalidArgs) || ran > 0 {
			t.Errorf("%q: %v", args, err)
		}
	}
	_, err := d.Call(t.Context(), call("echo", `{}`))
	testenv.Says(t, err, "output schema")
	if _, err = d.Call(t.Context(), call("nope", "")); !errors.Is(err, contract.ErrUnknownTool) {
		t.Error(err)
	}
}

func TestOneNameTwice(t *testing.T) {
	tools := new(world).tools()
	_, err := dispatch.New(dispatch.Config{Tools: append(tools, tools[0])})
	testenv.Says(t, err, "two tools")
}

func TestAPanicIsTheCallsError(t *testing.T) {
	got := new(world).dispatcher(t, allowAll).Batch(t.Context(), []dispatch.Call{call("put", `{"text":"a","fail":"panic"}`), call("get", "")})
	if diff := cmp.Diff([]string{"put failed: its handler panicked: boom", "a"}, texts(got)); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTrustedIdempotentCallsAreRetried(t *testing.T) {
	for _, c := range []struct {
		name, args string
		deadline   time.Duration
		runs       int32
	}{
		{"again", `{"fail":"lost"}`, time.Hour, 3},
		{"again", `{"sleep":1500}`, time.Hour, 3},
		{"again", `{"fail":"lost"}`, 10 * time.Millisecond, 1},
		{"again", `{"fail":"error"}`, time.Hour, 1},
		{"claim", `{"fail":"lost"}`, time.Hour, 1},
		{"put", `{"fail":"lost"}`, time.Hour, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := new(world)
			spec := contract.Spec{Claims: contract.Claims{Idempotent: contract.Yes}, Timeout: time.Second}
			d := w.dispatcher(t, allowAll, contract.Must(contract.Builtin("again", spec, w.handler(true, func(a arguments) string { nap(a); return "" }))))
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			_, err := d.Call(ctx, call(c.name, c.args))
			time.Sleep(time.Minute)
			if unknown := errors.Is(err, dispatch.ErrOutcomeUnknown); w.runs.Load() != c.runs || w.clashed.Load() || unknown == (c.args == `{"fail":"error"}`) {
				t.Errorf("%+v: %d runs, overlap %t, error %v", c, w.runs.Load(), w.clashed.Load(), err)
			}
		})
	}
}

func TestProviderDefinitions(t *testing.T) {
	d := new(world).dispatcher(t, allowAll, contract.Must(contract.Builtin("cart.add", contract.Spec{Description: "Adds."}, new(world).handler(true, nil)))).Only("cart.*")
	fields, schema := `"name":"`+d.Tools(t.Context())[0].Alias()+`","description":"Adds."`, `{"type":"object","properties":{}}`
	for want, got := range map[string][]json.RawMessage{
		`{"type":"function","function":{` + fields + `,"parameters":` + schema + `}}`:   d.OpenAITools(t.Context()),
		`{` + fields + `,"parameters":` + schema + `,"type":"function","strict":false}`: d.OpenAIResponsesTools(t.Context()),
		`{` + fields + `,"input_schema":` + schema + `}`:                                d.AnthropicTools(t.Context()),
	} {
		if len(got) != 1 || string(got[0]) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := d.ReadOnly().AnthropicTools(t.Context()); len(got) != 0 {
		t.Errorf("the fence lists %s", got)
	}
}
