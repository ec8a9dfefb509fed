package contracttest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

// RunsAsOneByOne is the law that a host's wrapper of a dispatcher gives a turn the results,
// and the effects, of running its calls one by one. run is that wrapper: it hands the calls
// to d in its own way, and returns an outcome for each, in their order.
//
// The law supplies d, with the tools read, write, fail and forbidden over one note. A
// turn always has a write between two reads, so no case is idle.
func RunsAsOneByOne(
	run func(ctx context.Context, d *dispatch.Dispatcher, calls []dispatch.Call) []dispatch.Outcome,
) func(*rapid.T) {
	some := rapid.SliceOfN(rapid.SampledFrom([]string{"read", "write", "fail", "forbidden"}), 0, 3)
	return func(t *rapid.T) {
		turn := slices.Concat(some.Draw(t, "first"), []string{"read", "write", "read"}, some.Draw(t, "last"))
		var calls []dispatch.Call
		for i, name := range turn {
			text := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "text")
			slow := rapid.Bool().Draw(t, "slow")
			args := fmt.Appendf(nil, `{"text":%q,"slow":%t}`, text, slow)
			calls = append(calls, dispatch.Call{ID: fmt.Sprint("call_", i), Name: name, Args: args})
		}
		wrapped, serial := new(note), new(note)
		got := run(t.Context(), wrapped.dispatcher(t), slices.Clone(calls))
		if len(got) != len(calls) {
			t.Fatalf("the wrapper gives %d outcomes for the calls %q", len(got), turn)
		}
		d := serial.dispatcher(t)
		for i, call := range calls {
			want, err := d.Call(t.Context(), call)
			if got[i].Result.Text != want.Text || (got[i].Err == nil) != (err == nil) {
				t.Fatalf("for call %d of %q the wrapper gives %q, %v; one by one it is %q, %v",
					i, turn, got[i].Result.Text, got[i].Err, want.Text, err)
			}
		}
		if a, b := wrapped.add(edit{}), serial.add(edit{}); a != b {
			t.Fatalf("after %q the wrapper leaves the note as %q; one by one it is %q", turn, a, b)
		}
	}
}

// A note is a text that tools read and add to.
type note struct {
	mu   sync.Mutex
	text string
}

type edit struct {
	Text string `json:"text"`
	Slow bool   `json:"slow"` // so that a later call would overtake this one
}

func (n *note) add(e edit) string {
	if e.Slow {
		time.Sleep(time.Millisecond)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.text += e.Text
	return "[" + n.text + "]"
}

func (n *note) dispatcher(t *rapid.T) *dispatch.Dispatcher {
	read := func(_ context.Context, e edit) (string, error) { return n.add(edit{Slow: e.Slow}), nil }
	write := func(_ context.Context, e edit) (string, error) { return n.add(e), nil }
	fail := func(_ context.Context, e edit) (string, error) {
		n.add(e)
		return "", fmt.Errorf("it failed after writing %q", e.Text)
	}
	reading := contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes, SpeculationSafe: true}}
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{
		contract.Must(contract.Func("read", reading, read)),
		contract.Must(contract.Func("write", contract.Spec{}, write)),
		contract.Must(contract.Func("fail", contract.Spec{}, fail)),
		contract.Must(contract.Func("forbidden", contract.Spec{Claims: contract.Claims{Risk: contract.Destructive}}, write)),
	}})
	if err != nil {
		t.Fatal(err)
	}
	return d
}
