package run

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/run/toolchain"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// RunInstallScripts is the [pin.Builder] that runs a package's install scripts. They may fetch what they
// need, so they read only the toolchains, and write only in the package's own folder.
func (h *Host) RunInstallScripts(ctx context.Context, dir string, installer gather.Installer, args []string) error {
	if err := confine.Available(); err != nil {
		return err
	}
	home := homeFolder()
	scratch, err := h.Runner.Scratch()
	if err != nil {
		return err
	}
	// The state folder can never be written from a sandbox, so the work is done on a copy.
	work := filepath.Join(filepath.Dir(scratch), "build-"+filepath.Base(scratch))
	defer proc.Remove(work)
	if err := os.CopyFS(work, os.DirFS(dir)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, limit.MaxTimeout)
	defer cancel()
	toolchains := h.Toolchains()
	reads := slices.Concat(toolchains.Paths, toolchain.OfFolder(filepath.Dir(installer.Program), home, h.Root))
	env := slices.Concat(proc.Env(scratch, true), launch.HostNetwork(), toolchains.Env(false))
	cmd := proc.Cmd{
		Path: installer.Program, Args: append([]string{installer.Program}, args...), Dir: work, Scratch: scratch,
		Env: append(env, "HOME="+scratch),
		Confine: &confine.Profile{
			Network: confine.NetworkOpen, State: h.State.Dir(), Writes: []string{work},
			Reads:   append(reads, disk.Resolve(installer.Program)),
			Secrets: confine.Secrets{Home: home, Workspaces: []string{h.Root}, Toolchains: toolchains.Paths},
		},
	}
	out, err := h.Runner.Run(ctx, cmd, nil)
	if err != nil {
		return err
	}
	if out.Exit != nil {
		return fmt.Errorf("an install script failed: %w: %q", out.Exit, text.Clip(out.Stderr, 600))
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(work))
}
