package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// call runs the script as it was judged.
func (s *Script) call(ctx context.Context, j *judge.Judgement, args json.RawMessage) (contract.Result, error) {
	if err := j.KeepsData(j.Copy != nil); err != nil {
		return contract.Result{}, err
	}
	if !j.Trusted() { // what an approver has signed runs as it was signed
		if err := s.CheckArguments(j.Build); err != nil {
			return contract.Result{}, fmt.Errorf("%s: %w", s.Source, err)
		}
	}
	p := run.Placement{
		Build: j.Build, Copy: j.Copy, Vars: s.host.Vars(),
		Power: run.PowerFor(s.Contract, j.RunsConfined), ReadOnly: s.ClaimsReadOnly(), Signed: j.Trusted(),
	}
	// With no copy between an edit and the process, the answer may come from other code.
	mayBeDropped := j.Trusted() && j.Build.Code.InPlace
	result, attempts, err := s.start(ctx, p, args, func(cmd *proc.Cmd) {
		cmd.Recheck = j.Tool.Check // the start may wait for room on the machine
		if !mayBeDropped {
			cmd.Printed = run.Printed(ctx)
		}
	})
	if mayBeDropped {
		if edited := j.Build.Code.Edited(); edited != "" {
			result = contract.Result{}
			err = fmt.Errorf("%s changed while it ran, so its answer is dropped", edited)
		}
		contract.ReportProgress(ctx, contract.Progress{Output: result.Text})
	}
	if !j.RunsConfined {
		return result, err
	}
	return s.host.Account(s.Contract.Name(), p.Refusals(attempts), result, err)
}

// linger is how long a witness watches what a script leaves running.
const linger = time.Second

// Witnessed makes one call for a witness, and returns what the sandbox refused beside its outcome.
func (s *Script) Witnessed(
	ctx context.Context, p run.Placement, args json.RawMessage,
) (contract.Result, []confine.Attempt, error) {
	return s.start(ctx, p, args, func(cmd *proc.Cmd) { cmd.Linger = linger })
}

// start runs one process to its end.
func (s *Script) start(
	ctx context.Context, p run.Placement, args json.RawMessage, adjust func(*proc.Cmd),
) (contract.Result, []confine.Attempt, error) {
	variables, err := s.variablesFor(p.Build, args)
	if err != nil {
		return contract.Result{}, nil, &running.BadArguments{Tool: s.Contract.Name(), Cause: err}
	}
	cmd, err := s.host.Command(p)
	if err != nil {
		return contract.Result{}, nil, err
	}
	cmd.Env = append(cmd.Env, variables...)
	adjust(&cmd)
	if err := s.holdToBound(p, &cmd); err != nil {
		proc.Remove(cmd.Scratch)
		return contract.Result{}, nil, err
	}
	out, err := s.host.Runner.Run(ctx, cmd, append(rawjson.Compact(args), '\n'))
	result := contract.Result{Text: string(out.Stdout), Truncated: out.Truncated}
	if out.Truncated {
		result.Text = strings.ToValidUTF8(result.Text, "") + run.TruncatedNote
	}
	hidden := passedOver(cmd, out)
	switch {
	case errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOEXEC):
		err = hint.Wrap(err, "check its first line: it names the interpreter, as in #!/bin/sh, and must not end in CRLF")
	case err != nil:
	case len(hidden) > 0 && s.Contract.Spec().Output == nil: // a structured result has no room for the note
		result.Text += passedOverNote(hidden)
	case out.Exit != nil:
		err = failure(out, p.Vars)
	case s.Contract.Spec().Output != nil:
		result.Structured = out.Stdout
	}
	return result, out.Attempts, err
}

// failure is the error of a process that did not succeed, with its own word on why.
func failure(out proc.Output, vars *launch.Vars) error {
	err := out.Exit
	if out.Stderr != "" {
		err = fmt.Errorf("%w: %s", err, vars.Redact(out.Stderr))
	} else if len(out.Stdout) > 0 {
		err = fmt.Errorf("%w: %s", err, vars.Redact(text.Clip(strings.TrimSpace(string(out.Stdout)), 1000)))
	}
	if wasKilled(out.Exit) {
		return hint.Mark(err, contract.ErrLost)
	}
	return err
}

// wasKilled reports whether a signal ended a process.
func wasKilled(exit error) bool {
	var status interface{ Exited() bool }
	return errors.As(exit, &status) && !status.Exited()
}
