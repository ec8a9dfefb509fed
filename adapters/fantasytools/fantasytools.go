// Package fantasytools gives a dispatcher's tools to an agent of charm.land/fantasy. It is a module of its own.
//
//	agent := fantasy.NewAgent(model, fantasy.WithTools(fantasytools.ToolsFor(ctx, d, model)...))
//	result, err := fantasytools.Stream(ctx, d, agent, fantasy.AgentStreamCall{Prompt: prompt})
//
// Calls keep the model's order. Under [Stream], neighbouring trusted reads overlap and may
// start while the model still writes. Under the agent's own methods they run one by one.
//
// A refusal reaches the model as the tool's result. A question that is answered [dispatch.Later] ends
// the run: see [Pending].
//
// # What is not enforced
//
// Tools that you give the agent beside these pass no gate and no barrier, and do not wait for a question.
package fantasytools

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"charm.land/fantasy"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
)

// ToolsFor returns the tools that d may call now. Each call goes through d. A refusal or a
// failure is an error result, for the model to read, and does not end the run.
//
// A result has one picture or recording at most, and only if fantasy passes that on to the
// model's provider. Its text says what is left out. Structured data is its ClientMetadata.
func ToolsFor(ctx context.Context, d *dispatch.Dispatcher, model fantasy.LanguageModel) []fantasy.AgentTool {
	return toolsOf(ctx, &caller{dispatcher: d, provider: model.Provider()})
}

// Tools is [ToolsFor] a provider that takes pictures and recordings, as OpenAI's Chat Completions does.
// Fantasy's Google, OpenRouter, Vercel and Kronk providers drop a result that has either, and its Anthropic and
// Bedrock ones take no audio, so use ToolsFor with those.
func Tools(ctx context.Context, d *dispatch.Dispatcher) []fantasy.AgentTool {
	return toolsOf(ctx, &caller{dispatcher: d})
}

func toolsOf(ctx context.Context, c *caller) []fantasy.AgentTool {
	var tools []fantasy.AgentTool
	for _, tool := range c.dispatcher.Tools(ctx) {
		// Fantasy passes on only a schema's properties, so a reference would lead nowhere.
		tools = append(tools, &governed{caller: c, contract: tool, schema: dispatch.FlatSchema(tool)})
	}
	return tools
}

// A caller is what one set of tools shares.
type caller struct {
	dispatcher *dispatch.Dispatcher
	provider   string

	// Fantasy makes the rest of a turn's calls after one has asked it to stop.
	// So this has each run that a question has stopped, by runOf.
	stopped sync.Map
}

type governed struct {
	*caller
	contract contract.ToolContract
	schema   []byte
	options  fantasy.ProviderOptions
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
	if _, stopped := g.stopped.Load(g.runOf(ctx)); stopped {
		return stopResponse(c.Name + " has not run: it comes after a call that waits for a person's answer"), nil
	}
	call := dispatch.Call{ID: c.ID, Name: c.Name, Args: json.RawMessage(c.Input)}
	outcome, done := stepOf(ctx, g.dispatcher).read(call)
	if !done {
		// A sub-agent's calls are no part of this step.
		outcome.Result, outcome.Err = g.dispatcher.Call(withStep(ctx, nil), call)
	}
	if errors.Is(outcome.Err, dispatch.ErrPending) {
		return g.stopAt(ctx, outcome), nil
	}
	if outcome.Err != nil {
		return response(outcome, g.provider), ctx.Err()
	}
	return response(outcome, g.provider), nil
}
