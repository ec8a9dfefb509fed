package anthropictools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolgrade/toolgrade/adapters/anthropictools"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A shop counts its writes, which "read" returns. "deploy" asks, and is answered later.
type shop struct {
	*dispatch.Dispatcher
	writes   int
	outcomes []string
}

func (s *shop) Start(ctx context.Context, _ dispatch.Call) context.Context { return ctx }
func (s *shop) End(_ context.Context, r dispatch.Record)                   { s.outcomes = append(s.outcomes, r.Outcome) }

func newShop() *shop {
	s := new(shop)
	write := func(context.Context, struct{}) (string, error) {
		s.writes++
		return "", nil
	}
	look := func(failure error) func(context.Context, struct{}) (contract.Result, error) {
		return func(context.Context, struct{}) (contract.Result, error) {
			return contract.Result{Parts: []contract.Part{
				{Kind: contract.ImagePart, MIMEType: "image/png", Data: []byte("png")},
				{Kind: contract.AudioPart, MIMEType: "audio/wav", Data: []byte("wav")},
				{Kind: contract.ResourcePart, URI: "a:1", MIMEType: "application/pdf", Data: []byte("pdf")},
			}}, failure
		}
	}
	later := func(context.Context, dispatch.Question) (dispatch.Answer, error) { return dispatch.Later, nil }
	reads := contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes}}
	s.Dispatcher = must(dispatch.New(dispatch.Config{
		Gate: gate.Ceiling(contract.High), Approver: dispatch.AnswerFunc(later), Observers: []dispatch.Observer{s},
		Tools: []contract.Tool{
			must(contract.Func("read", reads, func(context.Context, struct{}) (int, error) { return s.writes, nil })),
			must(contract.Func("deploy", contract.Spec{Claims: contract.Claims{RequiresApproval: true}}, write)),
			must(contract.Func("look", reads, look(nil))),
			must(contract.Func("fail", reads, look(errors.New("no")))),
		},
	})).Session("one")
	return s
}

func turnOf(names ...string) string {
	var uses []string
	for i, name := range names {
		uses = append(uses, fmt.Sprintf(`{"type":"tool_use","id":"call%d","name":%q,"input":{}}`, i, name))
	}
	return `{"type":"message","role":"assistant","stop_reason":"tool_use","content":[` + strings.Join(uses, ",") + `]}`
}

// A script is the API, behind the client's transport. It makes one call, and keeps the request that answers it.
type script struct {
	call     string
	requests []string
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	s.requests = append(s.requests, string(must(io.ReadAll(r.Body))))
	answer := turnOf(s.call)
	if len(s.requests) > 1 {
		answer = `{"type":"message","role":"assistant","stop_reason":"end_turn","content":[]}`
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	_, err := w.WriteString(answer)
	return w.Result(), err
}

// sentAfter returns what the runner sends once it has made a call.
func sentAfter(t *testing.T, s *shop, call string) string {
	api := &script{call: call}
	client := anthropic.NewClient(option.WithAPIKey("none"), option.WithHTTPClient(&http.Client{Transport: api}))
	prompt := []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock("Go."))}
	runner := client.Beta.Messages.NewToolRunner(anthropictools.Tools(t.Context(), s.Dispatcher), anthropic.BetaToolRunnerParams{
		DisableThread: true, BetaMessageNewParams: anthropic.BetaMessageNewParams{Model: "script", MaxTokens: 1024, Messages: prompt},
	})
	must(runner.RunToCompletion(t.Context()))
	return api.requests[1]
}

func has(t *testing.T, sent string, pieces ...string) {
	t.Helper()
	rest := sent
	for _, piece := range pieces {
		_, after, found := strings.Cut(rest, piece)
		if !found {
			t.Fatalf("%s lacks %s in its place", sent, piece)
		}
		rest = after
	}
}

func TestTypedPartsReachTheModelOrAreSaidToBeLeftOut(t *testing.T) {
	has(t, sentAfter(t, newShop(), "look"),
		`"data":"cG5n","media_type":"image/png"`, `"type":"image"`, "[audio audio/wav] is left out", `"data":"cGRm"`, `"type":"document"`)
	has(t, sentAfter(t, newShop(), "fail"), "fail failed: no", "[image image/png] is left out")
}

func TestTheRunnerWithdrawsAQuestionThatItCannotWaitFor(t *testing.T) {
	s := newShop()
	has(t, sentAfter(t, s, "deploy"), "deploy is refused", "can't wait")
	if s.writes != 0 || s.outcomes[len(s.outcomes)-1] != "refused" {
		t.Errorf("%d writes, with the records %q", s.writes, s.outcomes)
	}
}

func TestALoopOfYourOwnKeepsTheOrderAndWaits(t *testing.T) {
	s := newShop()
	message := new(anthropic.BetaMessage)
	must(0, json.Unmarshal([]byte(turnOf("read", "deploy", "read")), message))
	calls := anthropictools.Calls(message)
	outcomes := s.Batch(t.Context(), calls)
	if _, err := anthropictools.Results(calls, outcomes); !errors.Is(err, dispatch.ErrPending) {
		t.Fatalf("while the question waits: %v", err)
	}
	outcomes = must(s.Resume(t.Context(), dispatch.PendingOf(outcomes...), dispatch.Once, "ann"))
	has(t, string(must(json.Marshal(must(anthropictools.Results(calls, outcomes))))),
		"call0", `"text":"0"`, "call1", "(no output)", "call2", `"text":"1"`)

	message.StopReason = anthropic.BetaStopReasonMaxTokens
	if calls := anthropictools.Calls(message); calls != nil {
		t.Errorf("a turn that was cut short has the calls %v", calls)
	}
}
