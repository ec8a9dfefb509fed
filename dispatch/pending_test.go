package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

var later = dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
	return dispatch.Later, nil
})

// askMarked asks about each call whose arguments have the word "ask".
const askMarked = "default = 'allow'\n[principals.'*']\n[[rule]]\neffect = 'ask'\ntools = ['*']\nwhen = 'has(args.ask)'\n"

// A fleet is dispatchers that share their sessions, and note together what ran and what is on record.
type fleet struct {
	t        testenv.Failer
	sessions sessions.Store

	mu      sync.Mutex
	ran     []string
	records []dispatch.Record
}

func newFleet(t testenv.Failer) *fleet { return &fleet{t: t, sessions: new(sessions.Memory)} }

func (f *fleet) Start(ctx context.Context, _ dispatch.Call) context.Context { return ctx }

func (f *fleet) End(_ context.Context, r dispatch.Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.records = append(f.records, r)
}

func (f *fleet) handler(name string) contract.Handler {
	return func(_ context.Context, args json.RawMessage) (contract.Result, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.ran = append(f.ran, name)
		return contract.Result{Text: name + " " + string(args)}, nil
	}
}

// replica returns a new dispatcher, whose approver says "later". It has the writers deploy and mail,
// the read get, and the sub-agent helper. Each change is made to its config.
func (f *fleet) replica(rules string, changes ...func(*dispatch.Config)) *dispatch.Dispatcher {
	g, err := policy.Parse(".", "policy.toml", []byte(rules))
	testenv.OK(f.t, err)
	config := dispatch.Config{
		Gate: g, Approver: later, Observers: []dispatch.Observer{f}, Sessions: f.sessions,
		Tools: []contract.Tool{
			contract.Must(contract.Builtin("deploy", contract.Spec{}, f.handler("deploy"))),
			contract.Must(contract.Builtin("mail", contract.Spec{}, f.handler("mail"))),
			contract.Must(contract.Builtin("get", readOnly, f.handler("get"))),
			contract.Must(contract.Builtin("helper", contract.Spec{Delegates: true}, f.handler("helper"))),
		},
	}
	for _, change := range changes {
		change(&config)
	}
	d, err := dispatch.New(config)
	testenv.OK(f.t, err)
	return d
}

func with(tools ...contract.Tool) func(*dispatch.Config) {
	return func(c *dispatch.Config) { c.Tools = append(c.Tools, tools...) }
}

// wants checks what has run, and each record's tool and outcome.
func (f *fleet) wants(ran, records string) {
	f.t.Helper()
	var got []string
	for _, r := range f.records {
		got = append(got, r.Call.Name+" "+r.Outcome)
	}
	if strings.Join(f.ran, " ") != ran || strings.Join(got, ", ") != records {
		f.t.Fatalf("these ran: %q; and these are on record: %q", f.ran, got)
	}
}

// stored returns the pending question as a host gets it back from a store that respells JSON.
func stored(t testenv.Failer, outcomes ...dispatch.Outcome) *dispatch.Pending {
	t.Helper()
	p := dispatch.PendingOf(outcomes...)
	if p == nil {
		t.Fatalf("nothing is pending: %q", texts(outcomes))
	}
	data, err := json.Marshal(p)
	testenv.OK(t, err)
	var loose any
	testenv.OK(t, json.Unmarshal(data, &loose))
	data, err = json.MarshalIndent(loose, "", " ")
	testenv.OK(t, err)
	back := new(dispatch.Pending)
	testenv.OK(t, json.Unmarshal(data, back))
	return back
}

func resume(t testenv.Failer, d *dispatch.Dispatcher, p *dispatch.Pending, answer dispatch.Answer) []dispatch.Outcome {
	t.Helper()
	outcomes, err := d.Resume(context.Background(), p, answer, "ann")
	testenv.OK(t, err)
	return outcomes
}

const asks = `{"ask":1}`

// deployAndMail leaves the question about deploy pending in the session "s".
func (f *fleet) deployAndMail() *dispatch.Pending {
	calls := []dispatch.Call{call("deploy", asks), call("mail", "")}
	return stored(f.t, f.replica(askMarked).Session("s").Batch(context.Background(), calls)...)
}

