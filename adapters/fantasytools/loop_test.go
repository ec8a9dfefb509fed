package fantasytools_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"charm.land/fantasy"

	"github.com/toolgrade/toolgrade/adapters/fantasytools"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

func (s script) Generate(context.Context, fantasy.Call) (*fantasy.Response, error) {
	response := &fantasy.Response{FinishReason: fantasy.FinishReasonToolCalls}
	for _, name := range s.calls {
		response.Content = append(response.Content, fantasy.ToolCallContent{ToolCallID: name, ToolName: name, Input: "{}"})
	}
	return response, nil
}

type scriptAt struct {
	script
	provider string
}

func (s scriptAt) Provider() string { return s.provider }

func TestMediaReachTheModelOrAreSaidToBeLeftOut(t *testing.T) {
	look := must(contract.Func("look", contract.Spec{}, func(context.Context, struct{}) (contract.Result, error) {
		return contract.Result{Text: "see", Structured: []byte("{}"), Parts: []contract.Part{
			{Kind: contract.AudioPart, MIMEType: "audio/wav", Data: []byte("wav")},
			{Kind: contract.ImagePart, MIMEType: "image/png", Data: []byte("png")},
		}}, nil
	}))
	d := must(dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{look}}))
	const out = " is left out: this tool result can't carry it"
	for provider, want := range map[string]fantasy.ToolResultOutputContent{
		"openai":    fantasy.ToolResultOutputContentMedia{Data: "d2F2", MediaType: "audio/wav", Text: "see\n[audio audio/wav]\n[image image/png]" + out},
		"anthropic": fantasy.ToolResultOutputContentMedia{Data: "cG5n", MediaType: "image/png", Text: "see\n[audio audio/wav]" + out + "\n[image image/png]"},
		"google":    fantasy.ToolResultOutputContentText{Text: "see\n[audio audio/wav]" + out + "\n[image image/png]" + out},
	} {
		model := scriptAt{script{calls: []string{"look"}}, provider}
		agent := fantasy.NewAgent(model, fantasy.WithTools(fantasytools.ToolsFor(t.Context(), d, model)...))
		result := must(fantasytools.Stream(t.Context(), d, agent, fantasy.AgentStreamCall{Prompt: "Go."}))
		if got := result.Steps[0].Content.ToolResults()[0]; got.Result != want || got.ClientMetadata != "{}" {
			t.Errorf("%s got %+v", provider, got)
		}
	}
}

func TestAPendingQuestionEndsTheRunBeforeItsLaterCalls(t *testing.T) {
	for _, how := range []string{"Generate", "the agent's Stream", "our Stream"} {
		var ran []string
		write := func(name string) func(context.Context, struct{}) (string, error) {
			return func(context.Context, struct{}) (string, error) {
				ran = append(ran, name)
				return name, nil
			}
		}
		later := func(context.Context, dispatch.Question) (dispatch.Answer, error) { return dispatch.Later, nil }
		d := must(dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Approver: dispatch.AnswerFunc(later), Tools: []contract.Tool{
			must(contract.Func("edit", contract.Spec{}, write("edit"))),
			must(contract.Func("deploy", contract.Spec{Claims: contract.Claims{RequiresApproval: true}}, write("deploy"))),
			must(contract.Func("mail", contract.Spec{}, write("mail"))),
		}})).Session("one")
		tools := fantasy.WithTools(fantasytools.Tools(t.Context(), d)...)
		agent := fantasy.NewAgent(script{calls: []string{"edit", "deploy", "mail"}}, tools, fantasy.WithStopConditions(fantasy.StepCountIs(2)))
		var result *fantasy.AgentResult
		var err error
		switch how {
		case "Generate":
			result, err = agent.Generate(t.Context(), fantasy.AgentCall{Prompt: "Go."})
		case "the agent's Stream":
			result, err = agent.Stream(t.Context(), fantasy.AgentStreamCall{Prompt: "Go."})
		default:
			result, err = fantasytools.Stream(t.Context(), d, agent, fantasy.AgentStreamCall{Prompt: "Go."})
		}
		pending := fantasytools.Pending(result)
		if pending == nil || len(result.Steps) != 1 || !slices.Equal(ran, []string{"edit"}) {
			t.Fatalf("%s: ran %q, and ended with %v", how, ran, err)
		}
		must(d.Resume(t.Context(), pending, dispatch.Once, "ann"))
		must(fantasytools.Stream(t.Context(), d, fantasy.NewAgent(script{calls: []string{"mail"}}, tools), fantasy.AgentStreamCall{Prompt: "Go on."}))
		if got := fmt.Sprint(ran); got != "[edit deploy mail]" {
			t.Errorf("%s: ran %s", how, got)
		}
	}
}
