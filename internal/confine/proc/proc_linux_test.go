package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgrade/toolgrade/internal/limit"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func newRunner(t *testing.T) *Runner {
	r := new(Runner)
	t.Cleanup(r.Close)
	return r
}

func shell(script string, args ...string) Cmd {
	return Cmd{Path: "/bin/sh", Args: append([]string{"sh", "-c", script, "sh"}, args...), Env: []string{"PATH=" + os.Getenv("PATH")}}
}

// awaitLine returns the first line that another process writes to a file.
func awaitLine(t *testing.T, path string) (line string) {
	t.Helper()
	Eventually(t, path+" is written", func() (whole bool) {
		data, _ := os.ReadFile(path)
		line, _, whole = strings.Cut(string(data), "\n")
		return whole
	})
	return line
}

func kill(t *testing.T, pid string) {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(pid))
	OK(t, err)
	OK(t, syscall.Kill(n, syscall.SIGKILL))
}

func TestARunLeavesItsOutputAndNothingElse(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	c := shell(`cat >/dev/null; mkdir "$1/d"; touch "$1/d/f"; chmod 0 "$1/d"; sleep 600 & echo $!; echo why >&2; exit 3`)
	scratch, err := r.Scratch()
	OK(t, err)
	c.Scratch, c.Args = scratch, append(c.Args, scratch)
	out, err := r.Run(t.Context(), c, make([]byte, 1<<20))
	OK(t, err)
	Says(t, out.Exit, "exit status 3")
	if _, err := os.Stat(scratch); out.Stderr != "why" || err == nil {
		t.Errorf("stderr is %q; the scratch folder: %v", out.Stderr, err)
	}
	Eventually(t, "its child is dead", func() bool { return !Alive(string(out.Stdout)) })
}

func TestAProcessCanFinishWhenItIsAskedToEnd(t *testing.T) {
	t.Parallel()
	p, err := newRunner(t).Start(shell(`trap 'echo flushed >&2; exit' TERM; echo ready; while :; do sleep 0.01; done`))
	OK(t, err)
	defer p.Stdout.Close()
	_, err = p.Stdout.Read(make([]byte, 16))
	OK(t, err)
	p.Terminate()
	<-p.Done()
	if !strings.Contains(p.Stderr(), "flushed") {
		t.Errorf("it ended with %v, and said %q", p.Err(), p.Stderr())
	}
}

func TestOutputPastTheLimitIsMarked(t *testing.T) {
	t.Parallel()
	for size, truncated := range map[int]bool{limit.Output: false, limit.Output + 1: true} {
		out, err := newRunner(t).Run(t.Context(), shell(`head -c "$1" /dev/zero`, strconv.Itoa(size)), nil)
		OK(t, err)
		if len(out.Stdout) != limit.Output || out.Truncated != truncated {
			t.Errorf("of %d bytes, %d were kept; truncated: %t", size, len(out.Stdout), out.Truncated)
		}
	}
}

func TestAHostThatReadsLateGetsAllTheOutput(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	t.Parallel()
	p, err := newRunner(t).Start(shell(`head -c 4000 /dev/zero`))
	OK(t, err)
	defer p.Stdout.Close()
	<-p.Done()
	time.Sleep(drainTime + 100*time.Millisecond)
	data, err := io.ReadAll(p.Stdout)
	if err != nil || len(data) != 4000 {
		t.Errorf("read %d bytes; %v", len(data), err)
	}
}

func TestADaemonThatKeepsThePipeDoesNotKeepTheCall(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	t.Parallel()
	Program(t, "setsid")
	pidFile := filepath.Join(t.TempDir(), "pid")
	c := shell(`setsid sh -c 'echo $$ >"$0"; exec sleep 600' "$1" & until [ -s "$1" ]; do sleep 0.01; done; echo started`, pidFile)
	out, err := newRunner(t).Run(t.Context(), c, nil)
	kill(t, awaitLine(t, pidFile))
	if err != nil || string(out.Stdout) != "started\n" {
		t.Errorf("%q, %v", out.Stdout, err)
	}
}

func TestOutputWithNoEndIsAnError(t *testing.T) {
	r, w, err := os.Pipe()
	OK(t, err)
	defer closeAll(r, w)
	OK(t, r.SetReadDeadline(time.Now().Add(-time.Second)))
	s, chunk := newStream(r, nil), make([]byte, 4096)
	for read := 0; err == nil && read <= 2*maxHeld; read += len(chunk) {
		_, err = w.Write(chunk)
		OK(t, err)
		_, err = s.Read(chunk)
	}
	Says(t, err, "still writing")
}

func TestAQueuedProgramIsCheckedAgainAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	r, dir := newRunner(t), t.TempDir()
	r.turns = queueOf(1)
	first, endFirst := context.WithCancel(t.Context())
	var runs sync.WaitGroup
	defer runs.Wait()
	defer endFirst()
	runs.Go(func() {
		if _, err := r.Run(first, shell(`echo >"$1/first"; sleep 600`, dir), nil); !errors.Is(err, context.Canceled) {
			t.Errorf("the first ended with %v", err)
		}
	})
	awaitLine(t, dir+"/first")

	second := shell(`echo >"$1/second"`, dir)
	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := r.Run(brief, second, nil)
	Says(t, err, "did not start", "no room")

	revoked := errors.New("revoked")
	second.Recheck = func() error { return revoked }
	runs.Go(func() {
		if _, err := r.Run(t.Context(), second, nil); !errors.Is(err, revoked) {
			t.Errorf("the second ended with %v", err)
		}
	})
	Eventually(t, "the second waits", func() bool {
		r.turns.mu.Lock()
		defer r.turns.mu.Unlock()
		return len(r.turns.waiting) == 1
	})
	endFirst()
	runs.Wait()
	if _, err := os.Stat(dir + "/second"); err == nil || r.turns.running != 0 {
		t.Errorf("the second's file: %v; %d places are taken", err, r.turns.running)
	}
}

func TestAProgramThatIsStillOpenForWritingStartsOnceItIsClosed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "tool")
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o700)
	OK(t, err)
	_, err = f.WriteString("#!/bin/sh\n")
	OK(t, err)
	synctest.Test(t, func(t *testing.T) { // so that the file is closed between two tries, at any speed
		r := newRunner(t)
		r.turns = queueOf(1)
		time.AfterFunc(20*time.Millisecond, func() { f.Close() })
		_, err := r.Run(t.Context(), Cmd{Path: path, Args: []string{path}}, nil)
		OK(t, err)
	})
}

func TestTheTightestCgroupCounts(t *testing.T) {
	mount := t.TempDir()
	for file, content := range map[string]string{
		"a/pids.max": "100", "a/pids.current": "70", "a/b/pids.max": "50", "a/b/pids.current": "5", "a/b/c/pids.max": "max",
		"pids/old/pids.max": "9", "pids/old/pids.current": "2",
	} {
		OK(t, os.MkdirAll(filepath.Join(mount, filepath.Dir(file)), 0o700))
		OK(t, os.WriteFile(filepath.Join(mount, file), []byte(content+"\n"), 0o600))
	}
	for groups, want := range map[string]int{"0::/a/b/c\n": 30, "4:memory:/a\n3:pids:/old\n": 7, "0::/\n": plenty, "": plenty} {
		if got := freeInGroups(groups, mount); got != want {
			t.Errorf("%q leaves %d; want %d", groups, got, want)
		}
	}
}

// host returns this test binary as a host that plays a role in [TestHost].
func host(t *testing.T, role string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestHost$")
	cmd.Env = append(os.Environ(), "PROC_TEST_ROLE="+role, "GOMAXPROCS=2")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}
