package serve

import (
	"context"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// count counts a request for a prompt or a resource in the client's session, since what
// comes back reaches a model as a tool's result does. It fails if the session may not make it.
//
// Such a request goes to the server's unconfined instance, so it counts as a call of a
// Declared tool of that server, named as in "docs__resources/read".
func (x *exchange) count(ctx context.Context, server, method string) error {
	if method != "prompts/get" && method != "resources/read" {
		return nil
	}
	tool := gate.Tool{Name: toolname.Join(server, method), Server: server, Risk: contract.High}
	if err := x.dispatcher.Count(ctx, tool); err != nil {
		return wire.Errorf(wire.CodeInvalidRequest, "%s", hint.Terminal.Line(err))
	}
	return nil
}
