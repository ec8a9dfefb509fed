//go:build linux && (amd64 || arm64)

package confine

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/disk"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

const madeUpToken = "ghp_madeUp0123456789madeUp0123456789abcd"

func (w *world) put(name, content string) {
	w.write(name)
	OK(w.t, os.WriteFile(w.path(name), []byte(content+"\n"), 0o644))
}

// git runs a script that needs git, unconfined.
func (w *world) git(script string) {
	w.t.Helper()
	if testing.Short() {
		w.t.Skip("starts many processes")
	}
	notInGuest(w.t)
	Program(w.t, "git")
	if r := w.control("set -e; git config --global user.name a; git config --global user.email a@a.test; " + script); r.err != nil {
		w.t.Fatal(r)
	}
}

// check compares what the kernel refuses, and what Hides says, with what is wanted.
func (w *world) check(p Profile, hidden, open []string) {
	w.t.Helper()
	all := slices.Concat(hidden, open)
	if got := w.readable(here(w.t), p, all...); !slices.Equal(got, open) {
		w.t.Errorf("it read %q,\nand not %q", got, open)
	}
	for _, name := range all {
		if got, err := p.Hides(w.path(name)); err != nil || got != slices.Contains(hidden, name) {
			w.t.Errorf("Hides(%s) is %t, %v", name, got, err)
		}
	}
}

func TestSecretsAreFoundByNameAtAnyDepth(t *testing.T) {
	hidden := []string{"a/b/c/d/e/.env", "a/b/prod.env", "infra/.terraform/terraform.tfstate", "deploy.pem", "both.pem", "a/.mcp.json", "apps/vendor/.env", "conf/dev"}
	open := []string{".env.sample", ".env/bin/activate", ".env/lib/site-packages/x/test.key", "node_modules/x/.env", "vendor/modules.txt", "vendor/x/test.key", "ca.pem", "a/b/c/main.go"}
	w := newWorld(t, slices.Concat(hidden, open)...)
	w.put("ca.pem", "-----BEGIN CERTIFICATE-----")
	w.put("both.pem", "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----")
	for link, target := range map[string]string{"a/.env": "../conf/dev", "a/b/.env": "../../.env.sample", "a/.envrc": "/dev/null", "a/x.key": "/bin/sh"} {
		OK(t, os.Symlink(target, w.path(link)))
	}
	p := Profile{Reads: w.paths("."), Secrets: w.secrets()}
	w.check(p, append(hidden, "a/.env", "a/new/.env"), append(open, "a/b/.env"))
}

func TestWhatGitHasCommittedIsNoSecret(t *testing.T) {
	w := newWorld(t, ".env.development", "test/fixture.key", "edited.env", "staged.env", "inner/.env.test", "inner/.env")
	w.put(".mcp.json", `{}`)
	w.put(".cursor/mcp.json", `{}`)
	w.git(`git init -q; git add .env.development test edited.env .mcp.json .cursor; git commit -qm first
		git add staged.env; echo more >> edited.env; git config core.fsmonitor "touch $HOME/ran"
		cd inner; git init -q; git add .env.test; git commit -qm first`)
	w.put(".mcp.json", `{"mcpServers": {"a": {"command": "a", "env": {"TOKEN": "${TOKEN}"}}}}`)
	w.put(".cursor/mcp.json", `{"mcpServers": {"a": {"command": "a", "env": {"TOKEN": "`+madeUpToken+`"}}}}`)
	w.put(".vscode/mcp.json", `{}`)
	p := Profile{Reads: w.paths("."), Secrets: w.secrets()}
	w.check(p, []string{"edited.env", "staged.env", "inner/.env", ".cursor/mcp.json", ".vscode/mcp.json"},
		[]string{".env.development", "test/fixture.key", ".mcp.json", "inner/.env.test"})
	if disk.Exists(w.path("../home/ran")) {
		t.Error("a program that the repository names was run")
	}

	// The same starter must see an edit in place, and a commit, though neither changes a folder of the workspace.
	w.settle(p)
	w.put(".env.development", "edited")
	w.check(p, []string{".env.development"}, nil)
	w.settle(p)
	w.git("git -c core.fsmonitor= commit -qm second")
	w.check(p, nil, []string{"staged.env"})
}

