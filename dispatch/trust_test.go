package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/trust"
	"github.com/toolgrade/toolgrade/provenance"
)

func declared(spec contract.Spec, h contract.Handler) contract.Tool {
	c, err := contract.New(spec)
	if err != nil {
		panic(err)
	}
	return contract.Bind(c, h)
}

// confined returns t as the foundry would if the kernel held it.
func confined(t contract.Tool) contract.Tool {
	type terms = trust.Terms[provenance.Provenance, contract.Risk]
	return trust.Seal.(func(contract.Tool, terms) contract.Tool)(t, terms{Confined: true})
}

func succeed(context.Context, json.RawMessage) (contract.Result, error) {
	return contract.Result{Text: "ok"}, nil
}

// records is an observer for calls that end one at a time.
type records []dispatch.Record

func (*records) Start(ctx context.Context, _ dispatch.Call) context.Context { return ctx }
func (l *records) End(_ context.Context, r dispatch.Record)                 { *l = append(*l, r) }
func (l *records) last() dispatch.Record                                    { return (*l)[len(*l)-1] }

func build(t testenv.Failer, c dispatch.Config) (*dispatch.Dispatcher, *records) {
	seen := new(records)
	c.Observers = append(c.Observers, seen)
	d, err := dispatch.New(c)
	testenv.OK(t, err)
	return d, seen
}

// A shop is a catalog with one server, which it starts for every lookup and listing.
type shop struct{ starts int }

var cartAdd = declared(contract.Spec{Name: "shop__cart.add", Server: "shop"}, succeed)

func (s *shop) Lookup(context.Context, string, bool) (contract.Tool, error) {
	s.starts++
	return cartAdd, nil
}

func (s *shop) Tools(_ context.Context, _ bool, wanted func(string) bool) []contract.Tool {
	if !wanted("shop") {
		return nil
	}
	s.starts++
	return []contract.Tool{cartAdd}
}

// denyRule is a gate that denies the names that match it.
type denyRule string

func (g denyRule) Decide(r gate.Request) gate.Decision {
	if text.Match(string(g), r.Tool.Name) {
		return gate.Decision{Reason: "a rule denies it"}
	}
	return gate.Decision{Effect: gate.Allow}
}

func (g denyRule) Screen(r gate.Request) (gate.Decision, bool) {
	return gate.Decision{Reason: "a rule denies it"}, toolname.Covers(string(g), r.Tool.Name)
}

func TestACallThatIsOutOfBoundsStartsNothing(t *testing.T) {
	for _, c := range []struct {
		gate    gate.Gate
		profile string
		says    string
	}{
		{denyRule("shop__*"), "*", "a rule denies it"},
		{allowAll, "mail__*", "outside the profile"},
		{nil, "*", "no policy"},
	} {
		catalog := new(shop)
		d, seen := build(t, dispatch.Config{Gate: c.gate, Catalog: catalog})
		d = d.Only(c.profile)
		for _, name := range []string{cartAdd.Contract().Name(), cartAdd.Contract().Alias()} {
			_, err := d.Call(t.Context(), call(name, ""))
			testenv.Says(t, err, c.says)
			q, err := d.Preview(t.Context(), call(name, ""))
			if err != nil || q.Decision.Effect != gate.Deny || q.Request.Tool.Name != name {
				t.Errorf("the preview of %s is %+v, %v", name, q, err)
			}
			turn := d.Turn(t.Context())
			turn.Offer(call(name, ""))
			testenv.Says(t, turn.Commit([]dispatch.Call{call(name, "")})[0].Err, c.says)
		}
		if listed := d.Tools(t.Context()); len(listed) > 0 || catalog.starts > 0 || seen.last().Outcome != "refused" {
			t.Errorf("%s: %d starts, listed %v, recorded as %s", c.says, catalog.starts, listed, seen.last().Outcome)
		}
	}
}

func TestAnAliasReachesAToolInTheProfile(t *testing.T) {
	d, _ := build(t, dispatch.Config{Gate: denyRule("shop__cart_*"), Catalog: new(shop)})
	d = d.Only("shop__cart.*")
	_, err := d.Call(t.Context(), call(d.Tools(t.Context())[0].Alias(), ""))
	testenv.OK(t, err)
}

