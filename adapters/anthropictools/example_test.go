package anthropictools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolgrade/toolgrade/adapters/anthropictools"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

func Example() {
	clock := contract.Must(contract.Func("clock", contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes}},
		func(context.Context, struct{}) (string, error) { return "noon", nil }))
	reset := contract.Must(contract.Func("reset", contract.Spec{},
		func(context.Context, struct{}) (string, error) { return "done", nil }))
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{clock, reset}})
	if err != nil {
		log.Fatal(err)
	}
	var message anthropic.BetaMessage // stands in for the model's answer
	err = json.Unmarshal([]byte(`{"stop_reason": "tool_use", "content": [
		{"type": "tool_use", "id": "c1", "name": "clock", "input": {}},
		{"type": "tool_use", "id": "c2", "name": "reset", "input": {}}]}`), &message)
	if err != nil {
		log.Fatal(err)
	}

	calls := anthropictools.Calls(&message)
	reply, err := anthropictools.Results(calls, d.ReadOnly().Batch(context.Background(), calls))
	if err != nil {
		log.Fatal(err)
	}
	for _, block := range reply.OfUser.Content {
		fmt.Println(block.OfToolResult.ToolUseID, block.OfToolResult.Content[0].OfText.Text)
	}
	// Output:
	// c1 noon
	// c2 reset is refused: only trusted read-only tools pass the read-only fence
}
