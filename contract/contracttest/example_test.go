package contracttest_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/dispatch"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/gate"
)

func ExampleFenceHolds() {
	var t *testing.T // your test's
	mine := gate.Basic{Default: gate.Allow, Principals: map[string]gate.Limits{"verifier": {ReadOnly: true}}}
	rapid.Check(t, contracttest.FenceHolds(mine, "verifier", contracttest.Requests([]string{"scan"}, []string{"verifier"})))
}

func ExampleFlowHolds() {
	var t *testing.T   // your test's
	var mine gate.Gate // your policy, or any other gate
	leak := contracttest.Flow{
		Private:   []string{"crm__*"},
		Untrusted: []string{"web__fetch"},
		Sends:     []string{"*"},
		Then:      gate.Decision{Effect: gate.Ask, EveryTime: true},
	}
	rapid.Check(t, contracttest.FlowHolds(mine, leak, contracttest.RequestsFor(mine)))
}

func ExampleBudgetHolds() {
	var t *testing.T   // your test's
	var mine gate.Gate // your policy, or any other gate
	mails := contracttest.Budget{Tools: []string{"mail__*"}, Calls: 20, Window: time.Hour}
	rapid.Check(t, contracttest.BudgetHolds(mine, mails, contracttest.RequestsFor(mine)))
}

// An inbox keeps each pending question under its session and its call.
type inbox struct{ waiting sync.Map }

func (in *inbox) keep(outcomes []dispatch.Outcome) []dispatch.Outcome {
	if p := dispatch.PendingOf(outcomes...); p != nil {
		in.waiting.Store([2]string{p.Question().Session, p.Question().CallID}, p)
	}
	return outcomes
}

func (in *inbox) Turn(ctx context.Context, d *dispatch.Dispatcher, session string, calls []dispatch.Call) []dispatch.Outcome {
	return in.keep(d.Session(session).Batch(ctx, calls))
}

func (in *inbox) Answer(
	ctx context.Context, d *dispatch.Dispatcher, session, callID string, answer dispatch.Answer,
) ([]dispatch.Outcome, error) {
	p, found := in.waiting.LoadAndDelete([2]string{session, callID})
	if !found {
		return nil, dispatch.ErrNotPending
	}
	outcomes, err := d.Session(session).Resume(ctx, p.(*dispatch.Pending), answer, "ann")
	return in.keep(outcomes), err
}

func ExampleQuestionsWait() {
	var t *testing.T // your test's
	rapid.Check(t, contracttest.QuestionsWait(new(inbox)))
}