func TestABatchWaitsAndIsResumedElsewhere(t *testing.T) {
	f := newFleet(t)
	const exact = `{"ask": 1.0, "n": 9007199254740993}`
	calls := []dispatch.Call{call("mail", ""), {ID: "c2", Name: "deploy", Args: []byte(exact)}, call("mail", "{\xff")}
	outcomes := f.replica(askMarked).Session("s").Batch(t.Context(), calls)
	f.wants("mail", "mail ok, deploy pending")
	for _, o := range outcomes[1:] {
		if !errors.Is(o.Err, dispatch.ErrPending) || errors.Is(o.Err, dispatch.ErrRefused) {
			t.Errorf("one that waits has the error %v", o.Err)
		}
	}
	p := stored(t, outcomes...)
	if q := p.Question(); q.CallID != "c2" || q.Contract.Name() != "deploy" || string(q.Request.Args) != exact || !q.CanWait {
		t.Errorf("the question is %+v", q)
	}
	if len(p.Calls()) != 3 || p.Calls()[1].ID != "c2" || len(p.Done()) != 1 {
		t.Errorf("it has the calls %q, of which %d are done", p.Calls(), len(p.Done()))
	}
	copy(p.Calls()[1].Args, "spoilt")

	outcomes = resume(t, f.replica(askMarked).Session("s"), p, dispatch.Once)
	f.wants("mail deploy", "mail ok, deploy pending, deploy ok, mail invalid")
	if got := texts(outcomes); got[0] != "mail {}" || got[1] != "deploy "+exact {
		t.Errorf("the results are %q", got)
	}
	if asked, ran := f.records[1], f.records[2]; asked.Ref != ran.Ref || asked.AnsweredBy != "" || ran.AnsweredBy != "ann" {
		t.Errorf("its records are %+v and %+v", asked, ran)
	}
}

func TestNoNeighbourGoesAheadOfAPendingQuestion(t *testing.T) {
	for _, name := range []string{"get", "helper"} {
		for _, streamed := range []bool{false, true} {
			f := newFleet(t)
			calls := []dispatch.Call{call(name, ""), call(name, asks), call(name, ""), call("none", ""), call(name, asks)}
			turn := f.replica(askMarked).Session("s").Turn(t.Context())
			for i, c := range calls {
				if streamed && turn.Offer(c) && i > 0 {
					t.Errorf("call %d started early", i)
				}
			}
			stored(t, turn.Commit(calls)...)
			f.wants(name, name+" ok, "+name+" pending")
		}
	}
}

func TestResumingGivesWhatAnsweringAtOnceDoes(t *testing.T) {
	answerTo := func(q dispatch.Question) dispatch.Answer {
		var args struct{ Ask dispatch.Answer }
		_ = json.Unmarshal(q.Request.Args, &args)
		return args.Ask
	}
	atOnce := dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		return answerTo(q), nil
	})
	rules := askMarked + sessionRule("deny", "mail", `session.calls("mail") >= 2`)
	resumed := 0
	testenv.Check(t, 60, func(t *rapid.T) {
		var calls []dispatch.Call
		for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"get", "get", "mail", "helper", "none"}), 1, 7).Draw(t, "calls") {
			args := []string{`{}`, `{"ask":"no"}`, `{"ask":"once"}`, `{"ask":"session"}`, `{"ask":"session-these-args"}`}
			calls = append(calls, call(name, rapid.SampledFrom(args).Draw(t, "args")))
		}
		direct, f := newFleet(t), newFleet(t)
		want := oneByOne(direct.replica(rules).Session("s").WithApprover(atOnce), calls...)
		replicas := []*dispatch.Dispatcher{f.replica(rules).Session("s"), f.replica(rules).Session("s")}
		got := replicas[0].Batch(context.Background(), calls)
		for dispatch.PendingOf(got...) != nil {
			resumed++
			p := stored(t, got...)
			got = resume(t, replicas[resumed%2], p, answerTo(p.Question()))
		}
		slices.Sort(f.ran)
		slices.Sort(direct.ran)
		if !cmp.Equal(texts(got), texts(want)) || !cmp.Equal(f.ran, direct.ran) {
			t.Fatalf("%q ran and gave %q, but at once %q gave %q", f.ran, texts(got), direct.ran, texts(want))
		}
	})
	if resumed < 5 {
		t.Errorf("only %d were resumed", resumed)
	}
}

