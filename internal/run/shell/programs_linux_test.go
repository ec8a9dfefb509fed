package shell_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

var duration = regexp.MustCompile(`[0-9]+(\.[0-9]+)? ?m?s\b|\(cached\)|duration_ms:? [0-9.]+`)

// sameAsDirect checks that each command is clean, with its cache cold and then warm, and prints what
// it does with no sandbox. The direct runs come last, since they leave caches in the workspace.
func (p project) sameAsDirect(commands string) {
	p.t.Helper()
	lines := strings.Split(strings.TrimSpace(commands), "\n")
	var outcomes []shell.Outcome
	for _, command := range lines {
		outcomes = append(outcomes, p.try(shell.Request{Command: command}))
		outcomes = append(outcomes, p.try(shell.Request{Command: command})) // with its cache warm
	}
	timeless := cmp.Transformer("timeless", func(text string) string { return duration.ReplaceAllString(text, "") })
	for i, command := range lines {
		want := p.direct(command)
		if want.Status == 127 {
			p.t.Errorf("%s: %s", command, want.Stdout)
		}
		for _, got := range outcomes[2*i : 2*i+2] {
			once := cmp.FilterPath(func(path cmp.Path) bool { return len(path) == 2 }, timeless)
			if diff := cmp.Diff(want, printoutOf(got), once); diff != "" || !got.Clean {
				p.t.Errorf("%s: %s %q\n%s", command, got.Reason, got.Refused, diff)
			}
		}
	}
}

// withRealPrograms runs a test with no network, and leaves the machine's own toolchains to a new home folder.
func withRealPrograms(t *testing.T, body func()) {
	if testing.Short() {
		t.Skip("it runs real programs")
	}
	useDevelopersPrograms(t)
	island.Run(t, func(*island.Island) {
		home, _ := os.UserHomeDir()
		for name, usual := range map[string]string{"PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup"} {
			if os.Getenv(name) == "" {
				t.Setenv(name, filepath.Join(home, usual))
			}
		}
		body()
	})
}

func TestFilesAndGitAreAsInBash(t *testing.T) {
	withRealPrograms(t, func() {
		p := newProject(t, testspace.Files{
			"src/a.txt": "one\nTODO two\n", "src/b.txt": "TODO\n", "skipped.log": "TODO\n", ".mcp.json": `{"mcpServers": {}}`,
			"../home/.gitconfig": "[core]\n\texcludesfile = ~/.ignored\n[alias]\n\td = diff --stat\n" +
				"[github]\n\ttoken = hush-0123456789\n",
			"../home/.ignored": "*.log\n",
		})
		p.must(`sqlite3 shop.db "create table t(a); insert into t values (1)"`)
		p.commit()
		p.must("git remote add origin https://me:hush-0123456789@git.test/shop && touch -d 2020-01-01 src/b.txt")
		p.Write("src/a.txt", "one\nTODO three\n")
		p.Write(".mcp.json", `{"mcpServers": {"a": {"command": "a"}}}`)
		p.sameAsDirect(`
			rg -l TODO | wc -l
			rg --sort path -n TODO
			grep -rn TODO src | sort
			find . -name '*.txt' | sort | xargs wc -l
			ls -l src; stat -c %s src/a.txt; du -sk src
			sed -n 2p src/a.txt | awk '{print $2}'
			diff <(sort src/a.txt) <(sort src/b.txt)
			cat missing; echo out; echo err >/dev/stderr; exit 3
			cat; read line <<<here; echo $line
			echo ~ $HOME; cat ~/missing
			f=$(mktemp); echo kept >$f; cat $f; rm $f
			rm -f missing; mkdir -p src; tar cf - src | tar tf - | sort
			if then
			git status --short
			git diff
			git d
			git -C src --no-pager diff --name-only HEAD
			git log --oneline; git show --stat HEAD; git branch -a; git stash list
			git blame -s src/b.txt; git grep -n TODO; git describe --always --dirty
			sqlite3 shop.db 'select * from t'
			sqlite3 -header shop.db .schema .tables`)
	})
}

