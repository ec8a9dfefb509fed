package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMain(m *testing.M) {
	if os.Getenv("CODEINDEX_SERVE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestHintsOnEveryProfile(t *testing.T) {
	for profile, count := range map[string]int{"full": 6, "core": 5, "slim": 4, "mini": 2} {
		t.Run(profile, func(t *testing.T) {
			dir := t.TempDir()
			cmd := exec.Command(os.Args[0], "-profile", profile, "-dir", dir)
			cmd.Env = append(os.Environ(), "CODEINDEX_SERVE=1")
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			list, err := session.ListTools(t.Context(), nil)
			if err != nil || len(list.Tools) != count {
				t.Fatalf("got %v, %v; want %d tools", list, err, count)
			}
			for _, tool := range list.Tools {
				if got, want := tool.Annotations != nil && tool.Annotations.ReadOnlyHint, !slices.Contains([]string{"index", "bundle"}, tool.Name); got != want {
					t.Errorf("%s has readOnlyHint %t", tool.Name, got)
				}
			}
			if profile != "slim" {
				return
			}
			if err := os.WriteFile(filepath.Join(dir, "a.go"), []byte("package a\nfunc Fresh() {}\n"), 0o644); err != nil {
				t.Fatal(err)
			}
			args := json.RawMessage(`{"calls":[{"tool":"index"},{"tool":"search","args":{"name":"fresh"}},{"tool":"stats"}]}`)
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "bundle", Arguments: args})
			if err != nil {
				t.Fatal(err)
			}
			if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, "a.go:2: Fresh") || !strings.Contains(text, "stats is refused: the tool is outside the profile") {
				t.Errorf("the bundle gave:\n%s", text)
			}
		})
	}
}