func TestWhatWasDoneComesBackWhole(t *testing.T) {
	result := contract.Result{
		Text: "a\x00\xff\n[image image/png]", Structured: []byte(`{"n": 1e2, "<": 1}`), Truncated: true,
		Parts: []contract.Part{{Kind: contract.ImagePart, MIMEType: "image/png", Data: []byte{0x89, 0}}},
		MCP:   []byte(`{ "content": [] }`), Refused: []string{"write a"},
	}
	shot := contract.Must(contract.Func("shot", contract.Spec{}, func(context.Context, struct{}) (contract.Result, error) {
		return result, nil
	}))
	lost := contract.Must(contract.Func("lost", contract.Spec{}, func(context.Context, struct{}) (string, error) {
		return "", contract.ErrLost
	}))
	filtered := 0
	count := func(c *dispatch.Config) {
		c.Filters = []dispatch.Filter{func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
			filtered++
			return out, nil
		}}
	}
	d := newFleet(t).replica(askMarked, with(shot, lost), count).Session("s")
	before := d.Batch(t.Context(), []dispatch.Call{{Name: "shot"}, {Name: "lost"}, {Name: "none"}, call("deploy", asks)})
	filtered = 0
	after := resume(t, d, stored(t, before...), dispatch.Once)
	for i := range 3 {
		if diff := cmp.Diff(before[i].Result, after[i].Result); diff != "" {
			t.Error(diff)
		}
		if was, is := dispatch.FailureOf(before[i].Err), dispatch.FailureOf(after[i].Err); was != is {
			t.Errorf("%+v came back as %+v", was, is)
		}
	}
	if len(after[0].Result.Parts) != 1 || filtered != 1 {
		t.Errorf("the parts are %v, and %d results were filtered", after[0].Result.Parts, filtered)
	}
	if !errors.Is(after[1].Err, dispatch.ErrOutcomeUnknown) || !errors.Is(after[2].Err, contract.ErrUnknownTool) {
		t.Errorf("the errors lost their kinds: %v and %v", after[1].Err, after[2].Err)
	}
}

func TestAnAnswerFitsOnce(t *testing.T) {
	f := newFleet(t)
	p := f.deployAndMail()
	var racers sync.WaitGroup
	var won, lost atomic.Int32
	for range 16 {
		d := f.replica(askMarked).Session("s")
		racers.Go(func() {
			switch _, err := d.Resume(t.Context(), p, dispatch.Once, ""); {
			case err == nil:
				won.Add(1)
			case errors.Is(err, dispatch.ErrNotPending):
				lost.Add(1)
			}
		})
	}
	racers.Wait()
	if won.Load() != 1 || lost.Load() != 15 {
		t.Errorf("%d won, and %d lost", won.Load(), lost.Load())
	}
	f.wants("deploy mail", "deploy pending, deploy ok, mail ok")
}

func TestAskingAgainDoesNotReviveAnAnsweredValue(t *testing.T) {
	unobserved := func(c *dispatch.Config) { c.Observers = nil } // so that the calls have no ref to tell them apart
	d := newFleet(t).replica(askMarked, unobserved).Session("s")
	calls := []dispatch.Call{call("deploy", asks)}
	p := stored(t, d.Batch(t.Context(), calls)...)
	resume(t, d, p, dispatch.No)
	stored(t, d.Batch(t.Context(), calls)...)
	if _, err := d.Resume(t.Context(), p, dispatch.Once, ""); !errors.Is(err, dispatch.ErrNotPending) {
		t.Errorf("a replay: %v", err)
	}
}

