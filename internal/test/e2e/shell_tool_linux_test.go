package e2e_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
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

func TestAGrantedShellCommitsAndBuilds(t *testing.T) {
	testspace.Sandbox(t)
	testenv.Program(t, "git")
	u := newUser(t, map[string]string{
		"go.mod": "module shop.test\n", "main.go": "package main\n\nfunc main() {}\n",
		testspace.Config:     "project = \"test\"\n[shell]\nwrites = [\"${workspace}\"]\n",
		"../home/.gitconfig": "[user]\nname = Ada\nemail = ada@shop.test\n",
	})
	key := filepath.Join(u.Home, "key")
	output(t, u.Command(testenv.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key))
	u.Toolgrade("init", "--key", key)
	has(t, u.Toolgrade("grant", "shell", "--key", key), "granted shell")
	has(t, u.Toolgrade("call", "shell", `{"command": "git init -q && git add . && git commit -m first"}`), "main.go")
	// It is refused a note in the module cache, and does without.
	has(t, u.Toolgrade("call", "shell", `{"command": "go build -n -o shop . >/dev/null 2>&1 && echo built"}`), "built")
}

func TestAlwaysAndTheSummaryOfferCommands(t *testing.T) {
	testspace.Sandbox(t)
	s := testspace.New(t, testspace.Files{testspace.Policy: `default = "ask"`})
	s.Write(testspace.Config, "project = \"test\"\n[shell]\nwrites = [\"${workspace}\"]\n")
	key := filepath.Join(t.TempDir(), "key")
	output(t, exec.Command(testenv.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key))
	s.Home = t.TempDir() // with no approver yet
	output(t, command(s, "init", "--key", key))
	call := func(line, typed string) string {
		cmd := command(s, "call", "--key", key, "shell", `{"command": "`+line+`"}`)
		if typed != "" {
			cmd.Stdin = terminal(t, typed)
		}
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	const advice = "toolgrade grant shell --commands 'touch *'"
	has(t, call("touch a", ""), advice)
	has(t, call("echo >a", ""), "which allows every command")
	explain := func(line string) string { return output(t, command(s, "explain", "shell", `{"command": "`+line+`"}`)) }
	has(t, explain("touch a"), `commands = ["touch *"]`, "--commands 'touch *'`")
	has(t, explain("echo >a"), "every command, unless the rule", "every command, unless it also has --commands")
	has(t, call("touch a && echo made", "a\nc\n"), `[c]ommands "touch *", "echo *"`, "made\n")
	has(t, output(t, command(s, "audit", "--summary")), advice+" #", advice+" --commands 'echo *' #")
	has(t, call("touch b; echo again", ""), "again\n")
	has(t, call("touch c; rm a", ""), "needs approval")
}
