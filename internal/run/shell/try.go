package shell

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Request is a command, and how it is run. Only Command is needed.
type Request struct {
	Command string
	Dir     string // an absolute path; "" for the workspace. It gives no right to read

	// Shell is the path of the user's bash or zsh. If it is set, the command runs as in a client's
	// session: through eval, after Before, and the outcome has the folder that it ended in.
	Shell  string
	Before string // text for that shell, such as the user's aliases and functions
	Line   int    // the number of the command's first line in that shell's messages; 0 for 1
	Helper string // a program that Before's functions start, which may be read wherever it lies

	// Env has the variables of a direct run, as NAME=VALUE; nil for the host's. The command
	// gets what is plainly harmless, and a placeholder for the rest.
	Env []string

	StopAtRefusal bool // kill it at the first refusal, for a caller that has no use for a run that is not clean
}

// An Outcome is what a command did.
type Outcome struct {
	Stdout    string // with stderr
	Truncated bool   // it was cut at the limit
	Status    int    // as $? would have it
	Exit      error  // the same in words, or nil for status 0
	Dir       string // where a [Request.Shell] ended, with no links; "" if the command itself ended the shell

	// Clean says that nothing is known by which a direct run would have differed. It decides whether
	// the output is worth showing, and gives no power: a command can make it true, and is held all the same.
	Clean  bool
	Reason string // why it is not clean

	Refused []string // each refusal in words, such as "write src/a"
	Wanted  Wanted
	first   *confine.Attempt // the earliest of those, or nil
}

// Wanted is what a command was refused other than reads, as far as it got. Paths are absolute.
type Wanted struct {
	Writes []string
	Hosts  []string // [AnyHost] where the name was not seen
}

func (w Wanted) isMoreThanToRead() bool { return len(w.Writes)+len(w.Hosts) > 0 }

// AnyHost stands for a use of the network whose host is not known.
const AnyHost = "the network"

// try runs a command that the kernel holds to reading. No policy is asked, and only ctx bounds its time.
//
// A command that fails is no error. An error means that it did not start, or that ctx ended. The outcome
// is then not clean, and has what was printed until then.
func (s shell) try(ctx context.Context, req Request) (Outcome, error) {
	profile, err := s.profile()
	if err != nil {
		return Outcome{Reason: "there is no shell"}, judge.Withheld(Name, err)
	}
	if req.Helper != "" {
		profile.Reads = append(slices.Clip(profile.Reads), req.Helper)
	}
	j, err := s.prepare(req, harmless, profile)
	if err != nil {
		return Outcome{Reason: "it did not start"}, err
	}
	return j.run(ctx)
}

// A job is a command that is ready to start. Until it is run, which it must be, its cmd and env may be changed.
type job struct {
	host *run.Host
	req  Request
	cmd  proc.Cmd // its Env is set from env at the start
	env  *environment

	cacheDir string // once it runs
}

// lingering is how long the processes that a command leaves are given to end, as those of <(…) soon do.
const lingering = 500 * time.Millisecond

// These are in the scratch folder, beside the folder that the command has as TMPDIR.
const (
	beforeFile      = "before"
	endDirFile      = "dir"
	tempFolder      = "tmp"
	telemetryFolder = "go-telemetry"
	passingCache    = "cache" // for a command that has none that lasts
)

// prepare makes a scratch folder, and a job that the profile holds.
func (s shell) prepare(req Request, share share, profile *confine.Profile) (*job, error) {
	scratch, err := s.host.Runner.Scratch()
	if err != nil {
		return nil, err
	}
	j := &job{host: s.host, req: req}
	direct := req.Env
	if direct == nil {
		direct = os.Environ()
	}
	if s.isOfAService() {
		share = onlySettings
	}
	j.env = newEnvironment(direct, share, s.host.Toolchains(), filepath.Join(scratch, tempFolder))
	j.cmd = proc.Cmd{
		Dir: cmp.Or(req.Dir, s.host.Root), Scratch: scratch, Confine: profile,
		AsAShell: true, Linger: lingering, Recheck: s.check,
	}
	j.env.set("PWD=" + j.cmd.Dir) // without it, zsh lists the folders above to find its own
	err = errors.Join(j.setProgram(), s.connect(j), os.Mkdir(filepath.Join(scratch, tempFolder), 0o700))
	if err != nil {
		proc.Remove(scratch)
		return nil, err
	}
	return j, nil
}

// isOfAService reports whether the host's variables are not those of the person for whom a command runs.
func (s shell) isOfAService() bool { return s.host.Supplied != nil || s.host.Bound != nil }

