//go:build linux && (amd64 || arm64)

package confine

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/confine/linux"
	"github.com/toolgrade/toolgrade/internal/disk"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// The tests of this package are also those of .ci/vm. There they have busybox for a shell,
// and each process is slow to start.

// inGuest is true in a machine of .ci/vm.
var inGuest = os.Getenv("TOOLGRADE_TEST_GUEST") != ""

// TestMain lets this binary be the program "$CALL", which makes the calls that a shell can't.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "call" {
		os.Exit(m.Run())
	}
	err := calls[os.Args[2]](os.Args[3:])
	if err != nil {
		fmt.Fprintln(os.Stderr, os.Args[2]+":", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func here(t *testing.T) Machine {
	t.Helper()
	m, err := Probe()
	if err != nil && inGuest {
		t.Fatal(err)
	} else if err != nil {
		Missing(t, "a sandbox: "+err.Error())
	}
	return m
}

// notInGuest skips a test that would show nothing more there, and be slow.
func notInGuest(t *testing.T) {
	if inGuest {
		t.Skip("it is the same on every kernel")
	}
}

// onEachABI runs a test on this kernel, and as if it had each older Landlock. A guest has
// the real thing, and runs it once.
func onEachABI(t *testing.T, test func(*testing.T, Machine)) {
	k := here(t).kernel
	abis := []int{k.ABI}
	for abi := linux.MinABI; abi < min(k.ABI, 7) && !inGuest; abi++ { // no later one is used
		abis = append(abis, abi)
	}
	for _, k.ABI = range abis {
		m := describe(k)
		t.Run(fmt.Sprint("ABI ", k.ABI), func(t *testing.T) { test(t, m) })
	}
}

// withFallbacks is onEachABI, and again under [Profile.Watch], and with no supervisor and no ptrace.
func withFallbacks(t *testing.T, test func(*testing.T, Machine)) {
	onEachABI(t, test)
	k := here(t).kernel
	for _, abi := range slices.Compact([]int{linux.MinABI, k.ABI}) {
		if abi == k.ABI || !inGuest {
			bare := describe(linux.Kernel{ABI: abi})
			t.Run(fmt.Sprint("ABI ", abi, " alone"), func(t *testing.T) { test(t, bare) })
			watched := k
			watched.ABI = abi
			t.Run(fmt.Sprint("ABI ", abi, asAShell), func(t *testing.T) { test(t, describe(watched)) })
		}
	}
}

// asAShell ends the name of a test whose scripts all run under [Profile.Watch].
const asAShell = "_as_a_shell"

// A world is a folder in which a test's scripts run. It has a workspace, which is their
// working directory, beside a home, a state folder and a scratch folder.
type world struct {
	t       *testing.T
	root    string
	env     []string
	starter Starter
}

func newWorld(t *testing.T, files ...string) *world {
	self, err := os.Executable()
	OK(t, err)
	root, err := os.MkdirTemp("", "") // shorter than t.TempDir, for the sake of sockets
	OK(t, err)
	w := &world{t: t, root: disk.Resolve(root)}
	t.Cleanup(func() { os.RemoveAll(root) })
	t.Cleanup(w.starter.Close)
	w.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.path("../home"), "TMPDIR=" + w.path("../scratch"), "CALL=" + self + " call", "PYTHONDONTWRITEBYTECODE=1"}
	for _, name := range append(files, "data/victim", "../state/ledger", "../home/notes") {
		w.write(name)
	}
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.root, "work", name) }

func (w *world) paths(names ...string) []string {
	paths := []string{}
	for _, name := range names {
		paths = append(paths, w.path(name))
	}
	return paths
}

func (w *world) write(name string) {
	OK(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	OK(w.t, os.WriteFile(w.path(name), []byte("precious\n"), 0o644))
}

// state describes every file but those in the scratch folder.
func (w *world) state() string {
	var text strings.Builder
	OK(w.t, filepath.WalkDir(w.root, func(path string, _ fs.DirEntry, err error) error {
		switch {
		case err != nil || path == w.root:
			return err
		case path == w.path("../scratch"):
			return fs.SkipDir
		}
		var st unix.Stat_t
		err = unix.Lstat(path, &st)
		fmt.Fprintln(&text, path, st.Mode, st.Nlink, st.Size, st.Mtim, st.Ctim)
		return err
	}))
	return text.String()
}

// command returns a script with an empty scratch folder, and a way to read what it has printed.
func (w *world) command(script string) (*exec.Cmd, func() string) {
	OK(w.t, os.RemoveAll(w.path("../scratch")))
	OK(w.t, os.Mkdir(w.path("../scratch"), 0o700))
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	OK(w.t, err)
	out := os.NewFile(uintptr(fd), "output")
	null, err := os.Open(os.DevNull)
	OK(w.t, err)
	w.t.Cleanup(func() { out.Close(); null.Close() })
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = w.path("."), w.env, null, out, out
	return cmd, func() string {
		data := make([]byte, 1<<16)
		n, _ := out.ReadAt(data, 0)
		return strings.TrimSpace(string(data[:n]))
	}
}

// A result is what a script left.
type result struct {
	output   string
	err      error
	attempts []Attempt
}

func (r result) String() string {
	return fmt.Sprintf("%q, %v, attempts %v", r.output, r.err, r.attempts)
}

func (r result) attempted(op string) bool {
	return slices.ContainsFunc(r.attempts, func(a Attempt) bool { return a.Op == op })
}

// start starts a script confined, and returns what waits for it as package proc does.
func (w *world) start(m Machine, p Profile, script string) (*Supervisor, func() string, func() result) {
	w.t.Helper()
	cmd, output := w.command(script)
	p.State, p.Scratch = w.path("../state"), w.path("../scratch")
	var watched attemptLog
	if strings.HasSuffix(w.t.Name(), asAShell) {
		p.Watch = func(a Attempt, _ []string) { watched.add(a) }
	}
	s, err := w.starter.startOn(m, cmd, p)
	OK(w.t, err)
	w.t.Cleanup(func() { _ = cmd.Process.Kill() })
	return s, output, func() result {
		err := cmd.Wait()
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		s.Close()
		return result{output(), err, append(s.Take(), watched.take()...)}
	}
}

func (w *world) run(m Machine, p Profile, script string) result {
	w.t.Helper()
	_, _, wait := w.start(m, p, script)
	return wait()
}

// control runs a script unconfined.
func (w *world) control(script string) result {
	cmd, output := w.command(script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err := cmd.Run()
	return result{output: output(), err: err}
}

// sibling starts a process of the test's, in a group of its own, and names it $SIBLING.
func (w *world) sibling() (alive func() bool) {
	cmd := exec.Command("sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	OK(w.t, cmd.Start())
	w.t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	pid := fmt.Sprint(cmd.Process.Pid)
	w.env = append(w.env, "SIBLING="+pid)
	return func() bool {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		return Alive(pid) && strings.Count(string(status), "Pnd:\t0000000000000000") == 2
	}
}
