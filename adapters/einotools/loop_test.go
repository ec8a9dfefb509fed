package einotools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"

	"github.com/toolgrade/toolgrade/adapters/einotools"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

// A script is a model that makes one turn of calls, and then repeats their results.
type script []string

func (s script) WithTools([]*schema.ToolInfo) (model.ToolCallingChatModel, error) { return s, nil }

func (s script) Generate(_ context.Context, history []*schema.Message, _ ...model.Option) (*schema.Message, error) {
	var read []string
	for _, m := range history {
		if m.Role == schema.Tool && m.Content != "" {
			read = append(read, m.Content)
		}
		for _, part := range m.UserInputMultiContent {
			switch {
			case part.Image != nil:
				read = append(read, part.Image.MIMEType+":"+*part.Image.Base64Data)
			case part.Audio != nil:
				read = append(read, part.Audio.MIMEType+":"+*part.Audio.Base64Data)
			case part.File != nil:
				read = append(read, part.File.MIMEType+":"+*part.File.Base64Data)
			default:
				read = append(read, part.Text)
			}
			if part.Extra != nil {
				read = append(read, fmt.Sprint(part.Extra))
			}
		}
	}
	if read != nil {
		return schema.AssistantMessage(strings.Join(read, "|"), nil), nil
	}
	var calls []schema.ToolCall
	for i, name := range s {
		calls = append(calls, schema.ToolCall{ID: fmt.Sprint("call", i), Function: schema.FunctionCall{Name: name, Arguments: "{}"}})
	}
	return schema.AssistantMessage("", calls), nil
}

func (s script) Stream(ctx context.Context, history []*schema.Message, _ ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	message, err := s.Generate(ctx, history)
	return schema.StreamReaderFromArray([]*schema.Message{message}), err
}

// A shop notes the writes that have run. "read" returns how many those are, and "deploy" asks.
type shop struct {
	*dispatch.Dispatcher
	ran []string
}

func newShop(approver dispatch.AnswerFunc) *shop {
	s := new(shop)
	write := func(name string) func(context.Context, struct{}) (string, error) {
		return func(context.Context, struct{}) (string, error) {
			s.ran = append(s.ran, name)
			return name, nil
		}
	}
	reads := contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes}}
	d := must(dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Approver: approver, Tools: []contract.Tool{
		must(contract.Func("read", reads, func(context.Context, struct{}) (int, error) { return len(s.ran), nil })),
		must(contract.Func("edit", contract.Spec{}, write("edit"))),
		must(contract.Func("mail", contract.Spec{}, write("mail"))),
		must(contract.Func("deploy", contract.Spec{Claims: contract.Claims{RequiresApproval: true}}, write("deploy"))),
		must(contract.Func("look", reads, func(context.Context, struct{}) (contract.Result, error) {
			return contract.Result{Text: "see", Structured: []byte("{}"), Parts: []contract.Part{
				{Kind: contract.ImagePart, MIMEType: "image/png", Data: []byte("png")},
				{Kind: contract.AudioPart, MIMEType: "audio/wav", Data: []byte("wav")},
				{Kind: contract.ResourcePart, URI: "a:1", MIMEType: "application/pdf", Data: []byte("pdf")},
				{Kind: contract.LinkPart, URI: "a:2"},
			}}, nil
		})),
	}}))
	s.Dispatcher = d.Session("one")
	return s
}

func later(context.Context, dispatch.Question) (dispatch.Answer, error) { return dispatch.Later, nil }

type checkpoints map[string][]byte

func (c checkpoints) Get(_ context.Context, id string) ([]byte, bool, error) {
	return c[id], c[id] != nil, nil
}

func (c checkpoints) Set(_ context.Context, id string, data []byte) error {
	c[id] = data
	return nil
}

