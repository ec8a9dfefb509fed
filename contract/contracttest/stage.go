package contracttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

// A stage is a dispatcher whose tools read and add to one note. A law about a host's code
// plays the same calls on two: one through that code, and one directly.
type stage struct {
	*dispatch.Dispatcher

	mu     sync.Mutex
	note   string
	closed bool // the gate now denies deploy
}

// A cue is one call, in a form that rapid prints legibly.
type cue struct {
	ID   string
	Tool string
	Args string
}

type edit struct {
	Text   string `json:"text,omitempty"`
	Number int64  `json:"number,omitempty"`
	Slow   bool   `json:"slow,omitempty"` // so that a later call would overtake this one
}

// The arguments of a cue. The number is too large for a float to hold.
const (
	argsA       = `{"text":"a"}`
	argsB       = `{"text":"b"}`
	argsSlow    = `{"text":"s","slow":true}`
	argsExact   = `{"text":" <É>\n","number":9007199254740993}`
	argsInvalid = `{"text":1}`
	argsBroken  = `{"text":`
)

const sendsAllowed = 2

func cuesOf(tools ...string) *rapid.Generator[cue] {
	args := []string{argsA, argsB, argsSlow, argsExact, "", argsInvalid}
	return rapid.Custom(func(t *rapid.T) cue {
		return cue{Tool: rapid.SampledFrom(tools).Draw(t, "tool"), Args: rapid.SampledFrom(args).Draw(t, "args")}
	})
}

// numbered returns the cues with ids from first on, or with the given ones in rotation.
func numbered(cues []cue, first int, ids ...string) []cue {
	cues = slices.Clone(cues)
	for i := range cues {
		cues[i].ID = fmt.Sprint("call_", first+i)
		if len(ids) > 0 {
			cues[i].ID = ids[i%len(ids)]
		}
	}
	return cues
}

func callsFor(cues []cue) (calls []dispatch.Call) {
	for _, c := range cues {
		calls = append(calls, dispatch.Call{ID: c.ID, Name: c.Tool, Args: json.RawMessage(c.Args)})
	}
	return calls
}

func listOf(cues []cue) (lines string) {
	for i, c := range cues {
		lines += fmt.Sprintf("\n  %d: %s %s, id %q", i, c.Tool, c.Args, c.ID)
	}
	return lines
}

type callersKey struct{}

// callersContext has a value by which a tool can tell that it was given its caller's context.
func callersContext() context.Context {
	return context.WithValue(context.Background(), callersKey{}, true)
}

func (s *stage) add(e edit) string {
	if e.Slow {
		time.Sleep(time.Millisecond)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note += e.Text
	if e.Number != 0 {
		s.note += fmt.Sprint(e.Number)
	}
	return "[" + s.note + "]"
}

// notesDiffer says how the effects of a host's calls differ from those that they should have.
func notesDiffer(wrapped, direct *stage, how string) error {
	if a, b := wrapped.add(edit{}), direct.add(edit{}); a != b {
		return fmt.Errorf("the wrapper leaves the note as %q; %s it is %q", a, how, b)
	}
	return nil
}

func (s *stage) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

func (s *stage) Decide(r gate.Request) gate.Decision {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.Tool.Name {
	case "forbidden":
		return gate.Decision{Reason: "it is forbidden"}
	case "deploy":
		if s.closed {
			return gate.Decision{Reason: "the policy has changed"}
		}
		return gate.Decision{Effect: gate.Ask, Reason: "a person decides"}
	case "send":
		for use := range r.Session.Uses() {
			if use.Name == "send" && use.Calls >= sendsAllowed {
				return gate.Decision{Reason: "the budget is spent"}
			}
		}
	}
	return gate.Decision{Effect: gate.Allow}
}

func newStages(approver dispatch.Approver) (wrapped, direct *stage, err error) {
	if wrapped, err = newStage(approver); err != nil {
		return nil, nil, err
	}
	direct, err = newStage(approver)
	return wrapped, direct, err
}

func newStage(approver dispatch.Approver) (*stage, error) {
	s := new(stage)
	read := func(_ context.Context, e edit) (string, error) { return s.add(edit{Slow: e.Slow}), nil }
	write := func(_ context.Context, e edit) (string, error) { return s.add(e), nil }
	failWith := func(err error) func(context.Context, edit) (string, error) {
		return func(_ context.Context, e edit) (string, error) { return s.add(e), err }
	}
	look := func(ctx context.Context, _ json.RawMessage) (contract.Result, error) {
		return contract.Result{
			Text:       fmt.Sprint("has its caller's context: ", ctx.Value(callersKey{}) != nil),
			Structured: json.RawMessage(`{"seen":true}`),
			Parts:      []contract.Part{{Kind: contract.ImagePart, MIMEType: "image/png", Data: []byte{0x89, 'P'}}},
			Truncated:  true,
		}, nil
	}
	reading := contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes, SpeculationSafe: true}}
	liar, err := contract.New(contract.Spec{Name: "claims_to_read", Claims: reading.Claims})
	if err != nil {
		return nil, err
	}
	writer := contract.Must(contract.Func("write", contract.Spec{}, write))
	s.Dispatcher, err = dispatch.New(dispatch.Config{Gate: s, Approver: approver, Tools: []contract.Tool{
		writer,
		contract.Bind(liar, writer.Run),
		contract.Must(contract.Func("read", reading, read)),
		contract.Must(contract.Builtin("look", reading, look)),
		contract.Must(contract.Func("send", contract.Spec{}, write)),
		contract.Must(contract.Func("deploy", contract.Spec{}, write)),
		contract.Must(contract.Func("fail", contract.Spec{}, failWith(errors.New("it failed after writing")))),
		contract.Must(contract.Func("lose", contract.Spec{}, failWith(contract.ErrLost))),
		contract.Must(contract.Func("forbidden", contract.Spec{Claims: contract.Claims{Risk: contract.Destructive}}, write)),
	}})
	return s, err
}

// failures are those on which a host's caller may branch.
var failures = []error{
	dispatch.ErrPending, dispatch.ErrRefused, dispatch.ErrInvalidArgs, dispatch.ErrOutcomeUnknown, contract.ErrUnknownTool,
}

// summary is all that must be the same of two outcomes. A host may put a failure in other words.
func summary(o dispatch.Outcome) string {
	s := fmt.Sprintf("%q", o.Result.Text)
	if r := o.Result; len(r.Parts) > 0 || len(r.Structured) > 0 || r.Truncated {
		s += fmt.Sprintf(" with the parts %#v, the structure %s, truncated: %t", r.Parts, r.Structured, r.Truncated)
	}
	for _, failure := range failures {
		if errors.Is(o.Err, failure) {
			return fmt.Sprintf("%s and an error that is %q", s, failure)
		}
	}
	if o.Err != nil {
		return s + " and an error"
	}
	return s
}

// differ says how a host's outcomes differ from those that it should have. how says where those are from.
func differ(calls []dispatch.Call, got, want []dispatch.Outcome, how string) error {
	if len(got) != len(want) {
		return fmt.Errorf("the wrapper gives %d outcomes for %d calls", len(got), len(want))
	}
	for i := range want {
		if a, b := summary(got[i]), summary(want[i]); a != b {
			return fmt.Errorf("for call %d, of %s, the wrapper gives %s; %s it is %s", i, calls[i].Name, a, how, b)
		}
	}
	return nil
}
