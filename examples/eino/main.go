// Eino puts governed tools into the ReAct agent of github.com/cloudwego/eino.
//
// Eino starts all of a turn's calls at once, each in a goroutine. Each goes through the
// dispatcher, so reads overlap and a write overlaps nothing. They are admitted in the
// order in which the goroutines arrive; to keep the model's order too, hand over the
// whole batch, as the fantasy example does.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
	"github.com/eino-contrib/jsonschema"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/examples/internal/notes"
	"github.com/toolgrade/toolgrade/gate"
)

// An adapter is a contract, and a way to call it, as an eino tool.
type adapter struct {
	contract contract.ToolContract
	call     func(context.Context, dispatch.Call) (contract.Result, error)
}

func (a adapter) Info(context.Context) (*schema.ToolInfo, error) {
	var input jsonschema.Schema
	err := json.Unmarshal(a.contract.Spec().Input, &input)
	return &schema.ToolInfo{Name: a.contract.Alias(), Desc: a.contract.Description(), ParamsOneOf: schema.NewParamsOneOfByJSONSchema(&input)}, err
}

func (a adapter) InvokableRun(ctx context.Context, args string, _ ...tool.Option) (string, error) {
	result, err := a.call(ctx, dispatch.Call{ID: compose.GetToolCallID(ctx), Name: a.contract.Name(), Args: json.RawMessage(args)})
	if err != nil {
		return err.Error(), ctx.Err() // a refusal is for the model to read
	}
	return result.Text, nil
}

func governed(ctx context.Context, d *dispatch.Dispatcher) (tools []tool.BaseTool) {
	for _, c := range d.Tools(ctx) {
		tools = append(tools, adapter{c, d.Call})
	}
	return tools
}

// bare is the control: the same handlers, with no dispatcher.
func bare(pad *notes.Pad) (tools []tool.BaseTool) {
	for _, t := range pad.Tools() {
		tools = append(tools, adapter{t.Contract(), func(ctx context.Context, c dispatch.Call) (contract.Result, error) { return t.Run(ctx, c.Args) }})
	}
	return tools
}

func main() {
	ctx, alone, with := context.Background(), new(notes.Pad), new(notes.Pad)
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: with.Tools()})
	if err != nil {
		log.Fatal(err)
	}
	for _, tools := range [][]tool.BaseTool{bare(alone), governed(ctx, d)} {
		agent, err := react.NewAgent(ctx, &react.AgentConfig{ToolCallingModel: scripted{}, ToolsConfig: compose.ToolsNodeConfig{Tools: tools}})
		if err != nil {
			log.Fatal(err)
		}
		if _, err := agent.Generate(ctx, []*schema.Message{schema.UserMessage("Revise the note.")}); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("eino alone:    ", alone)
	fmt.Println("with toolgrade:", with)
}

// scripted makes one turn of calls, and then ends.
type scripted struct{}

func (m scripted) WithTools([]*schema.ToolInfo) (model.ToolCallingChatModel, error) { return m, nil }

func (scripted) Generate(_ context.Context, history []*schema.Message, _ ...model.Option) (*schema.Message, error) {
	if history[len(history)-1].Role == schema.Tool {
		return schema.AssistantMessage("Done.", nil), nil
	}
	var calls []schema.ToolCall
	for i, name := range notes.Turn {
		calls = append(calls, schema.ToolCall{ID: fmt.Sprint(i), Function: schema.FunctionCall{Name: name, Arguments: "{}"}})
	}
	return schema.AssistantMessage("", calls), nil
}

func (m scripted) Stream(ctx context.Context, history []*schema.Message, _ ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	message, err := m.Generate(ctx, history)
	return schema.StreamReaderFromArray([]*schema.Message{message}), err
}
