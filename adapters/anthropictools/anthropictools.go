// Package anthropictools gives a dispatcher's tools to the tool runner of
// github.com/anthropics/anthropic-sdk-go/v2, or to a loop of your own. It is a module of its own.
//
// A loop of your own keeps the model's order and the calls' ids, and can wait for a person's answer:
//
//	calls := anthropictools.Calls(message)
//	results, err := anthropictools.Results(calls, d.Batch(ctx, calls))
//
// The runner takes one line:
//
//	runner := client.Beta.Messages.NewToolRunner(anthropictools.Tools(ctx, d), params)
//
// Either way, a refusal reaches the model as the tool's result. Images and PDFs go as what they are, links and
// resources that are text go as text, and any other part is said to be left out.
//
// # What is not enforced
//
// The runner can't keep the model's order: it starts all of a turn's calls at once, and does not tell
// a tool which of them it has. Trusted reads overlap and any other call overlaps nothing, in the order
// in which they arrive, so a read that follows an edit may not see it. Nor can a tool stop the runner.
// A question that is answered [dispatch.Later] is withdrawn, and its call refused; the turn's other calls go on.
//
// Tools that you give the runner beside these pass no gate and no barrier.
package anthropictools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
)

// Tools returns the tools that d may call now. Each call goes through d. A refusal or a
// failure is a result with is_error, for the model to read, and does not end the run.
func Tools(ctx context.Context, d *dispatch.Dispatcher) []anthropic.BetaTool {
	var tools []anthropic.BetaTool
	for _, data := range d.AnthropicTools(ctx) {
		tool := governed{dispatcher: d}
		_ = json.Unmarshal(data, &tool.definition) // it has just been encoded
		tools = append(tools, tool)
	}
	return tools
}

type governed struct {
	dispatcher *dispatch.Dispatcher
	definition struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Schema      json.RawMessage `json:"input_schema"`
	}
}

func (g governed) Name() string        { return g.definition.Name }
func (g governed) Description() string { return g.definition.Description }

// InputSchema passes the schema on as bytes, so that no keyword is lost and no number rounded.
func (g governed) InputSchema() anthropic.BetaToolInputSchemaParam {
	return param.Override[anthropic.BetaToolInputSchemaParam](g.definition.Schema)
}

func (g governed) Execute(ctx context.Context, input json.RawMessage) ([]block, error) {
	result, err := g.dispatcher.Call(ctx, dispatch.Call{Name: g.Name(), Args: input})
	outcome := dispatch.Outcome{Result: result, Err: err}
	if pending := dispatch.PendingOf(outcome); pending != nil {
		// The model is about to hear that it did not run, so no answer may run it. If this fails, no one has the value.
		_, _ = g.dispatcher.Resume(ctx, pending, dispatch.No, "")
		return nil, fmt.Errorf("%s is refused: it needs approval, and this run can't wait for a person", g.Name())
	}
	if err == nil {
		return blocks(outcome), nil
	}
	var lines []string // the runner takes only text from a tool that fails
	for _, part := range outcome.Content() {
		lines = append(lines, inWords(part))
	}
	return nil, errors.New(strings.Join(lines, "\n"))
}

// inWords returns a part as text, which says so if it has data that is left out.
func inWords(part contract.Part) string {
	if len(part.Data) > 0 {
		return part.String() + " is left out: this tool result can't carry it"
	}
	return part.String()
}
