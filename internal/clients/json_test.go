package clients_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestAFileIsReadAsItsClientReadsIt(t *testing.T) {
	const text = `{"history": ["\ud83d"], "mcpServers": {"fs": {"command": "first", "command": "last"}}}`
	t.Setenv("HOME", t.TempDir())
	f, err := clients.ParseFile("/h/.claude.json", []byte(text))
	testenv.OK(t, err)
	if got := f.Object("mcpServers").Child("fs").TextOf("command"); got != "last" {
		t.Errorf("the command is %q", got)
	}
	_, err = clients.Parse(f.Path, []byte(text), t.TempDir())
	testenv.OK(t, err)
}

func TestACommentMayEndAFile(t *testing.T) {
	const text = `{"servers": {"fs": {"command": "fs"}}} // the end`
	f, err := clients.ParseFile("/w/.vscode/mcp.json", []byte(text))
	testenv.OK(t, err)
	if got := f.Object("servers", "fs").TextOf("command"); got != "fs" {
		t.Errorf("the command is %q", got)
	}
}