func TestAnEditedValueIsNotResumed(t *testing.T) {
	f := newFleet(t)
	p := f.deployAndMail()
	d := f.replica(askMarked).Session("s")
	edited := func(edit func(string) string) (*dispatch.Pending, error) {
		data, err := json.Marshal(p)
		testenv.OK(t, err)
		back := new(dispatch.Pending)
		return back, json.Unmarshal([]byte(edit(string(data))), back)
	}
	for name, edit := range map[string]func(string) string{
		"what is shown": strings.NewReplacer(`\"Args\":{\"ask\":1`, `\"Args\":{\"ask\":2`).Replace,
		"what runs":     strings.NewReplacer(`"args":"{\"ask\":1`, `"args":"{\"ask\":2`).Replace,
		"a later call":  strings.NewReplacer(`"mail"`, `"wipe"`).Replace,
	} {
		changed, err := edited(edit)
		testenv.OK(t, err)
		if _, err := d.Resume(t.Context(), changed, dispatch.Once, ""); !errors.Is(err, dispatch.ErrNotPending) {
			t.Errorf("an edit of %s: %v", name, err)
		}
	}
	_, err := edited(strings.NewReplacer(`"version":1`, `"version":2`).Replace)
	testenv.Says(t, err, "version")
	_, err = edited(strings.NewReplacer(`"calls"`, `"falls"`).Replace)
	testenv.Says(t, err, "none of its calls waits")
	for _, empty := range []*dispatch.Pending{nil, {}} {
		_, err = d.Resume(t.Context(), empty, dispatch.Once, "")
		testenv.Says(t, err, "empty")
	}
	f.wants("", "deploy pending")

	same, err := edited(strings.Clone)
	testenv.OK(t, err)
	resume(t, d, same, dispatch.Once)
}

func TestAMistakeLeavesTheQuestionPending(t *testing.T) {
	f := newFleet(t)
	p := f.deployAndMail()
	answerer := contract.Must(contract.Func("answerer", contract.Spec{}, func(ctx context.Context, _ struct{}) (string, error) {
		_, err := dispatch.From(ctx).Resume(ctx, p, dispatch.Once, "")
		return "", err
	}))
	d := f.replica(askMarked, with(answerer))
	for says, view := range map[string]*dispatch.Dispatcher{
		`is in "other"`: d.Session("other"),
		`is in ""`:      d,
		"principals":    d.Session("s").As("bob"),
		"plan mode":     d.Session("s").InMode(gate.Plan),
	} {
		_, err := view.Resume(t.Context(), p, dispatch.Once, "")
		testenv.Says(t, err, says)
	}
	for _, answer := range []dispatch.Answer{dispatch.Later, "yes", ""} {
		_, err := d.Session("s").Resume(t.Context(), p, answer, "")
		testenv.Says(t, err, "is no answer")
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := d.Session("s").Resume(gone, p, dispatch.Once, "")
	testenv.Says(t, err, "canceled")
	_, err = d.Session("s").Call(t.Context(), call("answerer", ""))
	testenv.Says(t, err, "a tool can't answer")

	resume(t, d.Session("s"), p, dispatch.Once)
	f.wants("deploy mail", "deploy pending, answerer failed, deploy ok, mail ok")
}

func TestEverythingIsDecidedAgain(t *testing.T) {
	type view = *dispatch.Dispatcher
	for name, c := range map[string]struct {
		resumer      func(*fleet) view
		answer       dispatch.Answer
		ran, records string
	}{
		"a no": {
			func(f *fleet) view { return f.replica(askMarked) }, dispatch.No, "mail", "deploy refused, mail ok",
		},
		"a no, where the policy now allows": {
			func(f *fleet) view { return f.replica("default = 'allow'") }, dispatch.No, "mail", "deploy refused, mail ok",
		},
		"the policy": {
			func(f *fleet) view { return f.replica(askMarked + sessionRule("deny", "deploy", "true")) },
			dispatch.Once, "mail", "deploy refused, mail ok",
		},
		"a budget that was spent meanwhile": {
			func(f *fleet) view {
				d := f.replica(askMarked + sessionRule("deny", "deploy", `session.calls("deploy") >= 1`))
				_, _ = d.Session("s").Call(context.Background(), call("deploy", ""))
				return d
			},
			dispatch.Once, "deploy mail", "deploy ok, deploy refused, mail ok",
		},
		"the fence": {
			func(f *fleet) view { return f.replica(askMarked).ReadOnly() }, dispatch.Once, "", "deploy refused, mail refused",
		},
		"a tool that is gone": {
			func(f *fleet) view {
				return f.replica(askMarked, func(c *dispatch.Config) { c.Tools = c.Tools[1:] })
			},
			dispatch.Once, "mail", "deploy invalid, mail ok",
		},
		"another digest": {
			func(f *fleet) view {
				other := contract.Must(contract.Builtin("deploy", contract.Spec{Description: "To production."}, f.handler("deploy")))
				return f.replica(askMarked, func(c *dispatch.Config) { c.Tools[0] = other })
			},
			dispatch.Once, "", "deploy pending",
		},
		"another question": {
			func(f *fleet) view { return f.replica(askMarked + sessionRule("ask", "mail", "true")) },
			dispatch.Once, "deploy", "deploy ok, mail pending",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			p := f.deployAndMail()
			resume(t, c.resumer(f).Session("s"), p, c.answer)
			f.wants(c.ran, "deploy pending, "+c.records)
		})
	}
}

