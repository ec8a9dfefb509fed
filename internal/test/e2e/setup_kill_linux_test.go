package e2e_test

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// theirFiles are a user's own, in each file that setup edits.
var theirFiles = map[string]string{
	".mcp.json":                   filesOnly,
	".claude/settings.local.json": `{"permissions": {"allow": ["WebFetch"]}}`,
	".codex/config.toml":          "[mcp_servers.files] # ours\ncommand = \"./shop.sh\"\nargs = [\"files\"]\n",
	"../home/.claude.json":        `{"numStartups": 3}`,
}

// endsWell fails unless a setup now finishes, and undoing it gives the user's own bytes.
func (u *user) endsWell(when string) {
	u.T.Helper()
	u.clientWorks(when)
	u.Setup()
	if got := u.hook("PreToolUse", "default", "mcp__files__read", "{}", ""); got != "allow" {
		u.T.Errorf("%s, and setup again, the hook says %q", when, got)
	}
	u.Toolgrade("setup", "--undo")
	for name, text := range theirFiles {
		if u.Read(name) != text {
			u.T.Errorf("%s, undoing left %s as %s", when, name, u.Read(name))
		}
	}
}

func TestSetupKilledAtEveryWrite(t *testing.T) {
	t.Parallel()
	for writes := 1; ; writes++ {
		u := shopUser(t, theirFiles)
		call := killAtWrite(t, u.Command("toolgrade", "setup", "--digest", u.Plan()), writes)
		if call == "" && writes < 10 {
			t.Fatalf("setup has ended after %d writes", writes)
		}
		u.endsWell(fmt.Sprintf("after a kill at write %d, a %s", writes, call))
		if call == "" {
			return
		}
	}
}

// killAtWrite kills a command as one of its threads is about to make its nth change that lasts: a
// rename or a link. One of those also follows each append to the ledger.
// It returns the call's name, or "" if the command ends first.
func killAtWrite(t *testing.T, cmd *exec.Cmd, nth int) (call string) {
	runtime.LockOSThread() // only the thread that has attached may trace
	defer runtime.UnlockOSThread()
	calls := map[uint64]string{unix.SYS_RENAMEAT: "rename", unix.SYS_RENAMEAT2: "rename", unix.SYS_LINKAT: "link"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	OK(t, cmd.Start())
	defer cmd.Process.Release() //nolint:errcheck // it has ended by then
	pid := cmd.Process.Pid
	var status unix.WaitStatus
	_, err := unix.Wait4(pid, &status, 0, nil)
	OK(t, err)
	OK(t, unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_EXITKILL))
	for thread, signal := pid, 0; ; {
		_ = unix.PtraceSyscall(thread, signal) // it may have ended
		thread, err = unix.Wait4(-1, &status, unix.WALL|unix.WNOTHREAD, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		OK(t, err)
		signal = 0
		switch stop := status.StopSignal(); {
		case !status.Stopped() && thread == pid:
			return call
		case stop == unix.SIGTRAP|0x80:
			if name := calls[enteredCall(thread)]; name != "" {
				if nth--; nth == 0 {
					call = name
					OK(t, unix.Kill(pid, unix.SIGKILL))
				}
			}
		case status.Stopped() && stop != unix.SIGTRAP && stop != unix.SIGSTOP:
			signal = int(stop)
		}
	}
}

// enteredCall returns the number of the system call that a stopped thread is entering, or else 0.
func enteredCall(thread int) uint64 {
	var info struct { // the start of struct ptrace_syscall_info
		op     uint8
		_      [23]byte
		number uint64
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	if errno != 0 || info.op != unix.PTRACE_SYSCALL_INFO_ENTRY {
		return 0
	}
	return info.number
}

func TestTwoSetupsAtOnce(t *testing.T) {
	t.Parallel()
	u := shopUser(t, theirFiles)
	digest := u.Plan()
	var both sync.WaitGroup
	var outputs [2][]byte
	for i := range outputs {
		both.Go(func() {
			var err error
			if outputs[i], err = u.Command("toolgrade", "setup", "--digest", digest).CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, outputs[i])
			}
		})
	}
	both.Wait()
	if said := string(outputs[0]) + string(outputs[1]); strings.Count(said, "nothing has changed") != 1 {
		t.Errorf("they say\n%s", said)
	}
	u.endsWell("after two at once")
}
