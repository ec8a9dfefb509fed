package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

var twoMails = sessionRule("deny", "mail", `session.calls("mail") >= 2`)

func counting(answer dispatch.Answer, asked *int) dispatch.Approver {
	return dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		*asked++
		return answer, nil
	})
}

func errOf(d *dispatch.Dispatcher, name string) error { return oneByOne(d, call(name, ""))[0].Err }

func TestOneIDIsOneSession(t *testing.T) {
	asked := 0
	config := dispatch.Config{Sessions: new(sessions.Memory), Approver: counting(dispatch.ForSession, &asked)}
	rules := twoMails + sessionRule("ask", "clock", "true") + sessionRule("deny", "web", "session.private")
	replicas := []*desk{newDesk(t, rules, config), newDesk(t, rules, config)}
	for i := range 10 {
		d := replicas[i%2]
		testenv.OK(t, errOf(d.Session("conv-1"), "clock"))
		if err := errOf(d.Session("conv-1"), "mail"); (err == nil) != (i < 2) {
			t.Errorf("mail %d: %v", i, err)
		}
	}
	testenv.Says(t, errOf(replicas[0].Session("conv-1"), "web"), "refused")
	testenv.OK(t, errOf(replicas[0].Session("conv-2"), "web"))
	if asked != 1 {
		t.Errorf("an answer for the session was asked for %d times", asked)
	}

	alone := newDesk(t, twoMails, dispatch.Config{})
	for range 10 {
		_ = errOf(alone.Session("conv-1"), "mail")
	}
	if len(alone.ran) != 2 {
		t.Errorf("with the default store, %d mails were sent", len(alone.ran))
	}
}

func TestProjectsShareNoSession(t *testing.T) {
	store := new(sessions.Memory)
	for _, c := range [][2]string{{"a", "bc"}, {"b", "bc"}, {"ab", "c"}, {"", "abc"}} {
		d := newDesk(t, twoMails, dispatch.Config{Sessions: store, Project: c[0]})
		testenv.OK(t, errOf(d.Session(c[1]), "mail"))
		testenv.OK(t, errOf(d.Session(c[1]), "mail"))
		testenv.OK(t, d.EndSession(t.Context(), c[1]))
	}
}

func TestForgettingLoosensNoRule(t *testing.T) {
	for name, forget := range map[string]func(d *desk){
		"ended":   func(d *desk) { testenv.OK(t, d.EndSession(t.Context(), "conv-1")) },
		"evicted": func(d *desk) { testenv.OK(t, errOf(d.Session("conv-2"), "notes")) },
	} {
		asked := 0
		config := dispatch.Config{Sessions: &sessions.Memory{MaxBytes: 1}, Approver: counting(dispatch.ForSession, &asked)}
		d := newDesk(t, twoMails+sessionRule("ask", "clock", "true"), config)
		view := d.Session("conv-1")
		testenv.OK(t, errOf(view, "clock"))
		forget(d)
		testenv.Says(t, errOf(view, "mail"), "refused", "unknown")
		testenv.Says(t, errOf(d.Session("conv-1"), "mail"), "refused", "unknown")
		testenv.OK(t, errOf(view, "notes"))
		testenv.OK(t, errOf(view, "clock"))
		if asked != 2 {
			t.Errorf("%s: the answer outlasted its session", name)
		}
	}
}

// knownOnly refuses an unknown session, and never looks into a history.
type knownOnly struct{}

func (knownOnly) Decide(r gate.Request) gate.Decision {
	if r.Session == nil {
		return gate.Decision{Reason: "it is over"}
	}
	return gate.Decision{Effect: gate.Allow}
}

func TestAGateSeesThatASessionIsUnknownWithoutLookingIntoIt(t *testing.T) {
	d := newDesk(t, "", dispatch.Config{})
	view := d.Session("conv-1").Under(knownOnly{})
	testenv.OK(t, d.EndSession(t.Context(), "conv-1"))
	turn := view.Turn(t.Context())
	if turn.Offer(call("notes", "")) {
		t.Error("the call started early")
	}
	testenv.Says(t, turn.Commit([]dispatch.Call{call("notes", "")})[0].Err, "it is over")
}

