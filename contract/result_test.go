package contract_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

var picture = contract.Part{Kind: contract.ImagePart, MIMEType: "image/png", Data: []byte("\x89PNG")}

func TestAResultSurvivesJSON(t *testing.T) {
	for _, want := range []contract.Result{
		{},
		{Text: "caf\xe9\x00"},
		{Structured: json.RawMessage("null")},
		{
			Text: "a", Structured: json.RawMessage(`{"n":12345678901234567890}`), MCP: json.RawMessage(`{"content":[]}`),
			Parts:     []contract.Part{picture, {Kind: contract.ResourcePart, URI: "note:1", Text: "b"}},
			Truncated: true, Refused: []string{"write a"},
		},
	} {
		data, err := json.Marshal(want)
		testenv.OK(t, err)
		got := contract.Result{Text: "stale", Truncated: true}
		testenv.OK(t, json.Unmarshal(data, &got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", data, diff)
		}
	}
}

func TestAFuncCanReturnAWholeResult(t *testing.T) {
	want := contract.Result{Parts: []contract.Part{picture}}
	tool := contract.Must(contract.Func("draw", contract.Spec{},
		func(context.Context, struct{}) (contract.Result, error) { return want, nil }))
	got, err := tool.Run(t.Context(), []byte("{}"))
	testenv.OK(t, err)
	testenv.OK(t, tool.Contract().ValidateOutput(got))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
