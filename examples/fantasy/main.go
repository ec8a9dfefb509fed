// Fantasy puts governed tools into the agent of charm.land/fantasy.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"

	"charm.land/fantasy"

	"github.com/toolgrade/toolgrade/adapters/fantasytools"
	"github.com/toolgrade/toolgrade/examples/internal/notes"
)

func main() {
	ctx, call := context.Background(), fantasy.AgentStreamCall{Prompt: "Revise the note."}
	for _, parallel := range []bool{false, true} {
		pad := new(notes.Pad)
		if _, err := fantasy.NewAgent(scripted{}, fantasy.WithTools(bare(pad, parallel)...)).Stream(ctx, call); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("fantasy alone, parallel %t: %s\n", parallel, pad)
	}

	pad := new(notes.Pad)
	d := pad.Dispatcher()
	agent := fantasy.NewAgent(scripted{}, fantasy.WithTools(fantasytools.ToolsFor(ctx, d, scripted{})...))
	result, err := fantasytools.Stream(ctx, d, agent, call)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("with toolgrade:", pad)
	fmt.Println(result.Response.Content.Text())
}

// bare is the control: the same handlers with no dispatcher, and reads marked parallel or not.
func bare(pad *notes.Pad, parallel bool) (tools []fantasy.AgentTool) {
	for _, t := range pad.Tools() {
		define := fantasy.NewAgentTool[struct{}]
		if parallel && t.Contract().TrustedReadOnly() {
			define = fantasy.NewParallelAgentTool[struct{}]
		}
		run := func(ctx context.Context, _ struct{}, c fantasy.ToolCall) (fantasy.ToolResponse, error) {
			result, err := t.Run(ctx, json.RawMessage(c.Input))
			return fantasy.NewTextResponse(result.Text), err
		}
		tools = append(tools, define(t.Contract().Name(), "", run))
	}
	return tools
}

// scripted streams one turn of calls, and then repeats their results. The agent calls no other method.
type scripted struct{ fantasy.LanguageModel }

func (scripted) Provider() string { return "scripted" }
func (scripted) Model() string    { return "scripted" }

func (scripted) Stream(_ context.Context, call fantasy.Call) (fantasy.StreamResponse, error) {
	var parts []fantasy.StreamPart
	last := call.Prompt[len(call.Prompt)-1]
	if last.Role != fantasy.MessageRoleTool {
		for i, name := range notes.Turn {
			parts = append(parts, fantasy.StreamPart{
				Type: fantasy.StreamPartTypeToolCall, ID: fmt.Sprint(i), ToolCallName: name, ToolCallInput: "{}",
			})
		}
		finish := fantasy.StreamPart{Type: fantasy.StreamPartTypeFinish, FinishReason: fantasy.FinishReasonToolCalls}
		return slices.Values(append(parts, finish)), nil
	}
	text := "the model read:"
	for _, part := range last.Content {
		text += fmt.Sprint(" ", part.(fantasy.ToolResultPart).Output)
	}
	return slices.Values([]fantasy.StreamPart{
		{Type: fantasy.StreamPartTypeTextStart},
		{Type: fantasy.StreamPartTypeTextDelta, Delta: text},
		{Type: fantasy.StreamPartTypeTextEnd},
		{Type: fantasy.StreamPartTypeFinish, FinishReason: fantasy.FinishReasonStop},
	}), nil
}
