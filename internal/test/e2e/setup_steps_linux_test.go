package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// clientWorks starts the entry files as the client would, and makes a call.
func (u *user) clientWorks(when string) {
	u.t.Helper()
	var config struct {
		Servers map[string]struct {
			Command string
			Args    []string
		} `json:"mcpServers"`
	}
	if err := json.Unmarshal([]byte(u.read(".mcp.json")), &config); err != nil {
		u.t.Fatalf("%s, the config is %q", when, u.read(".mcp.json"))
	}
	if settings := u.read(".claude/settings.local.json"); settings != "" && !json.Valid([]byte(settings)) {
		u.t.Fatalf("%s, the settings are %q", when, settings)
	}
	entry := config.Servers["files"]
	has(u.t, dial(u.t, u.command(entry.Command, entry.Args...), older).call("read", `{"path":"README.md"}`), "hello")
}

func TestSetupAtATerminal(t *testing.T) {
	t.Parallel()
	program := Program(t, "tmux")
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	sockets, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	OK(t, err)
	defer os.RemoveAll(sockets)
	tmux := func(args ...string) string {
		return output(t, u.command(program, append([]string{"-S", filepath.Join(sockets, "s"), "-f", os.DevNull}, args...)...))
	}
	tmux("new-session", "-d", "-x", "200", "-y", "200", "sh")
	defer tmux("kill-server")
	await := func(text string) {
		Eventually(t, "the screen shows "+text, func() bool { return strings.Contains(tmux("capture-pane", "-p"), text) })
	}
	dialogue := [][2]string{{"Start these servers?", "y"}, {"Passphrase for the new", "sesame"}, {"The same again", "sesame"}, {"Sign this?", "y"}, {"Passphrase for /", "sesame"}}
	for stop := range len(dialogue) + 1 {
		OK(t, os.RemoveAll(filepath.Join(u.home, ".local")))
		tmux("send-keys", fmt.Sprintf("clear; toolgrade setup; echo run %d ended with $?", stop), "Enter")
		for _, turn := range dialogue[:stop] {
			await(turn[0])
			tmux("send-keys", turn[1], "Enter")
		}
		if stop < len(dialogue) {
			await(dialogue[stop][0])
			tmux("send-keys", "C-c")
			await(fmt.Sprintf("run %d ended with ", stop))
			if u.read(".mcp.json") != filesOnly {
				t.Fatalf("after Ctrl-C at %q the config is %s", dialogue[stop][0], u.read(".mcp.json"))
			}
		}
	}
	await(fmt.Sprintf("run %d ended with 0", len(dialogue)))
	has(t, tmux("capture-pane", "-p"), "No prompt: 2 tools", "files__read", "Still prompts: 3 tools", "it does not claim to be read-only")
	u.clientWorks("after setup")
}

// Each file that setup writes marks a step. It is killed as soon as that file appears.
func TestSetupKilledAtEachStep(t *testing.T) {
	t.Parallel()
	const state = "../home/.local/state/toolgrade/"
	for _, mark := range []string{
		".toolgrade/config.toml", state + "approvers", state + "workspaces/*", state + "code/*", state + "ledger.jsonl",
		state + "setup/*", ".claude", ".claude/*", ".tmp-*",
	} {
		u := shopUser(t, map[string]string{".mcp.json": filesOnly})
		killWhen(t, u.command("toolgrade", "setup", "--digest", u.plan()), filepath.Join(u.dir, mark))
		u.clientWorks("after a kill at " + mark)
		u.setup()
		u.clientWorks("after a kill at " + mark + ", and setup again")
		if got := u.hook("PreToolUse", "default", "mcp__files__read", "{}", ""); got != "allow" {
			t.Errorf("after a kill at %s, and setup again, the hook says %q", mark, got)
		}
		u.toolgrade("setup", "--undo")
		if u.read(".mcp.json") != filesOnly || u.read(".claude/settings.local.json") != "" {
			t.Errorf("after a kill at %s, undoing left %s", mark, u.read(".mcp.json"))
		}
	}
}

