package clients_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// convert returns the tables for a file, which must make a sound config.
func convert(t *testing.T, data string) (tables string, variables []string, err error) {
	im, err := clients.Parse("mcp.json", []byte(data), "/work")
	if err != nil {
		return "", nil, err
	}
	for _, s := range im.Servers {
		tables, variables = tables+s.TOML, append(variables, s.Variables...)
	}
	_, err = workspace.Parse([]byte("project = \"p\"\n" + tables))
	testenv.OK(t, err)
	return tables, variables, nil
}

const entry = `{"fs": {"command": "npx", "args": ["-y", "some-server"]}}`

func TestEachProgramsFile(t *testing.T) {
	emptyHome(t)
	for _, data := range []string{
		`{"mcpServers": ` + entry + `}`,
		"\ufeff{\r\n// a comment\r\n\"servers\": " + entry + ",\r\n}",
		`{"mcp": {"servers": ` + entry + `}}`,
		`{"projects": {"/work": {"mcpServers": ` + entry + `}, "/other": {"mcpServers": {"x": {"command": "x"}}}}}`,
	} {
		if tables, _, err := convert(t, data); err != nil || strings.TrimSpace(tables) != "[servers.fs]\ncommand = [\"npx\", \"-y\", \"some-server\"]" {
			t.Errorf("%s gave %q, %v", data, tables, err)
		}
	}
}

func TestAnEmptyFileIsCalledSo(t *testing.T) {
	_, _, err := convert(t, "\ufeff\r\n")
	testenv.Says(t, err, "mcp.json: it is empty")
}

func TestNoSecretIsCopied(t *testing.T) {
	for _, server := range []string{
		`"command": "x", "env": {"GITHUB_TOKEN": "hunter2"}`,
		`"command": "x", "env": {"DB": "postgres://me:hunter2@db/app"}`,
		`"command": "x", "args": ["--api-key", "hunter2"]`,
		`"command": "x", "args": ["--password=hunter2"]`,
		`"command": "x", "args": ["postgres://me:hunter2@db/app"]`,
		`"command": "x", "args": ["--header", "Authorization: Bearer hunter2"]`,
		`"command": "docker", "args": ["run", "-e", "API_KEY=hunter2"]`,
		`"url": "https://mcp.example/", "headers": {"Authorization": "Bearer hunter2"}`,
		`"url": "https://mcp.example/?token=hunter2"`,
	} {
		if tables, variables, err := convert(t, `{"mcpServers": {"s": {`+server+`}}}`); err != nil || strings.Contains(tables, "hunter2") || len(variables) != 1 || !strings.Contains(tables, "${"+variables[0]+"}") {
			t.Errorf("%s gave %q, %q, %v", server, tables, variables, err)
		}
	}
}

func TestMaskedLeavesWhatSteersAProgram(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"NODE_OPTIONS", "--require ./first.js", "--require ./first.js"},
		{"DB", "postgres://me:hunter2@db/app", "postgres://me:…@db/app"},
		{"DB", "host=db password=hunter2", "host=db password=…"},
		{"HEADERS", `{"Authorization": "Bearer hunter2"}`, `{"Authorization": "Bearer …"}`},
		{"TOKEN", "${input:token}", "${input:token}"},
		{"TOKEN", "/hunter2", "…"},
		{"SHOP", "${SHOP:-hunter2}", "…"},
		{"SHOP", "hunter2", "…"},
		{"SHOP", "Bearer hunter2", "…"},
	} {
		if got := clients.Masked(c.name, c.value); got != c.want {
			t.Errorf("%s=%s is shown as %s", c.name, c.value, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	emptyHome(f)
	f.Add(`{"mcpServers": ` + entry + `}`)
	f.Add(`{"servers": {"a b": {"type": "http", "url": "https://u:p@h/?k=${input:k}", "headers": {"A": "b"}}, "c": {"command": "${workspaceFolder}/x", "env": {"K": 1}, "cwd": "d"},}} // c`)
	f.Fuzz(func(t *testing.T, data string) {
		if _, _, err := convert(t, data); err != nil {
			testenv.Says(t, err, "mcp.json")
		}
	})
}
