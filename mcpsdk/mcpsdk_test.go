package mcpsdk_test

import (
	"context"
	"errors"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/mcpsdk"
)

func TestAClientIsToldNoCommand(t *testing.T) {
	ctx := t.Context()
	broken := contract.Must(contract.Func("broken", contract.Spec{}, func(context.Context, struct{}) (string, error) {
		return "", hint.Command(errors.New("it broke"), "mend it", "run `toolgrade doctor`")
	}))
	d := must(dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{broken}}))
	server := mcp.NewServer(&mcp.Implementation{Name: "service"}, nil)
	testenv.OK(t, mcpsdk.Register(ctx, server, d))
	near, far := mcp.NewInMemoryTransports()
	must(server.Connect(ctx, far, nil))
	client := must(mcp.NewClient(&mcp.Implementation{Name: "client"}, nil).Connect(ctx, near, nil))
	defer client.Close()

	result := must(client.CallTool(ctx, &mcp.CallToolParams{Name: "broken"}))
	if got := result.Content[0].(*mcp.TextContent).Text; got != "broken failed: it broke; mend it" {
		t.Errorf("the client reads %q", got)
	}
}
