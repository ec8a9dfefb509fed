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

var (
	askAll = gate.Basic{Default: gate.Ask, Principals: map[string]gate.Limits{"a": {}}}
	sleep  = contract.Must(contract.Func("sleep", contract.Spec{}, func(_ context.Context, a arguments) (string, error) {
		nap(a)
		return "", nil
	}))
)

// timed returns how long a call that must succeed takes.
func timed(t *testing.T, d *dispatch.Dispatcher, c dispatch.Call) time.Duration {
	t.Helper()
	start := time.Now()
	_, err := d.Call(t.Context(), c)
	testenv.OK(t, err)
	return time.Since(start)
}

func TestSessionsShareABarrierUnlessIsolated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, err := dispatch.New(dispatch.Config{Gate: allowAll, Tools: []contract.Tool{sleep}})
		testenv.OK(t, err)
		tenant := d.Isolated()
		for name, c := range map[string]struct {
			first, second *dispatch.Dispatcher
			waits         time.Duration
		}{
			"two sessions":           {d.Session("1"), d.Session("2"), time.Second},
			"two tenants":            {tenant.Session("1"), d.Isolated().Session("2"), 0},
			"a tenant and the rest":  {tenant, d, 0},
			"two sessions of tenant": {tenant.Session("1"), tenant.Session("2"), time.Second},
		} {
			go c.first.Call(t.Context(), call("sleep", `{"sleep":1000}`)) //nolint:errcheck // it only holds the barrier
			synctest.Wait()
			if waited := timed(t, c.second, call("sleep", "")); waited != c.waits {
				t.Errorf("%s: the second waited %v", name, waited)
			}
			time.Sleep(time.Minute)
		}
	})
}

func TestASessionCannotBeLeft(t *testing.T) {
	var root *dispatch.Dispatcher
	root, seen := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{sleep,
		contract.Must(contract.Builtin("outer", contract.Spec{}, func(ctx context.Context, _ json.RawMessage) (contract.Result, error) {
			return root.Session("fresh").Call(ctx, call("sleep", ""))
		})),
	}})
	timed(t, root.Isolated().Session("run").Session("other"), call("outer", ""))
	if got := (*seen)[0].Session + " " + (*seen)[1].Session; got != "run run" {
		t.Errorf("the records are of the sessions %s", got)
	}
	if a, b := root.Session("").SessionID(), root.Session("").SessionID(); a == b || root.SessionID() != "" {
		t.Errorf("sessions with no id are %q and %q", a, b)
	}
}

type keptGrants struct {
	names map[string]bool
	err   error
}

func (g keptGrants) Granted(c contract.ToolContract, _ gate.Request) bool { return g.names[c.Name()] }

func (g keptGrants) Keep(_ context.Context, q dispatch.Question) error {
	g.names[q.Contract.Name()] = g.err == nil
	return g.err
}

func TestHowLongAnAnswerLasts(t *testing.T) {
	careful := declared(contract.Spec{Name: "careful", Claims: contract.Claims{RequiresApproval: true}}, succeed)
	for _, c := range []struct {
		tool   string
		answer dispatch.Answer
		asked  string // for the first call, a second, one in plan mode, one by a principal, and one in another session
	}{
		{"sleep", dispatch.Once, "yyyyy"},
		{"sleep", dispatch.ForSession, "y-yyy"},
		{"sleep", dispatch.Always, "y----"},
		{"careful", dispatch.ForSession, "yyyyy"},
		{"careful", dispatch.Always, "yyyyy"},
	} {
		var asked []byte
		grants := keptGrants{names: map[string]bool{}}
		d, _ := build(t, dispatch.Config{Gate: askAll, Tools: []contract.Tool{sleep, careful}, Grants: grants,
			Approver: dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
				asked[len(asked)-1] = 'y'
				return c.answer, nil
			})})
		s := d.Session("")
		for _, view := range []*dispatch.Dispatcher{s, s, s.InMode(gate.Plan), s.As("a"), d.Session("another")} {
			asked = append(asked, '-')
			timed(t, view, call(c.tool, ""))
		}
		if string(asked) != c.asked || grants.names["careful"] {
			t.Errorf("%+v: asked %s, granted %v", c, asked, grants.names)
		}
	}
}

func TestAnswersThatRefuse(t *testing.T) {
	for answer, says := range map[dispatch.Answer]string{dispatch.No: "said no", "": "said no", "yes": "said no", dispatch.Always: "disk full"} {
		d, _ := build(t, dispatch.Config{Gate: askAll, Tools: []contract.Tool{sleep}, Grants: keptGrants{map[string]bool{}, errors.New("disk full")},
			Approver: dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) { return answer, nil })})
		_, err := d.Call(t.Context(), call("sleep", ""))
		testenv.Says(t, err, says)
	}
}

func TestToolsComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(world)
		d := w.dispatcher(t, allowAll)
		session := d.Session("")
		testenv.Says(t, d.Add(sleep, w.tools()[0]), "two tools")
		testenv.OK(t, d.Add(sleep))
		go session.Call(t.Context(), call("sleep", `{"sleep":1000}`)) //nolint:errcheck // it only holds the barrier
		synctest.Wait()
		time.AfterFunc(time.Millisecond, func() { testenv.OK(t, d.Remove("put", "sleep")) })
		_, err := session.Call(t.Context(), call("put", ""))
		testenv.Says(t, err, "removed")
		testenv.Says(t, d.Remove("get", "put"), "unknown tool")
		var names []string
		for _, c := range session.Tools(t.Context()) {
			names = append(names, c.Name())
		}
		if !cmp.Equal(names, []string{"claim", "drop", "get"}) {
			t.Errorf("left: %q", names)
		}
	})
}
