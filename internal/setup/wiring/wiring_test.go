//go:build unix

package wiring

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func slow(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes many files, or starts many programs")
	}
}

func TestApplyAndUndo(t *testing.T) {
	s := newScene(t, ordinary)
	s.commit()
	before := s.snapshot()
	if changes := s.undo(); len(changes) > 0 {
		t.Errorf("undo in a fresh folder changed %v", changes)
	}
	w := s.open()
	planned, err := w.Changes(Want{Clients: clients.All, Parts: s.everything()})
	w.Close()
	testenv.OK(t, err)
	s.is(before)

	changes := s.apply(s.everything()...)
	if len(changes) != 5 || fmt.Sprint(changes) != fmt.Sprint(planned) {
		t.Errorf("it planned %v, and changed %v", planned, changes)
	}
	for _, path := range changes {
		if Tracked(path) != strings.Contains(path, ".cursor") {
			t.Errorf("wrong about git: %s", path)
		}
	}
	if status := s.git("status", "--porcelain"); status != " M .cursor/mcp.json\n" {
		t.Errorf("git sees %q", status)
	}
	for name, text := range s.snapshot() {
		if strings.Contains(text, token) && ordinary[name[1:]] == "" {
			t.Errorf("%s has a copy of a token", name)
		}
	}
	s.has("home/.codex/config.toml", `env_vars = ["WEB", `)
	if again := s.apply(s.everything()...); len(again) > 0 {
		t.Errorf("a second run changed %v", again)
	}
	s.undo()
	s.is(before)
}

func TestUndoKeepsWhatWasEditedSince(t *testing.T) {
	s := newScene(t, ordinary)
	s.apply(s.everything()...)
	s.replace("home/.codex/config.toml", token, "renewed")
	s.replace("p/.cursor/mcp.json", token+`"`, `renewed", "more"`)
	s.replace("p/.claude/settings.local.json", `"env": {`, `"env": {"MINE": "1",`)
	s.replace("p/.claude/settings.local.json", `"hooks": [`, `"hooks": [{"command": "mine"},`)
	s.undo()
	s.has("home/.codex/config.toml", strings.Replace(ordinary["home/.codex/config.toml"], token, "renewed", 1))
	s.has("p/.cursor/mcp.json", `{"command": "fs", "args": ["renewed", "more"]}`)
	got := strings.Join(strings.Fields(s.text("p/.claude/settings.local.json")), "")
	if got != `{"hooks":{"PreToolUse":[{"matcher":"*","hooks":[{"command":"mine"}]}]},"env":{"MINE":"1"}}` {
		t.Error(got)
	}
}

func TestOnlyTheNamedClientsChange(t *testing.T) {
	slow(t)
	s := newScene(t, ordinary)
	s.apply(s.everything()...)
	changes, err := s.try(Want{Clients: []*clients.Client{client("cursor")}})
	testenv.OK(t, err)
	parts, err := Parts(s.places)
	testenv.OK(t, err)
	if len(changes) != 1 || len(parts) != len(s.everything())-1 {
		t.Errorf("it changed %v, and left %v", changes, parts)
	}
}

func TestWhatIsTheUsersIsRefusedBeforeAnyWrite(t *testing.T) {
	for name, text := range map[string]string{
		"p/.claude/settings.local.json": `{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/mine"}}`,
		"p/.codex/config.toml":          "[mcp_servers.toolgrade]\ncommand = 'mine'\n",
	} {
		s := newScene(t, ordinary)
		s.write(name, text)
		before := s.snapshot()
		if _, err := s.try(Want{Parts: s.everything()}); !errors.Is(err, errTaken) {
			t.Errorf("%s: %v", name, err)
		}
		s.undo()
		s.is(before)
	}
}