// run runs the ReAct agent, or resumes it from the store.
func run(ctx context.Context, turn script, config compose.ToolsNodeConfig, store checkpoints, stream bool) (string, error) {
	graph, options := must(react.NewAgent(ctx, &react.AgentConfig{ToolCallingModel: turn, ToolsConfig: config})).ExportGraph()
	chain := compose.NewChain[[]*schema.Message, *schema.Message]().AppendGraph(graph, options...)
	runnable := must(chain.Compile(ctx, compose.WithCheckPointStore(store)))
	prompt := []*schema.Message{schema.UserMessage("Go.")}
	var answer *schema.Message
	var err error
	if stream {
		var pieces *schema.StreamReader[*schema.Message]
		if pieces, err = runnable.Stream(ctx, prompt, compose.WithCheckPointID("run")); err == nil {
			answer, err = schema.ConcatMessageStream(pieces)
		}
	} else {
		answer, err = runnable.Invoke(ctx, prompt, compose.WithCheckPointID("run"))
	}
	if err != nil {
		return "", err
	}
	return answer.Content, nil
}

// asked returns the one interrupt that has a question.
func asked(t *testing.T, interrupts []*compose.InterruptCtx) *compose.InterruptCtx {
	t.Helper()
	interrupts = slices.DeleteFunc(slices.Clone(interrupts), func(i *compose.InterruptCtx) bool { return i.Info == nil })
	if len(interrupts) != 1 {
		t.Fatalf("the interrupts with a question are %+v", interrupts)
	}
	return interrupts[0]
}

func interruptOf(t *testing.T, err error) *compose.InterruptCtx {
	t.Helper()
	info, ok := compose.ExtractInterruptInfo(err)
	if !ok {
		t.Fatalf("the run was not interrupted: %v", err)
	}
	return asked(t, info.InterruptContexts)
}

func (s *shop) hasRun(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(s.ran, want) {
		t.Fatalf("ran %q, not %q", s.ran, want)
	}
}

func TestTheModelsOrderIsKept(t *testing.T) {
	for range 200 {
		config := must(einotools.Config(t.Context(), newShop(later).Dispatcher))
		got := must(run(t.Context(), script{"read", "edit", "read"}, config, checkpoints{}, false))
		if got != "0|map[structured:0]|edit|1|map[structured:1]" {
			t.Fatalf("the model read %s", got)
		}
	}
}

func TestTypedPartsReachTheModelOrAreSaidToBeLeftOut(t *testing.T) {
	d := newShop(later).Dispatcher
	for _, stream := range []bool{false, true} {
		got := must(run(t.Context(), script{"look"}, must(einotools.Config(t.Context(), d)), checkpoints{}, stream))
		if got != "see|map[structured:{}]|image/png:cG5n|audio/wav:d2F2|application/pdf:cGRm|[resource_link a:2]" {
			t.Errorf("the model read %s", got)
		}
	}
	textOnly := compose.ToolsNodeConfig{Tools: must(einotools.Tools(t.Context(), d))}
	if got := must(run(t.Context(), script{"look"}, textOnly, checkpoints{}, false)); strings.Count(got, "is left out") != 3 {
		t.Errorf("the model read %s", got)
	}
}

func TestAPendingQuestionInterruptsTheRun(t *testing.T) {
	for _, stream := range []bool{false, true} {
		s, store := newShop(later), checkpoints{}
		request := func(ctx context.Context, store checkpoints) (string, error) { // each has tools of its own
			return run(ctx, script{"edit", "deploy", "mail"}, must(einotools.Config(ctx, s.Dispatcher)), store, stream)
		}
		_, err := request(t.Context(), store)
		var q dispatch.Question
		if err := json.Unmarshal([]byte(interruptOf(t, err).Info.(string)), &q); err != nil || q.CallID != "call1" {
			t.Fatalf("asked %+v, %v", q, err)
		}
		s.hasRun(t, "edit")

		_, err = request(t.Context(), store) // with no reply
		yes := func() context.Context {
			return compose.ResumeWithData(t.Context(), interruptOf(t, err).ID, einotools.Reply{Answer: dispatch.Once, By: "ann"})
		}
		s.hasRun(t, "edit")

		copied := checkpoints{"run": store["run"]}
		if got := must(request(yes(), store)); got != "edit|deploy|mail" {
			t.Errorf("the model read %s", got)
		}
		if _, err := request(yes(), copied); !errors.Is(err, dispatch.ErrNotPending) {
			t.Errorf("a second answer gave %v", err)
		}
		s.hasRun(t, "edit", "deploy", "mail")
	}
}

