package mcptest

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type greeting struct {
	Name string `json:"name,omitempty"`
}

// SDK returns a server made with the official SDK, which speaks both revisions. It has
// the tools greet, which is read-only; grow, which adds a tool; and quiz, which asks its
// client for a name; a prompt, hello; and a resource, test://motto.
func SDK() *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, nil)
	greet := func(_ context.Context, _ *mcp.CallToolRequest, in greeting) (*mcp.CallToolResult, greeting, error) {
		return nil, greeting{"hello " + in.Name}, nil
	}
	mcp.AddTool(s, &mcp.Tool{Name: "greet", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, greet)
	grow := func(ctx context.Context, r *mcp.CallToolRequest, in greeting) (*mcp.CallToolResult, greeting, error) {
		mcp.AddTool(s, &mcp.Tool{Name: "grown"}, greet)
		return greet(ctx, r, in)
	}
	mcp.AddTool(s, &mcp.Tool{Name: "grow"}, grow)
	quiz := &mcp.Tool{Name: "quiz", InputSchema: json.RawMessage(`{"type":"object"}`)}
	s.AddTool(quiz, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if answer, ok := r.Params.InputResponses["who"].(*mcp.ElicitResult); ok {
			name, _ := answer.Content["name"].(string)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "you are " + name}}}, nil
		}
		schema := json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`)
		question := &mcp.ElicitParams{Message: "Who are you?", RequestedSchema: schema}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"who": question}}, nil
	})
	s.AddPrompt(&mcp.Prompt{Name: "hello"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		message := &mcp.PromptMessage{Role: "user", Content: &mcp.TextContent{Text: "Say hello."}}
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{message}}, nil
	})
	motto := &mcp.Resource{Name: "motto", URI: "test://motto"}
	s.AddResource(motto, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		contents := &mcp.ResourceContents{URI: motto.URI, Text: "Look, then leap."}
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{contents}}, nil
	})
	return s
}
