package clients_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/clients"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// newPlaces returns an empty repository, for a user with an empty home folder.
func newPlaces(t *testing.T) workspace.Places {
	tmp, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	t.Setenv("HOME", filepath.Join(tmp, "home"))
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "TOOLGRADE_LEDGER"} {
		t.Setenv(name, "")
	}
	root := filepath.Join(tmp, "project")
	OK(t, os.MkdirAll(filepath.Join(root, ".git"), 0o755))
	return workspace.Places{Root: root, Main: root}
}

func writeFile(t *testing.T, path, text string) {
	OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	OK(t, os.WriteFile(path, []byte(text), 0o644))
}

func entriesOf(t *testing.T, client string, places workspace.Places, dir string) []clients.Entry {
	t.Helper()
	c, err := clients.Named(client)
	OK(t, err)
	entries, err := c.Entries(places, filepath.Join(places.Root, dir))
	OK(t, err)
	return entries
}

// claudeEntry returns the one entry of a .mcp.json.
func claudeEntry(t *testing.T, places workspace.Places, entry string) clients.Entry {
	writeFile(t, filepath.Join(places.Root, ".mcp.json"), `{"mcpServers": {"s": `+entry+`}}`)
	return entriesOf(t, "claude", places, ".")[0]
}

func tableOf(t *testing.T, places workspace.Places, entry string) workspace.Server {
	t.Helper()
	start, err := claudeEntry(t, places, entry).Start()
	OK(t, err)
	return start.Supply(workspace.Server{Name: "s"}, places.Root)
}