func TestAnApproversOwnInterruptStopsTheRun(t *testing.T) {
	s, store := newShop(func(ctx context.Context, _ dispatch.Question) (dispatch.Answer, error) {
		if _, answered, answer := tool.GetResumeContext[dispatch.Answer](ctx); answered {
			return answer, nil
		}
		return dispatch.No, tool.Interrupt(ctx, "may I?")
	}), checkpoints{}
	config := must(einotools.Config(t.Context(), s.Dispatcher))
	_, err := run(t.Context(), script{"deploy", "mail"}, config, store, false)
	s.hasRun(t)
	must(run(compose.ResumeWithData(t.Context(), interruptOf(t, err).ID, dispatch.Once), script{}, config, store, false))
	s.hasRun(t, "deploy", "mail")
}

func TestAQuestionHoldsUpNoOtherRun(t *testing.T) {
	s := newShop(later)
	config := must(einotools.Config(t.Context(), s.Dispatcher))
	// Another run comes and goes between the question and the call after it.
	between := config
	between.ToolCallMiddlewares = []compose.ToolMiddleware{{
		EnhancedInvokable: func(next compose.EnhancedInvokableToolEndpoint) compose.EnhancedInvokableToolEndpoint {
			return func(ctx context.Context, in *compose.ToolInput) (*compose.EnhancedInvokableToolOutput, error) {
				if in.Name == "mail" {
					must(run(t.Context(), script{"edit"}, config, checkpoints{}, false))
				}
				return next(ctx, in)
			}
		},
	}}
	_, err := run(t.Context(), script{"deploy", "mail"}, between, checkpoints{}, false)
	interruptOf(t, err)
	s.hasRun(t, "edit")
}

func TestAGraphWithNoStateGoesOnAfterAQuestionIsAbandoned(t *testing.T) {
	s := newShop(later)
	node := must(compose.NewToolNode(t.Context(), new(must(einotools.Config(t.Context(), s.Dispatcher)))))
	if _, err := node.Invoke(t.Context(), must(script{"deploy", "mail"}.Generate(t.Context(), nil))); err == nil {
		t.Error("it was not interrupted")
	}
	must(node.Invoke(t.Context(), must(script{"edit"}.Generate(t.Context(), nil))))
	s.hasRun(t, "edit")
}

func TestTheKitsRunnerResumesAQuestion(t *testing.T) {
	s := newShop(later)
	agent := must(adk.NewChatModelAgent(t.Context(), &adk.ChatModelAgentConfig{
		Name: "shop", Description: "A shop.", Model: script{"edit", "deploy", "mail"},
		ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: must(einotools.Config(t.Context(), s.Dispatcher))},
	}))
	runner := adk.NewRunner(t.Context(), adk.RunnerConfig{Agent: agent, CheckPointStore: checkpoints{}})
	last := func(events *adk.AsyncIterator[*adk.AgentEvent]) (last *adk.AgentEvent) {
		for event, more := events.Next(); more; event, more = events.Next() {
			last = must(event, event.Err)
		}
		return last
	}
	stop := last(runner.Query(t.Context(), "Go.", adk.WithCheckPointID("run")))
	s.hasRun(t, "edit")
	replies := map[string]any{asked(t, stop.Action.Interrupted.InterruptContexts).ID: einotools.Reply{Answer: dispatch.No}}
	end := last(must(runner.ResumeWithParams(t.Context(), "run", &adk.ResumeParams{Targets: replies})))
	if got := end.Output.MessageOutput.Message.Content; got != "edit|deploy is refused: the approver said no|mail" {
		t.Errorf("the model read %s", got)
	}
}
