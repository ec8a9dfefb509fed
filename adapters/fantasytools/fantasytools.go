// Package fantasytools gives a dispatcher's tools to an agent of charm.land/fantasy.
//
//	agent := fantasy.NewAgent(model, fantasy.WithTools(fantasytools.Tools(ctx, d)...))
//	result, err := fantasytools.Stream(ctx, d, agent, fantasy.AgentStreamCall{Prompt: prompt})
//
// Calls keep the model's order. Under [Stream], neighbouring trusted reads overlap and may
// start while the model still writes. Under the agent's own methods they run one by one.
package fantasytools

import (
	"context"
	"encoding/json"

	"charm.land/fantasy"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/format/offer"
)

// Tools returns the tools that d may call now. Each call goes through d. A refusal or a
// failure is an error result, for the model to read, and does not end the run.
func Tools(ctx context.Context, d *dispatch.Dispatcher) []fantasy.AgentTool {
	var tools []fantasy.AgentTool
	for _, c := range d.Tools(ctx) {
		tools = append(tools, &governed{dispatcher: d, contract: c, schema: flat(c)})
	}
	return tools
}

// flat returns the input schema with no references: fantasy passes on only its properties.
func flat(c contract.ToolContract) []byte {
	schema, _ := offer.PlainNames(offer.Inline(c.Spec().Input))
	return schema
}

type governed struct {
	dispatcher *dispatch.Dispatcher
	contract   contract.ToolContract
	schema     []byte
	options    fantasy.ProviderOptions
}

func (g *governed) ProviderOptions() fantasy.ProviderOptions     { return g.options }
func (g *governed) SetProviderOptions(o fantasy.ProviderOptions) { g.options = o }

// Info decodes the schema anew each time, since fantasy edits what it is given.
func (g *governed) Info() fantasy.ToolInfo {
	input := struct {
		Description string
		Properties  map[string]any
		Required    []string
	}{Required: []string{}} // an API refuses null
	_ = json.Unmarshal(g.schema, &input) // the contract has checked it
	description := g.contract.Description()
	if input.Description != "" {
		description += "\n\n" + input.Description
	}
	return fantasy.ToolInfo{
		Name:        g.contract.Alias(),
		Description: description,
		Parameters:  input.Properties,
		Required:    input.Required,
	}
}

func (g *governed) Run(ctx context.Context, c fantasy.ToolCall) (fantasy.ToolResponse, error) {
	call := dispatch.Call{ID: c.ID, Name: c.Name, Args: json.RawMessage(c.Input)}
	outcome, done := stepOf(ctx, g.dispatcher).read(call)
	if !done {
		// A sub-agent's calls are no part of this step.
		outcome.Result, outcome.Err = g.dispatcher.Call(withStep(ctx, nil), call)
	}
	if outcome.Err != nil {
		return fantasy.NewTextErrorResponse(outcome.Text()), ctx.Err()
	}
	return fantasy.NewTextResponse(outcome.Text()), nil
}
