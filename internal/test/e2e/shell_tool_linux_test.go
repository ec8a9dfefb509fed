package e2e_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestInitShowsTheShellAndCallAsksWithEvidence(t *testing.T) {
	testspace.Sandbox(t)
	s := testspace.New(t, testspace.Files{testspace.Policy: `default = "ask"`, ".env": "KEY=1", "notes": "old"})
	s.Write(testspace.Config, `project = "test"
[shell]
writes = ["${workspace}"]
env = { REGION = "north" }
egress = [{ host = "api.shop.test" }]
`)
	has(t, output(t, command(s, "init")), "REGION=north", "api.shop.test", "${workspace}")
	has(t, output(t, command(s, "call", "shell", `{"command": "cat notes"}`)), "old")
	has(t, output(t, command(s, "explain", "shell", `{"command": "cat notes"}`)), "unless the command only reads")

	const write = `{"command": "echo new > notes"}`
	call := command(s, "call", "shell", write)
	call.Stdin = terminal(t, "n\n")
	asked, _ := call.CombinedOutput()
	has(t, string(asked), "to write notes", "anything in the workspace", ".env", "any request to api.shop.test")
	has(t, s.Read("notes"), "old")
}
