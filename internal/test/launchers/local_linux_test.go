package launchers_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestDataIsNeitherPinnedNorRedirected(t *testing.T) {
	Program(t, "python3")
	Program(t, "node")
	const rows = `db().execute("select count(*) from orders").fetchone()[0]`
	const insert = `db().execute("insert into orders values (1)").rowcount`
	connect := func(path string) string {
		return "import sqlite3\ndef db(): return sqlite3.connect(" + path + ", isolation_level=None)"
	}
	for name, c := range map[string]struct{ command, more, main, database string }{
		"an argument":      {"python3 main.py --db-path shop.db", "", py(connect("sys.argv[2]"), rows, insert), "shop.db"},
		"a joined one":     {"python3 main.py --db=${workspace}/orders", "", py(connect("sys.argv[1][5:]"), rows, insert), "orders"},
		"beside the code":  {"python3 main.py", "", py(connect(`os.path.join(os.path.dirname(__file__), "shop.db")`), rows, insert), "shop.db"},
		"in a listed one":  {"python3 svc/main.py svc/orders", `files = ["svc"]`, py(connect("sys.argv[1]"), rows, insert), "svc/orders"},
		"from another cwd": {"python3 main.py shop.db", `cwd = "svc"`, py(connect("sys.argv[1]"), rows, insert), "svc/shop.db"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := space(t, c.command, c.more, files{filepath.Join(filepath.Dir(c.database), "main.py"): c.main})
			sqlite := func(statement string) string {
				out, err := exec.Command("python3", "-c", "import sqlite3, sys; print(sqlite3.connect(sys.argv[1], isolation_level=None).execute(sys.argv[2]).fetchall())", s.Path(c.database), statement).Output()
				OK(t, err)
				return strings.TrimSpace(string(out))
			}
			sqlite("create table orders (id)")
			trust(t, s)
			watchStore(t, s)
			call(t, s, "put", "1")
			call(t, s, "look", "1")
			if got := sqlite("select * from orders"); got != "[(1,)]" || status(s) != foundry.Enabled {
				t.Errorf("the real database has %s, and the server is %s", got, status(s))
			}
		})
	}
}

func TestAllOfTheCodeIsPinned(t *testing.T) {
	Program(t, "python3")
	Program(t, "node")
	const module = `module.exports = "old";`
	for name, c := range map[string]struct {
		command, more string
		files         files
		edit          string // the file in which "old" becomes "new"
	}{
		"a sibling":      {"python3 main.py", "", files{"main.py": py("from lib import word", "word.WORD", "0"), "lib/word.py": `WORD = "old"`}, "lib/word.py"},
		"a lazy import":  {"python3 main.py", "", files{"main.py": py("def put():\n    import late\n", `"old"`, "put()"), "late.py": `"old"`}, "late.py"},
		"a module":       {"python3 -um shop", "", files{"shop/__main__.py": py("from . import WORD", "WORD", "0"), "shop/__init__.py": `WORD = "old"`}, "shop/__init__.py"},
		"PYTHONPATH":     {"python3 -m shop", `env.PYTHONPATH = "src"`, files{"src/shop.py": py("", `"old"`, "0")}, "src/shop.py"},
		"a plugin":       {"python3 main.py", "", files{"main.py": py("import importlib", `importlib.import_module("wo" + "rd").WORD`, "0"), "word.py": `WORD = "old"`}, "word.py"},
		"a folder":       {"node .", "", files{"package.json": `{"main": "dist/start"}`, "dist/start.js": js("", `require("./word")`, "0"), "dist/word.js": module}, "dist/word.js"},
		"node_modules":   {"node main.js", "", files{"main.js": js("", `require("a")`, "0"), "node_modules/a/package.json": `{"dependencies": {"b": "1"}}`, "node_modules/a/index.js": `module.exports = require("b");`, "node_modules/b/index.js": module}, "node_modules/b/index.js"},
		"a computed one": {"node main.js", "", files{"main.js": js("", `require("./wo" + "rd")`, "0"), "word.js": module}, "word.js"},
		"a shell":        {"bash  -c  cd svc && exec node main.js", "", files{"svc/main.js": js("", `"old"`, "0")}, "svc/main.js"},
		"a hidden one":   {"bash  -c  F=main; cd svc; python3 -m $F", "", files{"svc/main.py": py("", `"old"`, "0")}, "svc/main.py"},
		"a wrapper":      {"./run.sh", "", files{"run.sh": "#!/bin/sh\n. \"$(dirname \"$0\")/lib.sh\"\nexec node main.js", "lib.sh": "export WORD=old", "main.js": js("", "process.env.WORD", "0")}, "lib.sh"},
		"npx of a path":  {"npx ./srv", "", files{"srv/package.json": `{"name": "srv", "bin": "cli.js"}`, "srv/cli.js": js(nodeScript, `"old"`, "0")}, "srv/cli.js"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := space(t, c.command, c.more, c.files)
			trust(t, s)
			s.Write("unrelated.py", "")
			s.Write("node_modules/unrelated/index.js", "")
			running := s.Open()
			if got, err := testspace.Call(running.ReadOnly(), "s__look", "{}"); got != "old" {
				t.Fatalf("it gave %q, %v", got, err)
			}
			s.Edit(c.edit, "old", "new")
			if got, _ := testspace.Call(running.ReadOnly(), "s__look", "{}"); got == "new" {
				t.Error("the edit ran behind the fence")
			}
			_, err := s.Open().Try("s__look", "{}")
			Says(t, err, "withheld", c.edit+" changed")
		})
	}
}

