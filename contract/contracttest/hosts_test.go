package contracttest_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/dispatch"
)

type wrapper = func(context.Context, *dispatch.Dispatcher, []dispatch.Call) []dispatch.Outcome

// each makes a wrapper that handles the calls in order.
func each(handle func(context.Context, *dispatch.Dispatcher, dispatch.Call) (contract.Result, error)) wrapper {
	return func(ctx context.Context, d *dispatch.Dispatcher, calls []dispatch.Call) (outcomes []dispatch.Outcome) {
		for _, call := range calls {
			result, err := handle(ctx, d, call)
			outcomes = append(outcomes, dispatch.Outcome{Result: result, Err: err})
		}
		return outcomes
	}
}

func TestBugsInAWrapper(t *testing.T) {
	slow(t)
	type dispatcher = *dispatch.Dispatcher
	holds(t, contracttest.RunsAsOneByOne(func(ctx context.Context, d dispatcher, calls []dispatch.Call) []dispatch.Outcome {
		turn := d.Session("").As("worker").Turn(ctx)
		for _, call := range calls {
			turn.Offer(call)
		}
		return turn.Commit(calls)
	}))
	for name, run := range map[string]wrapper{
		"all at once": allAtOnce,
		"a new session for each call": each(func(ctx context.Context, d dispatcher, c dispatch.Call) (contract.Result, error) {
			return d.Session("").Call(ctx, c)
		}),
		"a lost call is tried again": each(func(ctx context.Context, d dispatcher, c dispatch.Call) (contract.Result, error) {
			if result, err := d.Call(ctx, c); !errors.Is(err, dispatch.ErrOutcomeUnknown) {
				return result, err
			}
			return d.Call(ctx, c)
		}),
		"the context is dropped": each(func(_ context.Context, d dispatcher, c dispatch.Call) (contract.Result, error) {
			return d.Call(context.Background(), c)
		}),
		"only text is kept": each(func(ctx context.Context, d dispatcher, c dispatch.Call) (contract.Result, error) {
			result, err := d.Call(ctx, c)
			return contract.Result{Text: result.Text}, err
		}),
		"errors are flattened": each(func(ctx context.Context, d dispatcher, c dispatch.Call) (contract.Result, error) {
			result, err := d.Call(ctx, c)
			if err != nil {
				err = errors.New(err.Error())
			}
			return result, err
		}),
		"numbers go through floats": each(func(ctx context.Context, d dispatcher, c dispatch.Call) (contract.Result, error) {
			var args map[string]any
			if json.Unmarshal(c.Args, &args) == nil {
				c.Args, _ = json.Marshal(args)
			}
			return d.Call(ctx, c)
		}),
		"calls are sorted by id": func(ctx context.Context, d dispatcher, calls []dispatch.Call) []dispatch.Outcome {
			slices.SortFunc(calls, func(a, b dispatch.Call) int { return strings.Compare(a.ID, b.ID) })
			return d.Batch(ctx, calls)
		},
		"equal calls share a result": func(ctx context.Context, d dispatcher, calls []dispatch.Call) (outcomes []dispatch.Outcome) {
			for i, c := range calls {
				if i > 0 && c.Name == calls[i-1].Name && string(c.Args) == string(calls[i-1].Args) {
					outcomes = append(outcomes, outcomes[i-1])
				} else {
					outcomes = append(outcomes, d.Batch(ctx, calls[i:i+1])...)
				}
			}
			return outcomes
		},
	} {
		t.Run(name, func(t *testing.T) {
			finds(t, "one by one it is", func() func(*rapid.T) { return contracttest.RunsAsOneByOne(run) })
		})
	}
}

const (
	keyedByCallOnly bug = iota + 1
	keyedBySessionOnly
	callsGoAhead
	runsTheTurnAgain
	answerBecomesOnce
	noIsTakenForYes
	secondQuestionIsLost
	sessionIsNew
)

// A service keeps pending questions as JSON.
type service struct {
	bug  bug
	rows sync.Map
}

func (s *service) key(session, callID string) string {
	switch s.bug {
	case keyedByCallOnly:
		return callID
	case keyedBySessionOnly:
		return session
	}
	return session + "/" + callID
}

