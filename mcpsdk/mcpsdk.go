// Package mcpsdk joins a dispatcher to the official MCP Go SDK, in both directions.
//
// Call [Register] to put a dispatcher's tools on a server, with the same hints as `toolgrade serve`: readOnlyHint
// and idempotentHint are true only where they are Trusted. For a profile or a fence, register a view such as
// [dispatch.Dispatcher.Only] or [dispatch.Dispatcher.ReadOnly]. Call [Tools] to govern the tools of a client
// session that you already hold.
//
// # What is not enforced
//
// Register checks no client's identity, and all clients call through the one view, so they share its session and
// its principals. The server behind Tools is neither pinned nor confined, so only the gate holds its tools.
package mcpsdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/serve"
)

// Register adds each tool that d may call to server, under its alias. Every call goes
// through d, so its barrier holds across clients, and its approver answers an "ask". A
// refusal is a result with isError. A client that asks for progress gets it.
//
// Until ctx ends, a tool that is enabled, changed or revoked is replaced or removed,
// which the SDK tells its clients. The error names each tool that the SDK will not take;
// the others are registered.
func Register(ctx context.Context, server *mcp.Server, d *dispatch.Dispatcher) error {
	r := registry{server: server, dispatcher: d}
	err := r.update(d.Tools(ctx))
	go serve.Watch(ctx, d, nil, func(tools []contract.ToolContract) {
		_ = r.update(tools) // a tool that the SDK won't take is left out
	})
	return err
}

type registry struct {
	server     *mcp.Server
	dispatcher *dispatch.Dispatcher
	known      map[string]contract.ToolContract
}

func (r *registry) update(tools []contract.ToolContract) error {
	var failures []error
	now := map[string]contract.ToolContract{}
	for _, c := range tools {
		now[c.Alias()] = c
		if r.known[c.Alias()].Equal(c) {
			continue
		}
		if err := r.add(c); err != nil {
			r.server.RemoveTools(c.Alias())
			failures = append(failures, fmt.Errorf("the tool %q: %w", c.Name(), err))
		}
	}
	for alias := range r.known {
		if _, stays := now[alias]; !stays {
			r.server.RemoveTools(alias)
		}
	}
	r.known = now
	return errors.Join(failures...)
}

func (r *registry) add(c contract.ToolContract) (err error) {
	defer func() {
		if p := recover(); p != nil { // how the SDK refuses a definition
			err = fmt.Errorf("%v", p)
		}
	}()
	var tool mcp.Tool
	definition := serve.Definition(c, c.Alias(), false)
	if err := json.Unmarshal(definition, &tool); err != nil {
		return err
	}
	tool.InputSchema = c.Spec().Input
	if rawjson.Field(definition, "outputSchema") != nil { // as bytes, so that no number is rounded
		tool.OutputSchema = c.Spec().Output
	}
	r.server.AddTool(&tool, r.call)
	return nil
}

func (r *registry) call(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	ctx = relayProgress(ctx, req)
	result, err := r.dispatcher.Call(ctx, dispatch.Call{Name: req.Params.Name, Args: req.Params.Arguments})
	var out mcp.CallToolResult
	if err := json.Unmarshal(serve.Result(result, err, false, hint.Host), &out); err != nil {
		return nil, err
	}
	return &out, nil
}
