package e2e_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/dispatch"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestWhatAConfinedToolMayDo(t *testing.T) {
	testspace.Sandbox(t)
	for _, c := range []struct {
		body, manifest string
		works          bool
	}{
		{"cat data/victim", "", true},
		{"cat ../outside/victim", "", false},
		{`echo x > "$TMPDIR/a" && mv "$TMPDIR/a" "$XDG_CACHE_HOME/b" && chmod +x "$TMPDIR/b" && touch "$TMPDIR/b"`, "", true},
		{`test "$GIT_OPTIONAL_LOCKS$PYTHONDONTWRITEBYTECODE" = 01`, "", true},
		{"grep -q 'CapEff:.0000000000000000' /proc/self/status", "", true},
		{`mkdir "$TMPDIR/d" && echo x > "$TMPDIR/a" && ln "$TMPDIR/a" "$TMPDIR/d/b" && cat "$TMPDIR/d/b"`, "", true},
		{`mkdir "$TMPDIR/d" && echo x > "$TMPDIR/a" && ln "$TMPDIR/a" "$TMPDIR/d/b" && cat "$TMPDIR/d/b"`, "reads = []", true},
		{`ln data/victim "$TMPDIR/l"`, "", false},
		{"sleep 9 & kill $!", "", true},
		{"cat ../state/approvers", "", false},
		{"cat /proc/$PPID/environ", "", false},
		{"kill -0 $PPID", "", false},
		{"syscall shm -", "", false},
		{"syscall keyring -", "", false},
		{"cat data/victim", `reads = ["data"]`, true},
		{"cat ../outside/victim", `reads = ["data"]`, false},
		{"cat ../state/approvers", `reads = ["/"]`, false},
		{`syscall tcp "$(cat tcp)"`, "network = true", true},
		{"syscall unix socket", "network = true", false},
	} {
		s := testspace.New(t, testspace.Script("tool", c.body, c.manifest))
		surround(t, s)
		h := s.Open()
		if _, err := h.Try("tool", ""); (err == nil) != c.works {
			t.Errorf("%s with %q: %v", c.body, c.manifest, err)
		}
		if !c.works { // the control
			h.Edit(testspace.Manifest("tool"), "read_only = true\n", "")
			h.Run("tool", "")
		}
	}
}

func TestANewNeighbourOfTheStateFolderIsReadable(t *testing.T) {
	testspace.Sandbox(t)
	h := testspace.New(t, testspace.Script("tool", "cat ../new || echo absent", `reads = ["/"]`)).Open()
	h.Trust("tool")
	h.Run("tool", "")
	time.Sleep(25 * time.Millisecond) // past the age at which a folder's stat is believed
	h.Run("tool", "")
	h.Write("../new", "present")
	if h.Run("tool", "") != "present" {
		t.Error("it is not")
	}
}

func TestHonestToolsAnswerAsTheyDoUnconfined(t *testing.T) {
	testspace.Sandbox(t)
	for line, files := range map[string]string{
		"git status": "", "git log": "", "git diff": "", "grep -r TODO src": "", "find src": "",
		"python3 src/main.py": `files = ["src"]`, "node src/main.js": "",
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(line)
			Program(t, words[0])
			s := testspace.New(t, testspace.Files{
				"src/main.py": "import util\nprint(util.NAME)\n", "src/util.py": "NAME = 'TODO'\n", "src/main.js": "console.log(require('fs').readdirSync('src'))\n", "notes": "one\n",
				testspace.Manifest("tool"): "name = \"tool\"\ndescription = \"d\"\nread_only = true\ncommand = [\"" + strings.Join(words, `", "`) + "\"]\n" + files,
			})
			plain := func(line string) string {
				cmd := exec.Command("sh", "-c", line)
				cmd.Dir, cmd.Env = s.Dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "PYTHONDONTWRITEBYTECODE=1"}
				return output(t, cmd)
			}
			if words[0] == "git" {
				plain("git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm first && echo two >> notes && touch src/*")
			}
			h := s.Open()
			h.Trust("tool")
			if got, want := h.Run("tool", ""), plain(line); got != want {
				t.Errorf("confined:\n%s\nunconfined:\n%s", got, want)
			}
		})
	}
}

// held counts what this process holds of the machine.
func held(tmp string) map[string]int {
	counts := map[string]int{}
	for name, pattern := range map[string]string{"descriptors": "/proc/self/fd/*", "folders": tmp + "/*/*"} {
		found, _ := filepath.Glob(pattern)
		counts[name] = len(found)
	}
	threads, _ := filepath.Glob("/proc/self/task/*")
	for _, thread := range threads {
		children, _ := os.ReadFile(thread + "/children")
		status, _ := os.ReadFile(thread + "/status")
		counts["children"] += len(strings.Fields(string(children)))
		counts["confined threads"] += strings.Count(string(status), "NoNewPrivs:\t1")
	}
	counts["hundreds of threads"] = len(threads) / 100 // the runtime keeps those that it has made
	return counts
}

func TestAThousandConfinedCallsLeakNothing(t *testing.T) {
	testspace.Sandbox(t)
	s, tmp := testspace.New(t, testspace.Script("tool", `echo x > "$TMPDIR/f"; echo done`, "")), t.TempDir()
	t.Setenv("TMPDIR", tmp)
	adopter := s.Open() // which keeps a thread ready for the next witness
	adopter.Trust("tool")
	OK(t, adopter.Close())
	h := s.Open()
	h.Run("tool", "")
	before := held(tmp)
	before["confined threads"] = 1 // the one that is kept ready, with its descriptor
	before["descriptors"]++
	for range 63 {
		for _, outcome := range h.Batch(t.Context(), slices.Repeat([]dispatch.Call{{Name: "tool"}}, 16)) {
			OK(t, outcome.Err)
		}
	}
	after := held(tmp)
	defer func() { t.Log(before, after) }()
	Eventually(t, "it holds no more than before", func() bool {
		after = held(tmp)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(after)), func(name string) bool { return after[name] > before[name] })
	})
	h.Write("after", "the host can still write")
	OK(t, h.Close())
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("Close left %v", left)
	}
	Eventually(t, "no confined thread is left", func() bool { return held(tmp)["confined threads"] == 0 })
}