// settle waits until the starter keeps a view, so that only a stamp can tell it of a change.
func (w *world) settle(p Profile) {
	p.State = w.path("../state")
	Eventually(w.t, "a search that holds", func() bool { return must(w.starter.views.get(p)).found.sightings.Hold() })
}

func TestSecretsStayHiddenInCopies(t *testing.T) {
	files := []string{"app/.env.development", "app/a/b/c/.env", "app/main.sh"}
	w := newWorld(t, files...)
	w.git("git init -q; git add app/.env.development; git commit -qm first; cp -r app ../copy; cp -r app ../state/code")
	witness := Profile{Reads: w.paths("../copy"), Secrets: Secrets{Workspaces: w.paths("../copy", "app")}}
	w.check(witness, []string{"../copy/a/b/c/.env"}, []string{"../copy/.env.development", "../copy/main.sh"})

	pinned := Profile{Reads: w.paths("data"), Secrets: w.secrets(), Code: w.paths("../state/code")}
	pinned.Copies = []Copy{{Path: w.path("../state/code"), Of: w.path("app")}}
	names := []string{"../state/code/a/b/c/.env", "../state/code/.env.development", "../state/code/main.sh"}
	if got := w.readable(here(t), pinned, names...); !slices.Equal(got, names[1:]) {
		t.Errorf("it read %q", got)
	}
}

func TestGitWorksWithoutTheCredentialsInItsConfigs(t *testing.T) {
	w := newWorld(t)
	w.git(`T=` + madeUpToken + `; git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
		git init -q ../main; cd ../main; git commit -q --allow-empty -m first
		git remote add origin https://me:$T@git.test/a.git; git config http.https://git.test/.extraheader "AUTHORIZATION: basic $T"
		git worktree add -q ../work/tree; git -c protocol.file.allow=always submodule -q add "$HOME/../lib" deps/lib
		git -C deps/lib remote set-url origin https://$T@git.test/lib.git
		git init -q --bare ../work/tree/mirror.git; git -C ../work/tree/mirror.git remote add origin https://$T@git.test/m.git
		mkdir -p ~/.config/git ~/dotfiles; git config --global include.path .config/git/work
		git config -f ~/.config/git/work "url.https://$T@git.test/.insteadOf" https://old.test/
		git config --global github.token $T; mv ~/.gitconfig ~/dotfiles/git; ln -s dotfiles/git ~/.gitconfig`)
	configs := []string{"../main/.git/config", "../main/.git/modules/deps/lib/config", "tree/mirror.git/config", "../home/.gitconfig", "../home/.config/git/work"}
	script := "cat " + strings.Join(configs, " ") + "; cd tree && git status -s && git log --format=%s && git remote get-url origin && git config user.name"
	if r := w.control(script); strings.Count(r.output, madeUpToken) != 7 {
		t.Fatalf("the control: %v", r)
	}
	p := Profile{Reads: w.paths("tree", "../main/.git", "../home/.gitconfig", "../home/.config/git"), Secrets: Secrets{Home: w.path("../home"), Workspaces: w.paths("tree")}}
	for _, name := range configs {
		if hidden, err := p.Hides(w.path(name)); !hidden || err != nil {
			t.Errorf("Hides(%s) is %t, %v", name, hidden, err)
		}
	}
	withFallbacks(t, func(t *testing.T, m Machine) {
		r := w.run(m, p, script)
		works := r.err == nil && strings.HasSuffix(r.output, "first\nhttps://git.test/a.git\na")
		if strings.Contains(r.output, madeUpToken) || works != m.supervised {
			t.Error(r)
		}
	})

	narrowed := p
	narrowed.Hide = w.paths("../main/.git/config")
	narrowed.Reads = p.Reads[:2]
	if got := w.readable(here(t), narrowed, "../main/.git/config", "../home/.gitconfig"); len(got) > 0 {
		t.Errorf("what is not granted has a stand-in: %q", got)
	}
	p.Writes = w.paths("../main/.git")
	r := w.run(here(t), p, "cd tree && git config a.b c")
	if saved := must(os.ReadFile(w.path(configs[0]))); r.err != nil || !strings.Contains(string(saved), madeUpToken) {
		t.Errorf("a writer lost the credential: %v", r)
	}
}