func TestAGateSeesTheRealSessionHoweverItReadsIt(t *testing.T) {
	for name, hasCalls := range map[string]func(*gate.History) bool{
		"Uses": func(h *gate.History) bool { return len(slices.Collect(h.Uses())) > 0 },
		"With": func(h *gate.History) bool {
			return len(slices.Collect(h.With("", gate.Labels{}, time.Time{}).Uses())) > 1
		},
		"Traced": func(h *gate.History) bool { return len(slices.Collect(h.Traced(new(atomic.Bool)).Uses())) > 0 },
		"MarshalBinary": func(h *gate.History) bool {
			data, _ := h.MarshalBinary()
			return len(data) > 1
		},
	} {
		view := newDesk(t, "", dispatch.Config{}).Session("conv-1").Under(gate.Func(func(r gate.Request) gate.Decision {
			if hasCalls(r.Session) {
				return gate.Decision{Reason: "one is enough"}
			}
			return gate.Decision{Effect: gate.Allow}
		}))
		if first, second := errOf(view, "notes"), errOf(view, "notes"); first != nil || second == nil {
			t.Errorf("%s: the calls return %v and %v", name, first, second)
		}
	}
}

// A watchedStore notes each method that is called, and fails with what fault returns for it.
type watchedStore struct {
	sessions.Memory
	fault func(ctx context.Context, method string) error

	mu      sync.Mutex
	methods []string
}

func (s *watchedStore) note(ctx context.Context, method string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.methods = append(s.methods, method)
	if s.fault == nil {
		return nil
	}
	return s.fault(ctx, method)
}

func (s *watchedStore) Load(ctx context.Context, id sessions.ID) (sessions.State, error) {
	if err := s.note(ctx, "Load"); err != nil {
		return sessions.State{History: new(gate.History)}, err
	}
	return s.Memory.Load(ctx, id)
}

func (s *watchedStore) Add(ctx context.Context, id sessions.ID, c sessions.Call) (sessions.State, error) {
	if err := s.note(ctx, "Add"); err != nil {
		return sessions.State{History: new(gate.History)}, err
	}
	return s.Memory.Add(ctx, id, c)
}

func (s *watchedStore) AddIf(ctx context.Context, id sessions.ID, decide func(sessions.State) *sessions.Call) error {
	if err := s.note(ctx, "AddIf"); err != nil {
		decide(sessions.State{History: new(gate.History)}) // as when the commit fails
		return err
	}
	return s.Memory.AddIf(ctx, id, decide)
}

func (s *watchedStore) Put(ctx context.Context, id sessions.ID, key sessions.Key) error {
	if err := s.note(ctx, "Put"); err != nil {
		return err
	}
	return s.Memory.Put(ctx, id, key)
}

// storeCases are the ways in which a call goes to the store.
var storeCases = []struct {
	tool    string
	methods string
}{
	{"notes", "Add"},
	{"mail", "AddIf"},
	{"clock", "Load Put Add"},
}

func newStoreDesk(t *testing.T, store sessions.Store) *desk {
	rules := twoMails + sessionRule("ask", "clock", "true") + sessionRule("deny", "web", "true")
	return newDesk(t, rules, dispatch.Config{Sessions: store, Approver: counting(dispatch.ForSession, new(int))})
}

