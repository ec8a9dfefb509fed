package dispatch_test

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

var (
	readOnly = contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes, SpeculationSafe: true, Risk: contract.Low}}
	allowAll = gate.Ceiling(contract.Destructive)
)

// A world is one value that tools read and write. It is not locked, so the race
// detector sees any overlap that the barrier lets through.
type world struct {
	value   string
	running atomic.Int32
	most    atomic.Int32 // calls that ran at once
	alone   atomic.Bool  // a call that is not trusted read-only runs
	clashed atomic.Bool
	runs    atomic.Int32

	mu       sync.Mutex
	outcomes []string
}

type arguments struct {
	Text  string `json:"text,omitempty"`
	Sleep int    `json:"sleep,omitempty"` // in milliseconds
	Fail  string `json:"fail,omitempty"`
}

func (w *world) handler(exclusive bool, do func(arguments) string) contract.Handler {
	return func(_ context.Context, raw json.RawMessage) (contract.Result, error) {
		var a arguments
		if err := json.Unmarshal(raw, &a); err != nil {
			return contract.Result{}, err
		}
		n := w.running.Add(1)
		defer w.running.Add(-1)
		w.runs.Add(1)
		for most := w.most.Load(); n > most && !w.most.CompareAndSwap(most, n); {
			most = w.most.Load()
		}
		if w.alone.Load() || exclusive && n > 1 {
			w.clashed.Store(true)
		}
		if exclusive {
			w.alone.Store(true)
			defer w.alone.Store(false)
		}
		text := do(a)
		switch a.Fail {
		case "panic":
			panic("boom")
		case "lost":
			return contract.Result{}, contract.ErrLost
		case "error":
			return contract.Result{}, context.Canceled
		}
		return contract.Result{Text: text}, nil
	}
}

func nap(a arguments) { time.Sleep(time.Duration(a.Sleep) * time.Millisecond) }

// tools are get, a trusted read; claim, the same but Declared; put, which reads,
// waits and writes; and drop, which is destructive.
func (w *world) tools() []contract.Tool {
	get := func(a arguments) string { defer nap(a); return w.value }
	put := func(a arguments) string {
		old := w.value
		nap(a)
		w.value = old + a.Text
		return "ok"
	}
	claimed := readOnly
	claimed.Name, claimed.Claims.Idempotent = "claim", contract.Yes
	claim, err := contract.New(claimed)
	if err != nil {
		panic(err)
	}
	return []contract.Tool{
		contract.Must(contract.Builtin("get", readOnly, w.handler(false, get))),
		contract.Bind(claim, w.handler(true, get)),
		contract.Must(contract.Builtin("put", contract.Spec{}, w.handler(true, put))),
		contract.Must(contract.Builtin("drop", contract.Spec{Claims: contract.Claims{Risk: contract.Destructive}}, w.handler(true, put))),
	}
}

func (w *world) Start(ctx context.Context, _ dispatch.Call) context.Context { return ctx }

func (w *world) End(_ context.Context, r dispatch.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outcomes = append(w.outcomes, r.Outcome)
}

func (w *world) dispatcher(t testenv.Failer, g gate.Gate, more ...contract.Tool) *dispatch.Dispatcher {
	d, err := dispatch.New(dispatch.Config{Gate: g, Tools: append(w.tools(), more...), Observers: []dispatch.Observer{w}})
	testenv.OK(t, err)
	return d
}

func call(name, args string) dispatch.Call {
	return dispatch.Call{Name: name, Args: json.RawMessage(args)}
}

func texts(outcomes []dispatch.Outcome) (list []string) {
	for _, o := range outcomes {
		if o.Err != nil {
			o.Result.Text = o.Err.Error()
		}
		list = append(list, o.Result.Text)
	}
	return list
}

// once is the answer of a person who says only yes or no.
func once(yes bool) dispatch.Answer {
	if yes {
		return dispatch.Once
	}
	return dispatch.No
}