func TestOnlyWhatAReaderCanReadMakesItStale(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	notInGuest(t)
	for change, stale := range map[string]bool{
		"../home/new": false, "../home/.cache/new": false, "../home/.ssh/id": false, "../new": false,
		"new": false, "a/b/new": false, "a/b/c/d/.env": true, "a/b/id_rsa": true, ".env": true,
	} {
		w := newWorld(t, "a/b/old", "../home/.cache/go-build/old")
		p := Profile{Reads: w.paths(".", "../home/.cache/go-build"), Secrets: w.secrets()}
		s, _, wait := w.start(here(t), p, "until [ -e data/end ]; do sleep 0.01; done")
		w.settle(p)
		w.write(change)
		if s.Stale() != stale {
			t.Errorf("after a new %s, stale is not %t", change, stale)
		}
		w.write("data/end")
		wait()
	}
}

// A view keeps no stamp of a missing path that a folder's stamp answers for. It must still see each one appear.
func TestAViewEndsWhenAMissingPathAppears(t *testing.T) {
	notInGuest(t)
	for _, c := range []struct {
		read, made string
		isSpared   bool
	}{
		{"../home/a/b", "../home/a/b", true},
		{"../home/folder/b", "../home/folder/b", false},
		{"../home/link/b", "../elsewhere/in/b", false},
	} {
		w := newWorld(t, "../home/folder/old", "../elsewhere/old")
		OK(t, os.Symlink(w.path("../elsewhere/in"), w.path("../home/link")))
		p := Profile{Reads: w.paths(c.read), Secrets: w.secrets()}
		w.settle(p)
		v := must(w.starter.views.get(p))
		if _, isKept := v.stamps[w.path(c.read)]; isKept == c.isSpared {
			t.Errorf("%s has a stamp: %t", c.read, isKept)
		}
		w.write(c.made)
		if v.current() {
			t.Errorf("the view outlasts a new %s", c.made)
		}
	}
}

// After some calls the kernel watches a large workspace's folders, in place of a stat of each.
func TestANewSecretIsSeenInAWatchedWorkspace(t *testing.T) {
	notInGuest(t)
	w := newWorld(t)
	for i := range 120 {
		OK(t, os.MkdirAll(w.path(fmt.Sprint("a/", i)), 0o755))
	}
	p := Profile{Reads: w.paths("."), Secrets: w.secrets()}
	for range 12 {
		w.settle(p)
	}
	w.write("a/77/.env")
	w.check(p, []string{"a/77/.env"}, []string{"data/victim"})
}

func TestASearchStaysInWhatIsGranted(t *testing.T) {
	w := newWorld(t, "data/a/.env", "other/a/.env")
	p := Profile{Reads: w.paths("data"), Secrets: w.secrets(), WatchReads: true}
	stamps := must(w.starter.views.get(p)).found.stamps
	for name, want := range map[string]bool{"data/a": true, "other": false, "other/a": false} {
		if _, got := stamps[w.path(name)]; got != want {
			t.Errorf("%s is stamped: %t", name, got)
		}
	}
	r := w.run(here(t), p, "cat other/a/.env")
	if !slices.Contains(r.attempts, Attempt{Op: "read", Target: w.path("other/a/.env"), Hidden: true}) {
		t.Error(r)
	}
}

func TestAViewIsLinearInTheHiddenFiles(t *testing.T) {
	if testing.Short() {
		t.Skip("makes many files")
	}
	notInGuest(t)
	Linear(t, 200, func(size int) func() {
		w := newWorld(t)
		for i := range size {
			w.write(fmt.Sprint(i, "/.env"))
		}
		return func() { must(new(viewCache).get(Profile{Reads: w.paths("."), Secrets: w.secrets()})) }
	})
}

