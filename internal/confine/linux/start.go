//go:build linux && (amd64 || arm64)

package linux

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Rules are what a confined process may do. Paths are absolute, and no link is in them.
type Rules struct {
	Network Network
	View    View
	Spare   *Spare   // of that view, or nil
	Scratch string   // its private folder
	Writes  []string // the other files and folders that it may change
	Limits  Limits

	// AtStart has more stand-ins, as in [View], which last until [Supervisor.Started]. An open
	// through a link finds one if both the link and its file are here.
	AtStart map[string]string

	// Record is told of each attempt that is refused.
	Record func(Refusal)
	// WatchReads adds the reads that the view refuses. Every open then waits for the supervisor.
	WatchReads bool
	// WatchLookups, with WatchReads, adds each look for a missing file that the view does not grant.
	WatchLookups bool
	// ForShell, with WatchReads, records all else by which a run can differ from an unconfined one: a stand-in,
	// a look at another process, and the calls that the filter refuses.
	ForShell bool
	// OnlyReads says that what it writes is of no use but to itself, so that a notice given for a file can end up nowhere.
	OnlyReads bool
}

// A Refusal is an attempt of a confined process that did not go as it would with no sandbox.
type Refusal struct {
	Op      string
	Target  string
	Why     string // empty where the rest says all
	StandIn bool   // of a read: the process got the file without its credentials
	Missing bool   // of a read: there is no such file, and it would be refused if there were
	Caller  int    // the thread that waits for the answer, or 0
}

// CommandLine returns the words of the process that made the attempt, as it shows them. Call it inside [Rules.Record].
func (r Refusal) CommandLine() []string {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(r.Caller) + "/cmdline") // there may be no caller
	return strings.FieldsFunc(string(data), func(c rune) bool { return c == 0 })
}

func (r Rules) watchesReads() bool {
	return r.WatchReads || len(r.View.StandIns) > 0 || len(r.AtStart) > 0
}

func (r Rules) writable() []string {
	if r.Scratch == "" {
		return r.Writes
	}
	return append([]string{r.Scratch}, r.Writes...)
}

// Start restricts one thread, forks from it, and lets it die. While that thread lives
// it shares the child's Landlock domain and the host's memory, so the child runs
// nothing of its own until the thread is gone.
func Start(k Kernel, cmd *exec.Cmd, rules Rules) (*Supervisor, error) {
	reading, err := newReadingLayer(rules)
	if err != nil {
		return nil, err
	}
	defer rules.Spare.put(reading)
	writing, err := writingLayer(k, rules)
	if err != nil {
		return nil, err
	}
	defer unix.Close(writing)

	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: int(groupTag()) << 32, Ptrace: k.Ptrace}
	var gate *shellGate
	if !k.Ptrace {
		gate, err = holdByShell(cmd)
		if err != nil {
			return nil, err
		}
		defer gate.close()
	}

	kind := filterKind{Kernel: k, network: rules.Network.Mode, watchReads: k.Listener && rules.watchesReads()}
	kind.forShell = k.Listener && rules.ForShell
	kind.lookups = rules.WatchLookups
	t, err := forkOnNewThread(kind, cmd, writing, reading.fd)
	if err != nil {
		t.end()
		t.closeListener()
		return nil, err
	}
	supervisor, err := adopt(k, cmd.Process.Pid, rules)
	if err != nil {
		_ = cmd.Process.Kill() // it is held, so it has not ended
		t.end()
		t.closeListener()
		_ = cmd.Wait()
		return nil, err
	}
	// A stop signal that reached the child in the host's group is pending. This discards it.
	_ = unix.Kill(cmd.Process.Pid, unix.SIGCONT)
	t.end()
	supervisor.listen(t.listener)
	if gate != nil {
		gate.openAfter(t.id)
	}
	return supervisor, nil
}

// forkRestricted completes the confinement of the calling thread, and starts cmd from it.
func forkRestricted(cmd *exec.Cmd, layers []int) error {
	var none [2]unix.CapUserData // with no_new_privs, not even root's exec brings any back
	err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
	if err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	for _, layer := range layers {
		err = enter(layer)
		if err != nil {
			return err
		}
	}
	// Ctrl-Z may reach the child just before it leaves the host's group, and the SIGCONT
	// that follows would miss it. Stopped before its exec, it would hold the host for good.
	var stops unix.Sigset_t
	stops.Val[0] = 1<<(unix.SIGTSTP-1) | 1<<(unix.SIGTTIN-1) | 1<<(unix.SIGTTOU-1)
	err = unix.PthreadSigmask(unix.SIG_BLOCK, &stops, nil)
	if err != nil {
		return fmt.Errorf("blocking job control: %w", err)
	}
	return cmd.Start()
}

// awaitStop collects the stop at the child's exec. The child goes on when its tracer, this
// thread, ends. A child that is killed first ends the wait too.
func awaitStop(pid int) {
	var info unix.Siginfo
	for unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WALL, nil) == unix.EINTR {
	}
}

// A shellGate holds a child where ptrace is refused: a shell waits on a pipe, and then
// becomes the program.
type shellGate struct{ held, release *os.File }

func holdByShell(cmd *exec.Cmd) (*shellGate, error) {
	held, release, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Args = append([]string{"sh", "-c", `read -r _ <&3 && exec "$@" 3<&-`, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/bin/sh"
	cmd.ExtraFiles = []*os.File{held}
	return &shellGate{held: held, release: release}, nil
}

// openAfter lets the child go on once the thread that forked it is gone.
func (g *shellGate) openAfter(thread int) {
	for unix.Tgkill(os.Getpid(), thread, 0) == nil {
		time.Sleep(20 * time.Microsecond)
	}
	_, _ = g.release.WriteString("\n") // on a failure the shell reads the end of the pipe, and exits
}

func (g *shellGate) close() {
	g.held.Close()
	g.release.Close()
}