func TestUndoGoesOnPastAFaultyFile(t *testing.T) {
	slow(t)
	s := newScene(t, ordinary)
	before := s.snapshot()
	s.apply(s.everything()...)
	s.replace("home/.codex/config.toml", "[", "[[[")
	w := s.open()
	changes, err := w.Undo()
	w.Close()
	if err == nil || len(changes) != 4 {
		t.Errorf("%v, %v", changes, err)
	}
	s.replace("home/.codex/config.toml", "[[[", "[")
	s.undo()
	s.is(before)
}

func TestASharedEntryStaysUntilBothHaveUndone(t *testing.T) {
	p := newScene(t, ordinary)
	q, fresh := p.in("q"), p.in("fresh")
	before := p.snapshot()
	p.apply(p.part(KindFront, codex, 1, "db"))
	q.apply(q.part(KindFront, codex, 1, "db"))
	fresh.undo()
	p.undo()
	p.has("home/.codex/config.toml", "/bin/sh")
	q.undo()
	p.is(before)
}

func TestUndoAfterARenameOrWithNoRecord(t *testing.T) {
	slow(t)
	for _, loss := range []string{"renamed", "deleted", "renamed deleted"} {
		s := newScene(t, ordinary)
		s.replace("home/.claude.json", "{}", `{"/gone": {"a": 1}}`)
		before := s.snapshot()
		s.apply(s.everything()...)
		if strings.Contains(loss, "deleted") {
			testenv.OK(t, os.RemoveAll(s.path("state")))
		}
		project := "p"
		if strings.Contains(loss, "renamed") {
			project = "moved"
			testenv.OK(t, os.Rename(s.path("p"), s.path(project)))
		}
		testenv.Says(t, errors.Join(Check(s.in(project).places)...), "nothing in it is governed")
		s.in(project).undo()
		_ = os.Rename(s.path(project), s.path("p"))
		s.is(before)
	}
}

func TestATeammatesPartStays(t *testing.T) {
	slow(t)
	s := newScene(t, ordinary)
	shared := s.part(KindFront, "cursor", 0, "fs")
	s.apply(shared)
	s.commit()
	testenv.OK(t, os.RemoveAll(s.path("state")))
	s = s.in("p")
	before := s.snapshot()
	s.apply(shared, Hook(s.places.Root))
	s.undo()
	s.is(before)
}

func TestExclusions(t *testing.T) {
	slow(t)
	s := newScene(t, map[string]string{"p/.gitignore": ".claude\n"})
	s.commit()
	s.write("p/.git/info/exclude", "mine")
	s.git("worktree", "add", "-q", "../tree")
	s = s.in("tree/a [b]")
	s.write("tree/a [b]/.toolgrade/config.toml", "")
	own := []string{s.places.Root + "/.toolgrade/"}
	parts := []Part{Hook(s.places.Root), s.part(KindAdded, "gemini", 0, "toolgrade")}
	sees := func(want Want, files int) {
		t.Helper()
		_, err := s.try(want)
		testenv.OK(t, err)
		if status := s.git("status", "--porcelain", "-uall"); strings.Count(status, "\n") != files {
			t.Errorf("git sees %q", status)
		}
	}
	sees(Want{Parts: parts, Exclude: own}, 0)
	sees(Want{Parts: parts, Include: own, Share: true}, 2)
	sees(Want{Parts: parts, Exclude: own}, 1)
	s.undo()
	if got := s.text("p/.git/info/exclude"); got != "mine\n"+excludeMark+"\n/a\\ \\[b]/.toolgrade/" {
		t.Errorf("the exclude file has %q", got)
	}
}

func TestTwoWorkspacesShareTheHookAtTheGitRoot(t *testing.T) {
	slow(t)
	top := newScene(t, nil)
	top.commit()
	a, b := top.in("p/a"), top.in("p/b")
	before := top.snapshot()
	a.apply(Hook(top.places.Root))
	b.apply(Hook(top.places.Root))
	testenv.OK(t, errors.Join(Check(top.places)...))
	b.undo()
	top.has(settingsFile, "--hook")
	a.undo()
	top.is(before)
}

