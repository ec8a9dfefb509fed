package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestOnlyTrustedReadsOverlap(t *testing.T) {
	for name, want := range map[string]int32{"get": 16, "claim": 1, "put": 1} {
		synctest.Test(t, func(t *testing.T) {
			w := new(world)
			w.dispatcher(t, allowAll).Batch(t.Context(), slices.Repeat([]dispatch.Call{call(name, `{"sleep":50}`)}, 16))
			if got := w.most.Load(); got != want || w.runs.Load() != 16 {
				t.Errorf("%d of %d calls of %s ran at once, want %d", got, w.runs.Load(), name, want)
			}
		})
	}
}

func TestBatchKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{value: "old"}
		got := w.dispatcher(t, gate.Ceiling(contract.High)).Batch(t.Context(), []dispatch.Call{
			call("get", `{"sleep":90}`), call("put", `{"text":"+a","sleep":50}`), call("drop", `{"text":"!"}`), call("put", `{"text":"+b"}`), call("get", ""),
		})
		if !errors.Is(got[2].Err, dispatch.ErrRefused) {
			t.Errorf("drop: %v", got[2].Err)
		}
		if diff := cmp.Diff([]string{"old", "ok", "ok", "old+a+b"}, texts(slices.Delete(got, 2, 3))); diff != "" {
			t.Error(diff)
		}
	})
}

func TestReadsDoNotStarveAWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(world)
		d := w.dispatcher(t, allowAll)
		var readers sync.WaitGroup
		for i := range 4 {
			readers.Go(func() {
				time.Sleep(time.Duration(i) * 3 * time.Millisecond)
				for range 100 {
					if r, _ := d.Call(t.Context(), call("get", `{"sleep":10}`)); r.Text != "" {
						return
					}
				}
				t.Error("a hundred reads went ahead of the write")
			})
		}
		time.Sleep(25 * time.Millisecond)
		_, err := d.Call(t.Context(), call("put", `{"text":"x"}`))
		readers.Wait()
		if err != nil || w.clashed.Load() {
			t.Errorf("error %v, overlap %t", err, w.clashed.Load())
		}
	})
}

func TestBarrierOutlastsATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(world)
		d := w.dispatcher(t, allowAll)
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		start := time.Now()
		_, err := d.Call(ctx, call("put", `{"text":"late","sleep":5000}`))
		if !errors.Is(err, dispatch.ErrOutcomeUnknown) || time.Since(start) != 200*time.Millisecond {
			t.Fatalf("after %v: %v", time.Since(start), err)
		}
		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = d.Call(hurried, call("get", ""))
		testenv.Says(t, err, "did not start")
		if !errors.Is(err, dispatch.ErrNotStarted) {
			t.Errorf("it has no kind: %v", err)
		}
		if r, err := d.Call(t.Context(), call("get", "")); err != nil || r.Text != "late" || w.clashed.Load() {
			t.Errorf("a read behind the write got %q, %v", r.Text, err)
		}
	})
}

func TestAQuestionBlocksNoReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(world)
		answer := make(chan bool)
		d := w.dispatcher(t, gate.Basic{Default: gate.Ask}).WithApprover(dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) { return once(<-answer), nil }))
		go d.Call(t.Context(), call("put", `{"text":"x"}`)) //nolint:errcheck // its effect is checked
		synctest.Wait()
		_, err := d.Call(t.Context(), call("get", ""))
		testenv.OK(t, err)
		answer <- true
		synctest.Wait()
		if w.value != "x" {
			t.Error("the approved call did not run")
		}
	})
}

func TestAWaitingCallIsDecidedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(world)
		closing := time.Now().Add(time.Second)
		d := w.dispatcher(t, gate.Func(func(r gate.Request) gate.Decision {
			if time.Now().After(closing) {
				return gate.Decision{Reason: "closed"}
			}
			return allowAll.Decide(r)
		}))
		go d.Call(t.Context(), call("get", `{"sleep":2000}`)) //nolint:errcheck // it only holds the barrier
		synctest.Wait()
		_, err := d.Call(t.Context(), call("put", `{"text":"x"}`))
		testenv.Says(t, err, "closed")
	})
}

func TestNestedCalls(t *testing.T) {
	inner := func(ctx context.Context, args json.RawMessage) (contract.Result, error) {
		var next struct{ Name, Context string }
		if err := json.Unmarshal(args, &next); err != nil {
			return contract.Result{}, err
		}
		d := dispatch.From(ctx)
		if next.Context == "other" {
			ctx = context.Background()
		}
		return d.Call(ctx, dispatch.Call{Name: next.Name, Args: args})
	}
	tools := []contract.Tool{contract.Must(contract.Builtin("writer", contract.Spec{}, inner)), contract.Must(contract.Builtin("reader", readOnly, inner))}
	for _, c := range []struct{ outer, args, says string }{
		{"writer", `{"Name":"get"}`, ""},
		{"writer", `{"Name":"put"}`, ""},
		{"reader", `{"Name":"get"}`, ""},
		{"reader", `{"Name":"put"}`, "fence"},
		{"reader", `{"Name":"claim"}`, "fence"},
		{"writer", `{"Name":"drop"}`, "ceiling"},
		{"writer", `{"Name":"writer"}`, "limit of 16 levels"},
		{"writer", `{"Name":"put","Context":"other"}`, "timed out"},
	} {
		synctest.Test(t, func(t *testing.T) {
			d := new(world).dispatcher(t, gate.Ceiling(contract.High), tools...)
			if _, err := d.Call(t.Context(), call(c.outer, c.args)); c.says == "" {
				testenv.OK(t, err)
			} else {
				testenv.Says(t, err, c.says)
			}
			time.Sleep(2 * time.Minute)
			_, err := d.Call(t.Context(), call("put", ""))
			testenv.OK(t, err)
		})
	}
}
