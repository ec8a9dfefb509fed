package einotools_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/adapters/einotools"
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

func dispatcher(input string) *dispatch.Dispatcher {
	c := must(contract.New(contract.Spec{Name: "move", Input: json.RawMessage(input)}))
	return must(dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{contract.Bind(c, nil)}}))
}

func TestASchemaReachesTheModel(t *testing.T) {
	for _, property := range []string{`"type":["string","null"]`, `"items":[{"type":"number"}]`} {
		tools := must(einotools.Tools(t.Context(), dispatcher(`{"type":"object","properties":{"to":{`+property+`}}}`)))
		offered := must(json.Marshal(must(must(tools[0].Info(t.Context())).ToJSONSchema())))
		if !strings.Contains(string(offered), property) {
			t.Errorf("%s lacks %s", offered, property)
		}
	}
}

func TestAToolThatWasNotOfferedIsRefusedInWords(t *testing.T) {
	text, err := einotools.Unknown(dispatcher(`{"type":"object"}`).ReadOnly())(t.Context(), "move", "{}")
	if err != nil || !strings.Contains(text, "fence") {
		t.Errorf("got %q, %v", text, err)
	}
}
