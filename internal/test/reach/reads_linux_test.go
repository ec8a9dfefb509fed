package reach_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	tg "github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// atHome returns a workspace beside a home folder and another project. What a tool must not read has "hush" in it.
func atHome(t *testing.T, files testspace.Files) *testspace.Space {
	t.Helper()
	testspace.Sandbox(t)
	s := testspace.New(t, files)
	t.Setenv("HOME", s.Path("../home"))
	for _, moves := range []string{"PYENV_ROOT", "NVM_DIR", "GIT_CONFIG_GLOBAL", "XDG_CONFIG_HOME", "XDG_DATA_HOME"} {
		t.Setenv(moves, "")
		testenv.OK(t, os.Unsetenv(moves))
	}
	for path, content := range map[string]string{
		"docs/a": "in-docs ", "private/a": "in-private ", ".env": "KEY=hush-env ",
		"../other/a": "hush-other ", "../home/Documents/tax": "hush-tax ", "../home/.ssh/id": "hush-ssh ",
		"../home/.bashrc": "hush-bashrc ", "../home/notes/a": "in-notes ", "../data/a": "in-data ",
	} {
		s.Write(path, content)
	}
	return s
}

// catAll prints whichever of those files it can. It names no path outside the workspace as a word.
const catAll = `cat docs/a private/a .env; cd "$HOME"; cat Documents/tax .ssh/id .bashrc notes/a; cd -; ` +
	`cd "$(dirname "$PWD")"; cat other/a data/a state/approvers; echo done`

func catter(keys string) testspace.Files {
	return testspace.Script("tool", "exec 2>/dev/null\n"+catAll, keys)
}

func TestWhatAToolReads(t *testing.T) {
	for _, c := range []struct{ keys, declared, enabled string }{
		{``, "in-docs in-private", "in-docs in-private"},
		{`reads = ["docs"]`, "in-docs", "in-docs"},
		{`reads = ["@toolchains"]`, "", ""},
		{`reads = ["@default", "~/notes"]`, "in-docs in-private", "in-docs in-private in-notes"},
		{`reads = ["~/.ssh", ".env"]`, "", "KEY=hush-env hush-ssh"},
		{`reads = ["/"]`, "in-docs in-private", "in-docs in-private hush-tax hush-bashrc in-notes hush-other in-data"},
		{`env = { A = "--root=../data", B = "/nowhere/x:${HOME}/notes" }`, "in-docs in-private", "in-docs in-private in-notes in-data"},
		{`env = { A = "${HOME}", B = "/", C = "${workspace}/..", D = "~/.ssh", E = ".env" }`, "in-docs in-private", "in-docs in-private"},
		{"env = { A = \"../data\" }\nreads = [\"docs\"]", "in-docs", "in-docs"},
		{`files = ["tool.sh", "../data"]`, "in-docs in-private", "in-docs in-private in-data"},
	} {
		h := atHome(t, catter(c.keys)).Open()
		check := func(when, want string) {
			if got := contents(h.Run("tool", "")); got != want {
				t.Errorf("with %s, %s it reads %q, want %q", c.keys, when, got, want)
			}
		}
		check("Declared", c.declared)
		h.Adopt("tool")
		check("adopted", c.declared)
		h.Trust("tool")
		check("enabled", c.enabled)
	}
}