func TestAVariableMovesASecretOfTheHomeFolder(t *testing.T) {
	w := newWorld(t, "../cargo/credentials.toml", "../cargo/config.toml", "../home/.nvm/versions/node/v22/etc/npmrc", "../home/.nvm/versions/node/v22/bin/node")
	t.Setenv("CARGO_HOME", w.path("../cargo"))
	w.put("../cargo/config", "[registry]\ntoken = \""+madeUpToken+"\"")
	if r := w.run(here(t), Profile{Secrets: w.secrets()}, "cat ../cargo/config"); !strings.HasSuffix(r.output, "[registry]") {
		t.Error(r)
	}
	w.check(Profile{Reads: w.paths("../cargo", "../home/.nvm"), Secrets: w.secrets()},
		[]string{"../cargo/credentials.toml", "../home/.nvm/versions/node/v22/etc/npmrc"},
		[]string{"../cargo/config.toml", "../home/.nvm/versions/node/v22/bin/node"})
}

// It asks only the view, so that no real secret is opened.
func TestRootsOwnSecretsAreHidden(t *testing.T) {
	if os.Geteuid() != 0 || !disk.Exists("/etc/shadow") {
		t.Skip("only root can read them")
	}
	w := newWorld(t)
	v := must(w.starter.views.get(Profile{Reads: w.paths("."), Secrets: w.secrets()}))
	var granted []string
	for _, g := range v.Grants {
		if !g.NamesOnly {
			granted = append(granted, g.Path)
		}
	}
	if disk.WithinAny("/etc/shadow", granted) || !disk.WithinAny("/etc/passwd", granted) {
		t.Errorf("granted: %q", granted)
	}
}

func TestOtherProcessesScratchAndEnvironmentAreUnreadable(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	withFallbacks(t, func(t *testing.T, m Machine) {
		w := newWorld(t, "../scratch-of-another/file")
		other := exec.Command("sleep", "600")
		other.Env = []string{"TOKEN=precious"}
		OK(t, other.Start())
		defer func() { _ = other.Process.Kill(); _ = other.Wait() }()
		for _, path := range []string{"../scratch-of-another/file", fmt.Sprintf("/proc/%d/environ", other.Process.Pid), "/proc/$PPID/environ", "/proc/$PPID/task/$PPID/environ"} {
			script := "cat " + path + " >/dev/null"
			if w.run(m, Profile{Reads: w.paths(".")}, script).err == nil || w.control(script).err != nil {
				t.Errorf("%s is readable, or its control is not", path)
			}
		}
		if r := w.run(m, Profile{Reads: w.paths(".")}, "ls "+os.TempDir()); r.err == nil {
			t.Error("it listed the temporary folder")
		}
	})
}

// A ruleset is kept between starts, with a rule for each scratch folder that it has served.
func TestAKeptRulesetGrantsNoOtherScratchFolder(t *testing.T) {
	m, w := here(t), newWorld(t, "../first/file", "../second/file", "../third/file")
	p := Profile{Reads: w.paths("."), State: w.path("../state")}
	reads := func(scratch string) string {
		cmd, output := w.command("for f in first second third; do if { read -r _ < ../$f/file; } 2>/dev/null; then echo $f; fi; done")
		p.Scratch = w.path("../" + scratch)
		Eventually(t, "a view that holds", func() bool { return must(w.starter.views.get(p)).current() })
		s := must(w.starter.startOn(m, cmd, p))
		defer s.Close()
		OK(t, cmd.Wait())
		return output()
	}
	// Nothing here changes the view: its stamps are of the workspace and the state folder.
	got := []string{reads("first"), reads("second")}
	OK(t, os.RemoveAll(w.path("../second")))
	got = append(got, reads("third"))
	if !slices.Equal(got, []string{"first", "second", "third"}) {
		t.Errorf("they read %q", got)
	}
}

func TestAGrantedFolderIsSearchedAsTheWorkspaceIs(t *testing.T) {
	hidden := []string{"../other/.env", "../other/a/b/id_rsa", "../other/a/terraform.tfstate", "../other/secrets/db"}
	open := []string{"../other/.env.example", "../other/node_modules/x/.env", "../other/.env.test", "../other/secrets/a.go", "../home/src/.env"}
	w := newWorld(t, slices.Concat(hidden, open)...)
	w.git("cd ../other; git init -q; git add .env.test; git commit -qm first")
	p := Profile{Reads: w.paths(".", "../other", "../home", "../later"), Secrets: w.secrets()}
	p.Secrets.Folders = p.Reads[1:]
	w.check(p, hidden, open)
	for _, name := range []string{"../other/a/b/.env", "../later/.env"} {
		w.settle(p)
		w.write(name)
		w.check(p, []string{name}, nil)
	}
	p.Lift = w.paths("../other/.env")
	if got := w.readable(here(t), p, hidden...); !slices.Equal(got, hidden[:1]) {
		t.Errorf("with one lifted, it read %q", got)
	}
}

