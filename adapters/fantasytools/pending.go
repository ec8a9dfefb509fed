package fantasytools

import (
	"context"
	"encoding/json"
	"reflect"

	"charm.land/fantasy"

	"github.com/toolgrade/toolgrade/dispatch"
)

// Pending returns the question at which a run has ended, or nil.
//
// Fantasy can't suspend a run. So a question that is answered [dispatch.Later] ends it after that turn,
// whose messages say that the call waits, and that the dispatcher's calls after it have not run. Tell
// the model what [dispatch.Dispatcher.Resume] returns, in a new run. Unless that is made by [Stream], it
// needs new tools or another context: with the same of both, it is taken for the run that has ended.
func Pending(result *fantasy.AgentResult) *dispatch.Pending {
	if result == nil || len(result.Steps) == 0 {
		return nil
	}
	for _, r := range result.Steps[len(result.Steps)-1].Content.ToolResults() {
		pending := new(dispatch.Pending)
		// No tool's structured data passes for one, since no tool of a dispatcher's can stop a turn.
		if r.StopTurn && json.Unmarshal([]byte(r.ClientMetadata), pending) == nil {
			return pending
		}
	}
	return nil
}

// stopAt ends the run at a question. It is no error, since Generate would drop that, and the turn's results with it.
func (c *caller) stopAt(ctx context.Context, outcome dispatch.Outcome) fantasy.ToolResponse {
	c.stopped.Store(c.runOf(ctx), true)
	return fantasy.WithResponseMetadata(stopResponse(outcome.Text()), dispatch.PendingOf(outcome))
}

func stopResponse(text string) fantasy.ToolResponse {
	r := fantasy.NewTextErrorResponse(text)
	r.StopTurn = true
	return r
}

// runOf tells one run from another as well as can be: fantasy gives each of a turn's calls the same context.
func (c *caller) runOf(ctx context.Context) any {
	if s := stepOf(ctx, c.dispatcher); s != nil {
		return s
	}
	if reflect.ValueOf(ctx).Comparable() {
		return ctx
	}
	return nil
}
