// Eino puts governed tools into the ReAct agent of github.com/cloudwego/eino. They run one by
// one, in the model's order. The control, eino alone, runs the write beside the reads.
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

	"github.com/toolgrade/toolgrade/adapters/einotools"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/examples/internal/notes"
)

func main() {
	ctx, alone, with := context.Background(), new(notes.Pad), new(notes.Pad)
	answer := run(ctx, compose.ToolsNodeConfig{Tools: bare(alone)})
	fmt.Printf("eino alone: %s\n%s\n", alone, answer)

	config, err := einotools.Config(ctx, with.Dispatcher())
	if err != nil {
		log.Fatal(err)
	}
	answer = run(ctx, config)
	fmt.Printf("with toolgrade: %s\n%s\n", with, answer)
}

func run(ctx context.Context, tools compose.ToolsNodeConfig) string {
	agent, err := react.NewAgent(ctx, &react.AgentConfig{ToolCallingModel: scripted{}, ToolsConfig: tools})
	if err != nil {
		log.Fatal(err)
	}
	answer, err := agent.Generate(ctx, []*schema.Message{schema.UserMessage("Revise the note.")})
	if err != nil {
		log.Fatal(err)
	}
	return answer.Content
}

// bare is the control: the same handlers, with no dispatcher.
func bare(pad *notes.Pad) (tools []tool.BaseTool) {
	for _, t := range pad.Tools() {
		tools = append(tools, bareTool{t})
	}
	return tools
}

type bareTool struct{ contract.Tool }

func (t bareTool) Info(context.Context) (*schema.ToolInfo, error) {
	return &schema.ToolInfo{Name: t.Contract().Name()}, nil
}

func (t bareTool) InvokableRun(ctx context.Context, args string, _ ...tool.Option) (string, error) {
	result, err := t.Run(ctx, json.RawMessage(args))
	return result.Text, err
}

// scripted makes one turn of calls, and then repeats the last result.
type scripted struct{}

func (m scripted) WithTools([]*schema.ToolInfo) (model.ToolCallingChatModel, error) { return m, nil }

func (scripted) Generate(_ context.Context, history []*schema.Message, _ ...model.Option) (*schema.Message, error) {
	if last := history[len(history)-1]; last.Role == schema.Tool {
		read := last.Content
		for _, part := range last.UserInputMultiContent { // where a typed result is
			read += part.Text
		}
		return schema.AssistantMessage("the model read: "+read, nil), nil
	}
	var calls []schema.ToolCall
	for i, name := range notes.Turn {
		calls = append(calls, schema.ToolCall{ID: fmt.Sprint(i), Function: schema.FunctionCall{Name: name, Arguments: "{}"}})
	}
	return schema.AssistantMessage("", calls), nil
}

func (m scripted) Stream(
	ctx context.Context, history []*schema.Message, _ ...model.Option,
) (*schema.StreamReader[*schema.Message], error) {
	message, err := m.Generate(ctx, history)
	return schema.StreamReaderFromArray([]*schema.Message{message}), err
}
