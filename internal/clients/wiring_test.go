package clients_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A space is a workspace, and a home folder with nothing in it.
type space struct {
	t    testing.TB
	root string
}

func newSpace(t testing.TB) space {
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
	root, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	return space{t, root}
}

func (s space) write(name, text string) {
	OK(s.t, os.MkdirAll(filepath.Dir(filepath.Join(s.root, name)), 0o755))
	OK(s.t, os.WriteFile(filepath.Join(s.root, name), []byte(text), 0o600))
}

func (s space) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.root, name))
	return string(data)
}

// wire wires the entry fs, and adds toolgrade's own.
func (s space) wire(w clients.Wiring, client, token string) (clients.Wiring, error) {
	c, err := clients.Named(client)
	OK(s.t, err)
	places := slices.DeleteFunc(c.Places(s.root), func(p clients.Place) bool { return p.Shared })
	edit := w.Edit()
	for _, name := range [][2]string{{"fs", "fs"}, {clients.OwnEntry, ""}} {
		launch := clients.Launch{Program: "toolgrade", Args: c.ServeArgs(name[1])}
		if name[0] == "fs" {
			launch.Values = map[string]string{"TOKEN": token}
		}
		entry, err := edit.Wire(c, places[len(places)-1], name[0], launch)
		if err != nil {
			return nil, err
		}
		if server, ok := c.Wrapped(entry); !ok || server != name[1] || entry.Get("url") != nil {
			s.t.Fatalf("the entry is %s", entry.JSON())
		}
	}
	return edit.Wiring, edit.Save()
}

const (
	commented = `{
	// ours
	"mcpServers": {
		"fs": {
			"url": "https://fs.test", // why
			"headers": {
				"A": "sesame" /* rotate */
			},
			"timeout": 5,
			"env": {} // last
		},
		"other": {"command": "x"},
	}
}
`
	codex = `model = "m" # ours
[mcp_servers.fs]
command = "npx" # why
args = [
  "-y", # rotate
  "fs",
]
enabled_tools = ["read"]

[mcp_servers.fs.env]
TOKEN = "sesame" # last

[mcp_servers.other]
command = "x"
`
)

var samples = map[string]struct{ client, file, text string }{
	"comments":     {"claude", ".mcp.json", commented},
	"BOM and CRLF": {"cursor", ".cursor/mcp.json", "\uFEFF" + strings.ReplaceAll(commented, "\n", "\r\n")},
	"one line":     {"claude", ".mcp.json", `{"mcpServers":{"fs":{"command":"npx","args":["fs"],"cwd":"a"},"other":{"command":"x"}}}`},
	"TOML":         {"codex", ".codex/config.toml", codex},
	"TOML, CRLF":   {"codex", ".codex/config.toml", strings.ReplaceAll(codex, "\n", "\r\n")},
}

func TestWiringKeepsTheRestAndUndoes(t *testing.T) {
	for name, c := range samples {
		s := newSpace(t)
		s.write(c.file, c.text)
		w, err := s.wire(clients.Wiring{}, c.client, "sesame")
		OK(t, err)
		wired := s.read(c.file)
		for _, kept := range []string{"\uFEFF", "ours", "why", "rotate", "last", `"timeout": 5`, `enabled_tools = ["read"]`, `"other": {"command": "x"}`} {
			if strings.Contains(c.text, kept) && !strings.Contains(wired, kept) {
				t.Errorf("%s: %q is lost from\n%s", name, kept, wired)
			}
		}
		if strings.Contains(c.text, "\r") && strings.Count(wired, "\r\n") != strings.Count(wired, "\n") {
			t.Errorf("%s: the line ends are mixed in %q", name, wired)
		}
		if rawjson.Check([]byte(c.text)) == nil {
			OK(t, rawjson.Check([]byte(wired)))
		}
		w, err = s.wire(w, c.client, "sesame")
		OK(t, err)
		if s.read(c.file) != wired {
			t.Errorf("%s: a second run gave\n%s", name, s.read(c.file))
		}
		w, err = s.wire(w, c.client, "another")
		OK(t, err)
		_, err = w.Undo()
		OK(t, err)
		if diff := cmp.Diff(c.text, s.read(c.file)); diff != "" {
			t.Errorf("%s, after undoing: %s", name, diff)
		}
		if info, err := os.Stat(filepath.Join(s.root, c.file)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: its mode is %v", name, info.Mode())
		}
	}
}

