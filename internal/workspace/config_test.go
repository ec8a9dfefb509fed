package workspace_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

func TestBadConfigs(t *testing.T) {
	for line, says := range map[string]string{
		`tool_dir = ["x"]`:                                 "tool_dirs",
		`input_env_prefix = ""`:                            "input_env_prefix",
		`input_env_prefix = "LD_"`:                         "input_env_prefix",
		`servers.a = { comand = ["x"] }`:                   "command",
		`servers.a = { command = "x y" }`:                  "command",
		`servers.a = { url = "ftp://x" }`:                  "http://",
		`servers.a = { url = "http://x", network = true }`: "does not apply",
		`servers."a b" = { command = ["x"] }`:              "name of a server",
		`hide = ["$HOME/.aws"]`:                            "not expanded",
		`hide = ["private "]`:                              "a space at one end",
		`profiles.mini = {}`:                               "tools",
	} {
		_, err := workspace.Parse([]byte("project = \"p\"\n" + line))
		testenv.Says(t, err, "config.toml:2", says)
	}
}

func TestTheStateFolderIsOutsideTheWorkspace(t *testing.T) {
	dir := t.TempDir()
	_, err := workspace.Locate(dir, filepath.Join(dir, "state"))
	testenv.Says(t, err, "inside")
}

// accepted returns a workspace in which init has recorded one server with some more keys.
func accepted(t *testing.T, keys string) (workspace.Places, *workspace.Config) {
	places, err := workspace.Locate(t.TempDir(), t.TempDir())
	testenv.OK(t, err)
	testenv.OK(t, os.Mkdir(filepath.Join(places.Root, workspace.Dir), 0o755))
	testenv.OK(t, os.WriteFile(filepath.Join(places.Root, workspace.File), []byte(oneServer+keys), 0o644))
	draft, err := places.Draft()
	testenv.OK(t, err)
	_, err = draft.Save(noCode, "")
	testenv.OK(t, err)
	return places, draft.Config
}

// noCode is as an inventory has it, and not as a stored record gives it back.
var noCode = workspace.Code{Scripts: map[string]string{}, Servers: map[string]string{}}

const oneServer = "project = 'p'\n[servers.a]\ncommand = ['x']\n"

func TestAnAddedHostIsRecordedAsInitWould(t *testing.T) {
	places, config := accepted(t, "")
	testenv.OK(t, places.AddEgress(new(workspace.Edits), config.Servers[0], allow.Entry{Host: "api.shop.test"}))
	config, err := workspace.Load(places.Root)
	testenv.OK(t, err)
	record, err := places.Accepted(config)
	testenv.OK(t, err)
	if record.Version != 3 || !places.Recorded(config, noCode) {
		t.Errorf("the record is %+v", record)
	}
}