func (s *service) store(session string, outcomes []dispatch.Outcome) []dispatch.Outcome {
	if p := dispatch.PendingOf(outcomes...); p != nil {
		data, _ := json.Marshal(p)
		s.rows.Store(s.key(session, p.Question().CallID), data)
	}
	return outcomes
}

func (s *service) Turn(ctx context.Context, d *dispatch.Dispatcher, session string, calls []dispatch.Call) (outcomes []dispatch.Outcome) {
	switch s.bug {
	case callsGoAhead:
		for _, call := range calls {
			outcomes = append(outcomes, d.Session(session).Batch(ctx, []dispatch.Call{call})...)
		}
		return s.store(session, outcomes)
	case sessionIsNew:
		return s.store(session, d.Session("").Batch(ctx, calls))
	}
	return s.store(session, d.Session(session).Batch(ctx, calls))
}

func (s *service) Answer(ctx context.Context, d *dispatch.Dispatcher, session, callID string, answer dispatch.Answer) ([]dispatch.Outcome, error) {
	row, found := s.rows.Load(s.key(session, callID))
	if !found {
		return nil, dispatch.ErrNotPending
	}
	var p dispatch.Pending
	if err := json.Unmarshal(row.([]byte), &p); err != nil {
		return nil, err
	}
	d = d.Session(p.Question().Session)
	switch {
	case s.bug == runsTheTurnAgain:
		given := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) { return answer, nil })
		return d.WithApprover(given).Batch(ctx, p.Calls()), nil
	case s.bug == answerBecomesOnce && answer != dispatch.No, s.bug == noIsTakenForYes && answer == dispatch.No:
		answer = dispatch.Once
	}
	outcomes, err := d.Resume(ctx, &p, answer, "ann")
	if s.bug == secondQuestionIsLost {
		return outcomes, err
	}
	return s.store(session, outcomes), err
}

func TestBugsAroundPendingQuestions(t *testing.T) {
	slow(t)
	holds(t, contracttest.QuestionsWait(new(service)))
	holds(t, contracttest.QuestionsWait(new(inbox)))
	for name, bug := range map[string]bug{
		"two conversations share a row":     keyedByCallOnly,
		"a second click answers the next":   keyedBySessionOnly,
		"later calls go ahead":              callsGoAhead,
		"the turn is run again":             runsTheTurnAgain,
		"for this session becomes once":     answerBecomesOnce,
		"any answer is a yes":               noIsTakenForYes,
		"a second question is not stored":   secondQuestionIsLost,
		"each request begins a new session": sessionIsNew,
	} {
		t.Run(name, func(t *testing.T) {
			finds(t, "the wrapper", func() func(*rapid.T) { return contracttest.QuestionsWait(&service{bug: bug}) })
		})
	}
}

func TestAWrapperThatGoesByIDs(t *testing.T) {
	slow(t)
	for id, skips := range map[string]func(id string, seen []string) bool{
		`id ""`:       func(id string, _ []string) bool { return id == "" },
		`id "call_0"`: func(id string, seen []string) bool { return id != "" && slices.Contains(seen, id) },
	} {
		finds(t, id, func() func(*rapid.T) {
			return contracttest.RunsAsOneByOne(func(ctx context.Context, d *dispatch.Dispatcher, calls []dispatch.Call) []dispatch.Outcome {
				var seen []string
				return d.Batch(ctx, slices.DeleteFunc(calls, func(c dispatch.Call) bool {
					defer func() { seen = append(seen, c.ID) }()
					return skips(c.ID, seen)
				}))
			})
		})
	}
}

func TestALongTurnIsCutToWhatFailsAndShownWhole(t *testing.T) {
	slow(t)
	law := contracttest.RunsAsOneByOne(func(ctx context.Context, d *dispatch.Dispatcher, calls []dispatch.Call) []dispatch.Outcome {
		return d.Batch(ctx, calls[:min(len(calls), 14)])
	})
	fails(t, law, "the turn has 15 calls")
	fails(t, law, `id "call_14"`)
}
