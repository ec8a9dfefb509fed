// Package anthropictools gives a dispatcher's tools to the tool runner of
// github.com/anthropics/anthropic-sdk-go/v2.
//
//	runner := client.Beta.Messages.NewToolRunner(anthropictools.Tools(ctx, d), params)
//
// The runner starts all of a turn's calls at once. Trusted reads then overlap and any other
// call overlaps nothing, in the order in which they arrive, which need not be the model's.
// It does not tell a tool the id of its call, so records have none. A loop of your own over
// [dispatch.Dispatcher.AnthropicTools] and [dispatch.Dispatcher.Batch] keeps both.
package anthropictools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/format/offer"
)

// Tools returns the tools that d may call now. Each call goes through d. A refusal or a
// failure is a result with is_error, for the model to read, and does not end the run.
func Tools(ctx context.Context, d *dispatch.Dispatcher) []anthropic.BetaTool {
	var tools []anthropic.BetaTool
	for _, c := range d.Tools(ctx) {
		tools = append(tools, governed{d, c})
	}
	return tools
}

type governed struct {
	dispatcher *dispatch.Dispatcher
	contract   contract.ToolContract
}

func (g governed) Name() string        { return g.contract.Alias() }
func (g governed) Description() string { return g.contract.Description() }

// InputSchema passes the schema on as bytes, so that no keyword is lost and no number rounded.
func (g governed) InputSchema() anthropic.BetaToolInputSchemaParam {
	schema, _ := offer.PlainNames(g.contract.Spec().Input)
	return param.Override[anthropic.BetaToolInputSchemaParam](json.RawMessage(schema))
}

func (g governed) Execute(
	ctx context.Context, input json.RawMessage,
) ([]anthropic.BetaToolResultBlockParamContentUnion, error) {
	result, err := g.dispatcher.Call(ctx, dispatch.Call{Name: g.Name(), Args: input})
	if err != nil {
		return nil, errors.New(dispatch.Outcome{Result: result, Err: err}.Text())
	}
	text := cmp.Or(result.Text, "(no output)") // the API refuses an empty block
	return []anthropic.BetaToolResultBlockParamContentUnion{{OfText: &anthropic.BetaTextBlockParam{Text: text}}}, nil
}
