package pin_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/pin"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// withHelpers returns a workspace in which only h.sh, bare, bin/tool and the hooks are executable.
func withHelpers(t *testing.T, script string) (*pin.Store, pin.Request) {
	plain := files{
		"lib/l.sh": "", "lib/set.sh": "NEXT=./h.sh\nload() { . \"$1\"; }", "lib/deep.sh": `timeout 5 "${0%/*}/../h.sh"`,
		"p.py": "import q", "q.py": "", "n.js": "", "prog": "", "notes.txt": "", "settings.env": "", "../beside.sh": "",
		"Makefile": "lint: p.py\n\t@sh lib/l.sh\n", "web/package.json": `{"scripts": {"test": "sh lib/l.sh", "other": "./h.sh"}}`,
	}
	all := files{"s/a.sh": script, "h.sh": "#!/bin/sh", "bare": ". lib/l.sh", "bin/tool": "#!/bin/sh", "hooks/1.sh": "", "hooks/2.sh": ""}
	for name, text := range plain {
		all[name] = text
	}
	store, r := request(t, "sh s/a.sh", all)
	for name := range plain {
		OK(t, os.Chmod(filepath.Join(r.Vars.Workspace, name), 0o644))
	}
	return store, r
}

func helpersOf(code *pin.Code) string {
	return strings.Join(strings.Fields(strings.Replace(pinned(code), "s/a.sh", "", 1)), " ")
}

func TestAScriptsHelpersAreCodeAndItsDataIsNot(t *testing.T) {
	if testing.Short() {
		t.Skip("it scans ninety scripts")
	}
	store, r := withHelpers(t, "")
	for want, scripts := range map[string][]string{
		"h.sh": {
			`echo "item #1"; ./h.sh`, `timeout 5 ./h.sh`, `env -i A=1 nice -n 5 ./h.sh`, `ls | xargs -n1 ./h.sh`,
			`find . -name '*.txt' -exec ./h.sh {} \;`, `exec -a x ./h.sh`, `command ./h.sh`, `sudo -u test ./h.sh`,
			`never-heard-of --run=./h.sh`, `sh -c 'true; ./h.sh'`, `timeout 5 bash -ec "./h.sh $1"`, `trap './h.sh x' EXIT`,
			`"$(dirname "$0")/../h.sh"`, `R=$(dirname "$(dirname "$0")"); $R/h.sh`, `H=./h.sh; "$H"`, `export H=h; ./$H.sh`,
			`"${H:-./h.sh}"`, `H=$(realpath h.sh); cd /; PATH=.:$PATH $H`, `f() { "$H"; }; H=./h.sh; f`, `run() { "$@"; }; run ./h.sh`,
			`echo "$(./h.sh)"`, "echo `./h.sh`", `cat <(./h.sh)`, "cat <<E\n$(./h.sh)\nE", "sh <<'E'\n./h.sh\nE", "cat <<E\nit's\nE\n./h.sh",
			"timeout \\\n 5 \\\n ./h\\\n.sh", "if true; then\r\n./h.sh\r\nfi\r\n", `case $1 in a) ./h.sh;; esac`, `eval "./h.sh $1"`,
			`echo ./h.sh | sh`, `echo ${#1}; ./h".sh"`, `x=$(( $(./h.sh) + 1 ))`, `[[ -n $(./h.sh) ]]`,
		},
		"lib/l.sh": {
			`. lib/l.sh`, `source ./lib/l.sh`, `timeout 5 sh lib/l.sh`, `sh < lib/l.sh`, `cat lib/l.sh | bash`, `eval "$(cat lib/l.sh)"`,
			`. <(cat lib/l.sh)`, `cd lib && sh l.sh`, `f() { sh "$1"; }; f lib/l.sh`, `"$SHELL" lib/l.sh`, `sh -c '. "$1"' sh lib/l.sh`,
			`for f in *.txt; do cat $f; done; for f in lib/l*; do . $f; done`,
		},
		"h.sh lib/deep.sh":          {`sh lib/deep.sh`},
		"h.sh lib/set.sh":           {`. lib/set.sh; $NEXT`},
		"lib/l.sh lib/set.sh":       {`. lib/set.sh; load lib/l.sh`},
		"bare lib/l.sh":             {`./bare`, `nice ./bare`},
		"bin/tool":                  {`PATH="$PWD/bin:$PATH"; tool`, `export PATH=bin:$PATH; timeout 5 tool`, `./bin/$1`},
		"hooks/1.sh hooks/2.sh":     {`for h in hooks/*; do $h; done`, `./hooks/$1.sh`, `for h in hooks/{1,2}.sh; do sh $h; done`, `find hooks -exec sh {} \;`, `run-parts hooks`},
		"p.py q.py":                 {`nice python3 -u p.py notes.txt`, `PY=python3; $PY p.py`, `C="python3 p.py"; $C`, `c=(python3 p.py); "${c[@]}"`, `python3 -m p`, "python3 <<E\nimport p\nE"},
		"Makefile lib/l.sh":         {`make -s lint`},
		"lib/l.sh web/package.json": {`npm --prefix web test`},
		"n.js":                      {`xargs node n.js`, `node -e 'require("./n.js")'`},
		"prog":                      {`awk -f prog notes.txt`, `sed -f prog notes.txt`},
		"settings.env":              {`. ./settings.env`},
		"": {
			`cat ./h.sh notes.txt`, `grep -n TODO ./h.sh lib/*.sh`, `wc -l < ./h.sh`, `ruff check ./p.py lib/l.sh`, `# ./h.sh`, `echo "run ./h.sh"`,
			"cat <<'E'\n./h.sh $(./h.sh)\nE", `timeout 5 cat ./notes.txt`, `F=./notes.txt; sort "$F"`, `find . -name '*.sh' | wc -l`,
			`convert "$dir/$1"`, `"$@"`, `cat p.py | python3 -m json.tool`, `X="$X a"; X="$X $X"; eval "$X"`,
		},
	} {
		for _, script := range scripts {
			OK(t, os.WriteFile(filepath.Join(r.Vars.Workspace, "s/a.sh"), []byte(script), 0o755))
			if got := helpersOf(adopt(t, store, r)); got != want {
				t.Errorf("%q pins %q; want %q", script, got, want)
			}
		}
	}
}