func killWhen(t *testing.T, cmd *exec.Cmd, pattern string) {
	OK(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for len(ended) == 0 {
		if found, _ := filepath.Glob(pattern); found != nil {
			_ = cmd.Process.Kill() // it may have ended
			break
		}
		time.Sleep(200 * time.Microsecond)
	}
	<-ended
}

func TestSetupDoesOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	const broken = `{"mcpServers": {"files": {"command": "./shop.sh", "args": ["files"]}, "gone": {"command": "./gone.sh"}}}`
	u := shopUser(t, map[string]string{".mcp.json": broken})
	stale := u.plan()
	u.write(policyFile, `ceiling = "high"`)
	if err := u.command("toolgrade", "setup", "--digest", stale).Run(); err == nil || u.read(".mcp.json") != broken {
		t.Fatalf("a plan with another policy was signed: %v", err)
	}
	OK(t, os.Remove(filepath.Join(u.dir, policyFile)))
	u.setup()
	has(t, u.read(".mcp.json"), `"gone": {"command": "./gone.sh"}`)
	has(t, u.toolgrade("doctor"), "reaches gone in .mcp.json directly")
	ledger := u.toolgrade("ledger", "log")
	has(t, u.toolgrade("setup"), "nothing has changed")
	if u.toolgrade("ledger", "log") != ledger {
		t.Error("a second run added to the ledger")
	}
	u.write("shop.sh", u.read("shop.sh")+"# edited\n")
	has(t, u.setup(), "Review of files", "shop.sh changed", "No prompt: 2 tools")

	files := map[string]string{}
	for _, name := range []string{".mcp.json", ".toolgrade/config.toml", policyFile} {
		files[name] = u.read(name)
	}
	teammate := shopUser(t, files)
	has(t, teammate.setup(), "No prompt: 2 tools")
	teammate.clientWorks("in a clone")
	teammate.toolgrade("setup", "--undo")
	for name, text := range files {
		if teammate.read(name) != text {
			t.Errorf("the clone's %s became %s", name, teammate.read(name))
		}
	}
}

func TestSetupForEachClient(t *testing.T) {
	t.Parallel()
	const entry = `{"files": {"command": "./shop.sh", "args": ["files"], "env": {"TOKEN": "made-up-token-1234", "KEY": "%s"}}}`
	for file, c := range map[string]struct{ client, text, want string }{
		".cursor/mcp.json":              {"", `{"mcpServers": ` + fmt.Sprintf(entry, "${env:KEY}") + "}", `"KEY": "${env:KEY}"`},
		".vscode/mcp.json":              {"", `{"servers": ` + fmt.Sprintf(entry, "${env:KEY}") + "}", `"-C", "${workspaceFolder}"`},
		".gemini/settings.json":         {"", `{"mcpServers": ` + fmt.Sprintf(entry, "$KEY") + "}", `"KEY": "${KEY}"`},
		"../home/.gemini/settings.json": {"gemini", `{"mcpServers": ` + fmt.Sprintf(entry, "$KEY") + "}", `"-C", "DIR"`},
		"../home/.claude.json":          {"", `{"projects": {"DIR": {"mcpServers": ` + fmt.Sprintf(entry, "${KEY}") + "}}}", `"claude"`},
	} {
		u := shopUser(t, nil)
		u.env = append(u.env, "KEY=made-up")
		text := strings.Replace(c.text, "DIR", u.dir, 1)
		u.write(file, text)
		has(t, u.setup("--client="+c.client), "files__read")
		has(t, u.read(file), `"--server", "files"`, `"TOKEN": "made-up-token-1234"`, strings.Replace(c.want, "DIR", u.dir, 1))
		has(t, u.toolgrade("setup", "--client="+c.client), "nothing has changed")
		u.toolgrade("setup", "--undo")
		if u.read(file) != text || strings.Contains(u.read(".toolgrade/config.toml"), "made-up") {
			t.Errorf("%s became %s", file, u.read(file))
		}
	}
	alone := shopUser(t, nil)
	has(t, alone.setup(), "read_shell")
	if left, _ := os.ReadDir(alone.dir); len(left) != 4 {
		t.Errorf("with no client, the workspace has %v", left)
	}
}

func TestAHintIsGivenOnlyWhereItHoldsOverTheNetwork(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".toolgrade/config.toml": "[servers.files]\ncommand = [\"./shop.sh\", \"files\"]\nnetwork = true\n", ".mcp.json": filesOnly})
	u.toolgrade("init")
	var adopted struct{ Digest string }
	OK(t, json.Unmarshal([]byte(u.toolgrade("adopt", "files__read", "--json", "--input", `{"path":"README.md"}`)), &adopted))
	u.toolgrade("enable", "files__read", "--digest", adopted.Digest)
	has(t, u.setup(), "its network is open")
	if got := u.hook("PreToolUse", "default", "mcp__files__read", "{}", ""); got != "" {
		t.Errorf("the hook says %q", got)
	}
	for client, want := range map[string]bool{"claude": true, "codex": false} {
		listed := dial(t, u.command("toolgrade", "serve", "--server", "files", "--client", client), older).tools()["read"]
		if strings.Contains(listed, "readOnlyHint") != want {
			t.Errorf("%s is given %s", client, listed)
		}
	}
}
