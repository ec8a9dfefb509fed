package mcpsdk_test

import (
	"context"
	"fmt"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/mcpsdk"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func ExampleRegister() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	fact := contract.Must(contract.Func("fact", contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes}},
		func(context.Context, struct{}) (string, error) { return "noon", nil }))
	claim := contract.Bind(must(contract.New(contract.Spec{Name: "claim", Claims: contract.Claims{ReadOnly: contract.Yes}})), fact.Run)
	d := must(dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{fact, claim}}))

	server := mcp.NewServer(&mcp.Implementation{Name: "clock"}, nil)
	if err := mcpsdk.Register(ctx, server, d); err != nil {
		log.Panic(err)
	}

	near, far := mcp.NewInMemoryTransports()
	must(server.Connect(ctx, far, nil))
	client := must(mcp.NewClient(&mcp.Implementation{Name: "client"}, nil).Connect(ctx, near, nil))
	defer client.Close()
	for _, tool := range must(client.ListTools(ctx, nil)).Tools {
		fmt.Println(tool.Name, "is read-only:", tool.Annotations != nil && tool.Annotations.ReadOnlyHint)
	}
	// Output:
	// claim is read-only: false
	// fact is read-only: true
}