func (j *job) setProgram() error {
	if j.req.Shell == "" {
		if j.req.Before != "" {
			return errors.New("text to run before a command needs the shell that it is for")
		}
		j.cmd.Path = "/bin/sh"
		if _, err := os.Stat("/bin/bash"); err == nil {
			j.cmd.Path = "/bin/bash"
		}
		j.cmd.Args = []string{filepath.Base(j.cmd.Path), "-c", j.req.Command}
		return nil
	}

	// The user's start-up files can't be read, and Before has what they define.
	j.cmd.Path = j.req.Shell
	j.cmd.Args = []string{j.req.Shell}
	switch name := filepath.Base(j.req.Shell); {
	case strings.Contains(name, "zsh"):
		j.cmd.Args = append(j.cmd.Args, "--no-rcs")
	case strings.Contains(name, "bash"):
		j.cmd.Args = append(j.cmd.Args, "--norc")
	}
	// Before may be longer than an argument can be.
	// The rest is one line, so that the shell's messages have the command's own line numbers.
	before := filepath.Join(j.cmd.Scratch, beforeFile)
	line := strings.Join([]string{
		". " + text.ForShell(before) + " >/dev/null 2>&1",
		"eval " + text.ForShell(j.req.Command),
		"toolgrade_status=$?",
		"command -p pwd -P >| " + text.ForShell(filepath.Join(j.cmd.Scratch, endDirFile)),
		"exit $toolgrade_status",
	}, "; ")
	j.cmd.Args = append(j.cmd.Args, "-c", strings.Repeat("\n", max(j.req.Line-1, 0))+line)
	return os.WriteFile(before, []byte(j.env.withoutSecrets(j.env.maskAssignments(j.req.Before))), 0o600)
}

// run runs the job to its end, and judges it.
func (j *job) run(ctx context.Context) (Outcome, error) {
	profile := j.cmd.Confine
	j.cacheDir = filepath.Join(j.cmd.Scratch, passingCache)
	// A cache that lasts would be a way round the limit on the scratch folder. Where none can be had, builds are cold.
	var lasting *cache
	if profile.Limits.ScratchMB == 0 {
		lasting, _ = openCache(ctx, j.host, profile)
	}
	if lasting != nil {
		j.cacheDir = lasting.dir
		profile.Cache = lasting.dir
		defer func() {
			lasting.release()
			if ctx.Err() == nil {
				lasting.store.trimIfDue()
			}
		}()
	}
	err := errors.Join(
		run.HideScratches(profile, j.cmd.Scratch, j.host.Root),
		j.env.moveCaches(j.cacheDir, filepath.Join(j.cmd.Scratch, telemetryFolder)),
	)
	if err != nil {
		proc.Remove(j.cmd.Scratch)
		return Outcome{Reason: "it did not start"}, err
	}
	j.cmd.Env = j.env.list()

	running, stop := context.WithCancel(ctx)
	defer stop()
	seen := &refusals{root: j.host.Root, command: j.req.Command}
	profile.Watch = func(a confine.Attempt, by []string) {
		if seen.add(a, by) && j.req.StopAtRefusal {
			stop()
		}
	}
	var out Outcome
	var left string
	j.cmd.Ended = func() {
		left = leftIn(filepath.Join(j.cmd.Scratch, tempFolder))
		out.Dir = endDir(j.cmd.Scratch)
	}
	j.cmd.Printed = run.Printed(ctx)
	printed, err := j.host.Runner.Run(running, j.cmd, nil)
	stopped := ctx.Err() == nil && errors.Is(err, context.Canceled)
	if stopped {
		err = nil
	}

	out.Stdout = string(printed.Stdout)
	out.Truncated = printed.Truncated
	out.Exit = printed.Exit
	out.Status = statusOf(printed.Exit)
	doubts := seen.fill(&out)
	if out.Exit != nil || strings.Contains(out.Stdout, "readonly database") {
		out.Refused = append(out.Refused, doubts...)
	}
	out.Reason = j.whyNotClean(out, doubts, left, err)
	out.Clean = out.Reason == ""
	if len(out.Refused)+len(doubts) > 0 {
		expireGoTests(j.cacheDir)
	}
	return out, err
}

// endDir returns the folder that the shell has noted. The command could have put a link or a pipe in the note's place.
func endDir(scratch string) string {
	path := filepath.Join(scratch, endDirFile)
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := limit.ReadFile(path, limit.File) // what can't be read names no folder
	return strings.TrimSuffix(string(data), "\n")
}

func statusOf(exit error) int {
	ended, ok := errors.AsType[*exec.ExitError](exit)
	switch {
	case exit == nil:
		return 0
	case !ok:
		return 1
	}
	if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return ended.ExitCode()
}
