// Package einotools gives a dispatcher's tools to an agent of github.com/cloudwego/eino.
//
//	tools, err := einotools.Tools(ctx, d)
//	config := compose.ToolsNodeConfig{Tools: tools, UnknownToolsHandler: einotools.Unknown(d)}
//
// Eino starts all of a turn's calls at once. Trusted reads then overlap and any other call
// overlaps nothing, in the order in which they arrive, which need not be the model's. For
// the model's order, at the cost of the overlap, set ExecuteSequentially.
package einotools

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
	"github.com/eino-contrib/jsonschema"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/format/offer"
)

// Tools returns the tools that d may call now. Each call goes through d. A refusal or a
// failure is the tool's result, for the model to read, and does not end the run.
func Tools(ctx context.Context, d *dispatch.Dispatcher) ([]tool.BaseTool, error) {
	var tools []tool.BaseTool
	for _, c := range d.Tools(ctx) {
		portable, _ := offer.PlainNames(c.Spec().Input)
		var input jsonschema.Schema
		if err := json.Unmarshal(portable, &input); err != nil {
			// Eino's type has no room for an older draft's forms, so they pass through it whole.
			input = jsonschema.Schema{}
			if err := json.Unmarshal(portable, &input.Extras); err != nil {
				return nil, fmt.Errorf("the schema of %s: %w", c.Alias(), err)
			}
		}
		info := &schema.ToolInfo{
			Name:        c.Alias(),
			Desc:        c.Description(),
			ParamsOneOf: schema.NewParamsOneOfByJSONSchema(&input),
		}
		tools = append(tools, governed{d, info})
	}
	return tools, nil
}

// Unknown returns an UnknownToolsHandler that puts the call to d. Without one, eino ends
// the run when a model names a tool that it was not offered, such as one that d denies.
func Unknown(d *dispatch.Dispatcher) func(ctx context.Context, name, args string) (string, error) {
	return func(ctx context.Context, name, args string) (string, error) { return call(ctx, d, name, args) }
}

type governed struct {
	dispatcher *dispatch.Dispatcher
	info       *schema.ToolInfo
}

func (g governed) Info(context.Context) (*schema.ToolInfo, error) { return g.info, nil }

func (g governed) InvokableRun(ctx context.Context, args string, _ ...tool.Option) (string, error) {
	return call(ctx, g.dispatcher, g.info.Name, args)
}

// call fails only if the run itself was cancelled.
func call(ctx context.Context, d *dispatch.Dispatcher, name, args string) (string, error) {
	result, err := d.Call(ctx, dispatch.Call{ID: compose.GetToolCallID(ctx), Name: name, Args: json.RawMessage(args)})
	if err != nil && ctx.Err() != nil {
		return "", err
	}
	return dispatch.Outcome{Result: result, Err: err}.Text(), nil
}
