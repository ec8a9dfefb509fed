package einotools_test

import (
	"context"
	"fmt"
	"log"

	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/toolgrade/toolgrade/adapters/einotools"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

func ExampleConfig() {
	ctx := context.Background()
	clock := contract.Must(contract.Func("clock", contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes}},
		func(context.Context, struct{}) (string, error) { return "noon", nil }))
	reset := contract.Must(contract.Func("reset", contract.Spec{},
		func(context.Context, struct{}) (string, error) { return "done", nil }))
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{clock, reset}})
	if err != nil {
		log.Fatal(err)
	}

	config, err := einotools.Config(ctx, d.ReadOnly()) // an agent takes this as its ToolsConfig
	if err != nil {
		log.Fatal(err)
	}
	node, err := compose.NewToolNode(ctx, &config)
	if err != nil {
		log.Fatal(err)
	}
	results, err := node.Invoke(ctx, schema.AssistantMessage("", []schema.ToolCall{
		{ID: "c1", Function: schema.FunctionCall{Name: "clock", Arguments: "{}"}},
		{ID: "c2", Function: schema.FunctionCall{Name: "reset", Arguments: "{}"}},
	}))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results[0].UserInputMultiContent[0].Text)
	fmt.Println(results[1].Content) // it was not offered, so its result is plain text
	// Output:
	// noon
	// reset is refused: only trusted read-only tools pass the read-only fence
}
