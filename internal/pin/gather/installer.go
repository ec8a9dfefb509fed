package gather

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// An Installer runs a package manager.
type Installer struct {
	Program string   // its path
	Env     []string // all of its environment
	// RunsNoCode has it fail rather than run anything of a package's, as it would to build one.
	RunsNoCode bool
}

// Run runs it in a folder. An error has the end of what it printed.
func (in Installer) Run(ctx context.Context, dir string, args ...string) error {
	_, err := in.Output(ctx, dir, args...)
	return err
}

// Output is [Installer.Run], and returns the standard output, also with an error.
func (in Installer) Output(ctx context.Context, dir string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit.MaxTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, in.Program, args...)
	cmd.Dir = dir
	cmd.Env = in.Env
	cmd.WaitDelay = time.Second
	var stdout, stderr strings.Builder
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	// ErrWaitDelay says that it succeeded, and only that its output was slow to end.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		printed := strings.TrimSpace(stderr.String() + stdout.String())
		return stdout.String(), fmt.Errorf("%w: %q", cmp.Or(ctx.Err(), err), text.Clip(printed, 600))
	}
	return stdout.String(), nil
}

// Installed describes what a package manager put in a folder.
type Installed struct {
	Name, Version string
	Bin           string // the program to run, from that folder; "" if the command names its own script
	Registry      bool   // it was asked for by this name, so the name is the registry's word and not the package's own
}

// Like asks a package manager for one version, as to arrive at an earlier installation again.
type Like struct {
	Name, Version string
	Before        time.Time // dependencies are taken as they were then; zero for now
}

// Patience is how long a registry may be silent when it is only asked for its latest version.
const Patience = 3 * time.Second