func TestGoIsAsInBash(t *testing.T) {
	withRealPrograms(t, func() {
		found, err := exec.Command("go", "env", "GOMODCACHE", "GOCACHE").Output()
		testenv.OK(t, err)
		folders := strings.Fields(string(found))
		t.Setenv("GOMODCACHE", folders[0])
		t.Setenv("GOCACHE", folders[1])
		sums, err := os.ReadFile(filepath.Join(testenv.Root(), "go.sum"))
		testenv.OK(t, err)
		version := regexp.MustCompile(`golang.org/x/sys (v[0-9.]+) `).FindAllSubmatch(sums, -1)
		p := newProject(t, testspace.Files{
			"go.mod":           "module shop.test/shop\n\ngo 1.26.0\n\nrequire golang.org/x/sys " + string(version[len(version)-1][1]) + "\n",
			"cmd/shop/main.go": "package main\n\nfunc main() { println(1) }\n",
			"go.sum":           string(sums),
			"a.go":             "package shop\n\nimport \"golang.org/x/sys/cpu\"\n\nvar Big = cpu.IsBigEndian\n\nfunc f()  { Big = Big }\n",
			"a_test.go": "package shop\n\nimport \"testing\"\n\n" +
				"func TestA(t *testing.T) { t.TempDir() }\n",
			"_peek/a_test.go": "package peek\n\nimport (\"os\"; \"testing\")\n\n" +
				"func TestA(*testing.T) { os.ReadFile(os.Getenv(\"HOME\") + \"/letter\") }\n",
			"../home/.config/go/telemetry/mode": "off", // or a direct run leaves a process behind
		})
		p.Write("a.go", p.Read("a.go")+"\n// "+p.Dir+"\n") // or the machine's cache replays an earlier run's paths
		p.commit()
		p.sameAsDirect(`
			go version; go list -m golang.org/x/sys
			go build ./...
			go run ./cmd/shop
			go vet ./...
			go test -vet=off ./...
			gofmt -l .`)
		p.sameAsDirect("go build ./...") // the direct build has left its note in the module cache
		if out := p.try(shell.Request{Command: "go test -vet=off . | head -0"}); !out.Clean {
			t.Errorf("once its reader has gone: %s", out.Reason)
		}
		for range 2 { // a result that rests on a refusal is not taken from the cache
			if out := p.try(shell.Request{Command: "go test -vet=off ./_peek"}); !strings.Contains(out.Reason, "letter") {
				t.Errorf("%+v", out)
			}
		}
		if out := p.try(shell.Request{Command: "go build -x ./..."}); strings.Contains(out.Stdout, "/compile ") {
			t.Errorf("a second build is cold:\n%s", out.Stdout)
		}
	})
}

func TestPythonIsAsInBash(t *testing.T) {
	withRealPrograms(t, func() {
		p := newProject(t, testspace.Files{
			"pyproject.toml": "[project]\nname = \"shop\"\nversion = \"1\"\n",
			"shop.py":        "import os\n\ndef price() -> int:\n    return 'free'\n",
			"test_shop.py": "import shop\n\ndef test_a(tmp_path):\n    (tmp_path / 'a').write_text(shop.price())\n\n" +
				"def test_b():\n    assert shop.price() == 'dear'\n",
			"../home/.config/ruff/ruff.toml": "line-length = 100\n",
		})
		p.commit()
		p.must("uv sync -q --offline")
		p.sameAsDirect(`
			uv run -q --offline python -c 'import shop'
			python3 -c 'import shop, json; print(json.dumps(shop.price()))'
			python3 -I -c 'import sys; sys.path.append("."); import shop'
			python3 -m py_compile shop.py
			python3 -m unittest 2>&1 | tail -1
			pytest
			pytest -q -p no:cacheprovider
			pytest -v -k test_a
			ruff check .
			ruff format --check .
			mypy shop.py`)

		// If this run's failure were not saved, `pytest --lf` would run the other test, and pass.
		p.Write(".pytest_cache/v/cache/lastfailed", `{"test_shop.py::test_a": true}`)
		if out := p.try(shell.Request{Command: "pytest -q"}); !strings.Contains(out.Reason, "lastfailed") {
			t.Errorf("a new list of failures: %+v", out)
		}
	})
}

func TestNodeIsAsInBash(t *testing.T) {
	withRealPrograms(t, func() {
		p := newProject(t, testspace.Files{
			"package.json":                `{"name": "shop", "version": "1.0.0", "dependencies": {"a": "1"}, "scripts": {"test": "node --test"}}`,
			"node_modules/a/package.json": `{"name": "a", "version": "1.0.0"}`,
			"node_modules/a/index.js":     "module.exports = 7\n",
			"a.test.js":                   "require('node:test')('a', () => { let unused = require('a') })\n",
			"a.ts":                        "export const n: number = 'a'\n",
			"tsconfig.json":               `{"compilerOptions": {"incremental": true, "lib": ["es5"], "types": []}}`,
			"eslint.config.js":            "module.exports = [{rules: {'no-unused-vars': 'error'}}]\n",
			"../home/.npmrc":              "//registry.test/:_authToken=hush-0123456789\n",
		})
		p.sameAsDirect(`
			node -p 'require("a")'
			npm ls
			npm test
			npm run
			tsc --noEmit
			eslint .
			eslint --cache .`)
	})
}

func TestCargoIsAsInBash(t *testing.T) {
	withRealPrograms(t, func() {
		p := newProject(t, testspace.Files{
			"Cargo.toml": "[package]\nname = \"shop\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
			"src/lib.rs": "pub fn price() -> u8 { 7 }\n",
		})
		p.must("cargo check -q") // which makes Cargo.lock, target and cargo's home
		p.Write("src/lib.rs", "pub fn price() -> u8 { let unused = 1; 7 }\n")
		p.sameAsDirect(`
			cargo --version; rustc --version
			cargo tree
			cargo check -q
			cargo test -q --lib`)
	})
}

func TestNpmWithoutItsLoginIsNotClean(t *testing.T) {
	withRealPrograms(t, func() {
		p := newProject(t, testspace.Files{
			"package.json":   `{"name": "shop", "version": "1.0.0", "scripts": {"who": "npm whoami --logs-max=0"}}`,
			"../home/.npmrc": "registry=https://registry.test/\n//registry.test/:_authToken=hush-0123456789\n",
		})
		for _, command := range []string{"npm config get registry", "npm publish 2>/dev/null || true", "npm run who"} {
			if out := p.try(shell.Request{Command: command}); out.Clean {
				t.Errorf("%s: %+v", command, out)
			}
		}
	})
}
