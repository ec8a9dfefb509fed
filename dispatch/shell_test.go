package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/steps"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A pretendShell has these commands, of which each takes a second: "cat" prints a value, "add X"
// appends to it, "hang" never ends, and "escape" wants what no writer has.
type pretendShell struct {
	*dispatch.Dispatcher
	value string // with no lock, so that the race detector sees a write that overlaps

	mu      sync.Mutex
	events  []string
	records []dispatch.Record
}

type commandArgs struct {
	Command    string `json:"command"`
	Unconfined bool   `json:"unconfined,omitempty"`
}

func (s *pretendShell) note(event string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
}

func (s *pretendShell) Start(ctx context.Context, _ dispatch.Call) context.Context { return ctx }

func (s *pretendShell) End(_ context.Context, r dispatch.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, r)
}

func (s *pretendShell) read(ctx context.Context, in commandArgs) (string, error) {
	s.note("read")
	switch in.Command {
	case "cat":
		defer time.Sleep(time.Second)
		return s.value, nil
	case "hang":
		<-ctx.Done()
		return "", ctx.Err()
	case "escape":
		return "", &steps.NotARead{Writes: []string{"/etc/hosts"}, Beyond: errors.New("use unconfined")}
	}
	return "", &steps.NotARead{Writes: []string{"value"}}
}

func (s *pretendShell) write(_ context.Context, in commandArgs) (string, error) {
	s.note("write")
	time.Sleep(time.Second)
	s.value += strings.TrimPrefix(in.Command, "add ")
	return "ok", nil
}

// newShell has a person who says yes. Its reads have the network.
func newShell(t testenv.Failer, rules string, filters ...dispatch.Filter) *pretendShell {
	s := new(pretendShell)
	reading := contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes, Idempotent: contract.Yes}}
	always := contract.Spec{Claims: contract.Claims{RequiresApproval: true}}
	shell := &steps.Shell{
		Read:       contract.Must(contract.Func("read_shell", reading, s.read)),
		Writer:     contract.Must(contract.Func("shell", contract.Spec{}, s.write)),
		Unconfined: contract.Must(contract.Func("shell", always, s.write)),
		Allows:     func(unconfined bool) []string { return []string{fmt.Sprint("unconfined ", unconfined)} },
	}
	get := contract.Must(contract.Func("get", readOnly, func(context.Context, struct{}) (string, error) {
		defer time.Sleep(time.Second)
		return s.value, nil
	}))
	g, err := policy.Parse("/", "policy.toml", []byte("ceiling = \"high\"\n"+rules))
	testenv.OK(t, err)
	s.Dispatcher, err = dispatch.New(dispatch.Config{
		Gate: g, Tools: []contract.Tool{shell.Writer, get}, Catalog: onlyShell{shell},
		Filters: filters, Observers: []dispatch.Observer{s},
		Approver: dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
			s.note(strings.TrimSpace("ask " + q.Contract.Name() + " " + q.Wanted.String()))
			return dispatch.Once, nil
		}),
	})
	testenv.OK(t, err)
	return s
}

func command(text string) dispatch.Call { return call("shell", fmt.Sprintf(`{"command": %q}`, text)) }

func rule(effect, tool string) string {
	return fmt.Sprintf("[[rule]]\neffect = %q\ntools = [%q]\n", effect, tool)
}

func TestTheStepsOfACommand(t *testing.T) {
	plan := func(d *dispatch.Dispatcher) *dispatch.Dispatcher { return d.InMode(gate.Plan) }
	profile := func(d *dispatch.Dispatcher) *dispatch.Dispatcher { return d.Only("shell") }
	nobody := func(d *dispatch.Dispatcher) *dispatch.Dispatcher { return d.WithApprover(nil) }
	unconfined := call("shell", `{"command": "cat", "unconfined": true}`)
	for name, c := range map[string]struct {
		rules string
		view  func(*dispatch.Dispatcher) *dispatch.Dispatcher
		call  dispatch.Call
		want  string
		err   error
	}{
		"a read":              {"", nil, command("cat"), "read", nil},
		"a writer":            {"", nil, command("add x"), "read, ask shell to write value, write", nil},
		"an allowed writer":   {rule("allow", "shell"), nil, command("add x"), "read, write", nil},
		"beyond the writer":   {"", nil, command("escape"), "read", dispatch.ErrRefused},
		"a deny rule":         {rule("deny", "shell"), nil, command("cat"), "", dispatch.ErrRefused},
		"an ask rule":         {rule("ask", "shell"), nil, command("cat"), "ask shell, read", nil},
		"one question":        {rule("ask", "shell"), nil, command("add x"), "ask shell, read, write", nil},
		"no one to ask":       {rule("ask", "shell"), nobody, command("cat"), "", dispatch.ErrRefused},
		"read_shell denied":   {rule("deny", "read_shell"), nil, command("cat"), "ask shell, write", nil},
		"read_shell asks":     {rule("ask", "read_shell"), nil, command("cat"), "ask read_shell, read", nil},
		"and gets no yes":     {rule("ask", "read_shell") + rule("allow", "shell"), nobody, command("cat"), "", dispatch.ErrRefused},
		"a read in plan mode": {"", plan, command("cat"), "read", nil},
		"a writer there":      {`default = "allow"`, plan, command("add x"), "read, ask shell to write value, write", nil},
		"the fence":           {"", (*dispatch.Dispatcher).ReadOnly, command("cat"), "", dispatch.ErrRefused},
		"a profile":           {"", profile, command("cat"), "read", nil},
		"bad arguments":       {"", nil, call("shell", `{"command": 1}`), "", dispatch.ErrInvalidArgs},
		"no retry":            {"", nil, command("hang"), "read", dispatch.ErrOutcomeUnknown},
		"unconfined":          {rule("allow", "shell"), nil, unconfined, "ask shell, write", nil},
		"unconfined, denied":  {rule("deny", "shell"), nil, unconfined, "", dispatch.ErrRefused},
	} {
		for _, inBatch := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				s := newShell(t, c.rules)
				d := s.Dispatcher
				if c.view != nil {
					d = c.view(d)
				}
				var err error
				if inBatch {
					err = d.Batch(t.Context(), []dispatch.Call{c.call, {Name: "get"}})[0].Err
				} else {
					_, err = d.Call(t.Context(), c.call)
				}
				synctest.Wait() // for a handler that has timed out
				if got := strings.Join(s.events, ", "); got != c.want || !errors.Is(err, c.err) {
					t.Errorf("%s, in a batch %v: %q, %v", name, inBatch, got, err)
				}
			})
		}
	}
}

func TestCommandsThatReadRunSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cat := command("cat")
		start := time.Now()
		got := texts(newShell(t, "").Batch(t.Context(), []dispatch.Call{{Name: "get"}, cat, cat, cat}))
		if took := time.Since(start); took != time.Second || strings.Join(got, "") != "" {
			t.Errorf("%q took %v", got, took)
		}
	})
}

func TestCommandsInABatchGiveTheResultsOfOneByOne(t *testing.T) {
	const budget = "[[rule]]\neffect = \"deny\"\ntools = [\"*\"]\nwhen = 'session.calls(\"*\") >= 6'\n"
	kinds := []dispatch.Call{command("cat"), command("add a"), command("add b"), command("escape"), {Name: "get"}}
	rapid.Check(t, func(rt *rapid.T) {
		calls := rapid.SliceOfN(rapid.SampledFrom(kinds), 0, 12).Draw(rt, "calls")
		rules := rapid.SampledFrom([]string{"", budget}).Draw(rt, "rules")
		var together, apart []dispatch.Outcome
		synctest.Test(t, func(t *testing.T) {
			together = newShell(t, rules).Batch(t.Context(), calls)
			apart = oneByOne(newShell(t, rules).Dispatcher, calls...)
		})
		if diff := cmp.Diff(texts(apart), texts(together)); diff != "" {
			rt.Fatalf("%s", diff)
		}
	})
}

func TestNoCommandSendsAheadOfWhatWouldDenyIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShell(t, "[[rule]]\neffect = \"deny\"\ntools = [\"*\"]\nwhen = 'session.calls(\"shell\") > 0'\n")
		s.Batch(t.Context(), []dispatch.Call{command("add x"), command("cat")})
		if got := strings.Join(s.events, ", "); got != "read, ask shell to write value, write" {
			t.Error(got)
		}
	})
}

func TestAWaitingQuestionHoldsUpItsOwnBatchOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShell(t, "")
		answer := make(chan dispatch.Answer)
		slow := s.WithApprover(dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
			return <-answer, nil
		}))
		waiting := make(chan []dispatch.Outcome)
		go func() { waiting <- slow.Batch(t.Context(), []dispatch.Call{command("add a"), command("cat")}) }()
		time.Sleep(time.Hour)
		other := texts(s.Batch(t.Context(), []dispatch.Call{command("add b"), command("cat")}))
		answer <- dispatch.Once
		if diff := cmp.Diff([]string{"ok", "b", "ok", "ba"}, append(other, texts(<-waiting)...)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAWriterDoesNotWaitForTheTriesAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShell(t, "")
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		if got := s.Batch(ctx, []dispatch.Call{command("cat"), command("add a"), command("hang")}); got[1].Err != nil {
			t.Error(got[1].Err)
		}
	})
}

func TestACommandsResultIsFilteredOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShell(t, "", func(_ context.Context, r dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
			out.Result.Text += r.Contract.Name()
			return out, nil
		})
		if result, err := s.Call(t.Context(), command("cat")); result.Text != "shell" {
			t.Errorf("%q, %v", result.Text, err)
		}
	})
}

func TestAShellThatIsRemovedDuringItsReadGivesNoResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShell(t, "")
		time.AfterFunc(time.Second/2, func() { _ = s.Remove("shell") })
		if _, err := s.Call(t.Context(), command("cat")); !errors.Is(err, dispatch.ErrRefused) {
			t.Error(err)
		}
	})
}

// onlyShell is a catalog with a shell, and no tool.
type onlyShell struct{ shell *steps.Shell }

func (c onlyShell) ShellSteps() *steps.Shell { return c.shell }

func (onlyShell) Lookup(context.Context, string, bool) (contract.Tool, error) {
	return contract.Tool{}, contract.ErrUnknownTool
}

func (onlyShell) Tools(context.Context, bool, func(string) bool) []contract.Tool { return nil }