func TestAReadOnlyToolRunsNothingElse(t *testing.T) {
	w := new(world)
	second := w.dispatcher(t, allowAll)
	for _, inner := range w.tools() {
		for road, run := range map[string]contract.Handler{
			"Tool.Run": inner.Run,
			"a second dispatcher": func(ctx context.Context, _ json.RawMessage) (contract.Result, error) {
				return second.Call(context.WithoutCancel(ctx), call(inner.Contract().Name(), ""))
			},
		} {
			var innerErr error
			outer := contract.Must(contract.Builtin("outer", readOnly, func(ctx context.Context, args json.RawMessage) (contract.Result, error) {
				_, innerErr = run(ctx, args)
				return contract.Result{}, nil
			}))
			d, _ := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{outer}})
			before := w.runs.Load()
			_, err := d.Call(t.Context(), call("outer", ""))
			testenv.OK(t, err)
			may := inner.Contract().TrustedReadOnly()
			if ran := w.runs.Load() > before; ran != may || errors.Is(innerErr, dispatch.ErrRefused) == may {
				t.Errorf("%s by %s: ran %t, error %v", inner.Contract(), road, ran, innerErr)
			}
		}
	}
}

func TestAHandlerThatRanIsNeverRecordedAsRefused(t *testing.T) {
	for _, passedOn := range []error{contract.ErrWithheld, dispatch.ErrRefused, dispatch.ErrInvalidArgs, contract.ErrUnknownTool} {
		for cause, want := range map[error]string{errors.ErrUnsupported: "failed", contract.ErrLost: "unknown"} {
			fail := func(context.Context, json.RawMessage) (contract.Result, error) {
				return contract.Result{}, fmt.Errorf("%w: %w", cause, passedOn)
			}
			for _, tool := range []contract.Tool{contract.Must(contract.Builtin("x", contract.Spec{}, fail)), declared(contract.Spec{Name: "x"}, fail)} {
				d, seen := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{tool}})
				_, err := d.Call(t.Context(), call("x", ""))
				if r := seen.last(); r.Outcome != want || r.Attempts != 1 || errors.Is(err, passedOn) || !errors.Is(err, cause) {
					t.Errorf("%v: recorded as %s, with %d attempts", err, r.Outcome, r.Attempts)
				}
			}
		}
	}
}

func TestAGrantNeverAnswersRequiresApproval(t *testing.T) {
	careful := declared(contract.Spec{Name: "careful", Claims: contract.Claims{RequiresApproval: true}}, succeed)
	for _, g := range []gate.Gate{yesGate, gate.Basic{Default: gate.Ask}} {
		d, _ := build(t, dispatch.Config{Gate: g, Tools: []contract.Tool{careful}, Grants: grantAll{}})
		_, err := d.Call(t.Context(), call("careful", ""))
		testenv.Says(t, err, "no one to ask", "no grant")
	}
}

func TestRefusedWritesReachTheRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused := []string{"write /etc/x"}
		for name, c := range map[string]struct {
			spec  contract.Spec
			err   error
			times int
		}{
			"success":       {times: 1},
			"failure":       {err: contract.ErrWriteRefused, times: 1},
			"output schema": {spec: contract.Spec{Output: json.RawMessage(`{"type":"object"}`)}, times: 1},
			"retries":       {spec: contract.Spec{Claims: contract.Claims{Idempotent: contract.Yes}}, err: contract.ErrLost, times: 3},
		} {
			d, seen := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{
				contract.Must(contract.Builtin("x", c.spec, func(context.Context, json.RawMessage) (contract.Result, error) {
					return contract.Result{Refused: refused}, c.err
				})),
			}})
			result, _ := d.Call(t.Context(), call("x", ""))
			if want := slices.Repeat(refused, c.times); !cmp.Equal(seen.last().Refused, want) || !cmp.Equal(result.Refused, want) {
				t.Errorf("%s: recorded %q, returned %q", name, seen.last().Refused, result.Refused)
			}
		}

		killed := confined(declared(contract.Spec{Name: "x"}, func(ctx context.Context, _ json.RawMessage) (contract.Result, error) {
			<-ctx.Done()
			time.Sleep(10 * time.Millisecond)
			return contract.Result{Refused: refused}, ctx.Err()
		}))
		d, seen := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{killed}})
		_, err := d.Call(t.Context(), call("x", ""))
		testenv.Says(t, err, "timed out")
		if !cmp.Equal(seen.last().Refused, refused) {
			t.Errorf("after a timeout: recorded %q", seen.last().Refused)
		}
	})
}

func TestFencedFollowsTheGate(t *testing.T) {
	g := gate.Basic{Default: gate.Allow, Principals: map[string]gate.Limits{"a": {}}}
	d, _ := build(t, dispatch.Config{Gate: g})
	a := d.As("a")
	before := a.Fenced()
	g.Principals["a"] = gate.Limits{ReadOnly: true}
	if got := []bool{before, a.Fenced(), d.Fenced(), d.ReadOnly().Fenced()}; !cmp.Equal(got, []bool{false, true, false, true}) {
		t.Errorf("fenced: %v", got)
	}
}
