// Package run starts a tool's code with the power that it is due.
//
// A [Placement] says which code runs, where, and how much of its reach has been approved.
// [Host.Command] turns that into a process with the profile that the kernel enforces.
// Packages script, server and shell are the three kinds of tool that start one.
package run

import (
	"log/slog"
	"os"
	"sync"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run/toolchain"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Host is what all the tools of one open workspace share. Its exported fields never change.
type Host struct {
	workspace.Places
	*judge.Judge
	Runner *proc.Runner
	Bound  *Bound // on every manifest; nil for none
	Logger *slog.Logger

	// Beside is another checkout of the repository, in which the client works, or "". It is read as Root is.
	Beside string
	// Unshown says that no one has been shown the workspace. Nothing then runs unconfined, be it to list or to install.
	Unshown bool
	// Versions has, by server, the version of its package that setup is trying in place of the installed one.
	Versions map[string]string

	// Hidden returns what the workspace now hides from every confined process, as it is written.
	Hidden func() []string
	// HiddenByKey returns the part of that which the key hide names.
	HiddenByKey func() []string
	// Unread returns what the user's own rules in a client now keep from being read. It is nil with no client.
	Unread func() []unread.Pattern

	// Editing is held while an adoption adds to the config, since several may be under way.
	Editing sync.Mutex

	toolchains toolchain.Cache
}

// Vars returns a new expander of variables for the workspace.
func (h *Host) Vars() *launch.Vars { return &launch.Vars{Workspace: h.Root} }

// Code names the code of a process. vars is the tool's own expander.
func (h *Host) Code(p launch.Process, vars *launch.Vars) pin.Request {
	// A scratch folder starts empty, so it holds no code.
	return pin.Request{Project: h.Project, Spec: p, Vars: vars.In(os.DevNull), Unshown: h.Unshown}
}

// Problem returns err as a problem in a file.
func (h *Host) Problem(source string, err error) contract.Problem {
	return workspace.ProblemIn(source, err, h.Audience)
}