func TestTrackedFollowsLinksAndStartsNothing(t *testing.T) {
	slow(t)
	s := newScene(t, map[string]string{"p/a": ""})
	s.commit()
	s.write("p/*", "")
	testenv.OK(t, os.Symlink(s.path("p/a"), s.path("home/link")))
	s.git("config", "core.fsmonitor", "touch "+s.path("started")+"; false")
	if !Tracked(s.path("p/a")) || !Tracked(s.path("home/link")) || Tracked(s.path("p/*")) {
		t.Error("wrong about what git tracks")
	}
	s.apply(Hook(s.places.Root))
	if !isGone(s.path("started")) {
		t.Error("the repository's config started a program")
	}
}

func TestLinksModesAndOwnersStay(t *testing.T) {
	slow(t)
	s := newScene(t, ordinary)
	testenv.OK(t, os.Rename(s.path("home/.claude.json"), s.path("real")))
	testenv.OK(t, os.Symlink("../real", s.path("home/.claude.json")))
	testenv.OK(t, os.Link(s.path("p/.cursor/mcp.json"), s.path("twin")))
	testenv.OK(t, os.Chmod(s.path("real"), 0o640))
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
		testenv.OK(t, os.Chown(s.path("real"), owner, owner))
	}
	before := s.snapshot()
	s.apply(s.everything()...)
	s.has("real", "toolgrade")
	s.has("twin", "toolgrade")
	info, err := os.Stat(s.path("real"))
	testenv.OK(t, err)
	if info.Mode() != 0o640 || int(info.Sys().(*syscall.Stat_t).Uid) != owner {
		t.Errorf("it has %v, %+v", info.Mode(), info.Sys())
	}
	s.undo()
	s.is(before)
}

func onWrite(t *testing.T, do func(step, path string)) {
	beforeWrite = do
	t.Cleanup(func() { beforeWrite = func(string, string) {} })
}

func TestAWriteMeanwhileIsKept(t *testing.T) {
	s := newScene(t, ordinary)
	wrote := map[string]bool{}
	onWrite(t, func(step, path string) {
		name := strings.TrimPrefix(path, s.dir+"/")
		if step != "rename" || ordinary[name] == "" || wrote[name] {
			return
		}
		if name == "home/.claude.json" && isGone(path+".lock") {
			t.Error("Claude Code's lock is not held")
		}
		wrote[name] = true
		s.replace(name, token, "renewed")
	})
	s.apply(s.everything()...)
	for name := range ordinary {
		s.has(name, "renewed")
		s.has(name, "toolgrade")
	}
}

func TestSetupsAtOnce(t *testing.T) {
	slow(t)
	s := newScene(t, ordinary)
	first := s.open()
	waits := false
	second, err := Open(s.places, func() {
		waits = true
		first.Close()
	})
	testenv.OK(t, err)
	second.Close()
	if !waits {
		t.Error("the second setup did not wait")
	}

	s.replace("home/.claude.json", "{}", `{"/a": {}}`)
	var projects []scene
	for i := range 8 {
		projects = append(projects, s.in(fmt.Sprint("p", i)))
	}
	before := s.snapshot()
	together := func(do func(scene)) {
		var all sync.WaitGroup
		for _, p := range projects {
			all.Go(func() { do(p) })
		}
		all.Wait()
	}
	together(func(p scene) { p.apply(p.everything()[:6]...) })
	together(func(p scene) { testenv.OK(t, errors.Join(Check(p.places)...)) })
	together(func(p scene) { p.undo() })
	s.is(before)
}