func TestTheBoundsOfTheViewThatAskedStillHold(t *testing.T) {
	f := newFleet(t)
	d := f.replica(askMarked).Session("s")
	for _, narrow := range []*dispatch.Dispatcher{d.ReadOnly(), d.Only("get")} {
		p := stored(t, narrow.Batch(t.Context(), []dispatch.Call{call("get", asks), call("mail", "")})...)
		resume(t, d, p, dispatch.Once)
	}
	f.wants("get get", "get pending, get ok, mail refused, get pending, get ok, mail refused")
}

func TestALateAnswerLastsOnlyIfItWasAndIsOnOffer(t *testing.T) {
	const everyTime = askMarked + "always = true\n"
	for _, c := range []struct {
		then, now string
		kept      bool
	}{{askMarked, askMarked, true}, {everyTime, askMarked, false}, {askMarked, everyTime, false}} {
		f := newFleet(t)
		grants := keptGrants{names: map[string]bool{}}
		keeping := func(c *dispatch.Config) { c.Grants = grants }
		_, err := f.replica(c.then, keeping).Session("s").Call(t.Context(), call("deploy", asks))
		resume(t, f.replica(c.now, keeping).Session("s"), stored(t, dispatch.Outcome{Err: err}), dispatch.Always)
		f.wants("deploy", "deploy pending, deploy ok")
		if grants.names["deploy"] != c.kept {
			t.Errorf("%+v: the grants are %v", c, grants.names)
		}
	}
}

func TestAToolThatRequiresApprovalWaitsAtEachCall(t *testing.T) {
	f := newFleet(t)
	spec := contract.Spec{Claims: contract.Claims{RequiresApproval: true}}
	d := f.replica(askMarked, with(contract.Must(contract.Builtin("pay", spec, f.handler("pay"))))).Session("s")
	p := stored(t, d.Batch(t.Context(), []dispatch.Call{{Name: "pay"}, {Name: "pay"}})...)
	stored(t, resume(t, d, p, dispatch.ForSession)...)
	f.wants("pay", "pay pending, pay ok, pay pending")
}

func TestAQuestionInsideAToolCannotWait(t *testing.T) {
	for _, spec := range []contract.Spec{{}, {Delegates: true}} {
		f := newFleet(t)
		outer := contract.Must(contract.Func("outer", spec, func(ctx context.Context, _ struct{}) (string, error) {
			return "", dispatch.From(ctx).Batch(ctx, []dispatch.Call{call("deploy", asks), call("mail", "")})[0].Err
		}))
		d := f.replica(askMarked, with(outer)).Session("s")
		approver := dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
			if q.CanWait {
				t.Error("the question says that it can wait")
			}
			return dispatch.Later, nil
		})
		_, err := d.WithApprover(approver).Call(t.Context(), call("outer", ""))
		testenv.Says(t, err, "can't be left pending", "half done")
		f.wants("", "deploy refused, mail refused, outer failed")
	}
}

func TestAHandlerThatHasRunIsNeverPending(t *testing.T) {
	f := newFleet(t)
	inner := f.replica(askMarked).Session("inner")
	outer := contract.Must(contract.Func("outer", contract.Spec{}, func(context.Context, struct{}) (string, error) {
		_, err := inner.Call(context.Background(), call("deploy", asks))
		return "", err
	}))
	outcomes := f.replica(askMarked, with(outer)).Session("s").Batch(t.Context(), []dispatch.Call{{Name: "outer"}})
	if dispatch.PendingOf(outcomes...) != nil {
		t.Error("it passed on another's question as its own")
	}
	f.wants("", "deploy pending, outer failed")
}

