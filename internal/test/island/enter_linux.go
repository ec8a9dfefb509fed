package island

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// ashore is set for the process that is in the namespace.
const ashore = "TOOLGRADE_TEST_ISLAND"

// enter reports whether this process is on the island. If not, it has run the test in one that is.
func enter(t *testing.T) bool {
	t.Helper()
	if os.Getenv(ashore) == t.Name() {
		settle(t)
		return true
	}
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run=^"+regexp.QuoteMeta(t.Name())+"$")
	cmd.Env = append(os.Environ(), ashore+"="+t.Name(),
		"HTTPS_PROXY=", "https_proxy=", "HTTP_PROXY=", "http_proxy=", "ALL_PROXY=", "all_proxy=", "NO_PROXY=", "no_proxy=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS}
	if os.Getuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	}
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		testenv.Missing(t, "a network namespace ("+err.Error()+")")
	}
	switch err := cmd.Wait(); {
	case err != nil:
		t.Fatalf("on the island: %v\n%s", err, &out)
	case !strings.Contains(out.String(), "--- PASS: "+t.Name()+" "):
		t.Skipf("on the island:\n%s", &out)
	default:
		t.Logf("on the island:\n%s", &out)
	}
	return false
}

// settle brings loopback up, and makes the island's resolver the only one.
func settle(t *testing.T) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		testenv.Missing(t, "the rights of a user namespace ("+err.Error()+")")
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	testenv.OK(t, err)
	defer unix.Close(fd)
	up, err := unix.NewIfreq("lo")
	testenv.OK(t, err)
	up.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	testenv.OK(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, up))
	alias, err := unix.NewIfreq("lo:1")
	testenv.OK(t, err)
	testenv.OK(t, alias.SetInet4Addr(net.ParseIP(Public).To4()))
	testenv.OK(t, unix.IoctlIfreq(fd, unix.SIOCSIFADDR, alias))

	dir := t.TempDir()
	for name, content := range map[string]string{
		"resolv.conf":   "nameserver 127.0.0.1\n",
		"hosts":         "127.0.0.1 localhost\n" + Public + " written.test\n",
		"nsswitch.conf": "hosts: files dns\n",
	} {
		testenv.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
		// With no such file, a resolver asks 127.0.0.1.
		if _, err := os.Stat("/etc/" + name); err == nil {
			testenv.OK(t, unix.Mount(filepath.Join(dir, name), "/etc/"+name, "", unix.MS_BIND, ""))
		}
	}
}