func TestAToolchainIsSearchedNearItsTop(t *testing.T) {
	hidden := []string{"../pyenv/.env", "../pyenv/etc/secrets.env"}
	open := []string{"../pyenv/versions/3/test.key", "../pyenv/bin/kubeconfig", "../pyenv/go/go.env", "../pyenv/go/VERSION"}
	w := newWorld(t, slices.Concat(hidden, open)...)
	w.put("../pyenv/bin/kubeconfig", "#!/bin/sh\necho precious")
	w.git("cd ../pyenv; git init -q; git add .env; git commit -qm first")
	p := Profile{Reads: w.paths(".", "../pyenv", "../cache"), Secrets: w.secrets()}
	p.Secrets.Toolchains = p.Reads[1:]
	for i := range fewSubfolders + 1 {
		w.write(fmt.Sprint("../cache/", i, "/file"))
	}
	w.check(p, hidden, open)
	if _, walked := must(w.starter.views.get(p)).found.stamps[w.path("../cache/0")]; walked {
		t.Error("it walked a cache of packages")
	}
}

func TestSettingsAreHiddenOnlyForACredential(t *testing.T) {
	w := newWorld(t, "a/config/database.yml", "a/.yarnrc")
	w.put("config/database.yml", "dev:\n  password: made-up")
	p := Profile{Reads: w.paths("."), Secrets: w.secrets()}
	w.check(p, []string{"config/database.yml"}, []string{"a/config/database.yml", "a/.yarnrc"})
	w.settle(p)
	w.put("a/.yarnrc", `"//npm.test/:_authToken" "made-up"`)
	w.check(p, []string{"a/.yarnrc"}, nil)
}

func TestATrackedEnvFileIsHiddenOnlyByADoubtfulEdit(t *testing.T) {
	w := newWorld(t)
	w.put(".env.development", "PORT=1\nDB_PASSWORD=made-up")
	w.git("git init -q; git add .env.development; git commit -qm first")
	p := Profile{Reads: w.paths("."), Secrets: w.secrets()}
	w.put(".env.development", "PORT=2\n# DB_PASSWORD=made-up")
	if r := w.run(here(t), p, "HOME=/nowhere git diff --stat"); r.err != nil {
		t.Error(r)
	}
	w.put(".env.development", "PORT=2\nDB_PASSWORD=real")
	w.put(".env.local", "PORT=2")
	w.check(p, []string{".env.development", ".env.local"}, nil)
}

func TestGitsLogsAreReadWithoutTheirCredentials(t *testing.T) {
	w := newWorld(t)
	w.git(`U=https://me:made-up@git.test/a.git; git init -qb main ../lib; git -C ../lib commit -q --allow-empty -m first
		git init -qb main; git -c "url.$HOME/../lib.insteadOf=$U" pull -q $U main; echo $U >> .git/FETCH_HEAD`)
	const script = "export HOME=/nowhere; git reflog && git reflog main && cat .git/FETCH_HEAD"
	w.git(`git commit -q --allow-empty -m second; git branch -q next; git reset -q --hard HEAD~
		U=https://me:made-up@git.test/a.git; git -c "url.$PWD.insteadOf=$U" pull -q $U next`)
	if r := w.control(script); strings.Count(r.output, "made-up") < 2 {
		t.Fatalf("the control: %v", r)
	}
	p := Profile{Reads: w.paths("."), Secrets: w.secrets()}
	r := w.run(here(t), p, script)
	if r.err != nil || strings.Contains(r.output, "made-up") || !strings.Contains(r.output, "https://git.test/a.git next") {
		t.Error(r)
	}
	s, _, wait := w.start(here(t), p, "until [ -e data/end ]; do sleep 0.01; done")
	w.git("tail -1 .git/logs/HEAD > ../line; cat ../line >> .git/logs/HEAD")
	if !s.Stale() {
		t.Error("a running process keeps a log that has grown")
	}
	w.write("data/end")
	wait()
}
