package shell_test

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/run/shell"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestACallThatRootCouldMakeIsReported(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs many commands")
	}
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	testenv.Program(t, "chroot")
	testenv.Program(t, "setpriv")
	p := newProject(t, testspace.Files{})
	// With no path, each of these calls fails whoever makes it.
	withNoPath := func(number int) string { return fmt.Sprintf("perl -e 'syscall(%d, 0, 0, 0, 0, 0)'", number) }
	for command, clean := range map[string]bool{
		withNoPath(unix.SYS_MOUNT):      false,
		withNoPath(unix.SYS_UMOUNT2):    false,
		withNoPath(unix.SYS_PIVOT_ROOT): false,
		withNoPath(unix.SYS_FSOPEN):     false,
		withNoPath(unix.SYS_FSPICK):     false,
		withNoPath(unix.SYS_MOVE_MOUNT): false,
		withNoPath(unix.SYS_SWAPON):     false,
		"chroot . true":                 false,
		"setpriv --clear-groups true":   false,
		"perl -e '$> = 4321'":           false,
		"perl -e '$> = 0'":              true,
	} {
		if out := p.try(shell.Request{Command: command + " 2>/dev/null || true"}); out.Clean != clean {
			t.Errorf("%s: %+v", command, out)
		}
	}
}

func TestASignalIsReportedHoweverItIsSent(t *testing.T) {
	testenv.Program(t, "perl")
	p := newProject(t, testspace.Files{})
	other := exec.Command("cat")
	input, err := other.StdinPipe()
	testenv.OK(t, err)
	testenv.OK(t, other.Start())
	defer other.Wait() //nolint:errcheck // it ends with its input
	defer input.Close()
	for _, send := range []string{
		fmt.Sprintf("syscall(%d, syscall(%d, $p, 0), 18, 0, 0)", unix.SYS_PIDFD_SEND_SIGNAL, unix.SYS_PIDFD_OPEN),
		fmt.Sprintf(`syscall(%d, $p, 18, $info = pack("iiix116", 18, 0, -1))`, unix.SYS_RT_SIGQUEUEINFO),
	} {
		// Where a call is missing, a program falls back to kill.
		script := "perl -e '$p = 0 + shift; exit if " + send + " == 0; $!{ENOSYS} ? kill 18, $p : exit 1' "
		out := p.try(shell.Request{Command: fmt.Sprint(script, other.Process.Pid, " || true")})
		if !slices.Contains(out.Refused, "signal another process") {
			t.Errorf("%s, to a stranger: %+v", send, out)
		}
		if out := p.try(shell.Request{Command: script + "$$; exit $?"}); !out.Clean || out.Status != 0 {
			t.Errorf("%s, to its own shell: %+v", send, out)
		}
	}
}

func TestARefusalThatOnlyTheProgramTellsOfIsNotClean(t *testing.T) {
	p := newProject(t, testspace.Files{"log": "a: Permission denied\n"})
	for command, clean := range map[string]bool{
		"echo 'ip: Operation not permitted'; exit 2":           false,
		"echo 'nice: cannot set it: Permission denied' >&2":    false,
		"echo 'btrfs: Inappropriate ioctl for device'; exit 1": false,
		"echo 'sh: a: Interrupted system call'; exit 2":        false,
		"{ : >/dev/tty; } 2>/dev/null || true":                 false,
		"cat log":                                              true,
	} {
		if out := p.try(shell.Request{Command: command}); out.Clean != clean {
			t.Errorf("%s: %+v", command, out)
		}
	}
}

func TestGitWithoutAConfigThatARuleNamesIsNotClean(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs many commands")
	}
	p := newProject(t, testspace.Files{"a": "a"})
	p.commit()
	p.must("git config status.showUntrackedFiles no && touch new")
	p.Engine().Host().Unread = func() []unread.Pattern { return []unread.Pattern{{Dir: p.Dir, Glob: "**/config"}} }
	out := p.try(shell.Request{Command: "git status --short"})
	if out.Status != 0 || !slices.Equal(out.Refused, []string{"read .git/config"}) {
		t.Errorf("%+v", out)
	}
}

func TestACommandAboutTheUsersCacheOrSettingsSaysThatItMissedThem(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs many commands")
	}
	p := newProject(t, testspace.Files{testspace.Config: "writes = [\"out\"]\n", "out/a": ""})
	for command, clean := range map[string]bool{
		"yarn cache clean": false, "pip3.12 cache purge": false, "cargo +nightly clean": false, "go -C api clean": false,
		"pre-commit clean": false, "ccache -C": false, "composer clear-cache": false, "poetry cache clear --all a": false,
		"gh config set editor vi": false, "gh alias list": false, "pytest --lf": false,
		"go test -run Clean ./cache": true, "go vet ./... | grep cache": true, "cargo test cache": true, "gh pr view": true,
	} {
		if out := p.try(shell.Request{Command: "true " + command}); out.Clean != clean {
			t.Errorf("%s: %+v", command, out)
		}
	}
	if text, _ := call(p.Dispatcher, "shell", "true go clean -cache"); !strings.Contains(text, "unconfined") {
		t.Errorf("a writer says %q", text)
	}
	for _, command := range []string{"git merge --ff-only topic", "pytest --lf"} {
		if text, _ := call(p.Dispatcher, "shell", "touch out/a; true "+command); strings.Contains(text, "unconfined") {
			t.Errorf("of %s, a writer says %q", command, text)
		}
	}
}
