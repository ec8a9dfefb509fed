package mcpsdk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/mcpsdk"
)

func sessionWith(t *testing.T, server *mcp.Server, options *mcp.ClientOptions) *mcp.ClientSession {
	near, far := mcp.NewInMemoryTransports()
	must(server.Connect(t.Context(), far, nil))
	session := must(mcp.NewClient(&mcp.Implementation{Name: "host"}, options).Connect(t.Context(), near, nil))
	t.Cleanup(func() { session.Close() })
	return session
}

// relayed returns a server that has the one tool "shop__look" of another, behind a dispatcher.
func relayed(t *testing.T, config dispatch.Config, options *mcp.ClientOptions, look mcp.ToolHandler) *mcp.Server {
	shop := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	shop.AddTool(&mcp.Tool{Name: "look", InputSchema: json.RawMessage(`{"type":"object"}`)}, look)
	config.Gate = gate.Basic{Default: gate.Allow}
	config.Tools = must(mcpsdk.Tools(t.Context(), "shop", sessionWith(t, shop, options)))
	front := mcp.NewServer(&mcp.Implementation{Name: "front"}, nil)
	testenv.OK(t, mcpsdk.Register(t.Context(), front, must(dispatch.New(config))))
	return front
}

func TestTypedPartsAreServedPastAFilterThatEditsText(t *testing.T) {
	blocks := func(key string) []mcp.Content {
		return []mcp.Content{
			&mcp.ImageContent{MIMEType: "image/png", Data: []byte("\x89PNG")},
			&mcp.TextContent{Text: "the key is " + key},
			&mcp.AudioContent{MIMEType: "audio/wav", Data: []byte("RIFF")},
			&mcp.ResourceLink{URI: "note:1", Name: "note:1"},
			&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "note:2", MIMEType: "text/plain", Text: "two"}},
			&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "note:3", MIMEType: "image/gif", Blob: []byte("GIF")}},
		}
	}
	redact := func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
		out.Result.Text = strings.ReplaceAll(out.Result.Text, "SECRET", "***")
		return out, nil
	}
	front := relayed(t, dispatch.Config{Filters: []dispatch.Filter{redact}}, nil,
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: blocks("SECRET")}, nil
		})
	answer := must(sessionWith(t, front, nil).CallTool(t.Context(), &mcp.CallToolParams{Name: "shop__look"}))
	got, want := must(json.Marshal(answer.Content)), must(json.Marshal(blocks("***")))
	if string(got) != string(want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestProgressIsRelayed(t *testing.T) {
	heard := make(chan mcp.ProgressNotificationParams, 1)
	var got mcp.ProgressNotificationParams
	front := relayed(t, dispatch.Config{}, &mcp.ClientOptions{ProgressNotificationHandler: mcpsdk.HandleProgress},
		func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			err := req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
				ProgressToken: req.Params.GetProgressToken(), Progress: 2, Total: 5, Message: "counting",
			})
			got = <-heard
			return &mcp.CallToolResult{}, err
		})
	listen := func(_ context.Context, req *mcp.ProgressNotificationClientRequest) { heard <- *req.Params }
	session := sessionWith(t, front, &mcp.ClientOptions{ProgressNotificationHandler: listen})
	answer := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "shop__look", Meta: mcp.Meta{"progressToken": "mine"}}))
	if said := fmt.Sprintf("%v %v %v %v", got.ProgressToken, got.Progress, got.Total, got.Message); said != "mine 2 5 counting" || answer.IsError {
		t.Errorf("heard %s, and got %+v", said, answer)
	}
}
