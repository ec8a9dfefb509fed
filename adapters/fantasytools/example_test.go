package fantasytools_test

import (
	"context"
	"fmt"
	"log"

	"charm.land/fantasy"

	"github.com/toolgrade/toolgrade/adapters/fantasytools"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

func Example() {
	ctx := context.Background()
	clock := contract.Must(contract.Func("clock", contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes}},
		func(context.Context, struct{}) (string, error) { return "noon", nil }))
	reset := contract.Must(contract.Func("reset", contract.Spec{},
		func(context.Context, struct{}) (string, error) { return "done", nil }))
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{clock, reset}})
	if err != nil {
		log.Fatal(err)
	}

	// With a model at hand, give ToolsFor(ctx, d, model) to fantasy.WithTools. The agent then makes these calls.
	for _, tool := range fantasytools.Tools(ctx, d.ReadOnly()) {
		name := tool.Info().Name
		response, err := tool.Run(ctx, fantasy.ToolCall{ID: "c1", Name: name, Input: "{}"})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(name+":", response.Content)
	}
	// Output: clock: noon
}
