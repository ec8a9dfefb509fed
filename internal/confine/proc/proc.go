// Package proc runs a tool's processes so that none outlives its call or its host.
package proc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// A Cmd is a program to start.
type Cmd struct {
	Path    string
	Args    []string // from the program's own name on
	Dir     string
	Env     []string
	Scratch string           // from [Runner.Scratch]; it is removed when the process ends or fails to start
	Confine *confine.Profile // nil for an ordinary process
	Linger  time.Duration    // how long its descendants are watched after it ends, before they are killed
	Scrub   secret.Scrubber  // for all that it prints
	// AsAShell makes stdout and stderr one pipe, and the input the null device: many programs would
	// read an empty pipe in place of the files that they otherwise search.
	AsAShell bool

	// Recheck, if set, is asked when [Runner.Run] has had to wait, since trust may have been
	// lost meanwhile. Its error is Run's, and nothing starts.
	Recheck func() error
	// Printed, if set, gets what [Runner.Run] keeps of its output, as that comes. It must not wait.
	Printed io.Writer
	// Ended, if set, is called once all its processes are dead, while the scratch folder is still there.
	Ended func()
}

// A Process is a running program, with all its descendants.
type Process struct {
	Stdin  *os.File
	Stdout *Stream // the caller closes it

	runner     *Runner
	cmd        *exec.Cmd
	supervisor *confine.Supervisor
	stderr     *Stream
	said       tail // the end of stderr
	done       chan struct{}
	err        error

	mu     sync.Mutex
	reaped bool
}

// Start starts c in a process group of its own. It is for a server, which stays: it does
// not wait in the queue of [Runner.Run].
func (r *Runner) Start(c Cmd) (*Process, error) {
	p, err := r.start(c)
	if err != nil {
		Remove(c.Scratch)
		return nil, startError(err)
	}
	return p, nil
}

// forking bounds the starts that are under way, since each holds a thread and spare descriptors.
var forking = make(chan struct{}, 4)

func (r *Runner) start(c Cmd) (*Process, error) {
	forking <- struct{}{}
	defer func() { <-forking }()
	p, err := r.fork(c)
	// A program that the host has just copied is "busy" while another start's child still
	// holds the descriptor that wrote it, which it does until its own exec.
	for pause := time.Millisecond; errors.Is(err, syscall.ETXTBSY) && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		p, err = r.fork(c)
	}
	if err != nil {
		return nil, err
	}
	if !r.add(p) {
		p.Kill()
	}
	go p.wait(c)
	return p, nil
}

func (r *Runner) fork(c Cmd) (_ *Process, err error) {
	if err := r.prepare(); err != nil {
		return nil, err
	}
	var ours, theirs [3]*os.File // the ends of stdin, stdout and stderr
	defer func() {
		closeAll(theirs[:]...)
		if err != nil {
			closeAll(ours[:]...)
		}
	}()
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			return nil, err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	p := &Process{
		Stdin:  ours[0],
		Stdout: newStream(ours[1], c.Scrub),
		stderr: newStream(ours[2], c.Scrub),
		runner: r,
		done:   make(chan struct{}),
	}
	p.cmd = &exec.Cmd{
		Path:   c.Path,
		Args:   c.Args,
		Dir:    c.Dir,
		Env:    append([]string{}, c.Env...), // never nil, which would pass on all of the host's
		Stdin:  theirs[0],
		Stdout: theirs[1],
		Stderr: theirs[2],
	}
	if c.AsAShell {
		// It is opened here, since the thread that forks is confined already.
		null, err := os.Open(os.DevNull)
		if err != nil {
			return nil, err
		}
		defer null.Close()
		p.cmd.Stdin = null
		p.cmd.Stderr = p.cmd.Stdout
	}
	if c.Confine == nil {
		return p, startInGroup(p.cmd)
	}
	profile := *c.Confine
	profile.Scratch = c.Scratch
	p.supervisor, err = r.sandbox.Start(p.cmd, profile)
	return p, err
}

// startError names the cause of a failed start, with a next step where one is known.
func startError(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the path may be a pinned copy's, or hold an expanded value
	}
	err = fmt.Errorf("it could not start: %w", err)
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return hint.Wrap(err, "raise the limit on open files (ulimit -n)")
	case errors.Is(err, syscall.EAGAIN):
		return hint.Wrap(err, "end other processes, or raise the limit on them (ulimit -u, or the container's)")
	}
	return err
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		if f != nil {
			f.Close()
		}
	}
}

// wait sees a process to its end, and then takes away all that it has left.
func (p *Process) wait(c Cmd) {
	read := make(chan struct{})
	go func() {
		defer close(read)
		p.said.readFrom(p.stderr)
	}()
	awaitExit(p.cmd.Process)
	p.err = p.cmd.Wait()
	if c.Linger > 0 && p.cmd.ProcessState.Exited() {
		p.linger(c.Linger)
	}
	p.mu.Lock()
	killGroup(p.cmd.Process)
	p.reaped = true
	p.mu.Unlock()
	if p.supervisor != nil {
		p.supervisor.Close()
	}
	_ = p.Stdout.finish() // it may be closed
	if p.stderr.finish() == nil {
		<-read
	}
	p.Stdin.Close()
	p.stderr.Close()
	if c.Ended != nil {
		c.Ended()
	}
	Remove(c.Scratch)
	p.runner.remove(p)
	close(p.done)
}

func (p *Process) linger(d time.Duration) {
	if p.supervisor != nil {
		p.supervisor.Linger(d)
		return
	}
	for end := time.Now().Add(d); groupLives(p.cmd.Process) && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
}

// Kill ends the process and its descendants. It does not wait.
func (p *Process) Kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped {
		killGroup(p.cmd.Process)
	}
}

// Terminate asks the process and its descendants to end, where the system has a way to. It does not wait.
func (p *Process) Terminate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.reaped {
		terminateGroup(p.cmd.Process)
	}
}

// Done is closed once the process is dead and its scratch folder is gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err says how the process ended: nil for exit status 0. Call it after Done.
func (p *Process) Err() error { return p.err }

// Stderr returns the end of what the process has written there.
func (p *Process) Stderr() string { return strings.TrimSpace(p.said.String()) }

// Stale reports whether a confined process must be restarted to read what it should.
// See [confine.Supervisor.Stale].
func (p *Process) Stale() bool { return p.supervisor != nil && p.supervisor.Stale() }

// Started says that a server has answered, and so gets no more copies of [confine.EnvFiles].
func (p *Process) Started() {
	if p.supervisor != nil {
		p.supervisor.Started()
	}
}

// Attempts returns what a confined process was refused since the last call.
func (p *Process) Attempts() []confine.Attempt {
	if p.supervisor == nil {
		return nil
	}
	return p.supervisor.Take()
}