func TestHelpersBehindTheCommandItself(t *testing.T) {
	store, r := withHelpers(t, "#!/bin/sh\nnice ./h.sh")
	for _, program := range []string{"timeout", "env"} {
		OK(t, os.WriteFile(filepath.Join(os.Getenv("PATH"), program), nil, 0o755))
	}
	for _, command := range [][]string{
		{"sh", "-c", `echo "#"; timeout 5 ./h.sh`}, {"timeout", "5", "s/a.sh"}, {"timeout", "5", "sh", "-c", "true; ./h.sh"},
		{"env", "A=it's", "sh", "s/a.sh"}, {"./s/a.sh"},
	} {
		r.Spec.Command = command
		if got := helpersOf(adopt(t, store, r)); got != "h.sh" {
			t.Errorf("%q pins %q", command, got)
		}
	}
	r.Spec.Command = []string{"timeout", "5", "npx", "shop"}
	_, err := store.Adopt(t.Context(), r, func(string) {}).Find()
	Says(t, err, "timeout runs npx")
}

func TestAHelperBesideTheWorkspaceIsCode(t *testing.T) {
	store, r := withHelpers(t, ". ../beside.sh")
	if code := adopt(t, store, r); len(code.Summary.Outside) != 2 {
		t.Errorf("outside the workspace it pins %v", code.Summary.Outside)
	}
}

// Only code that runs in place is looked at again after its start.
func TestAListedHelperRunsFromTheCopyOnlyIfTheScriptFindsItThere(t *testing.T) {
	for script, inPlace := range map[string]bool{`./h.sh`: true, `"$(dirname "$0")/../h.sh"`: false} {
		store, r := withHelpers(t, script)
		r.Spec.Files = []string{"s/a.sh", "h.sh"}
		if got := adopt(t, store, r).InPlace; got != inPlace {
			t.Errorf("%s runs in place: %t", script, got)
		}
	}
}

func TestTextThatDoesNotParseNeedsFiles(t *testing.T) {
	store, r := withHelpers(t, "./h.sh\nexit\n((( '")
	_, err := store.Adopt(t.Context(), r, func(string) {}).Find()
	Says(t, err, "s/a.sh can't be read", "files")
	r.Spec.Files = []string{"s/a.sh"}
	if got := helpersOf(adopt(t, store, r)); got != "h.sh" {
		t.Errorf("it pins %q", got)
	}
}

func TestAHelperThatEarlierRulesOverlooked(t *testing.T) {
	for _, rules := range []int{0, 2} {
		store, r := withHelpers(t, "timeout 5 ./h.sh")
		code, err := store.Scan(r, &pin.Summary{Rules: rules})
		OK(t, err)
		if pinned(code) != "s/a.sh" || code.Rules != rules || !strings.Contains(store.Stricter(code), "h.sh") {
			t.Errorf("rules %d pin %q, and advise %q", rules, pinned(code), store.Stricter(code))
		}
		adopted := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		for _, c := range []struct {
			script, helper time.Duration // when each was written, from the adoption
			want           string
		}{{-time.Hour, -time.Hour, ""}, {-time.Hour, time.Hour, "h.sh"}, {time.Hour, time.Hour, ""}} {
			OK(t, os.Chtimes(filepath.Join(r.Vars.Workspace, "s/a.sh"), time.Time{}, adopted.Add(c.script)))
			OK(t, os.Chtimes(filepath.Join(r.Vars.Workspace, "h.sh"), time.Time{}, adopted.Add(c.helper)))
			if got := code.OverlookedEdit(adopted, "none.toml"); got != c.want {
				t.Errorf("rules %d, %+v: the edited helper is %q", rules, c, got)
			}
		}
	}
}

// A pull can put any text in a script, and listing its tool must not crash.
func FuzzHelpers(f *testing.F) {
	for _, seed := range []string{
		`bash -c "$1" x; python3 -m; node -e; awk -f; make -C`, `X=(a "$@"); for f in {a,b}/*; do . $f; done | sh -`,
		"find . -exec {} \\; ; cd; source; eval; perl -e x; sh <<E\n$(deno run a)\nE",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		store, r := request(t, "sh a.sh", files{"a.sh": script})
		code, err := store.Scan(r, nil)
		if err == nil && !strings.Contains(pinned(code), "a.sh") {
			t.Errorf("it pins %q", pinned(code))
		}
	})
}