// Codex loads no config in which a command stands beside one of these.
func TestWiringSetsAsideTheKeysOfAURL(t *testing.T) {
	const remote = "[mcp_servers.fs]\nurl = 'https://fs.test'\nauth = 'oauth'\noauth_resource = 'r'\nhttp_headers_helper = '/h'\n[mcp_servers.fs.oauth]\nclient_id = 'c'\n"
	s := newSpace(t)
	s.write(".codex/config.toml", remote)
	_, err := s.wire(clients.Wiring{}, "codex", "sesame")
	OK(t, err)
	f, err := clients.ReadFile(filepath.Join(s.root, ".codex", "config.toml"))
	OK(t, err)
	if left := f.Object("mcp_servers", "fs").Without("command", "args", "env", "env_vars"); len(left) > 0 {
		t.Errorf("the entry still has %s", left.JSON())
	}
}

func TestSurveyLeavesWhatTheClientRestricts(t *testing.T) {
	for _, c := range []struct{ client, file, text, says string }{
		{"vscode", ".vscode/mcp.json", `{"servers": {"on": {"command": "x"}, "held": {"command": "x", "sandboxEnabled": true}}}`, "sandboxEnabled"},
		{"vscode", ".vscode/mcp.json", `{"servers": {"on": {"command": "x"}}}`, "database"},
		{"claude", ".mcp.json", `{"mcpServers": {"on": {"command": "x"}, "held": {"url": "https://r.test", "toolPermissions": {"put": "ask"}}}}`, "toolPermissions"},
	} {
		s := newSpace(t)
		s.write(c.file, c.text)
		client, err := clients.Named(c.client)
		OK(t, err)
		found, notes, err := client.Survey(s.root, false)
		if err != nil || len(found) != 1 || found[0].Name != "on" || !strings.Contains(strings.Join(notes, "\n"), c.says) {
			t.Errorf("%s gave %+v, %q, %v", c.text, found, notes, err)
		}
	}
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	edit := strings.NewReplacer(`"x"`, `"edited"`, `"timeout": 5`, `"timeout": 6`, `["read"]`, `["write"]`).Replace
	for name, c := range samples {
		for _, again := range []bool{false, true} {
			s := newSpace(t)
			s.write(c.file, c.text)
			w, err := s.wire(clients.Wiring{}, c.client, "sesame")
			OK(t, err)
			s.write(c.file, edit(s.read(c.file)))
			if again {
				w, err = s.wire(w, c.client, "another")
				OK(t, err)
			}
			_, err = w.Undo()
			OK(t, err)
			// Only a trailing comma may go.
			plain := strings.NewReplacer("},\n\t}", "}\n\t}", "},\r\n\t}", "}\r\n\t}").Replace
			if diff := cmp.Diff(plain(edit(c.text)), plain(s.read(c.file))); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	}
}

func TestAFileThatDoesNotParseIsNeverWritten(t *testing.T) {
	for _, c := range []struct{ client, file, text, says string }{
		{"claude", ".mcp.json", `{"mcpServers": {"fs": {}`, ".mcp.json"},
		{"claude", ".mcp.json", `{"mcpServers": {"fs": {"env": {"TOKEN": hunter2}}}}`, "line 1, column 41: invalid literal"},
		{"claude", ".mcp.json", `{"mcpServers": []}`, "not an object"},
		{"claude", ".mcp.json", "\xff\xfe{\x00}\x00", "not UTF-8"},
		{"codex", ".codex/config.toml", "[mcp_servers.fs\n", "config.toml"},
		{"codex", ".codex/config.toml", "[mcp_servers]\nfs = { command = \"x\" }\n", "table of its own"},
	} {
		s := newSpace(t)
		s.write(c.file, c.text)
		_, err := s.wire(clients.Wiring{}, c.client, "sesame")
		Says(t, err, c.says)
		if s.read(c.file) != c.text || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q became %q, with the error %v", c.text, s.read(c.file), err)
		}
	}
}