// TestKilledChild is the process that TestAKillAtEveryWrite starts.
func TestKilledChild(t *testing.T) {
	left, err := strconv.Atoi(os.Getenv("KILL_AT"))
	if err != nil {
		t.Skip("it is only started by another test")
	}
	onWrite(t, func(string, string) {
		if left--; left < 0 {
			testenv.OK(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
	})
	s := scene{T: t, dir: os.Getenv("KILL_IN")}.in("p")
	s.apply(s.everything()...)
	s.undo()
}

func TestAKillAtEveryWrite(t *testing.T) {
	testenv.Sequential(t)
	slow(t)
	s := newScene(t, ordinary)
	testenv.OK(t, os.Link(s.path("home/.codex/config.toml"), s.path("twin"))) // so it is written in place
	s.commit()
	before := s.snapshot()
	for n := 0; ; n++ {
		child := exec.Command(os.Args[0], "-test.run=^TestKilledChild$")
		child.Env = append(os.Environ(), fmt.Sprint("KILL_AT=", n), "KILL_IN="+s.dir)
		out, err := child.CombinedOutput()
		if err == nil && n > 20 {
			t.Logf("%d kills", n)
			return
		}
		if child.ProcessState.ExitCode() != -1 {
			t.Fatalf("at write %d it was not killed: %s", n, out)
		}
		for name, text := range s.snapshot() {
			if before[name] == "" && !strings.HasPrefix(name, "/state/") && strings.Contains(text, token) {
				t.Errorf("write %d left a token in %s", n, name)
			}
		}
		for name := range ordinary {
			s.has(name, token)
			testenv.OK(t, check(name, s.text(name)))
		}
		if status := s.git("status", "--porcelain"); strings.Contains(status, "??") {
			t.Errorf("after write %d git sees %s", n, status)
		}
		_ = os.Chtimes(s.path("home/.claude.json.lock"), time.Unix(1, 0), time.Unix(1, 0))
		if n%2 == 0 {
			s.apply(s.everything()...)
		}
		s.undo()
		t.Log("after write", n)
		s.is(before)
	}
}

func TestAWriteInPlaceThatWasCutShortIsFinished(t *testing.T) {
	s := newScene(t, ordinary)
	before := s.snapshot()
	const name = "home/.claude.json"
	s.write("state/setup/"+rescuePrefix+nameFor(s.path(name)), ordinary[name])
	s.write(name, ordinary[name][:20])
	s.undo()
	s.is(before)
}

func TestCheck(t *testing.T) {
	s := newScene(t, ordinary)
	testenv.OK(t, errors.Join(Check(s.places)...))
	s.apply(s.everything()...)
	testenv.OK(t, errors.Join(Check(s.places)...))
	says := func(words ...string) {
		t.Helper()
		testenv.Says(t, errors.Join(Check(s.places)...), words...)
	}
	const stub = "home/" + clients.StubInHome
	s.replace(stub, programOf(s.text(stub)), "/bin/sh")
	says("starts /bin/sh, and this is")
	s.replace(stub, "='/bin/sh", "='/nowhere")
	says("/nowhere, which is gone")
	testenv.OK(t, os.Remove(s.path(stub)))
	says("is missing")
	s.replace("p/.claude/settings.local.json", "SessionStart", "Stop")
	s.write("p/.cursor/mcp.json", "{}")
	says("the hook is no longer", `the entry "fs" is no longer`)
}

func TestAnEarlierSetupGetsTheHookForPrompts(t *testing.T) {
	const settings = "p/.claude/settings.local.json"
	s := newScene(t, ordinary)
	before := s.text(settings)
	all := events
	events = all[:len(all)-1]
	s.apply(s.everything()...)
	events = all
	if strings.Contains(s.text(settings), "UserPromptSubmit") || len(Check(s.places)) == 0 {
		t.Fatal("the earlier setup passes for a whole one")
	}
	s.apply(s.everything()...)
	if got := s.text(settings); strings.Count(got, "UserPromptSubmit") != 1 || strings.Count(got, " --hook") != len(all) {
		t.Errorf("the settings are %s", got)
	}
	s.undo()
	if got := s.text(settings); got != before {
		t.Errorf("after undo the settings are %s", got)
	}
}
