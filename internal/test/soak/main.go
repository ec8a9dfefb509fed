//go:build linux

// Soak sends mixed calls through `toolgrade serve` while things go wrong, and checks that
// nothing is lost and nothing sticks:
//
//	go run ./internal/test/soak [-calls 100000] [-seed 1]
//
// Servers are killed and hung, the host is stopped and continued, calls are cancelled, and
// the host has low limits on processes and descriptors. The seed fixes the calls and the
// faults, though not their timing. It needs Linux with a sandbox.
//
// It fails unless each call that is not cancelled gets one answer, each success is right to the byte, each write
// that took effect did so once and has one audit line, and the host ends with the descriptors, goroutines and
// children that it began with. Its heap and its threads may grow a little, as laws.go says.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// roleVariable has this program play another part: the host, or a server.
const roleVariable = "SOAK_ROLE"

// maxCalls is as many as the audit log keeps the lines of.
const maxCalls = 120_000

func main() {
	switch os.Getenv(roleVariable) {
	case "host":
		os.Exit(beHost())
	case "server":
		beServer()
		return
	}
	calls := flag.Int("calls", 100_000, "how many calls to make")
	seed := flag.Uint64("seed", 1, "the seed of the calls and the faults")
	flag.Parse()
	var err error
	switch {
	case *calls < 100 || *calls > maxCalls:
		err = fmt.Errorf("-calls must be from 100 to %d", maxCalls)
	case os.Getuid() == 0:
		err = runAsUser()
	default:
		err = soak(*calls, *seed)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak: FAILED:", err)
		os.Exit(1)
	}
}

// runAsUser runs a copy of this program under an id that no account has, since no limit on
// processes binds root.
func runAsUser() error {
	dir, err := os.MkdirTemp("", "soak-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	id, path := 61_184+os.Getpid()%4_000, filepath.Join(dir, "soak")
	if err := errors.Join(os.WriteFile(path, program, 0o755), os.Chown(path, id, id), os.Chown(dir, id, id)); err != nil {
		return err
	}
	cmd := exec.Command(path, os.Args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "HOME="+dir, "TMPDIR="+dir, "PATH=/usr/bin:/bin")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: uint32(id), Gid: uint32(id)},
		Pdeathsig:  syscall.SIGKILL,
	}
	return cmd.Run()
}