func TestAFileThatChangesMeanwhileIsNotWritten(t *testing.T) {
	const file = ".claude/settings.local.json"
	s := newSpace(t)
	edit := clients.Wiring{}.Edit()
	OK(t, edit.Hook(s.root, "toolgrade hook"))
	s.write(file, `{"model": "m"}`)
	Says(t, edit.Save(), "changed meanwhile")
	if s.read(file) != `{"model": "m"}` {
		t.Errorf("it became %s", s.read(file))
	}
}

func TestALinkedFileStaysALink(t *testing.T) {
	s := newSpace(t)
	s.write("shared.json", commented)
	if err := os.Symlink("shared.json", filepath.Join(s.root, ".mcp.json")); err != nil {
		t.Skip(err)
	}
	_, err := s.wire(clients.Wiring{}, "claude", "sesame")
	OK(t, err)
	if !strings.Contains(s.read("shared.json"), "toolgrade") {
		t.Errorf("what the link leads to is still %s", s.read("shared.json"))
	}
}

func TestUndoWaitsForABrokenFileAndLeavesAReplacedEntry(t *testing.T) {
	const own = `{"mcpServers": {"fs": {"command": "newer"}`
	s := newSpace(t)
	s.write(".mcp.json", commented)
	w, err := s.wire(clients.Wiring{}, "claude", "sesame")
	OK(t, err)
	s.write(".mcp.json", own)
	_, err = w.Undo()
	Says(t, err, ".mcp.json")
	if s.read(".mcp.json") != own {
		t.Errorf("the broken file became %s", s.read(".mcp.json"))
	}
	s.write(".mcp.json", own+`, "toolgrade": {"command": "toolgrade", "args": ["serve", "--no-servers", "--client", "claude"]}}}`)
	_, err = w.Undo()
	OK(t, err)
	if s.read(".mcp.json") != own+"}}" {
		t.Errorf("the mended file became %s", s.read(".mcp.json"))
	}
}

func TestTheHookJoinsTheUsersOwnAndLeavesAgain(t *testing.T) {
	const file = ".claude/settings.local.json"
	const own = `{"permissions": {"ask": ["Bash"]}, "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": []}]}}`
	for _, c := range []struct{ before, edited, after string }{{"", "", ""}, {own, "Bash", own}, {own, "Edit", strings.Replace(own, "Bash", "Edit", 1)}} {
		s := newSpace(t)
		if c.before != "" {
			s.write(file, c.before)
		}
		edit := clients.Wiring{}.Edit()
		OK(t, edit.Hook(s.root, "toolgrade hook"))
		OK(t, edit.Save())
		OK(t, rawjson.Check([]byte(s.read(file))))
		if strings.Count(s.read(file), "toolgrade hook") != 2 {
			t.Errorf("the settings are %s", s.read(file))
		}
		s.write(file, strings.Replace(s.read(file), "Bash", c.edited, 1))
		_, err := edit.Wiring.Undo()
		OK(t, err)
		if left, _ := os.ReadDir(s.root); s.read(file) != c.after || c.before == "" && len(left) > 0 {
			t.Errorf("%q became %q, and %v is left", c.before, s.read(file), left)
		}
	}
}

// Whatever a file holds, wiring fails or gives an entry that starts toolgrade, and undoing an edited file leaves one that parses.
func FuzzWire(f *testing.F) {
	for _, c := range samples {
		f.Add(c.text, c.client == "codex")
	}
	f.Fuzz(func(t *testing.T, text string, isTOML bool) {
		s, client, file := newSpace(t), "claude", ".mcp.json"
		if isTOML {
			client, file = "codex", ".codex/config.toml"
		}
		s.write(file, text)
		w, err := s.wire(clients.Wiring{}, client, "sesame")
		if err != nil {
			return
		}
		s.write(file, s.read(file)+"\n")
		_, err = w.Undo()
		OK(t, err)
	})
}