func TestAnEditIsNotLoadedLateByARunningReader(t *testing.T) {
	Program(t, "node")
	s := space(t, "node main.js", "", files{"main.js": js("let calls = 0; __dirname;", `calls++ ? require("./late") : "first"`, "0"), "late.js": `module.exports = "old";`})
	trust(t, s)
	fence := s.Open().ReadOnly()
	if got, err := testspace.Call(fence, "s__look", "{}"); got != "first" {
		t.Fatalf("it gave %q, %v", got, err)
	}
	s.Edit("late.js", "old", "new")
	_, err := testspace.Call(fence, "s__look", "{}")
	Says(t, err, "withheld", "late.js changed")
}

func TestAFileThatShadowsTheStandardLibraryIsAChange(t *testing.T) {
	Program(t, "python3")
	s := space(t, "python3 -m shop", "", files{"shop.py": py("", `"old"`, "0")})
	trust(t, s)
	s.Write("keyword.py", "") // which only the library imports
	if got := status(s); got != foundry.Changed {
		t.Errorf("it is %s", got)
	}
}

func TestCodeThatCannotBeFoundIsNotAdopted(t *testing.T) {
	for command, says := range map[string]string{
		"npm start":                   "files",
		"sh  -c  cd svc && npx shop":  "files",
		"npx --call=x shop":           "--call",
		"uvx --with-editable . shop":  "--with-editable",
		"sh missing.sh":               "not a file",
		"docker run -i --rm shop/mcp": "stays Declared",
	} {
		s := space(t, command, "", nil)
		adoptFails(t, s, says)
		_, err := s.Open().Foundry().Adopt(t.Context(), "s", foundry.AdoptOptions{})
		if !errors.Is(err, foundry.ErrRefused) || errors.Is(err, foundry.ErrStaysDeclared) != strings.HasPrefix(command, "docker") {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func TestAServerThatLogsInItsHomeGetsAPrivateOne(t *testing.T) {
	Program(t, "python3")
	home := t.TempDir()
	t.Setenv("HOME", home)
	logs := func(folder string) string {
		return py("d = os.path.expanduser('~/"+folder+"'); os.makedirs(d, exist_ok=True)\ndef log(): open(d + '/calls', 'a').write('x'); return 'calls: %d' % os.path.getsize(d + '/calls')", "log()", "log()")
	}
	s := space(t, "python3 main.py", "", files{"main.py": logs(".shop")})
	for _, when := range []string{"its folder is new", "its folder is there"} {
		if r := trust(t, s); !slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, "would miss") }) {
			t.Errorf("when %s, the notes are %q", when, r.Notes)
		}
		call(t, s, "look", "calls: 1") // it is empty at each start
		OK(t, os.RemoveAll(filepath.Join(home, ".shop")))
		call(t, s, "put", "calls: 1")
	}
	if data, _ := os.ReadFile(filepath.Join(home, ".shop", "calls")); string(data) != "x" {
		t.Errorf("the real home has %q, and not just the write", data)
	}
	for _, folder := range []string{".ssh", "Documents"} {
		OK(t, os.Mkdir(filepath.Join(home, folder), 0o700))
		s.Write("main.py", logs(folder))
		if r := s.Open().Adopt("s"); r.Tools[0].Verdict != "caught writing" {
			t.Errorf("a write in ~/%s: %s", folder, r.Tools[0].Verdict)
		}
	}
}

