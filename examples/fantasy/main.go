// Fantasy puts governed tools into the agent of charm.land/fantasy.
//
// Fantasy reports each call as it is streamed, and runs the tools when the stream has
// ended. So each call is offered for an early start, and the first tool to run commits
// the whole turn: reads overlap, a write overlaps nothing, and the model's order holds.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"

	"charm.land/fantasy"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/examples/internal/notes"
	"github.com/toolgrade/toolgrade/gate"
)

// A step is one turn of the model's.
type step struct {
	turn     *dispatch.Turn
	calls    []dispatch.Call
	outcomes []dispatch.Outcome
}

func (s *step) offer(c fantasy.ToolCallContent) error {
	if call := (dispatch.Call{ID: c.ToolCallID, Name: c.ToolName, Args: json.RawMessage(c.Input)}); !c.Invalid && !c.ProviderExecuted {
		s.calls = append(s.calls, call)
		s.turn.Offer(call)
	}
	return nil
}

func (s *step) run(_ context.Context, c fantasy.ToolCall) (contract.Result, error) {
	if s.outcomes == nil {
		s.outcomes = s.turn.Commit(s.calls)
	}
	outcome := s.outcomes[slices.IndexFunc(s.calls, func(call dispatch.Call) bool { return call.ID == c.ID })]
	return outcome.Result, outcome.Err
}

func governed(ctx context.Context, d *dispatch.Dispatcher) (*fantasy.AgentResult, error) {
	s := &step{turn: d.Turn(ctx)}
	defer func() { s.turn.Close() }()
	var tools []fantasy.AgentTool
	for _, c := range d.Tools(ctx) {
		tools = append(tools, &adapter{contract: c, run: s.run})
	}
	return fantasy.NewAgent(scripted{}, fantasy.WithTools(tools...)).Stream(ctx, fantasy.AgentStreamCall{
		Prompt: "Revise the note.", OnToolCall: s.offer,
		OnStepStart: func(int) error {
			s.turn.Close()
			*s = step{turn: d.Turn(ctx)}
			return nil
		},
	})
}

// bare is the control: the same handlers with no dispatcher, and reads marked parallel or not.
func bare(ctx context.Context, pad *notes.Pad, parallel bool) (*fantasy.AgentResult, error) {
	var tools []fantasy.AgentTool
	for _, t := range pad.Tools() {
		tools = append(tools, &adapter{
			contract: t.Contract(), parallel: parallel && t.Contract().TrustedReadOnly(),
			run: func(ctx context.Context, c fantasy.ToolCall) (contract.Result, error) {
				return t.Run(ctx, json.RawMessage(c.Input))
			},
		})
	}
	return fantasy.NewAgent(scripted{}, fantasy.WithTools(tools...)).Stream(ctx, fantasy.AgentStreamCall{Prompt: "Revise the note."})
}

// An adapter is a contract, and a way to call it, as a fantasy tool.
type adapter struct {
	contract contract.ToolContract
	parallel bool
	run      func(context.Context, fantasy.ToolCall) (contract.Result, error)
	options  fantasy.ProviderOptions
}

func (a *adapter) ProviderOptions() fantasy.ProviderOptions     { return a.options }
func (a *adapter) SetProviderOptions(o fantasy.ProviderOptions) { a.options = o }

func (a *adapter) Info() fantasy.ToolInfo {
	var input struct {
		Properties map[string]any
		Required   []string
	}
	_ = json.Unmarshal(a.contract.Spec().Input, &input) // the contract has checked it
	return fantasy.ToolInfo{Name: a.contract.Alias(), Description: a.contract.Description(), Parameters: input.Properties, Required: input.Required, Parallel: a.parallel}
}

func (a *adapter) Run(ctx context.Context, c fantasy.ToolCall) (fantasy.ToolResponse, error) {
	result, err := a.run(ctx, c)
	if err != nil {
		return fantasy.NewTextErrorResponse(err.Error()), ctx.Err() // a refusal is for the model to read
	}
	return fantasy.NewTextResponse(result.Text), nil
}

func main() {
	ctx := context.Background()
	for _, parallel := range []bool{false, true} {
		pad := new(notes.Pad)
		if _, err := bare(ctx, pad, parallel); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("fantasy alone, parallel %t: %s\n", parallel, pad)
	}
	pad := new(notes.Pad)
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: pad.Tools()})
	if err != nil {
		log.Fatal(err)
	}
	result, err := governed(ctx, d)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("with toolgrade:", pad)
	for _, r := range result.Steps[0].Content.ToolResults() {
		fmt.Println(" ", r.ToolName, r.Result)
	}
}

// scripted streams one turn of calls, and then ends. The agent calls no other method.
type scripted struct{ fantasy.LanguageModel }

func (scripted) Provider() string { return "scripted" }
func (scripted) Model() string    { return "scripted" }

func (scripted) Stream(_ context.Context, call fantasy.Call) (fantasy.StreamResponse, error) {
	var parts []fantasy.StreamPart
	reason := fantasy.FinishReasonStop
	if call.Prompt[len(call.Prompt)-1].Role != fantasy.MessageRoleTool {
		reason = fantasy.FinishReasonToolCalls
		for i, name := range notes.Turn {
			parts = append(parts, fantasy.StreamPart{Type: fantasy.StreamPartTypeToolCall, ID: fmt.Sprint(i), ToolCallName: name, ToolCallInput: "{}"})
		}
	}
	return slices.Values(append(parts, fantasy.StreamPart{Type: fantasy.StreamPartTypeFinish, FinishReason: reason})), nil
}
