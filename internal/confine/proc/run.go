package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// Output is what one run of a program left.
type Output struct {
	Stdout    []byte
	Truncated bool // a stream was cut at the limit
	Stderr    string
	Exit      error // nil for exit status 0
	Attempts  []confine.Attempt
}

// Run gives c its input and waits until its whole process group is dead. While the
// machine has no room for it, it waits its turn. The error is for a program that did not
// start, whose output could not be read, or that was killed because ctx ended.
func (r *Runner) Run(ctx context.Context, c Cmd, stdin []byte) (Output, error) {
	turns := cmp.Or(r.turns, machine)
	p, err := r.startInTurn(ctx, turns, c)
	if err != nil {
		Remove(c.Scratch)
		return Output{}, err
	}
	defer turns.leave()
	defer p.Stdout.Close()
	defer context.AfterFunc(ctx, p.Kill)()
	go func() {
		_, _ = p.Stdin.Write(stdin) // a program need not read its input
		p.Stdin.Close()
	}()
	var out Output
	out.Stdout, out.Truncated, err = readOutput(p.Stdout, c.Printed)
	if err != nil {
		p.Kill()
	}
	<-p.done
	out.Stderr = p.Stderr()
	out.Exit = p.err
	out.Attempts = p.Attempts()
	switch {
	case out.Exit != nil && ctx.Err() != nil:
		return out, ctx.Err()
	case err != nil:
		return out, fmt.Errorf("its output could not be read: %w", err)
	}
	return out, nil
}

// startInTurn starts c once it has a place in turns, which the caller leaves if it succeeds.
func (r *Runner) startInTurn(ctx context.Context, turns *queue, c Cmd) (*Process, error) {
	waited, err := turns.enter(ctx)
	for err == nil {
		if waited && c.Recheck != nil {
			if err := c.Recheck(); err != nil {
				turns.leave()
				return nil, err
			}
		}
		p, failure := r.start(c)
		if failure == nil {
			return p, nil
		}
		if !outOfRoom(failure) {
			turns.leave()
			return nil, startError(failure)
		}
		waited = true
		err = turns.yield(ctx)
		if errors.Is(err, errAlone) {
			return nil, startError(failure)
		}
	}
	return nil, fmt.Errorf("it did not start, since the machine had no room for another process: %w", err)
}

// outOfRoom reports whether a start failed for want of something that an ending process frees.
func outOfRoom(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.EMFILE, syscall.ENFILE, syscall.EAGAIN:
		return true
	case syscall.EBADF:
		// Before its exec, the child moves a descriptor to just above its streams. If one of
		// those has the last number that the limit allows, the move fails in this way.
		return true
	}
	return false
}

// readOutput reads to the end, and keeps no more than the limit.
func readOutput(r io.Reader, printed io.Writer) (data []byte, truncated bool, err error) {
	kept := io.LimitReader(r, limit.Output)
	if printed != nil {
		kept = io.TeeReader(kept, printed)
	}
	data, err = io.ReadAll(kept)
	if err != nil || len(data) < limit.Output {
		return data, false, err
	}
	rest, err := io.Copy(io.Discard, r)
	return data, rest > 0, err
}

// inherited are the host's variables that a tool gets. None is a secret.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_COLLATE", "TZ",
	"SSL_CERT_FILE", "SSL_CERT_DIR",
	"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PROGRAMFILES",
}

// Env returns the environment that every tool starts from.
func Env(scratch string, confined bool) []string {
	env := []string{"TMPDIR=" + scratch, "TMP=" + scratch, "TEMP=" + scratch, "PYTHONDONTWRITEBYTECODE=1"}
	if confined {
		env = append(env, "XDG_CACHE_HOME="+scratch, "KUBECACHEDIR="+scratch, "GIT_OPTIONAL_LOCKS=0")
	}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}
