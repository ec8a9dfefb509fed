//go:build linux && (amd64 || arm64)

package confine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/hint"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestALackOfDescriptorsIsNotALackOfASandbox(t *testing.T) {
	here(t)
	var before syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before); err != nil {
		t.Fatal(err)
	}
	// Each further descriptor lets the probe fail one step later, until it passes.
	var cache probeCache
	for limit := uint64(0); limit < 200; limit++ {
		lowered := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: before.Max})
		_, err := cache.get(probe)
		restored := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before)
		switch {
		case lowered != nil || restored != nil:
			t.Fatal(lowered, restored)
		case errors.Is(err, ErrUnavailable), limit == 0 && err == nil:
			t.Fatalf("with %d descriptors: %v", limit, err)
		case err == nil:
			return
		}
	}
	t.Error("the probe never passed")
}

// underAFilter does what a container does: it runs "$CALL describe" under a filter that
// fails one system call with an errno. With an errno of 0, the filter has a listener.
func underAFilter(a []string) error {
	runtime.LockOSThread()
	verdict, flags := unix.SECCOMP_RET_ERRNO|uint32(number(a[1])), uintptr(0)
	if a[1] == "0" {
		verdict, flags = unix.SECCOMP_RET_USER_NOTIF, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(number(a[0])), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: verdict},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	must(0, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return errno
	}
	cmd := exec.Command(os.Args[0], "call", "describe")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func describeThisMachine([]string) error {
	m, err := Probe()
	if err != nil {
		return second(fmt.Println("unavailable:", errors.Is(err, ErrUnavailable), err))
	}
	for _, f := range m.Features {
		if !f.Present {
			fmt.Println("without", f.Name)
		}
	}
	fmt.Println("a reader:", m.CanHold(Profile{}))
	if err := m.CanHold(Profile{Writes: []string{"/w"}}); err != nil {
		fmt.Println("a writer:", hint.Terminal.Line(err))
	}
	return nil
}

func TestTheProbeNamesWhatAContainerRefuses(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	here(t)
	for _, c := range []struct {
		call  int
		errno unix.Errno
		says  []string
	}{
		{unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS, []string{"unavailable: true", "no Landlock", "5.19"}},
		{unix.SYS_LANDLOCK_CREATE_RULESET, unix.EOPNOTSUPP, []string{"unavailable: true", "lsm="}},
		{unix.SYS_LANDLOCK_CREATE_RULESET, unix.EPERM, []string{"unavailable: true", "seccomp profile"}},
		{unix.SYS_SECCOMP, unix.EPERM, []string{"unavailable: true", "installing the seccomp filter", "seccomp profile"}},
		{unix.SYS_OPENAT2, unix.ENOSYS, []string{"unavailable: true", "openat2"}},
		{unix.SYS_SECCOMP, unix.ENOMEM, []string{"unavailable: false"}},
		{unix.SYS_PTRACE, unix.EPERM, []string{"without ptrace", "a reader: <nil>"}},
		{unix.SYS_ACCT, 0, []string{"without seccomp listener", "a reader: <nil>", "a writer: egress and writes need a supervisor", "WSL2"}},
	} {
		r := newWorld(t).control(fmt.Sprintf("$CALL under-a-filter %d %d", c.call, c.errno))
		for _, words := range c.says {
			if !strings.Contains(r.output, words) {
				t.Errorf("with call %d failing with %d, it lacks %q: %v", c.call, c.errno, words, r)
			}
		}
	}
}

// Root passes checks that bind other users, and no limit on processes binds it.
func TestAsAnUnprivilegedUser(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	here(t)
	if os.Getuid() != 0 {
		t.Skip("this is such a user already")
	}
	dir, err := os.MkdirTemp("", "")
	OK(t, err)
	defer os.RemoveAll(dir)
	self := filepath.Join(dir, "confine.test")
	OK(t, os.Chmod(dir, 0o755))
	OK(t, os.WriteFile(self, must(os.ReadFile("/proc/self/exe")), 0o755))
	tests := []string{"TestLimits", "TestAWriterChangesWhatItsWritesName", "TestHiddenFilesCannotBeRead"}
	cmd := exec.Command(self, "-test.v", "-test.run="+strings.Join(tests, "|"))
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin"}
	// No other test runs as this user, whose count of processes must hold still.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65533, Gid: 65533}}
	out, err := cmd.CombinedOutput()
	if err != nil || strings.Count(string(out), "\n--- PASS") != len(tests) {
		t.Errorf("%v\n%s", err, out)
	}
}