func TestAQuestionInNoSessionWaitsToo(t *testing.T) {
	f := newFleet(t)
	p := stored(t, f.replica(askMarked).Batch(t.Context(), []dispatch.Call{call("deploy", asks), call("mail", "")})...)
	elsewhere := f.replica(askMarked, func(c *dispatch.Config) { c.Project = "other" })
	if _, err := elsewhere.Resume(t.Context(), p, dispatch.Once, ""); !errors.Is(err, dispatch.ErrNotPending) {
		t.Errorf("in another project: %v", err)
	}
	resume(t, f.replica(askMarked), p, dispatch.Once)
	if _, err := f.replica(askMarked).Resume(t.Context(), p, dispatch.Once, ""); !errors.Is(err, dispatch.ErrNotPending) {
		t.Errorf("a second time: %v", err)
	}
	f.wants("deploy mail", "deploy pending, deploy ok, mail ok")
}

func TestAQuestionEndsWithItsSession(t *testing.T) {
	f := newFleet(t)
	p := f.deployAndMail()
	d := f.replica(askMarked)
	testenv.OK(t, d.EndSession(t.Context(), "s"))
	if _, err := d.Session("s").Resume(t.Context(), p, dispatch.Once, ""); !errors.Is(err, dispatch.ErrNotPending) {
		t.Errorf("after the end: %v", err)
	}
	f.wants("", "deploy pending")

	resume(t, d.Session("s"), f.deployAndMail(), dispatch.Once) // a session that is unknown can be asked in
	f.wants("deploy mail", "deploy pending, deploy pending, deploy ok, mail ok")
}

// A ticketStore fails to put or to take, when it is told to.
type ticketStore struct {
	sessions.Store
	put, take error
	afterTake func()
	counts    int // how many of the next counts fail
}

var errDown = errors.New("the database is down")

func (s *ticketStore) Add(ctx context.Context, id sessions.ID, call sessions.Call) (sessions.State, error) {
	if s.counts > 0 {
		s.counts--
		return sessions.State{}, errDown
	}
	return s.Store.Add(ctx, id, call)
}

func (s *ticketStore) Put(ctx context.Context, id sessions.ID, key sessions.Key) error {
	if s.put != nil {
		return s.put
	}
	return s.Store.Put(ctx, id, key)
}

func (s *ticketStore) Take(ctx context.Context, id sessions.ID, key sessions.Key) (bool, error) {
	if s.take != nil {
		return false, s.take
	}
	if s.afterTake != nil {
		defer s.afterTake()
	}
	return s.Store.Take(ctx, id, key)
}

func TestAStoreThatFailsLetsNothingRun(t *testing.T) {
	f := newFleet(t)
	down := errDown
	store := &ticketStore{Store: f.sessions, put: down}
	f.sessions = store
	d := f.replica(askMarked).Session("s")
	outcomes := d.Batch(t.Context(), []dispatch.Call{call("deploy", asks), call("mail", "")})
	testenv.Says(t, outcomes[0].Err, "can't be left pending", down.Error())
	f.wants("", "deploy refused, mail refused")

	store.put = nil
	store.take = down
	p := f.deployAndMail()
	if _, err := d.Resume(t.Context(), p, dispatch.Once, ""); !errors.Is(err, down) || errors.Is(err, dispatch.ErrNotPending) {
		t.Errorf("with no store: %v", err)
	}
	store.take = nil
	resume(t, d, p, dispatch.Once)
	f.wants("deploy mail", "deploy refused, mail refused, deploy pending, deploy ok, mail ok")
}

func TestAnAnswerThatAFaultWastesCanBeGivenAgain(t *testing.T) {
	for _, name := range []string{"deploy", "get", "helper"} {
		for _, fault := range []error{errDown, context.Canceled} {
			f := newFleet(t)
			store := &ticketStore{Store: f.sessions}
			f.sessions = store
			d := f.replica(askMarked).Session("s")
			p := stored(t, d.Batch(t.Context(), []dispatch.Call{call(name, asks), call(name, "")})...)
			ctx, cancel := context.WithCancel(t.Context())
			store.afterTake = cancel
			if errors.Is(fault, errDown) {
				store.afterTake = func() { store.counts = 1 }
			}
			_, err := d.Resume(ctx, p, dispatch.Once, "")
			cancel()
			if !errors.Is(err, fault) || !errors.Is(err, dispatch.ErrPending) || len(f.ran) > 0 {
				t.Fatalf("%s: %v, and %q ran", name, err, f.ran)
			}
			store.afterTake = nil
			resume(t, d, p, dispatch.Once)
			if _, err := d.Resume(t.Context(), p, dispatch.Once, ""); !errors.Is(err, dispatch.ErrNotPending) || len(f.ran) != 2 {
				t.Errorf("%s: at last %v, and %q ran", name, err, f.ran)
			}
		}
	}
}

