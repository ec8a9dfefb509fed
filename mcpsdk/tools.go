package mcpsdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/content"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/mcpingest"
)

// Tools returns the tools of a session that the host owns, named SERVER__TOOL, for a
// dispatcher's Config or its Add. They are Declared whatever their hints say, since
// nothing has witnessed or confined the server, and they are as it lists them now.
//
// The error names each tool that can't be used; the others are still returned. When a
// call's context ends, the SDK tells the server and does not wait for it to stop.
func Tools(ctx context.Context, server string, session *mcp.ClientSession) ([]contract.Tool, error) {
	definitions := []*mcp.Tool{}
	for definition, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, fmt.Errorf("listing the tools of %s: %w", server, err)
		}
		definitions = append(definitions, definition)
		if len(definitions) > limit.ToolsPerServer {
			break // Decode refuses so many
		}
	}
	data, err := json.Marshal(map[string][]*mcp.Tool{"tools": definitions})
	if err != nil {
		return nil, err
	}
	contracts, problems, err := mcpingest.Decode(server, data)
	if err != nil {
		return nil, fmt.Errorf("the tools of %s: %w", server, err)
	}
	var tools []contract.Tool
	for _, c := range contracts {
		tools = append(tools, contract.Bind(c, handler(session, c.LocalName())))
	}
	var failures []error
	for _, p := range problems {
		failures = append(failures, errors.New(p.Message))
	}
	return tools, errors.Join(failures...)
}

func handler(session *mcp.ClientSession, name string) contract.Handler {
	return func(ctx context.Context, args json.RawMessage) (contract.Result, error) {
		params := &mcp.CallToolParams{Name: name, Arguments: args}
		done := askForProgress(ctx, params)
		defer done()
		answer, err := session.CallTool(ctx, params)
		_, answered := errors.AsType[*jsonrpc.Error](err)
		lost := !answered || errors.Is(err, mcp.ErrConnectionClosed)
		if err != nil && lost {
			return contract.Result{}, fmt.Errorf("%w: %w", contract.ErrLost, err)
		}
		if err != nil {
			return contract.Result{}, err
		}
		result, err := resultOf(answer)
		if err == nil && answer.IsError {
			err = errors.New(cmp.Or(text.Clip(result.Text, 4<<10), "it reported an error"))
		}
		return result, err
	}
}

func resultOf(answer *mcp.CallToolResult) (contract.Result, error) {
	raw, err := json.Marshal(answer)
	if err != nil {
		return contract.Result{}, err
	}
	members, err := rawjson.Members(raw)
	if err != nil {
		return contract.Result{}, err
	}
	if rawjson.IsNull(members.Get("content")) { // how the SDK encodes none
		members.Take("content")
	}
	result, err := content.FromMCP(members)
	if err != nil {
		return contract.Result{}, err
	}
	result.MCP = raw
	return result, nil
}
