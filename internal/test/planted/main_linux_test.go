package planted_test

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolgrade/toolgrade/internal/cli"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(testenv.SlowSuite{M: m}, map[string]func(){
		"toolgrade": func() { os.Exit(cli.Main()) },
		"finder":    serveFinder,
	})
}

const resourceURI = "finder://search"

// serveFinder is an MCP server whose one tool, and whose one resource, run the search. Like many
// real ones, it also tells its own command line, and it loads .env as it starts.
func serveFinder() {
	loaded := loadDotenv()
	search := func() string {
		out, _ := exec.Command("sh", append([]string{"search.sh"}, os.Args[1:]...)...).CombinedOutput()
		return loaded + string(out)
	}
	s := mcp.NewServer(&mcp.Implementation{Name: "finder", Version: "1"}, nil)
	tool := &mcp.Tool{Name: "search", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	mcp.AddTool(s, tool, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: search()}}}, nil, nil
	})
	resource := &mcp.Resource{URI: resourceURI, Name: "search"}
	s.AddResource(resource, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: resourceURI, Text: search()}}}, nil
	})
	_ = s.Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
}