func TestACallGoesToTheStoreOnlyAsItMust(t *testing.T) {
	store := new(watchedStore)
	view := newStoreDesk(t, store).Session("conv-1")
	expect := func(what, want string) {
		t.Helper()
		if got := strings.Join(store.methods, " "); got != want {
			t.Errorf("%s: %q, and not %q", what, got, want)
		}
		store.methods = nil
	}
	for _, c := range storeCases {
		testenv.OK(t, errOf(view, c.tool))
		expect(c.tool, c.methods)
	}
	testenv.OK(t, errOf(view, "clock"))
	expect("a call with an answer for the session", "Load Add")
	testenv.Says(t, errOf(view, "web"), "refused")
	expect("a call that no session could make", "")
	turn := view.Turn(t.Context())
	if !turn.Offer(call("notes", "")) {
		t.Error("the read did not start early")
	}
	testenv.OK(t, turn.Commit([]dispatch.Call{call("notes", "")})[0].Err)
	expect("an early read", "Add")
}

func TestAFailureOfTheStoreDenies(t *testing.T) {
	down := errors.New("no room")
	for _, c := range storeCases {
		for failing := range strings.FieldsSeq(c.methods) {
			d := newStoreDesk(t, &watchedStore{fault: func(_ context.Context, method string) error {
				if method == failing {
					return down
				}
				return nil
			}})
			err := errOf(d.Session("conv-1"), c.tool)
			if !errors.Is(err, dispatch.ErrRefused) || !errors.Is(err, down) || len(d.ran) > 0 {
				t.Errorf("when %s fails, %s runs %d times and returns %v", failing, c.tool, len(d.ran), err)
			}
		}
	}

	view := newStoreDesk(t, &watchedStore{fault: func(context.Context, string) error { return down }}).Session("conv-1")
	q, err := view.Preview(t.Context(), call("notes", ""))
	testenv.OK(t, err)
	for _, d := range []gate.Decision{q.Decision, view.Suppose(t.Context(), q.Request.Tool, nil)} {
		if d.Effect != gate.Deny || !strings.Contains(d.Reason, "no room") {
			t.Errorf("with no store, the answer is %v", d)
		}
	}
	testenv.Says(t, view.Count(t.Context(), q.Request.Tool), "refused", "no room")
}

func TestACallDoesNotOutwaitItsContextInTheStore(t *testing.T) {
	for _, c := range storeCases {
		ctx, cancel := context.WithCancel(t.Context())
		d := newStoreDesk(t, &watchedStore{fault: func(ctx context.Context, _ string) error {
			cancel()
			<-ctx.Done()
			return ctx.Err()
		}})
		if _, err := d.Session("conv-1").Call(ctx, call(c.tool, "")); !errors.Is(err, context.Canceled) || len(d.ran) > 0 {
			t.Errorf("%s: %v", c.tool, err)
		}
	}
}

func TestASubAgentSpendsItsParentsBudget(t *testing.T) {
	var d *desk
	agent := contract.Must(contract.Func("agent", contract.Spec{Delegates: true}, func(ctx context.Context, _ struct{}) (string, error) {
		_, err := d.Session("its own").Call(ctx, call("mail", ""))
		return "", err
	}))
	d = newDesk(t, twoMails, dispatch.Config{Tools: []contract.Tool{agent}})
	var sent []bool
	for _, tool := range []string{"agent", "mail", "agent"} {
		sent = append(sent, errOf(d.Session("conv-1"), tool) == nil)
	}
	if !slices.Equal(sent, []bool{true, true, false}) {
		t.Errorf("sent: %v", sent)
	}
}

func TestAHundredThousandIdleSessionsTakeUnder100MB(t *testing.T) {
	testenv.Sequential(t)
	if testing.Short() {
		t.Skip("it makes 300,000 calls")
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	d := newDesk(t, "", dispatch.Config{})
	before := heap()
	for i := range 100_000 {
		for _, name := range []string{"notes", "web", "mail"} {
			_ = d.Session(fmt.Sprint("conv-", i)).Count(t.Context(), gate.Tool{Name: name})
		}
	}
	held := heap() - before
	q, err := d.Session("conv-0").Preview(t.Context(), call("notes", ""))
	testenv.OK(t, err)
	if tools := len(slices.Collect(q.Request.Session.Uses())); held >= 100e6 || tools != 3 {
		t.Errorf("they take %d bytes, and the first knows of %d tools", held, tools)
	}
}
