package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// clientWorks starts the entry files as the client would, and makes a call.
func (u *user) clientWorks(when string) {
	u.T.Helper()
	for _, name := range []string{".mcp.json", ".claude/settings.local.json", "../home/.claude.json"} {
		if text := u.Read(name); text != "" && !json.Valid([]byte(text)) {
			u.T.Fatalf("%s, %s is %q", when, name, text)
		}
	}
	w := u.connect("files")
	defer w.cmd.Process.Wait() //nolint:errcheck // it may have been killed
	defer w.in.Close()
	if answer := w.call("read", `{"path":"README.md"}`); !strings.Contains(answer, "hello") {
		u.T.Fatalf("%s, a call gives %s", when, answer)
	}
}

func TestSetupAtATerminal(t *testing.T) {
	t.Parallel()
	program := Program(t, "tmux")
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	sockets, err := os.MkdirTemp("", "tmux") // a socket's path must be short
	OK(t, err)
	defer os.RemoveAll(sockets)
	tmux := func(args ...string) string {
		return output(t, u.Command(program, append([]string{"-S", filepath.Join(sockets, "s"), "-f", os.DevNull}, args...)...))
	}
	tmux("new-session", "-d", "-x", "200", "-y", "200", "sh")
	defer tmux("kill-server")
	await := func(text string) {
		Eventually(t, "the screen shows "+text, func() bool { return strings.Contains(tmux("capture-pane", "-p"), text) })
	}
	dialogue := [][2]string{{"Sign this?", "y"}, {"Passphrase for the new", "sesame"}, {"The same again", "sesame"}}
	for stop := range len(dialogue) + 1 {
		OK(t, os.RemoveAll(filepath.Join(u.Home, ".local")))
		tmux("send-keys", fmt.Sprintf("clear; toolgrade setup; echo run %d ended with $?", stop), "Enter")
		for _, turn := range dialogue[:stop] {
			await(turn[0])
			tmux("send-keys", turn[1], "Enter")
		}
		if stop < len(dialogue) {
			await(dialogue[stop][0])
			tmux("send-keys", "C-c")
			await(fmt.Sprintf("run %d ended with ", stop))
			if written := u.Read(".claude/settings.local.json") + u.Read("../home/.claude.json") + u.Read(configFile); written != "" {
				t.Fatalf("after Ctrl-C at %q it has written %s", dialogue[stop][0], written)
			}
		}
	}
	await(fmt.Sprintf("run %d ended with 0", len(dialogue)))
	has(t, tmux("capture-pane", "-p"), "No prompt: 2 tools", "1 tool: read", "Still prompts: 3 tools", "it does not claim to be read-only")
	u.clientWorks("after setup")
}

func TestSetupDoesOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	const broken = `{"mcpServers": {"files": {"command": "./shop.sh", "args": ["files"]}, "gone": {"command": "./gone.sh"}}}`
	u := shopUser(t, map[string]string{".mcp.json": broken})
	stale := u.Plan()
	u.Write(policyFile, `ceiling = "high"`)
	if err := u.Command("toolgrade", "setup", "--digest", stale).Run(); err == nil || u.Read(configFile) != "" {
		t.Fatalf("a plan with another policy was signed: %v", err)
	}
	OK(t, os.Remove(filepath.Join(u.Dir, policyFile)))
	u.Setup()
	has(t, u.Read(".mcp.json"), `"gone": {"command": "./gone.sh"}`)
	has(t, u.Toolgrade("doctor"), "reaches gone directly")
	ledger := u.Toolgrade("ledger", "log")
	has(t, u.Toolgrade("setup"), "nothing has changed")
	if u.Toolgrade("ledger", "log") != ledger {
		t.Error("a second run added to the ledger")
	}
	u.Write("shop.sh", u.Read("shop.sh")+"# edited\n")
	has(t, u.Setup(), "Review of files", "shop.sh changed", "No prompt: 2 tools")

	files := map[string]string{}
	for _, name := range []string{".mcp.json", ".toolgrade/config.toml", policyFile} {
		files[name] = u.Read(name)
	}
	teammate := shopUser(t, files)
	has(t, teammate.Setup(), "No prompt: 2 tools")
	teammate.clientWorks("in a clone")
	teammate.Toolgrade("setup", "--undo")
	for name, text := range files {
		if teammate.Read(name) != text {
			t.Errorf("the clone's %s became %s", name, teammate.Read(name))
		}
	}
}

func TestAHintIsGivenOnlyWhereItHoldsOverTheNetwork(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{configFile: "[servers.files]\ncommand = [\"./shop.sh\", \"files\"]\nnetwork = true\n", ".mcp.json": filesOnly})
	u.Toolgrade("init")
	var adopted struct{ Digest string }
	OK(t, json.Unmarshal([]byte(u.Toolgrade("adopt", "files__read", "--json", "--input", `{"path":"README.md"}`)), &adopted))
	u.Toolgrade("enable", "files__read", "--digest", adopted.Digest) // which setup must keep, with no case in the config
	has(t, u.Setup("--all"), "its network is open")
	if got := u.hook("PreToolUse", "default", "mcp__files__read", "{}", ""); got != "" {
		t.Errorf("the hook says %q", got)
	}
	for client, want := range map[string]bool{"claude": true, "codex": false} {
		listed := dial(t, u.Command("toolgrade", "serve", "--server", "files", "--client", client), older).tools()["read"]
		if strings.Contains(listed, "readOnlyHint") != want {
			t.Errorf("%s is given %s", client, listed)
		}
	}
}
