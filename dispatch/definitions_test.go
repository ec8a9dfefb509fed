package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestOneToolSpoilsNoRequest(t *testing.T) {
	tools := []contract.Tool{declared(contract.Spec{
		Name:  "zebra",
		Input: json.RawMessage(`{"type":"object","anyOf":[{"properties":{"filter[x]":{"type":"array"}},"required":["filter[x]"]}]}`),
	}, succeed)}
	for i := range 131 {
		tools = append(tools, declared(contract.Spec{Name: fmt.Sprintf("s__%03d", i), Server: "s"}, succeed))
	}
	d, _ := build(t, dispatch.Config{Gate: allowAll, Tools: tools})
	chat, anthropic := d.OpenAITools(t.Context()), d.AnthropicTools(t.Context())
	if len(chat) != 132 || len(anthropic) != 132 {
		t.Fatalf("%d and %d tools of 132", len(chat), len(anthropic))
	}
	for got, want := range map[string]string{string(chat[131]): `"properties":{"filter[x]":{"type":"array","items":{}}}`, string(anthropic[131]): `"properties":{}`} {
		if !strings.Contains(got, want) || strings.Contains(got, `"anyOf":`) {
			t.Errorf("offered %s", got)
		}
	}
	_, err := d.Call(t.Context(), call("zebra", `{}`))
	testenv.Says(t, err, "invalid arguments")
}

func TestATypedFunctionsArguments(t *testing.T) {
	type page struct {
		Limit int64  `json:"limit,omitempty"`
		Data  []byte `json:"data,omitempty"`
	}
	d, seen := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{
		contract.Must(contract.Func("page", contract.Spec{}, func(_ context.Context, p page) (string, error) {
			if p.Limit < 0 {
				return "half a page", errors.New("it broke")
			}
			return fmt.Sprint(p.Limit), nil
		})),
	}})
	for args, want := range map[string]string{
		`{"limit":1.0}`:                "ok 1",
		`{"limit":9007199254740993.0}`: "ok 9007199254740993",
		`{"limit":2e3}`:                "ok 2000",
		`{"limit":-0.0}`:               "ok 0",
		`{"limit":-1}`:                 "failed page failed: it broke\nhalf a page",
		`{"limit":1.5}`:                "invalid page: invalid arguments",
		`{"limit":1e30}`:               "invalid page: invalid arguments",
		`{"data":"not base64!"}`:       "invalid page: invalid arguments",
	} {
		out := d.Batch(t.Context(), []dispatch.Call{call("page", args)})[0]
		if got := seen.last().Outcome + " " + out.Text(); !strings.HasPrefix(got, want) {
			t.Errorf("%s: %s", args, got)
		}
	}
}
