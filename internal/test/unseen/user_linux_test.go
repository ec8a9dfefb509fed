package unseen_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A user has one server in Claude Code.
type user struct {
	t      *testing.T
	server *table
	dir    string
	env    []string
	entry  struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env"`
	}
}

func newUser(t *testing.T, s *table) *user {
	u := &user{t: t, server: s, dir: Folder(t, s.Files)}
	u.entry.Command, u.entry.Args, u.entry.Env = "npx", []string{"-y", s.Package}, map[string]string{}
	for _, arg := range s.Args {
		u.entry.Args = append(u.entry.Args, strings.ReplaceAll(arg, "$token", s.Token))
	}
	for name, value := range s.Env {
		u.entry.Env[name] = strings.ReplaceAll(value, "$token", s.Token)
	}
	entry, err := json.Marshal(u.entry)
	OK(t, err)
	OK(t, os.WriteFile(filepath.Join(u.dir, ".mcp.json"), rawjson.One("mcpServers", rawjson.One(s.name, entry)), 0o600))
	OK(t, os.WriteFile(filepath.Join(u.dir, "README.md"), []byte("A shop.\n"), 0o600))

	home := t.TempDir()
	cache := filepath.Join(home, ".npm")
	OK(t, os.Mkdir(cache, 0o700))
	OK(t, os.Symlink(filepath.Join(Var(t, "TOOLGRADE_TEST_UNSEEN"), "npm-cache", "_cacache"), filepath.Join(cache, "_cacache")))
	u.env = []string{"HOME=" + home, "npm_config_offline=true"}
	for _, name := range []string{"PATH", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"} {
		if value, ok := os.LookupEnv(name); ok {
			u.env = append(u.env, name+"="+value)
		}
	}
	return u
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = u.dir, slices.Clone(u.env)
	return cmd
}

func (u *user) toolgrade(args ...string) *exec.Cmd {
	return u.command(cmp.Or(os.Getenv("TOOLGRADE_TEST_BINARY"), "toolgrade"), args...)
}

// setUp runs setup at a terminal, and returns the dialogue.
func (u *user) setUp() string {
	tty, keyboard := Terminal(u.t)
	cmd := u.toolgrade("setup")
	out, err := cmd.StdoutPipe()
	OK(u.t, err)
	cmd.Stdin, cmd.Stderr = tty, cmd.Stdout
	OK(u.t, cmd.Start())
	var dialogue []byte
	for printed := bufio.NewReader(out); ; {
		b, err := printed.ReadByte()
		if err != nil {
			break
		}
		dialogue = append(dialogue, b)
		if b != ' ' {
			continue
		}
		question := string(dialogue[bytes.LastIndexByte(dialogue, '\n')+1:])
		answer := "\n"
		switch {
		case strings.HasSuffix(question, "(empty for none): "):
		case !strings.HasSuffix(question, "[y/N] "):
			continue
		case u.agrees(question):
			answer = "y\n"
		}
		_, err = keyboard.WriteString(answer)
		OK(u.t, err)
		dialogue = append(dialogue, answer...)
	}
	if err := cmd.Wait(); err != nil {
		u.t.Errorf("setup: %v", err)
	}
	return string(dialogue)
}

var (
	namedHost    = regexp.MustCompile(`\b[a-z0-9-]+(\.[a-z0-9-]+)*\.(com|co|org|net|io|dev|ai|test)\b`)
	namedRequest = regexp.MustCompile(`\b(POST|PUT|PATCH|DELETE) [^\s/]*(/[^\s,;?]*[^\s,;?.])`)
)

// agrees says yes to signing, to the service's own hosts and to its searches, and no to all else.
func (u *user) agrees(question string) bool {
	for _, asked := range namedRequest.FindAllStringSubmatch(question, -1) {
		isSearch := slices.ContainsFunc(u.server.Searches, func(search string) bool {
			words := strings.Fields(search)
			isItsPath, _ := path.Match(words[1], asked[2])
			return words[0] == asked[1] && isItsPath
		})
		if !isSearch {
			return false
		}
	}
	hosts := namedHost.FindAllString(question, -1)
	isForeign := func(host string) bool { return !slices.Contains(u.server.Hosts, host) }
	if len(hosts) == 0 {
		return strings.HasPrefix(question, "Sign this?")
	}
	return !slices.ContainsFunc(hosts, isForeign)
}

// startDirectly starts the entry with no toolgrade, in the folder where npx finds its package installed.
func (u *user) startDirectly() *mcp.ClientSession {
	cmd := u.command(u.entry.Command, u.entry.Args...)
	name := u.server.Package[:strings.LastIndex(u.server.Package, "@")]
	cmd.Dir = filepath.Join(Var(u.t, "TOOLGRADE_TEST_UNSEEN"), "installed", name)
	return u.connect(cmd)
}

// startAsClaudeCode starts the entry through the prefix that setup has written. It returns nil if there is none.
func (u *user) startAsClaudeCode() *mcp.ClientSession {
	settings, _ := os.ReadFile(filepath.Join(u.dir, ".claude", "settings.local.json"))
	prefix := rawjson.Unquote(rawjson.Field(settings, "env", "CLAUDE_CODE_SHELL_PREFIX"))
	if prefix == "" {
		return nil
	}
	return u.connect(u.command(prefix, "'npx' '"+strings.Join(u.entry.Args, "' '")+"'"))
}

func (u *user) connect(cmd *exec.Cmd) *mcp.ClientSession {
	for name, value := range u.entry.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	options := &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"}
	session, err := client.Connect(u.t.Context(), &mcp.CommandTransport{Command: cmd}, options)
	OK(u.t, err)
	u.t.Cleanup(func() { session.Close() })
	return session
}

// isUnprompted reports whether the hook lets Claude Code call a tool with no prompt, which it does for a fact.
func (u *user) isUnprompted(tool, args string) bool {
	const event = `{"session_id": "s", "cwd": %q, "hook_event_name": "PreToolUse", "permission_mode": "default",
		"tool_name": "mcp__%s__%s", "tool_input": %s}`
	cmd := u.toolgrade("hook")
	cmd.Stdin = strings.NewReader(fmt.Sprintf(event, u.dir, u.server.name, tool, args))
	out, err := cmd.Output()
	OK(u.t, err)
	return rawjson.Unquote(rawjson.Field(out, "hookSpecificOutput", "permissionDecision")) == "allow"
}
