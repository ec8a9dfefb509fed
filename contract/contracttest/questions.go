package contracttest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/dispatch"
)

// A Host is a service's own code around questions that wait: it stores them, finds them and resumes
// them. Each method is given a dispatcher that is in no session, and whose approver answers [dispatch.Later].
type Host interface {
	// Turn runs the calls in a session, and returns an outcome for each, as [dispatch.Dispatcher.Batch] does.
	Turn(ctx context.Context, d *dispatch.Dispatcher, session string, calls []dispatch.Call) []dispatch.Outcome

	// Answer takes a person's answer about the call with that id. It returns an outcome for each
	// call of that turn, as [dispatch.Dispatcher.Resume] does. It may be called twice at once.
	Answer(
		ctx context.Context, d *dispatch.Dispatcher, session, callID string, answer dispatch.Answer,
	) ([]dispatch.Outcome, error)
}

// QuestionsWait is the law that a host keeps a pending question as the dispatcher means it. The turn stops
// there, and what has run is not run again. The answer is kept as it was given, and fits only that call
// of that session, and only once. Each call is decided again when it comes.
//
// The law supplies the dispatcher, as [RunsAsOneByOne] does, and plays two conversations with new ids at a time.
func QuestionsWait(h Host) func(*rapid.T) {
	answers := []dispatch.Answer{dispatch.Once, dispatch.No, dispatch.ForSession, dispatch.ForSessionTheseArgs}
	turns := rapid.SliceOfN(cuesOf("deploy", "write", "deploy", "send", "read", "fail", "look", "forbidden"), 1, 5)
	steps := rapid.Custom(func(t *rapid.T) step {
		return step{
			Session: rapid.IntRange(0, 1).Draw(t, "session"),
			Turn:    turns.Draw(t, "turn"),
			Answer:  rapid.SampledFrom(answers).Draw(t, "answer"),
			Twist:   rapid.SampledFrom([]twist{plainly, lateAgain, twiceAtOnce, afterAChange}).Draw(t, "twist"),
		}
	})

	deployA, deployB := cue{Tool: "deploy", Args: argsA}, cue{Tool: "deploy", Args: argsExact}
	send := cue{Tool: "send", Args: argsSlow}
	long := []cue{send, {Tool: "look"}, {Tool: "forbidden"}, {Tool: "fail"}, deployA, send, deployB, deployA, send}
	var listed [][]step
	for _, answer := range answers {
		for _, twist := range []twist{plainly, lateAgain, twiceAtOnce, afterAChange} {
			script := []step{{Turn: long}, {Session: 1, Turn: []cue{send, send, send, send, deployB}}}
			script = append(script, step{Answer: answer, Twist: twist})
			for _, session := range []int{0, 1, 0, 0, 1, 0, 1} {
				script = append(script, step{Session: session, Turn: []cue{deployA, send}, Answer: dispatch.Once})
			}
			listed = append(listed, script)
		}
	}
	check := func(script []step) (bool, error) { return true, play(h, script) }
	return law[[]step]{cases: rapid.SliceOfN(steps, 2, 8), listed: listed, check: minimised(check, shorter)}.property()
}

// A step is a turn in a session or, if a question waits there, its answer.
type step struct {
	Session int
	Turn    []cue
	Answer  dispatch.Answer
	Twist   twist
}

// A twist is how an answer comes.
type twist string

const (
	plainly      twist = ""
	lateAgain    twist = "and again afterwards"
	twiceAtOnce  twist = "twice at once"
	afterAChange twist = "after the policy has come to deny the call"
)

// A conversation is one session, as it goes on the stage that has no host.
type conversation struct {
	id      string
	calls   int // so far
	pending *dispatch.Pending
}

// A performance is one script, played through a host and directly.
type performance struct {
	host            Host
	wrapped, direct *stage
	told            []string // what has happened, for a failure
}

func play(h Host, script []step) error {
	later := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		return dispatch.Later, nil
	})
	wrapped, direct, err := newStages(later)
	if err != nil {
		return err
	}
	p := performance{host: h, wrapped: wrapped, direct: direct}
	prefix := rand.Text() // the host's store may outlast a case
	conversations := []conversation{{id: prefix + "-0"}, {id: prefix + "-1"}}
	for _, s := range script {
		c := &conversations[s.Session]
		if c.pending == nil {
			err = p.turn(c, s)
		} else {
			err = p.answer(c, s)
		}
		if err := cmp.Or(err, notesDiffer(wrapped, direct, "directly")); err != nil {
			// rapid takes a failure whose words change for a flaky one.
			report := fmt.Sprintf("%v\nafter:\n%s", err, strings.Join(p.told, "\n"))
			return errors.New(strings.ReplaceAll(report, prefix, "session"))
		}
	}
	return nil
}

func (p *performance) turn(c *conversation, s step) error {
	turn := numbered(s.Turn, c.calls)
	p.told = append(p.told, c.id+": the turn"+listOf(turn))
	calls := callsFor(turn)
	want := p.direct.Session(c.id).Batch(callersContext(), calls)
	got := p.host.Turn(callersContext(), p.wrapped.Dispatcher, c.id, callsFor(turn))
	c.calls += len(calls)
	c.pending = dispatch.PendingOf(want...)
	return differ(calls, got, want, "directly")
}

func (p *performance) answer(c *conversation, s step) error {
	callID, calls := c.pending.Question().CallID, c.pending.Calls()
	p.told = append(p.told, fmt.Sprintf("%s: the answer %q about %s %s", c.id, s.Answer, callID, s.Twist))
	if s.Twist == afterAChange {
		p.wrapped.close()
		p.direct.close()
	}
	want, err := p.direct.Session(c.id).Resume(callersContext(), c.pending, s.Answer, "")
	if err != nil {
		return err
	}
	c.pending = dispatch.PendingOf(want...)

	give := func(answer dispatch.Answer) error {
		got, err := p.host.Answer(callersContext(), p.wrapped.Dispatcher, c.id, callID, answer)
		if err != nil {
			return fmt.Errorf("the wrapper does not take the answer: %w", err)
		}
		return differ(calls, got, want, "directly")
	}
	// A second answer may be refused, or be told what came of the first. The note shows whether it ran anything.
	switch s.Twist {
	case lateAgain:
		err = give(s.Answer)
		_ = give(dispatch.Once)
	case twiceAtOnce:
		var other error
		var racing sync.WaitGroup
		racing.Go(func() { other = give(s.Answer) })
		err = give(s.Answer)
		racing.Wait()
		if other == nil {
			return nil
		}
	default:
		err = give(s.Answer)
	}
	return err
}
