package proc

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/pprof"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// TestHost is the process that the tests below stop, kill or starve.
func TestHost(t *testing.T) {
	switch role := os.Getenv("PROC_TEST_ROLE"); role {
	case "":
		t.Skip("it is started by other tests")
	case "stay":
		stay(t)
	case "start", "start confined":
		keepStarting(t, role == "start confined")
	case "crowd":
		crowd(t)
	case "keep many":
		keepMany(t)
	}
}

// stay starts a process, loses its watchdog, and starts another. It prints their ids and its scratch folder.
func stay(t *testing.T) {
	r := newRunner(t)
	first, err := r.Start(shell("sleep 600"))
	OK(t, err)
	watchdog := strconv.Itoa(r.watchdog.cmd.Process.Pid)
	kill(t, watchdog)
	Eventually(t, "the watchdog is dead", func() bool { return !Alive(watchdog) })
	second, err := r.Start(shell("sleep 600"))
	OK(t, err)
	fmt.Println(first.cmd.Process.Pid, second.cmd.Process.Pid, r.root)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestAKilledHostLeavesNothing(t *testing.T) {
	cmd := host(t, "stay")
	_, err := cmd.StdinPipe()
	OK(t, err)
	out, err := cmd.StdoutPipe()
	OK(t, err)
	OK(t, cmd.Start())
	var first, second, scratch string
	_, err = fmt.Fscanln(bufio.NewReader(out), &first, &second, &scratch)
	OK(t, err)
	if !Alive(first) || !Alive(second) {
		t.Error("a process ended before its host")
	}
	OK(t, cmd.Process.Kill())
	_ = cmd.Wait()
	Eventually(t, "all is gone", func() bool {
		_, err := os.Stat(scratch)
		return err != nil && !Alive(first) && !Alive(second)
	})
}

// keepStarting runs programs until its input ends, and prints a byte for each.
func keepStarting(t *testing.T, confined bool) {
	r := newRunner(t)
	var ended atomic.Bool
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			for !ended.Load() {
				c := shell("echo hello")
				if confined {
					c.Confine = new(confine.Profile)
				}
				out, err := r.Run(t.Context(), c, nil)
				if err != nil || string(out.Stdout) != "hello\n" {
					t.Errorf("%+v, %v", out, err)
					return
				}
				fmt.Print(".")
			}
		})
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	ended.Store(true)
	runs.Wait()
}

func TestAHostGoesOnAfterCtrlZ(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	for _, role := range []string{"start", "start confined"} {
		t.Run(role, func(t *testing.T) {
			if role == "start confined" && confine.Available() != nil {
				Missing(t, "a sandbox")
			}
			cmd := host(t, role)
			in, err := cmd.StdinPipe()
			OK(t, err)
			out, err := cmd.StdoutPipe()
			OK(t, err)
			OK(t, cmd.Start())
			defer func() { _ = cmd.Process.Kill() }() // if it is frozen
			_, err = out.Read(make([]byte, 1))
			OK(t, err)
			for range 1000 {
				OK(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGTSTP))
				time.Sleep(500 * time.Microsecond)
				OK(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGCONT))
				time.Sleep(500 * time.Microsecond)
			}
			in.Close()
			Eventually(t, "the host has finished", func() bool { return !Alive(strconv.Itoa(cmd.Process.Pid)) })
			said, _ := io.ReadAll(out)
			if err := cmd.Wait(); err != nil {
				t.Errorf("%v: %s", err, bytes.Trim(said, "."))
			}
		})
	}
}

// crowd runs more programs at once than it has descriptors for: first with the bound that
// it measures, then with one that is far too high, and then with no descriptor at all.
func crowd(t *testing.T) {
	OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 400, Max: 400}))
	r := newRunner(t)
	for _, turns := range []*queue{machine, queueOf(1000)} {
		r.turns = turns
		var runs sync.WaitGroup
		for range 200 {
			runs.Go(func() {
				out, err := r.Run(t.Context(), shell("sleep 0.2; echo hello"), nil)
				if err != nil || string(out.Stdout) != "hello\n" {
					t.Errorf("%+v, %v", out, err)
				}
				if turns == machine && freeDescriptors() < 150 {
					t.Error("the programs have not left half of the descriptors")
				}
			})
		}
		runs.Wait()
	}
	OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: 400}))
	_, err := r.Run(t.Context(), shell(":"), nil)
	OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 400, Max: 400}))
	Says(t, err, "too many open files", "ulimit -n")

	// In a crowd, a program's stream gets the last descriptor only by chance.
	OK(t, syscall.Dup3(syscall.Stdin, 399, syscall.O_CLOEXEC))
	last := os.NewFile(399, "last")
	defer last.Close()
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.Stdin = last
	if err := cmd.Run(); err != nil && !outOfRoom(err) {
		t.Errorf("with the last descriptor: %v", err)
	}
}

func keepMany(t *testing.T) {
	r := newRunner(t)
	for range 100 {
		p, err := r.Start(shell("exec sleep 600"))
		OK(t, err)
		defer p.Stdout.Close()
	}
	if threads := pprof.Lookup("threadcreate").Count(); threads > 50 {
		t.Errorf("the host made %d threads", threads)
	}
}

func TestAProcessCostsTheHostNoThread(t *testing.T) {
	t.Parallel()
	if said, err := host(t, "keep many").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
}

func TestProgramsQueueForDescriptors(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	t.Parallel()
	if said, err := host(t, "crowd").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
}