func TestAQuestionThatIsNotPutBackSaysSo(t *testing.T) {
	for says, fault := range map[string]func(*ticketStore, *dispatch.Dispatcher){
		"may or may not be pending": func(s *ticketStore, _ *dispatch.Dispatcher) { s.put = errDown },
		"is not pending":            func(_ *ticketStore, d *dispatch.Dispatcher) { _ = d.EndSession(t.Context(), "s") },
	} {
		f := newFleet(t)
		store := &ticketStore{Store: f.sessions, counts: 1}
		f.sessions = store
		p, d := f.deployAndMail(), f.replica(askMarked).Session("s")
		store.afterTake = func() { fault(store, d) }
		_, err := d.Resume(t.Context(), p, dispatch.Once, "")
		testenv.Says(t, err, "nothing has run", says)
		if errors.Is(err, dispatch.ErrPending) || len(f.ran) > 0 {
			t.Errorf("%v, and %q ran", err, f.ran)
		}
	}
}

func TestACallThatHasRunIsNotPutBackForAFaultInsideIt(t *testing.T) {
	f := newFleet(t)
	store := &ticketStore{Store: f.sessions}
	f.sessions = store
	outer := contract.Must(contract.Func("outer", contract.Spec{}, func(ctx context.Context, _ struct{}) (string, error) {
		store.counts = 1
		_, unstored := dispatch.From(ctx).Call(ctx, call("mail", ""))
		gone, cancel := context.WithCancel(ctx)
		cancel()
		_, unstarted := dispatch.From(ctx).Call(gone, call("mail", ""))
		if !errors.Is(unstarted, dispatch.ErrNotStarted) {
			t.Errorf("a cancelled call: %v", unstarted)
		}
		return "", errors.Join(unstored, unstarted)
	}))
	d := f.replica(askMarked+sessionRule("ask", "outer", "true"), with(outer)).Session("s")
	p := stored(t, d.Batch(t.Context(), []dispatch.Call{{Name: "outer"}})...)
	if err := resume(t, d, p, dispatch.Once)[0].Err; err == nil || errors.Is(err, dispatch.ErrNotStarted) {
		t.Errorf("it ended with %v", err)
	}
}

func TestNoCallGoesAheadOfAYesThatTheStoreHasLost(t *testing.T) {
	yes := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) { return dispatch.Once, nil })
	for _, name := range []string{"deploy", "get"} {
		f := newFleet(t)
		f.sessions = &ticketStore{Store: f.sessions, counts: 1}
		f.replica(askMarked).Session("s").WithApprover(yes).Batch(t.Context(), []dispatch.Call{call(name, asks), call("get", "")})
		f.wants("", name+" refused, get refused")
	}
}

func TestAnAnswerIsSpentThoughItsReplicaDies(t *testing.T) {
	f := newFleet(t)
	p := f.deployAndMail()
	dying := f.replica(askMarked, func(c *dispatch.Config) {
		c.Sessions = &ticketStore{Store: f.sessions, afterTake: runtime.Goexit}
	})
	var process sync.WaitGroup
	process.Go(func() { _, _ = dying.Session("s").Resume(t.Context(), p, dispatch.Once, "") })
	process.Wait()
	if _, err := f.replica(askMarked).Session("s").Resume(t.Context(), p, dispatch.Once, ""); !errors.Is(err, dispatch.ErrNotPending) {
		t.Errorf("on another replica: %v", err)
	}
	f.wants("", "deploy pending")
}