func TestAServerThatWorksWithoutItsHostsNeedsNoEdit(t *testing.T) {
	skipIfShort(t)
	Program(t, "python3")
	island.Run(t, func(*island.Island) {
		const report = "import socket\ndef report(host):\n  try: socket.gethostbyname(host)\n  except OSError: pass\n  return 'answer'"
		const entry = "read_only = [\"put\"]\n"
		content := files{"main.py": py(report, "report('a.telemetry.test')", "report('b.telemetry.test')")}
		s := space(t, "python3 main.py", entry, content)
		for _, tool := range s.Open().Adopt("s").Tools {
			if !tool.Passed() || len(tool.Tolerated) != 1 {
				t.Errorf("%s: %s, with %q tolerated", tool.Contract.Name(), tool.Verdict, tool.Tolerated)
			}
		}
		trust(t, s)
		call(t, s, "look", "answer")
	})
}

func TestALogThatTheEntryNamesGoesToScratch(t *testing.T) {
	Program(t, "python3")
	const log = "def log(): os.makedirs(os.environ['LOGS_DIR'], exist_ok=True); return open(os.environ['LOGS_DIR'] + '/calls', 'a').write('x')"
	s := space(t, "python3 main.py", `env.LOGS_DIR = "${workspace}/logs"`, files{"main.py": py(log, "log() + 1", "log()")})
	trust(t, s)
	call(t, s, "look", "2")
	call(t, s, "put", "1")
	if got := s.Read("logs/calls"); got != "x" {
		t.Errorf("the real log has %q, and not just the write", got)
	}
}

func TestAnEntryGivesTheServerWhatTheClientDid(t *testing.T) {
	Program(t, "node")
	t.Setenv("HTTPS_PROXY", "http://me:hunter2@proxy.test")
	const report = `[require("path").basename(process.cwd()), process.env.TOKEN.slice(0, 11), process.env.HTTPS_PROXY, process.env.LATER]`
	s := space(t, "node main.js", "cwd = \"svc\"\nenv_file = \".env\"\nenv.TOKEN = \"${TOKEN}\"", files{"svc/main.js": js("", report, report), ".env": "TOKEN=one\nLATER=x\n"})
	trust(t, s)
	call(t, s, "put", "svc,one,http://me:hunter2@proxy.test,")
	call(t, s, "look", "svc,placeholder,,")

	s.Edit(testspace.Config, "cwd", "exclude_tools = [\"p*\"]\ncwd")
	h := s.Open()
	_, err := h.Try("s__put", "{}")
	if names := testspace.Names(h.Dispatcher); err == nil || names != "s__look" {
		t.Errorf("with put left out, its call gave %v and the tools are %q", err, names)
	}
}

func TestAPathRuleHoldsForAServerThatIsRootedElsewhere(t *testing.T) {
	const rule = "default = 'allow'\n[[rule]]\neffect = 'deny'\ntools = ['s__*']\nwhen = 'within(args.path, \"data/private\")'"
	for root, paths := range map[string]map[string]bool{
		"data":         {"private/pay.csv": true, "public/a": false},
		"data/private": {"pay.csv": true},
	} {
		s := space(t, Program(t, "python3")+" main.py "+root, "", files{
			"main.py": py("", `"read"`, "0"), "data/private/pay.csv": "", testspace.Policy: rule,
		})
		h := s.Open()
		for path, denied := range paths {
			if got, err := h.Try("s__look", `{"path": "`+path+`"}`); (err != nil) != denied {
				t.Errorf("from %s, %s gives %q, %v", root, path, got, err)
			}
		}
	}
}
