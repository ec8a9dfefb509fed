package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// asTool describes a request for a prompt or a resource as policy knows it: as a Declared tool
// of its server, named as in "docs__resources/read".
func asTool(server, method string) gate.Tool {
	return gate.Tool{Name: toolname.Join(server, method), Server: server, Risk: contract.High}
}

// count counts such a request in the client's session, since what comes back reaches a model
// as a tool's result does. It fails if the session may not make it.
func (x *exchange) count(ctx context.Context, server, method string) error {
	if err := x.dispatcher.Count(ctx, asTool(server, method)); err != nil {
		return wire.Errorf(wire.CodeInvalidRequest, "%s", hint.Model.Line(err))
	}
	return nil
}

// content gets a prompt or a resource.
//
// No client prompts for it, so it must read no more than a fact could. Unless the policy allows
// it as a call, a confined process answers. If that fails, the ordinary one does, once a person agrees.
// A remote server can read nothing of this machine's.
func (x *exchange) content(
	ctx context.Context, server client.Upstream, method string, params rawjson.Object,
) (json.RawMessage, error) {
	if method == "resources/read" {
		if result := server.Linked(ctx, params.TextOf("uri")); result != nil {
			return result, nil
		}
	}
	tool := asTool(server.Name(), method)
	args := params.Without("_meta").JSON()
	decision := x.dispatcher.Suppose(ctx, tool, args)
	if server.Remote() || decision.Effect == gate.Allow || x.isApproved(tool.Name, decision) {
		return request(ctx, server.AllowedSession, method, params)
	}
	result, failure := request(ctx, server.ConfinedSession, method, params)
	if failure == nil || decision.Effect != gate.Ask || ctx.Err() != nil {
		return result, failure
	}

	mayLast := !decision.EveryTime && x.dispatcher != x.server.sessionless
	prompt := fmt.Sprintf("Let the server %s answer %s with your rights?\nRequest: %s\nConfined, it failed: %s",
		server.Name(), method, text.Line(string(args)), text.Line(text.Clip(failure.Error(), 300)))
	answer, err := x.askToAllow(ctx, prompt, mayLast)
	if err != nil || answer == dispatch.No {
		return nil, notApproved(failure, tool.Name)
	}
	if answer == dispatch.ForSession {
		x.mu.Lock()
		x.approved[tool.Name] = true
		x.mu.Unlock()
	}
	return request(ctx, server.AllowedSession, method, params)
}

// isApproved reports whether a person has answered a question for the rest of the session.
func (x *exchange) isApproved(name string, d gate.Decision) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return d.Effect == gate.Ask && !d.EveryTime && x.approved[name]
}

// notApproved keeps a server's own error, with its code, since the item may simply not exist.
func notApproved(failure error, name string) error {
	const why = "; it was tried confined, and more takes a person's approval or a rule for "
	if own, ok := errors.AsType[*wire.Error](failure); ok {
		return &wire.Error{Code: own.Code, Message: own.Message + why + name, Data: own.Data}
	}
	return fmt.Errorf("%w%s%s", failure, why, name)
}

// request passes one on, in a session that open returns.
func request(
	ctx context.Context, open opener, method string, params rawjson.Object,
) (result json.RawMessage, err error) {
	err = inSession(ctx, open, func(up *client.Session) (err error) {
		result, err = up.Request(ctx, method, params)
		return err
	})
	return result, err
}