func TestACallThatWasCountedCannotWait(t *testing.T) {
	for _, name := range []string{"get", "deploy"} {
		synctest.Test(t, func(t *testing.T) {
			var asking atomic.Bool
			changing := func(c *dispatch.Config) {
				c.Gate = gate.Func(func(r gate.Request) gate.Decision {
					if asking.Load() && r.Tool.Name == name {
						return gate.Decision{Effect: gate.Ask}
					}
					return gate.Decision{Effect: gate.Allow}
				})
			}
			d := newFleet(t).replica(askMarked, with(sleep), changing).Session("s")
			go d.Call(t.Context(), call("sleep", `{"sleep":1000}`)) //nolint:errcheck // it only holds the barrier
			synctest.Wait()
			time.AfterFunc(time.Millisecond, func() { asking.Store(true) })
			outcomes := d.Batch(t.Context(), []dispatch.Call{{Name: name}})
			testenv.Says(t, outcomes[0].Err, "can't be left pending", "counted")
		})
	}
}

func TestEachStepOfACommandCanWaitAndRunsOnce(t *testing.T) {
	unconfined := call("shell", `{"command": "add x", "unconfined": true}`)
	for _, c := range []struct {
		rules string
		call  dispatch.Call
		want  string
	}{
		{"", command("add x"), "read, shell to write value?, write"},
		{rule("ask", "shell"), command("add x"), "shell ?, read, write"},
		{rule("ask", "read_shell"), command("add x"), "read_shell ?, read, shell to write value?, write"},
		{rule("ask", "shell") + rule("ask", "read_shell"), command("add x"), "shell ?, read_shell ?, read, write"},
		{"", unconfined, "shell ?, write"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newShell(t, c.rules)
			d := s.Session("s").WithApprover(later)
			outcomes := d.Batch(t.Context(), []dispatch.Call{c.call, call("get", "")})
			for i := 0; i < 5 && dispatch.PendingOf(outcomes...) != nil; i++ {
				p := stored(t, outcomes...)
				s.note(p.Question().Contract.Name() + " " + p.Question().Wanted.String() + "?")
				outcomes = resume(t, d, p, dispatch.Once)
			}
			if got := strings.Join(s.events, ", "); got != c.want || !cmp.Equal(texts(outcomes), []string{"ok", "x"}) {
				t.Errorf("under %q: %s, which gave %q", c.rules, got, texts(outcomes))
			}
		})
	}
}

func TestATryAfterAPendingCommandIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShell(t, "")
		d := s.Session("s").WithApprover(later)
		p := stored(t, d.Batch(t.Context(), []dispatch.Call{command("add x"), command("cat")})...)
		if got := texts(resume(t, d, p, dispatch.Once)); !cmp.Equal(got, []string{"ok", "x"}) {
			t.Errorf("it gave %q", got)
		}
	})
}

// Another process wrote the file. So this also shows that a built-in has one digest on every replica.
func TestAValueOfVersion1IsResumed(t *testing.T) {
	f := newFleet(t)
	pay := contract.Must(contract.Func("pay", contract.Spec{}, func(context.Context, arguments) (string, error) { return "paid", nil }))
	d := f.replica(askMarked+sessionRule("ask", "pay", "true"), with(pay)).Session("s").As("bob")
	data, err := os.ReadFile("testdata/pending-v1.json")
	testenv.OK(t, err)
	p := new(dispatch.Pending)
	testenv.OK(t, json.Unmarshal(data, p))
	testenv.OK(t, d.PutTicket(t.Context(), "61b8a9c69c33a6f14b260c9e992a6a7c538fbd2fb6372b0baadb4f2d24f86263"))
	outcomes := resume(t, d, p, dispatch.Once)
	want := []string{"get {}", `unknown tool "none"`, "paid", "deploy is refused: the tool is outside the profile"}
	if got := texts(outcomes); !cmp.Equal(got, want) || !errors.Is(outcomes[1].Err, contract.ErrUnknownTool) {
		t.Errorf("it gave %q", got)
	}
}

func FuzzNoBytesAreResumed(f *testing.F) {
	seed, err := os.ReadFile("testdata/pending-v1.json")
	testenv.OK(f, err)
	f.Add(seed)
	f.Add([]byte(`{"version":1,"question":"{}","calls":[{"name":{"base64":"AA=="}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		p := new(dispatch.Pending)
		if json.Unmarshal(data, p) != nil {
			return
		}
		d := newFleet(t).replica(askMarked).Session("s").As("bob")
		if _, err := d.Resume(t.Context(), p, dispatch.Once, ""); err == nil || p.Question().Contract.TrustedReadOnly() {
			t.Errorf("a value that no dispatcher gave was resumed or trusted: %s", data)
		}
	})
}