func TestClaudeCodeTakesTheNearestEntryOfEachName(t *testing.T) {
	places := newPlaces(t)
	servers := func(word string, names ...string) string {
		var entries []string
		for _, name := range names {
			entries = append(entries, fmt.Sprintf(`%q: {"command": %q}`, name, word))
		}
		return `"mcpServers": {` + strings.Join(entries, ", ") + "}"
	}
	writeFile(t, filepath.Join(os.Getenv("HOME"), ".claude.json"),
		fmt.Sprintf(`{%s, "projects": {%q: {%s}}}`, servers("user", "a", "b", "c", "d"), places.Root, servers("local", "a")))
	writeFile(t, filepath.Join(places.Root, ".mcp.json"), "{"+servers("root", "a", "b", "c")+"}")
	writeFile(t, filepath.Join(places.Root, "sub", ".mcp.json"), "{"+servers("sub", "a", "b")+"}")
	var got []string
	for _, e := range entriesOf(t, "claude", places, "sub") {
		got = append(got, fmt.Sprint(e.Name, " ", e.Words[0], " ", e.Scope))
	}
	want := []string{"a local local", "b sub project", "c root project", "d user user"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestCodexMergesItsLayersKeyByKey(t *testing.T) {
	places := newPlaces(t)
	other := filepath.Join(filepath.Dir(places.Root), "other")
	user := filepath.Join(os.Getenv("HOME"), ".codex", "config.toml")
	writeFile(t, user, fmt.Sprintf(`
[mcp_servers.both]
command = "srv"
env = {A = "user", B = "user"}
[mcp_servers.split]
command = "srv"
[mcp_servers.elsewhere]
command = "srv"
[projects.%q]
`, other))
	writeFile(t, filepath.Join(places.Root, ".codex", "config.toml"),
		"[mcp_servers.both]\nenv = {B = \"project\"}\n[mcp_servers.split]\nargs = [\"x\"]\n")
	writeFile(t, filepath.Join(other, ".codex", "config.toml"), "[mcp_servers.elsewhere]\nargs = [\"x\"]\n")
	t.Setenv("NOT_PASSED", "x")
	byName := map[string]clients.Entry{}
	for _, e := range entriesOf(t, "codex", places, ".") {
		byName[e.Name] = e
	}
	start, err := byName["both"].Start()
	OK(t, err)
	isMerged := slices.Contains(start.Env, "A=user") && slices.Contains(start.Env, "B=project")
	if !isMerged || slices.Contains(start.Env, "NOT_PASSED=x") || start.Entry.Place.Path != user {
		t.Errorf("it starts from %s with %q", start.Entry.Place.Path, start.Env)
	}
	for name, want := range map[string]string{"both": "", "split": "arguments in another", "elsewhere": "half of its command"} {
		if got := byName[name].WhyUnfit(); !strings.Contains(got, want) || (want == "" && got != "") {
			t.Errorf("%s is unfit because %q", name, got)
		}
	}
}

func TestCodexPromptsByTheModeOfApprovalInItsLayers(t *testing.T) {
	places := newPlaces(t)
	writeFile(t, filepath.Join(os.Getenv("HOME"), ".codex", "config.toml"), `[mcp_servers.s]
command = "s"
default_tools_approval_mode = "writes"
tools.asked.approval_mode = "prompt"
tools.both.approval_mode = "prompt"
`)
	writeFile(t, filepath.Join(places.Root, ".codex", "config.toml"), `[mcp_servers.s]
tools.both.approval_mode = "approve"
tools.usual.approval_mode = "auto"
`)
	e := entriesOf(t, "codex", places, ".")[0]
	reads := contract.Claims{ReadOnly: contract.Yes}
	mild := contract.Claims{Destructive: contract.No, OpenWorld: contract.No}
	for _, c := range []struct {
		tool  string
		hints contract.Claims
		skips bool
	}{
		{"asked", reads, false},
		{"both", contract.Claims{}, true},
		{"usual", mild, true},
		{"usual", contract.Claims{}, false},
		{"other", reads, true},
		{"other", mild, false},
	} {
		if got := e.SkipsPrompt(c.tool, c.hints); got != c.skips {
			t.Errorf("%s with %+v: got %t", c.tool, c.hints, got)
		}
	}
}

func TestATableHasNoValueOfItsEntry(t *testing.T) {
	places := newPlaces(t)
	const secret = "swordfish"
	for _, entry := range []string{
		`{"command": "mysql-mcp", "args": ["-pswordfish"]}`,
		`{"command": "db", "args": ["DB_PW=swordfish"]}`,
		`{"command": "db", "args": ["root:swordfish@tcp(db.test:3306)/shop"]}`,
		`{"command": "db", "args": ["https://hooks.test/swordfish/mcp"]}`,
		`{"command": "db", "args": ["swordfish"]}`,
		`{"command": "db", "args": ["--word", "swordfish"]}`,
		`{"command": "db", "args": ["--word=swordfish"]}`,
		`{"command": "sh", "args": ["-c", "db swordfish ./run.sh"]}`,
		`{"command": "npx", "args": ["-y", "db", "swordfish"]}`,
		`{"command": "npx", "args": ["--registry=https://me:swordfish@npm.test", "db"]}`,
		`{"command": "db", "env": {"WORD": "swordfish", "a.b": "${UNSET_HERE:-swordfish}"}}`,
		`{"type": "http", "url": "https://api.test/swordfish", "headers": {"X-Word": "swordfish"}}`,
	} {
		table := tableOf(t, places, entry)
		vars := table.Vars(places.Root)
		table.Given = nil // which is never stored
		stored, err := json.Marshal(table)
		OK(t, err)
		if strings.Contains(string(stored), secret) {
			t.Errorf("%s gives %s", entry, stored)
		}
		if given, err := vars.JSON(stored); err != nil || !strings.Contains(string(given), secret) {
			t.Errorf("%s starts as %s (%v)", entry, given, err)
		}
	}
}

func TestATableStartsWithTheEntrysVeryWords(t *testing.T) {
	places := newPlaces(t)
	t.Setenv("HOLDS_A_REFERENCE", "${HOME}")
	table := tableOf(t, places, fmt.Sprintf(
		`{"command": "npx", "args": ["-y", "shop@1", ".", "%s/data", "${HOLDS_A_REFERENCE}", "", "--mode=ro"]}`, places.Root))
	written := []string{"npx", "-y", "shop@1", ".", "${workspace}/data", "${ARG_5}", "${ARG_6}", "--mode=${ARG_7}"}
	if diff := cmp.Diff(written, table.Process.Command); diff != "" {
		t.Error(diff)
	}
	got, err := table.Vars(places.Root).All(table.Process.Command)
	OK(t, err)
	if diff := cmp.Diff([]string{"npx", "-y", "shop@1", ".", places.Root + "/data", "${HOME}", "", "--mode=ro"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestASecretInTheArgumentsIsNamedByItsOption(t *testing.T) {
	table := tableOf(t, newPlaces(t), `{"command": "shop", "args": ["--api-key", "made-up-0123456789", "--access-token=made-up-9876543210"]}`)
	if diff := cmp.Diff([]string{"shop", "--api-key", "${ARG_2_API_KEY}", "--access-token=${ARG_3_ACCESS_TOKEN}"}, table.Process.Command); diff != "" {
		t.Error(diff)
	}
}

func TestAnEntrysSumMovesWithWhatSteersIt(t *testing.T) {
	places := newPlaces(t)
	t.Setenv("AWS_SECRET", "x")
	const entry = `{"command": "db", "args": ["--token", "tok_4f9a8b7c6d", "shop"],
		"env": {"API_KEY": "first-key-123", "LOG_LEVEL": "info", "BASE_URL": "https://api.shop.test"}}`
	before := tableOf(t, places, entry).Given.Sum
	for _, c := range []struct {
		from, to string
		moves    bool
	}{
		{"tok_4f9a8b7c6d", "tok_0a1b2c3d4e", false},
		{"first-key-123", "other-key-456", false},
		{"info", "debug", false},
		{`"shop"`, `"bank"`, true},
		{"api.shop.test", "api.evil.test", true},
		{"first-key-123", "${AWS_SECRET}", true},
		{`"LOG_LEVEL": "info"`, `"NODE_OPTIONS": "--require ./x.js"`, true},
	} {
		if after := tableOf(t, places, strings.Replace(entry, c.from, c.to, 1)).Given.Sum; (after != before) != c.moves {
			t.Errorf("from %s to %s: moved is %t", c.from, c.to, after != before)
		}
	}
}

func TestAVariableThatIsNotSetIsNamed(t *testing.T) {
	_, err := claudeEntry(t, newPlaces(t), `{"command": "x", "env": {"PLUGINS": "core,${EXTRA}"}}`).Start()
	Says(t, err, "EXTRA is not set")
}

// Claude Code passes such a reference on as it is, and mcp-remote or a shell then fills it in.
func TestAReferenceToTheEntrysOwnVariableIsPassedOn(t *testing.T) {
	start, err := claudeEntry(t, newPlaces(t), `{"command": "x", "args": ["${OWN_REGION}"], "env": {"OWN_REGION": "eu"}}`).Start()
	OK(t, err)
	if start.Words[1] != "${OWN_REGION}" || !slices.Contains(start.Env, "OWN_REGION=eu") {
		t.Errorf("it starts with %q", start.Words)
	}
	_, err = claudeEntry(t, newPlaces(t), `{"command": "x", "args": ["${OWN_KEY}"], "env": {"OWN_KEY": "${OWN_KEY}"}}`).Start()
	Says(t, err, "OWN_KEY is not set")
}

func TestAnEntryIsKnownByWhatItIsGiven(t *testing.T) {
	places := newPlaces(t)
	writeFile(t, filepath.Join(places.Root, ".mcp.json"), `{"mcpServers": {
		"work": {"command": "gh", "env": {"TOKEN": "${WORK}"}},
		"home": {"command": "gh", "env": {"TOKEN": "${OWN}"}},
		"dir":  {"command": "fs", "args": ["${DIR}/data"]},
		"one":  {"command": "twin"},
		"two":  {"command": "twin"}}}`)
	entries := entriesOf(t, "claude", places, ".")
	for _, c := range []struct{ words, env, want string }{
		{"gh", "WORK=a OWN=b TOKEN=a", "work"},
		{"gh", "WORK=a OWN=b TOKEN=b", "home"},
		{"gh", "WORK=a OWN=b", ""},
		{"fs /srv/data", "", "dir"},
		{"fs /srv/other", "", ""},
		{"twin", "", ""},
	} {
		match, ok := clients.Match(entries, strings.Fields(c.words), strings.Fields(c.env))
		if ok != (c.want != "") || (ok && match.Name != c.want) {
			t.Errorf("%s with %s is %q (%t)", c.words, c.env, match.Name, ok)
		}
	}
}

func TestASwitchOfTheWrongTypeIsNotTakenForOn(t *testing.T) {
	places := newPlaces(t)
	switches, err := clients.Claude.Switches(places)
	OK(t, err)
	for key, value := range map[string]string{"disabled": `"true"`, "enabled": `"no"`, "disabledTools": `"put"`} {
		_, err := switches.Of(claudeEntry(t, places, fmt.Sprintf(`{"command": "s", %q: %s}`, key, value)))
		Says(t, err, "its key "+key+" must be")
	}
}
