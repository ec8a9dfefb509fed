//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/cli"
)

// The host's limits. That on processes is on top of what its user runs already.
const (
	processLimit    = 256
	descriptorLimit = 512
)

// A usage is what the host holds.
type usage struct {
	HeapKB, Goroutines, Threads, Descriptors, Children int

	Open map[string]int // the descriptors by what they are, so that a failure names the one that leaked
}

func (u usage) String() string {
	return fmt.Sprintf("%d KB of heap, %d goroutines, %d threads, %d descriptors, %d children",
		u.HeapKB, u.Goroutines, u.Threads, u.Descriptors, u.Children)
}

// beHost is the toolgrade command under low limits. On SIGUSR1 it writes its usage to descriptor 3.
func beHost() int {
	tasks := uint64(processLimit)
	for _, p := range processes() {
		if p.uid == os.Getuid() {
			tasks += uint64(p.threads)
		}
	}
	if err := errors.Join(
		syscall.Setrlimit(unix.RLIMIT_NPROC, &syscall.Rlimit{Cur: tasks, Max: tasks}),
		syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: descriptorLimit, Max: descriptorLimit}),
	); err != nil {
		fmt.Fprintln(os.Stderr, "lowering the limits:", err)
		return 1
	}
	syscall.CloseOnExec(3)
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		reports := json.NewEncoder(os.NewFile(3, "usage"))
		for range asked {
			_ = reports.Encode(ownUsage()) // the soak has ended
		}
	}()
	return cli.Main()
}

func ownUsage() usage {
	// Counted first, since a collection would close the files that have leaked.
	descriptors, _ := os.ReadDir("/proc/self/fd")
	threads, _ := os.ReadDir("/proc/self/task")
	u := usage{Threads: len(threads), Goroutines: runtime.NumGoroutine(), Open: map[string]int{}}
	for _, d := range descriptors {
		if target, err := os.Readlink("/proc/self/fd/" + d.Name()); err == nil { // the listing's own is closed
			u.Descriptors++
			u.Open[strings.TrimRight(filepath.Base(target), "[0123456789]")]++
		}
	}
	for _, p := range processes() {
		if p.parent == os.Getpid() {
			u.Children++
		}
	}
	runtime.GC()
	runtime.GC() // which empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	u.HeapKB = int(memory.HeapAlloc >> 10)
	return u
}

// A process is one of the machine's, as /proc shows it.
type process struct{ pid, parent, uid, threads int }

func processes() (all []process) {
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			all = append(all, readProcess(pid))
		}
	}
	return all
}

// readProcess gives only the id of a process that has ended.
func readProcess(pid int) process {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	number := func(key string) (n int) {
		_, rest, _ := strings.Cut(string(status), "\n"+key+":")
		_, _ = fmt.Sscan(rest, &n)
		return n
	}
	return process{pid, number("PPid"), number("Uid"), number("Threads")}
}

// A host is a running `toolgrade serve`, the leader of its own process group.
type host struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     io.Reader
	reports *json.Decoder
	stderr  string // a file
}

func startHost(w workspace) (*host, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	h := &host{cmd: exec.Command(self, "serve"), stderr: filepath.Join(w.dir, "..", "stderr")}
	stderr, err := os.Create(h.stderr)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	reports, reporting, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reporting.Close()
	h.reports = json.NewDecoder(reports)
	h.cmd.Dir, h.cmd.Stderr, h.cmd.ExtraFiles = w.dir, stderr, []*os.File{reporting}
	h.cmd.Env = append(os.Environ(), roleVariable+"=host", "TOOLGRADE_HOME="+w.home)
	h.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if h.in, err = h.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if h.out, err = h.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	return h, h.cmd.Start()
}

func (h *host) usage() (u usage, err error) {
	if err := h.cmd.Process.Signal(syscall.SIGUSR1); err != nil {
		return u, err
	}
	err = h.reports.Decode(&u)
	return u, err
}

// signalServer signals one of the servers that the host runs, if it runs any.
func (h *host) signalServer(which int, sig syscall.Signal) {
	var servers []*os.Process
	for _, p := range processes() {
		if p.parent != h.cmd.Process.Pid {
			continue
		}
		// The handle is taken before the checks, so that they are about the process that it holds.
		handle, err := os.FindProcess(p.pid)
		if err != nil {
			continue
		}
		defer func() { _ = handle.Release() }()
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.pid))
		if readProcess(p.pid).parent == h.cmd.Process.Pid && bytes.Contains(env, []byte(roleVariable+"=server")) {
			servers = append(servers, handle)
		}
	}
	if len(servers) > 0 {
		_ = servers[which%len(servers)].Signal(sig) // it may have ended
	}
}

func (h *host) kill() {
	if h.cmd.Process.Kill() == nil {
		_ = h.cmd.Wait() // it was killed
	}
}

// lastWords returns the end of what the host has written to stderr.
func (h *host) lastWords() string {
	said, _ := os.ReadFile(h.stderr)
	return string(said[max(0, len(said)-4000):])
}
