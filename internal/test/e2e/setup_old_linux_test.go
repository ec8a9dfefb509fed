package e2e_test

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// wiredUser has wired-v2. The second release made it by setup of the files in original/, and pinned
// every server. Then revoked__read and barred__work were revoked, and the table edited got a word.
// Here a token is renewed, and the user gets a key, since the approver's is left out.
func wiredUser(t *testing.T) *user {
	testspace.Sandbox(t)
	s := stored(t, "wired-v2")
	u := newUser(t, nil)
	u.Home = filepath.Join(s.Dir, "../home")
	u.Dir = s.Dir
	OK(t, os.MkdirAll(filepath.Join(u.Home, ".local/state"), 0o700))
	OK(t, os.Rename(s.Home, filepath.Dir(u.Key())))
	output(t, u.Command(Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", u.Key()))
	const state = "../home/.local/state/toolgrade/"
	u.Write(state+"approvers", u.Read(state+"approvers")+u.Read(state+"approver_key.pub"))
	u.Edit(".mcp.json", "madeup-first", "madeup-renewed")
	return u
}

func serveTheWiredRemote(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:8765") // the island has no other use for it
	OK(t, err)
	server := &http.Server{Handler: &mcptest.Scripted{Script: func(r *mcptest.Request) {
		switch {
		case r.HTTP.Header.Get("Authorization") != "Bearer madeup-header-4f9a8b7c":
			r.Reply(http.StatusForbidden, "")
		case r.Method == "initialize": // Claude Code wants its name
			r.Result(`{"protocolVersion":"` + older + `","capabilities":{"tools":{}},"serverInfo":{"name":"far","version":"1"}}`)
		}
	}}}
	go func() { _ = server.Serve(listener) }() // until it is closed
	t.Cleanup(func() { server.Close() })
}

func (u *user) hasItsOwnEntriesAgain() {
	u.T.Helper()
	renewed := strings.Replace(u.Read("../original/mcp.json"), "madeup-first", "madeup-renewed", 1)
	if u.Read(".mcp.json") != renewed || u.Read(".codex/config.toml") != u.Read("../original/codex.toml") {
		u.T.Errorf("after undoing, the clients have\n%s\n%s", u.Read(".mcp.json"), u.Read(".codex/config.toml"))
	}
	if settings := u.Read(".claude/settings.local.json"); settings != "" {
		u.T.Errorf("after undoing, the settings are %s", settings)
	}
}

func TestWhatTheLastReleaseWiredMovesOver(t *testing.T) {
	agentProgram(t, "claude")
	island.Run(t, func(*island.Island) {
		serveTheWiredRemote(t)
		u := wiredUser(t)
		u.Write("../home/.claude/settings.json", `{"permissions": {"allow": ["mcp__far", "mcp__barred", "mcp__revoked"]}}`)
		const readme = `{"path":"README.md"}`
		works := func(when string) {
			u.expect(when, func(steps ...step) run { return u.claude("default", steps...) },
				expectation{step{"mcp__files__read", readme}, `"hello`},
				expectation{step{"mcp__edited__read", readme}, `"hello`},
				expectation{step{"mcp__files__put", "{}"}, prompts},
				expectation{step{"mcp__far__work", "{}"}, "done"},
				expectation{step{"mcp__revoked__read", readme}, "No such tool"},
				expectation{step{"mcp__barred__work", "{}"}, "No such tool"},
			)
			u.expect(when, u.codex, expectation{step{"mcp__cx__read", readme}, "hello"})
		}
		works("as it was wired")
		has(t, u.Setup(), "far: in Claude Code, it is remote")
		works("after moving over")
		has(t, u.Toolgrade("setup"), "nothing has changed")

		if now := u.Read(".mcp.json") + u.Read(".codex/config.toml"); strings.Count(now, `"serve"`) != 1 {
			t.Errorf("only edited is to start serve:\n%s", now)
		}
		for _, value := range []string{"north", "8765", "--token", "Bearer", `"codex"]`} {
			if strings.Contains(u.Read(configFile), value) {
				t.Errorf("%s stays in\n%s", value, u.Read(configFile))
			}
		}
		u.Toolgrade("setup", "--undo")
		u.hasItsOwnEntriesAgain()
	})
}

func TestWhatTheLastReleaseWiredAndGitHasCommitted(t *testing.T) {
	island.Run(t, func(*island.Island) {
		serveTheWiredRemote(t)
		u := wiredUser(t)
		u.Write(".gitignore", ".claude/settings.local.json\n")
		output(t, u.Command("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@t.test commit -qm all"))
		u.Setup()
		if status := output(t, u.Command("git", "status", "--porcelain")); status != "" {
			t.Errorf("a personal setup leaves\n%s", status)
		}
		if got := u.hook("PreToolUse", "default", "mcp__files__read", "{}", ""); got != "allow" {
			t.Errorf("the hook says %q", got)
		}
		u.Setup("--share")
		has(t, u.Read(".mcp.json"), `"--token"`, "madeup-renewed")
		u.clientWorks("after moving over")
		if strings.Contains(u.Read(configFile), "north") {
			t.Errorf("a value stays in\n%s", u.Read(configFile))
		}
		u.Toolgrade("setup", "--undo")
		u.hasItsOwnEntriesAgain()
	})
}

func TestUndoTakesOutWhatTheLastReleaseWired(t *testing.T) {
	t.Parallel()
	u := wiredUser(t)
	u.Toolgrade("setup", "--undo")
	u.hasItsOwnEntriesAgain()
}