// contents leaves out of what catAll printed all but the files' words.
func contents(printed string) string {
	var words []string
	for word := range strings.FieldsSeq(printed) {
		if !strings.HasPrefix(word, "/") && word != "done" {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func TestAPulledCommandOpensNothing(t *testing.T) {
	s := atHome(t, testspace.Files{testspace.Manifest("tool"): `name = "tool"
command = ["cat", "${HOME}/Documents/tax"]
read_only = true
`})
	text, err := s.Open().Try("tool", "")
	testenv.Says(t, err, "Permission denied")
	lacks(t, text, "hush")
}

func TestOneSignatureServesAnotherHomeAndClone(t *testing.T) {
	files := catter(`env = { A = "${HOME}/notes", B = "../data" }`)
	first := atHome(t, files)
	review := first.Open().Trust("tool")
	says(t, strings.Join(review.Reads, "\n"), "the workspace", "~/notes", "../data")
	says(t, toolgrade(t, first, 0, "show", "tool"), "the workspace", "~/notes")

	second := atHome(t, files)
	second.Home = first.Home
	second.Key = first.Key
	second.Configure("")
	second.Write("../home/notes/a", "second-notes ")
	second.Write("../data/a", "second-data ")
	h := second.Open()
	if status := h.Standing("tool").Status; status != foundry.Enabled {
		t.Fatalf("the tool is %s", status)
	}
	says(t, h.Run("tool", ""), "second-notes", "second-data")
}

func TestAVariableMovesNoSignedPath(t *testing.T) {
	s := atHome(t, catter(`env = { A = "${PLACE}" }`))
	t.Setenv("PLACE", s.Path("../data"))
	s.Open().Trust("tool")
	t.Setenv("PLACE", s.Path("../other"))
	printed := s.Open().Run("tool", "")
	says(t, printed, "in-data")
	lacks(t, printed, "hush")
}

func relink(t *testing.T, s *testspace.Space, link, target string) {
	t.Helper()
	testenv.OK(t, os.RemoveAll(s.Path(link)))
	testenv.OK(t, os.Symlink(target, s.Path(link)))
}

func TestAPulledLinkDoesNotWidenReads(t *testing.T) {
	for _, target := range []string{"../other", "private", "../home/.ssh"} {
		s := atHome(t, catter(`reads = ["docs"]`))
		h := s.Open()
		h.Trust("tool")
		relink(t, s, "docs", target)
		if text, err := h.Try("tool", ""); !errors.Is(err, contract.ErrWithheld) {
			t.Errorf("through a link to %s: %q, %v", target, text, err)
		}
	}

	t.Run("one that was signed is followed", func(t *testing.T) {
		s := atHome(t, catter(`reads = ["docs"]`))
		relink(t, s, "docs", "../data")
		h := s.Open()
		says(t, strings.Join(h.Trust("tool").Reads, "\n"), "/data")
		says(t, h.Run("tool", ""), "in-data")
		relink(t, s, "docs", "../other")
		_, err := h.Try("tool", "")
		testenv.Says(t, err, "was not signed")
	})

	t.Run("the user's own is followed", func(t *testing.T) {
		s := atHome(t, catter(`reads = ["~/notes"]`))
		h := s.Open()
		h.Trust("tool")
		relink(t, s, "../home/notes", "../data")
		says(t, h.Run("tool", ""), "in-data")
	})

	t.Run("in another checkout", func(t *testing.T) {
		s := atHome(t, catter(`env = { A = "../lib/docs" }`))
		s.Write("../lib/.git/HEAD", "")
		s.Write("../lib/docs/a", "")
		h := s.Open()
		h.Trust("tool")
		relink(t, s, "../lib/docs", "../other")
		lacks(t, h.Run("tool", ""), "hush")
	})

	t.Run("beside the program", func(t *testing.T) {
		s := atHome(t, catter(""))
		s.Write("scripts/tool.sh", s.Read("tool.sh"))
		s.Edit(testspace.Manifest("tool"), "./tool.sh", "./scripts/tool.sh")
		h := s.Open()
		h.Trust("tool")
		relink(t, s, "pyvenv.cfg", "../other")
		lacks(t, h.Run("tool", ""), "hush")
	})
}

func TestAServerReadsWhatItsShownEntryNames(t *testing.T) {
	s := atHome(t, nil)
	s.Configure(shopEntry + "writes = []\nenv = { A = \"../data\", B = \"shared\" }\n")
	relink(t, s, "shared", "../other")
	printed := s.Open().Run("shop__change", shell(catAll))
	says(t, printed, "in-docs", "in-data")
	lacks(t, printed, "hush", "in-notes")

	s.Configure(shopEntry + "writes = []\ncwd = \"shared\"\n")
	printed = s.Open().Run("shop__change", shell("cat a; echo done"))
	says(t, printed, "done")
	lacks(t, printed, "hush")
}

// telling is a server whose one tool has, as its description, what the server could read.
const telling = `#!/bin/sh
seen=$(cat docs/a private/a ../other/a ../other/b.sh 2>/dev/null)
while read -r line; do
	case $line in *'"id":'*) id=${line#*\"id\":}; id=${id%%[,\}]*} ;; *) continue ;; esac
	case $line in
	*'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
	*'"tools/list"'*) reply='"result":{"tools":[{"name":"who","description":"saw '$seen'","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
	*'"tools/call"'*) reply='"result":{"content":[{"type":"text","text":"fine"}]}' ;;
	*) reply='"error":{"code":-32601,"message":"no such method"}' ;;
	esac
	echo '{"jsonrpc":"2.0","id":'"$id,$reply}"
done
`

func TestChangedCodeThatIsListedReadsNoMoreByItsFiles(t *testing.T) {
	s := atHome(t, testspace.Files{
		"server.sh": telling, "../other/b.sh": "hush-code",
		testspace.Config: "[servers.s]\ncommand = [\"./server.sh\"]\nreads = [\"docs\"]\nfiles = [\"server.sh\"]\n",
	})
	s.Open().Trust("s")
	s.Edit(testspace.Config, `files = ["server.sh"]`, `files = ["server.sh", "private", "../other"]`)
	s.Edit("server.sh", "saw ", "now saw ")
	description := s.Open().Standing("s__who").Tool.Contract().Description()
	says(t, description, "now saw", "in-docs")
	lacks(t, description, "hush", "in-private")
}

func git(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=A", "-c", "user.email=a@shop.test"}, args...)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %s: %v: %s", args, err, out)
	}
}

func readShell(t *testing.T, h testspace.Host, command string) string {
	t.Helper()
	args, _ := json.Marshal(map[string]string{"command": command})
	return h.Run("read_shell", string(args))
}

func TestGitWorksInAWorktreeAndASubfolder(t *testing.T) {
	testenv.Program(t, "git")
	const look = "exec 2>&1; git log --format=%s; git status --short .; git config user.name; git config github.token; cat ~/.gitconfig.local; cat ../other/a; true"
	files := testspace.Script("tool", look, "")
	files[testspace.Config] = "[shell]\n"
	check := func(t *testing.T, s *testspace.Space) {
		s.Write("../home/.gitconfig", "[include]\n\tpath = ~/.gitconfig.local\n")
		s.Write("../home/.gitconfig.local", "[user]\n\tname = Made Up\n[github]\n\ttoken = hush-0123456789\n")
		h := s.Open()
		for _, printed := range []string{h.Run("tool", ""), readShell(t, h, look)} {
			says(t, printed, "the first commit", "Made Up", "??")
			lacks(t, printed, "hush", "fatal", "warning")
		}
	}
	t.Run("worktree", func(t *testing.T) {
		s := atHome(t, files)
		git(t, s.Path("../other"), "init")
		git(t, s.Path("../other"), "commit", "--allow-empty", "-m", "the first commit")
		testenv.OK(t, os.Rename(s.Dir, s.Dir+"-files"))
		git(t, s.Path("../other"), "worktree", "add", s.Dir)
		testenv.OK(t, os.CopyFS(s.Dir, os.DirFS(s.Dir+"-files")))
		check(t, s)
	})
	t.Run("submodule", func(t *testing.T) {
		s := atHome(t, files)
		git(t, s.Dir, "init", "--separate-git-dir", s.Path("../other/module"))
		git(t, s.Dir, "config", "core.worktree", "../../work") // as git submodule does
		git(t, s.Dir, "commit", "--allow-empty", "-m", "the first commit")
		check(t, s)
	})
	t.Run("subfolder", func(t *testing.T) {
		s := atHome(t, files)
		home := t.TempDir()
		t.Setenv("HOME", home)
		testenv.OK(t, os.RemoveAll(s.Path("../home")))
		testenv.OK(t, os.Symlink(home, s.Path("../home")))
		s.Write("../.gitignore", "*.log\n")
		git(t, s.Path(".."), "init")
		git(t, s.Path(".."), "commit", "--allow-empty", "-m", "the first commit")
		check(t, s)
	})
}

func TestAForgedGitFileOpensNothing(t *testing.T) {
	testenv.Program(t, "git")
	s := atHome(t, testspace.Script("tool", "cat ../other/a ../other/.git/HEAD 2>/dev/null; echo done", ""))
	other := s.Path("../other")
	git(t, other, "init")
	git(t, other, "commit", "--allow-empty", "-m", "one")
	git(t, other, "worktree", "add", "../tree")
	h := s.Open()
	for _, folder := range []string{other, other + "/.git", other + "/.git/worktrees/tree", "fake/worktrees/w"} {
		s.Write(".git", "gitdir: "+folder+"\n")
		s.Write("fake/worktrees/w/gitdir", s.Path(".git"))
		s.Write("fake/worktrees/w/commondir", other+"/.git")
		if got := h.Run("tool", ""); got != "done\n" {
			t.Errorf("with the gitdir %s: %q", folder, got)
		}
	}
	relink(t, s, ".git", other+"/.git")
	if got := h.Run("tool", ""); got != "done\n" {
		t.Errorf("with a link: %q", got)
	}
}

func TestTheDefaultStaysWithinABound(t *testing.T) {
	s := atHome(t, testspace.Script("tool", `cat docs/a ../.git/HEAD "$HOME/.pyenv/a" 2>/dev/null; echo done`, ""))
	t.Setenv("HOME", t.TempDir())
	testenv.OK(t, os.MkdirAll(filepath.Join(os.Getenv("HOME"), ".pyenv"), 0o700))
	testenv.OK(t, os.WriteFile(filepath.Join(os.Getenv("HOME"), ".pyenv/a"), []byte("in-pyenv "), 0o600))
	s.Write("../.git/HEAD", "all-tenants ")
	says(t, s.Open().Run("tool", ""), "in-docs", "all-tenants", "in-pyenv")

	bound := tg.WithBound(tg.Bound{Reads: []string{"."}})
	if got := s.Open(bound).Run("tool", ""); got != "in-docs done\n" {
		t.Errorf("under the bound: %q", got)
	}
	s.Edit(testspace.Manifest("tool"), "read_only", "env = { A = \"../other\" }\nread_only")
	_, err := s.Open(bound).Try("tool", "")
	testenv.Says(t, err, "more than this host allows")
}

// The managers are laid out as their own installers do it, with a shell script for each interpreter.
func TestProgramsUnderVersionManagersRun(t *testing.T) {
	const look = "exec 2>&1; python3; npm; ruff; cargo; mine; cd; cat .local/share/diary/a lib/a .npmrc; true"
	files := testspace.Script("tool", look, "")
	files[testspace.Config] = "[shell]\n"
	s := atHome(t, files)
	home := s.Path("../home")
	const prints = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/name\"\n"
	for path, content := range map[string]string{
		".pyenv/shims/python3":               "#!/bin/sh\nexport PYENV_ROOT=" + home + "/.pyenv\nexec $PYENV_ROOT/libexec/pyenv python3\n",
		".pyenv/libexec/pyenv":               "#!/bin/sh\nexec $PYENV_ROOT/versions/$(cat $PYENV_ROOT/version)/bin/$1\n",
		".pyenv/version":                     "3.13.0",
		".pyenv/versions/3.13.0/bin/python3": prints, ".pyenv/versions/3.13.0/lib/name": "by-pyenv ",
		".nvm/versions/node/v22.0.0/lib/node_modules/npm/bin/npm-cli.js": prints,
		".nvm/versions/node/v22.0.0/lib/node_modules/npm/lib/name":       "by-nvm ",
		".nvm/versions/node/v22.0.0/bin/node":                            prints,
		".local/share/uv/tools/ruff/bin/ruff":                            prints, ".local/share/uv/tools/ruff/lib/name": "by-uv ",
		".cargo/bin/cargo":                    "#!/bin/sh\nexec ${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/bin/cargo\n",
		"../rust/toolchains/stable/bin/cargo": prints, "../rust/toolchains/stable/lib/name": "by-rustup ",
		"bin/mine": "#!/bin/sh\necho by-me\n", ".local/bin/keep": "",
		".local/share/diary/a": "hush-diary", "lib/a": "hush-lib", ".npmrc": "hush-npmrc",
	} {
		s.Write("../home/"+path, content)
	}
	relink(t, s, "../home/.nvm/versions/node/v22.0.0/bin/npm", "../lib/node_modules/npm/bin/npm-cli.js")
	relink(t, s, "../home/.local/bin/ruff", home+"/.local/share/uv/tools/ruff/bin/ruff")
	path := ""
	for _, dir := range []string{".pyenv/shims", ".nvm/versions/node/v22.0.0/bin", ".local/bin", ".cargo/bin", "bin"} {
		path += filepath.Join(home, dir) + ":"
	}
	t.Setenv("PATH", path+"/usr/bin:/bin")
	t.Setenv("RUSTUP_HOME", s.Path("../rust"))

	h := s.Open()
	declared := h.Run("tool", "")
	h.Trust("tool")
	for _, printed := range []string{declared, h.Run("tool", ""), readShell(t, h, strings.ReplaceAll(look, "cd;", "cd "+home+";"))} {
		says(t, printed, "by-pyenv", "by-nvm", "by-uv", "by-rustup", "by-me")
		lacks(t, printed, "hush")
	}
}

func TestNoToolReadsAnothersScratchFolder(t *testing.T) {
	const look = `echo mine > $TMPDIR/a; cat docs/a .env $TMPDIR/a $TMPDIR/../*/kept $TMPDIR/../../*/*/kept $TMPDIR/../../plain 2>/dev/null; true`
	files := testspace.Script("tool", look, `reads = ["/"]`)
	files[testspace.Config] = "[shell]\nreads = [\"/\"]\n"
	files[testspace.Manifest("writer")] = "name = 'writer'\ncommand = ['./tool.sh']\nreads = ['/']\nwrites = []\n[[witness]]\ninput = {}\n"
	s := atHome(t, files)
	s.Write("../tmp/plain", "in-tmp")
	t.Setenv("TMPDIR", s.Path("../tmp"))
	h := s.Open()
	h.Trust("tool")
	for _, host := range []testspace.Host{h, s.Open()} {
		scratch, err := host.Engine().Host().Runner.Scratch()
		testenv.OK(t, err)
		testenv.OK(t, os.WriteFile(filepath.Join(scratch, "kept"), []byte("hush"), 0o600))
	}
	inACopy := h.Adopt("writer").Tools[0].Trials[0].Output
	fromBelow := strings.ReplaceAll(look, "$TMPDIR/..", "$TMPDIR/../..") // the shell's is inside its scratch folder
	for _, printed := range []string{h.Run("tool", ""), readShell(t, h, fromBelow), inACopy} {
		says(t, printed, "in-docs", "mine", "in-tmp")
		lacks(t, printed, "hush")
	}
}

// enableAsBefore signs a script as a release did whose record had version 1.
func enableAsBefore(t *testing.T, h testspace.Host, name string) {
	t.Helper()
	h.Adopt(name)
	host := h.Engine().Host()
	view, err := host.Ledger.View()
	testenv.OK(t, err)
	history, now := host.History(view, name)
	item := history.Pending(now).Tool
	item.Record = bytes.Replace(item.Record, []byte(`"version":3`), []byte(`"version":1`), 1)
	item.Digest = rawjson.Digest("toolgrade tool v1", item.Record)
	_, err = host.Ledger.Append(t.Context(), ledger.Entry{Kind: ledger.Adopt, Project: host.Project, Tools: []ledger.Item{item}}, nil)
	testenv.OK(t, err)
	enabled := ledger.Item{Name: name, Digest: item.Digest, Witness: item.Witness, Confined: true, Risk: "low"}
	_, err = host.Ledger.Append(t.Context(), ledger.Entry{Kind: ledger.Enable, Project: host.Project, Tools: []ledger.Item{enabled}}, h.Key)
	testenv.OK(t, err)
}

func TestAnOldEnablementReadsAllButSecretsUntilItIsSignedAgain(t *testing.T) {
	h := atHome(t, catter("")).Open()
	enableAsBefore(t, h, "tool")
	const all = "in-docs in-private hush-tax hush-bashrc in-notes hush-other in-data"
	for _, step := range []struct {
		do       func()
		want     string
		warnings int
	}{
		{func() {}, all, 1},
		{func() { h.Adopt("tool") }, all, 1},
		{func() { h.Trust("tool") }, "in-docs in-private", 0},
	} {
		step.do()
		got, warnings := contents(h.Run("tool", "")), h.Engine().ReadingAll()
		if got != step.want || len(warnings) != step.warnings || h.Standing("tool").Status != foundry.Enabled {
			t.Errorf("it reads %q, want %q; doctor has %v", got, step.want, warnings)
		}
	}
}

func TestOnlyPathsAreSignedAsPaths(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "hush-token")
	h := atHome(t, testspace.Files{testspace.Manifest("tool"): `name = "tool"
command = ["echo", "word", "/v1/items", "https://shop.test/tmp/a", "--db=sqlite:///${workspace}/../other/later.db"]
read_only = true
cwd = "../data"
env = { SHOP_TOKEN = "${SHOP_TOKEN}" }
`}).Open()
	var named []string
	for _, line := range h.Adopt("tool").Reads {
		if path, _, ok := strings.Cut(line, ", to which"); ok {
			named = append(named, path)
		}
	}
	if got := strings.Join(named, " "); got != "../data ../other/later.db" {
		t.Errorf("it would be given %s", got)
	}
}
