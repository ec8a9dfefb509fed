package dispatch_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A task is the arguments of a tool that thinks, and then calls another with the same ones.
type task struct {
	Think int      `json:"think,omitempty"` // in seconds
	Calls []string `json:"calls"`           // the first is the next tool, which gets the rest
	Text  string   `json:"text,omitempty"`
	Sleep int      `json:"sleep,omitempty"`
}

func perform(ctx context.Context, a task) (string, error) {
	time.Sleep(time.Duration(a.Think) * time.Second)
	next := a.Calls[0]
	a.Calls = a.Calls[1:]
	args, _ := json.Marshal(a)
	result, err := dispatch.From(ctx).Call(ctx, dispatch.Call{Name: next, Args: args})
	return result.Text, err
}

var (
	agent  = contract.Must(contract.Func("agent", contract.Spec{Delegates: true}, perform))
	writer = contract.Must(contract.Func("writer", contract.Spec{}, perform))
)

func TestSubAgentsRunSideBySideAndTheirWritesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(world)
		d := w.dispatcher(t, allowAll, agent)
		work := call("agent", `{"think":1200,"calls":["put"],"text":"x","sleep":1000}`)
		time.AfterFunc(time.Minute, func() {
			if waited := timed(t, d, call("drop", "")); waited > 0 {
				t.Errorf("a write waited %v for sub-agents that only thought", waited)
			}
		})
		start := time.Now()
		got := texts(d.Batch(t.Context(), []dispatch.Call{call("get", `{"sleep":1000}`), work, work, work, call("get", "")}))
		if took := time.Since(start); took != 1204*time.Second || got[0] != "" || got[4] != "xxx" || w.clashed.Load() {
			t.Errorf("after %v: %q, overlap %t", took, got, w.clashed.Load())
		}
	})
}

func TestASubAgentIsGoverned(t *testing.T) {
	rebound := contract.Bind(contract.Must(contract.Func("rebound", contract.Spec{Delegates: true, Timeout: time.Hour}, perform)).Contract(), succeed)
	if c := rebound.Contract(); c.Delegates() || c.Timeout() != 10*time.Minute {
		t.Errorf("a Declared contract delegates: %t, for %v", c.Delegates(), c.Timeout())
	}
	_, err := contract.New(contract.Spec{Name: "x", Delegates: true})
	testenv.Says(t, err, "only a built-in")

	reader := contract.Must(contract.Func("reader", contract.Spec{Delegates: true, Claims: readOnly.Claims}, perform))
	d := new(world).dispatcher(t, gate.Ceiling(contract.High), agent, writer, reader)
	for _, c := range []struct {
		view             *dispatch.Dispatcher
		name, args, says string
	}{
		{d, "agent", `{"calls":["drop"]}`, "ceiling"},
		{d.Only("agent"), "agent", `{"calls":["get"]}`, "profile"},
		{d.ReadOnly(), "agent", `{"calls":["get"]}`, "fence"},
		{d, "reader", `{"calls":["put"]}`, "fence"},
		{d.ReadOnly(), "reader", `{"calls":["get"]}`, ""},
		{d.Isolated(), "writer", `{"calls":["agent","writer","agent","put"]}`, ""},
	} {
		_, err := c.view.Call(t.Context(), call(c.name, c.args))
		if c.says == "" {
			testenv.OK(t, err)
		} else {
			testenv.Says(t, err, c.says)
		}
	}
	turn := d.Turn(t.Context())
	defer turn.Close()
	if turn.Offer(call("reader", `{"calls":["get"]}`)) {
		t.Error("a sub-agent started early")
	}
}

func TestAPersonsTimeCountsAgainstNoTimeout(t *testing.T) {
	asksAboutPut := gate.Func(func(r gate.Request) gate.Decision {
		if r.Tool.Name == "put" {
			return gate.Decision{Effect: gate.Ask}
		}
		return gate.Decision{Effect: gate.Allow}
	})
	for _, outer := range []string{"agent", "writer"} {
		synctest.Test(t, func(t *testing.T) {
			d := new(world).dispatcher(t, asksAboutPut, agent, writer)
			slow := d.WithApprover(dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
				if outer == "agent" {
					timed(t, d, call("drop", "")) // a sub-agent's question holds up no one
				}
				time.Sleep(48 * time.Hour)
				return dispatch.Once, nil
			}))
			timed(t, slow, call(outer, `{"calls":["agent","put"]}`))
		})
	}
}