func TestAFilterIsWidenedOnlyByInit(t *testing.T) {
	for _, c := range []struct {
		recorded, present string
		admitted          bool
	}{
		{"", "exclude_tools = ['a']", true},
		{"", "include_tools = ['a']", true},
		{"exclude_tools = ['a']", "exclude_tools = ['b', 'a']", true},
		{"exclude_tools = ['a']", "exclude_tools = ['b']", false},
		{"exclude_tools = ['a']", "", false},
		{"include_tools = ['a', 'b']", "include_tools = ['b']", true},
		{"include_tools = ['a']", "include_tools = ['a', 'b']", false},
		{"include_tools = ['a']", "", false},
		{"include_tools = []", "include_tools = []", true},
		{"include_tools = []", "", false},
	} {
		places, _ := accepted(t, c.recorded)
		config, err := workspace.Parse([]byte(oneServer + c.present))
		testenv.OK(t, err)
		record, err := places.Accepted(config)
		testenv.OK(t, err)
		if _, err := record.Admit(config.Servers[0]); (err == nil) != c.admitted {
			t.Errorf("from %q to %q: %v", c.recorded, c.present, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("project = \"p\"\ntool_dirs = [\"t\"]\n[servers.a]\ncommand = [\"${X:-y}\"]\nenv.A = \"b\"\n[[servers.a.witness]]\ntool = \"t\"\ninput = { a = 1 }\n[servers.b]\nurl = \"http://h\"\nheaders.A = \"b\"\n[profiles.m]\ntools = [\"*\"]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := workspace.Parse(data)
		if err != nil {
			testenv.Says(t, err, "config.toml")
			return
		}
		for _, s := range c.Servers {
			if (s.URL == "") == (len(s.Process.Command) == 0) || c.Project == "" || c.InputPrefix == "" {
				t.Errorf("it gave %+v", c)
			}
		}
	})
}

func TestTheFirstRecordIsMigratedOnce(t *testing.T) {
	network, narrow := launch.Process{Network: true}, launch.Process{Reads: []string{"src"}}
	for _, c := range []struct {
		keys    string
		signed  []launch.Process
		covered bool
	}{
		{"", nil, true},
		{"", []launch.Process{narrow}, true},
		{"network = true", nil, false},
		{"network = true", []launch.Process{narrow}, false},
		{"network = true", []launch.Process{narrow, network}, true},
	} {
		places, config := accepted(t, c.keys)
		file := places.State.Workspace(places.Root)
		data, err := os.ReadFile(file)
		testenv.OK(t, err)
		members, _ := rawjson.Split(data)
		testenv.OK(t, os.WriteFile(file, members.Without("powers").Without("version").With("version", []byte("1")).JSON(), 0o600))

		asked := 0
		for range 2 {
			testenv.OK(t, places.MigrateRecord(func(string) ([]launch.Process, error) {
				asked++
				return c.signed, nil
			}))
		}
		record, err := places.Accepted(config)
		testenv.OK(t, err)
		admission, err := record.Admit(config.Servers[0])
		testenv.OK(t, err)
		if err := admission.Covers(config.Servers[0].Process, true); (err == nil) != c.covered || asked != 1 || record.Version != 3 {
			t.Errorf("%q with %+v signed: %v, after %d migrations to version %d", c.keys, c.signed, err, asked, record.Version)
		}
	}
}

func TestUndoLeavesAFileThatWasEditedSince(t *testing.T) {
	dir := testenv.Folder(t, map[string]string{"a": "\ufeffa = 1\r\n", "b": "b = 1\n"})
	var edits workspace.Edits
	for _, name := range []string{"a", "a", "b"} {
		testenv.OK(t, edits.AppendLines(filepath.Join(dir, name), "more = 1\n", func([]byte) error { return nil }))
	}
	testenv.OK(t, os.WriteFile(filepath.Join(dir, "b"), []byte("theirs"), 0o600))
	testenv.OK(t, edits.Undo())
	for name, want := range map[string]string{"a": "\ufeffa = 1\r\n", "b": "theirs"} {
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s has %q, and not %q", name, got, want)
		}
	}
}

func TestAConfigWithAByteOrderMarkIsGivenItsProject(t *testing.T) {
	dir := testenv.Folder(t, map[string]string{workspace.File: "\ufeffhide = ['a']\r\n"})
	draft, err := workspace.Places{Root: dir, Main: dir}.Draft()
	testenv.OK(t, err)
	if c := draft.Config; c.Project == "" || len(c.Hide) != 1 {
		t.Errorf("the config is %+v", c)
	}
}

func TestAValueInACodePageHidesNoEditOfAnEnvFile(t *testing.T) {
	s := workspace.Server{EnvFile: ".env", Process: launch.Process{Command: []string{"s", "${DIR}", "${URL}"}}}
	digest := func(dir, url string) string {
		return s.SteeringDigest(testenv.Folder(t, map[string]string{".env": "DIR=" + dir + "\nURL=" + url}))
	}
	first := digest("caf\xe9", "https://shop.test")
	if digest("caf\xe9", "https://other.test") == first {
		t.Error("two addresses have one digest")
	}
	if digest("caf\xe8", "https://shop.test") == first {
		t.Error("two folders have one digest")
	}
}

func TestAHintNamesTheFileThatHasAServer(t *testing.T) {
	for _, file := range []string{workspace.File, workspace.LocalFile} {
		if got := workspace.PlaceOf(file + ":3"); got != file {
			t.Errorf("a server of %s is said to be in %s", file, got)
		}
	}
}
