// Package fantasytools gives a dispatcher's tools to an agent of charm.land/fantasy.
//
//	agent := fantasy.NewAgent(model, fantasy.WithTools(fantasytools.ToolsFor(ctx, d, model)...))
//	result, err := fantasytools.Stream(ctx, d, agent, fantasy.AgentStreamCall{Prompt: prompt})
//
// Calls keep the model's order. Under [Stream], neighbouring trusted reads overlap and may
// start while the model still writes. Under the agent's own methods they run one by one.
//
// Fantasy can't suspend a run. A question that is answered [dispatch.Later] ends it with an error,
// from which [dispatch.PendingOf] has the question. The dispatcher's later calls in that turn do not
// run, and nor does any that these tools get with the same context. Fantasy returns no messages
// with an error, so keep the turn's calls and results from its callbacks.
package fantasytools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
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

	// When it streams, fantasy makes the rest of a turn's calls after one has ended the run.
	// So this has the error of each run that a question has stopped, by runOf.
	stopped sync.Map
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
	if cause, stopped := g.stopped.Load(g.runOf(ctx)); stopped {
		return fantasy.ToolResponse{}, fmt.Errorf("%s has not run, since its run has stopped: %w", c.Name, cause.(error))
	}
	call := dispatch.Call{ID: c.ID, Name: c.Name, Args: json.RawMessage(c.Input)}
	outcome, done := stepOf(ctx, g.dispatcher).read(call)
	if !done {
		// A sub-agent's calls are no part of this step.
		outcome.Result, outcome.Err = g.dispatcher.Call(withStep(ctx, nil), call)
	}
	if errors.Is(outcome.Err, dispatch.ErrPending) {
		g.stopped.Store(g.runOf(ctx), outcome.Err)
		return fantasy.ToolResponse{}, outcome.Err
	}
	if outcome.Err != nil {
		return response(outcome, g.provider), ctx.Err()
	}
	return response(outcome, g.provider), nil
}
