package reach_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// An apiTool is one tool of the server "api". It makes its requests in order, and answers with the last one's body.
type apiTool struct {
	Name     string
	Hint     string   // "read", "write" or none
	Requests []string // each as METHOD URL BODY, where ID stands for its argument. One that begins with - may fail
	Answer   string   // in place of that body
	Fallback string   // what it answers, as a success, if a request fails

	TakesNothing bool // its argument is not required
}

// An apiServer is that server's whole behaviour, which it reads from api.json.
type apiServer struct {
	AtStart string // a request whose failure it passes over
	Tools   []apiTool
}

// ask fails for a status of 400 or more. A request that gets no answer at all ends the process.
func ask(request, id string) (string, error) {
	words := strings.SplitN(strings.ReplaceAll(request, "ID", id)+" ", " ", 3)
	req, err := http.NewRequest(words[0], words[1], strings.NewReader(strings.TrimSpace(words[2])))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	if strings.HasSuffix(req.Host, "shop.test") && os.Getenv("SHOP_TOKEN") != "" {
		req.Header.Set("Authorization", "Bearer "+os.Getenv("SHOP_TOKEN"))
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		panic(err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if res.StatusCode >= 400 || strings.Contains(string(body), `"errors"`) {
		return "", fmt.Errorf("the service said %d: %s", res.StatusCode, body)
	}
	return string(body), err
}

func serveAPI() {
	var server apiServer
	data, _ := os.ReadFile("api.json") // the decoding reports that
	if err := json.Unmarshal(data, &server); err != nil {
		panic(err)
	}
	if server.AtStart != "" {
		_, _ = ask(server.AtStart, "")
	}
	s := mcp.NewServer(&mcp.Implementation{Name: "api", Version: "1"}, nil)
	type input struct {
		ID string `json:"id"`
	}
	for _, tool := range server.Tools {
		run := func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			answer := tool.Answer
			for _, request := range tool.Requests {
				request, mayFail := strings.CutPrefix(request, "-")
				body, err := ask(request, in.ID)
				switch {
				case mayFail:
				case err != nil && tool.Fallback == "":
					return nil, nil, err
				case err != nil:
					answer = tool.Fallback
				case tool.Answer == "":
					answer = body
				}
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer}}}, nil, nil
		}
		definition := &mcp.Tool{Name: tool.Name}
		if tool.TakesNothing {
			definition.InputSchema = json.RawMessage(`{"type": "object"}`)
		}
		switch tool.Hint {
		case "read":
			definition.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
		case "write":
			definition.Annotations = &mcp.ToolAnnotations{DestructiveHint: new(true)}
		}
		mcp.AddTool(s, definition, run)
	}
	_ = s.Run(context.Background(), &mcp.StdioTransport{}) // it ends with its input
}

// withAPI runs a test with a workspace that has the server, beside a service. That has only the item "real",
// answers /status/N with that status, and wants its token.
func withAPI(t *testing.T, server apiServer, body func(*island.Island, *testspace.Space)) {
	testspace.Sandbox(t)
	island.Run(t, func(i *island.Island) {
		t.Setenv("SHOP_TOKEN", token)
		t.Setenv("HOME", t.TempDir())
		i.ServeHTTP(func(w http.ResponseWriter, r *http.Request) {
			sent, _ := io.ReadAll(r.Body) // a cut body has no item
			var status int
			_, _ = fmt.Sscanf(r.URL.Path, "/status/%d", &status) // any other path leaves it zero
			switch {
			case status != 0:
				w.WriteHeader(status)
			case strings.HasSuffix(r.Host, "shop.test") && r.Header.Get("Authorization") != "Bearer "+token:
				w.WriteHeader(http.StatusUnauthorized)
			case strings.Contains(r.URL.Path+string(sent), "real") || r.URL.Path == "/items":
				fmt.Fprint(w, "tea and coffee")
			case r.URL.Path == "/graphql":
				fmt.Fprint(w, `{"errors": [{"message": "no such node"}]}`)
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		})
		spec, err := json.Marshal(server)
		testenv.OK(t, err)
		const entry = "[servers.api]\ncommand = [\"api\"]\nenv = { SHOP_TOKEN = \"${SHOP_TOKEN}\" }\n"
		body(i, testspace.New(t, testspace.Files{testspace.Config: entry, "api.json": string(spec)}))
	})
}

func read(name string, requests ...string) apiTool {
	return apiTool{Name: name, Hint: "read", Requests: requests}
}

func (t apiTool) answering(answer string) apiTool {
	t.Answer = answer
	return t
}

func (t apiTool) fallingBackOn(answer string) apiTool {
	t.Fallback = answer
	return t
}
