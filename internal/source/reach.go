package source

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// PowerFor returns the power of a tool's calls.
func PowerFor(c contract.ToolContract, confined bool) Power {
	if confined && c.Claims().ReadOnly != contract.Yes {
		return Writer
	}
	return PowerOf(confined)
}

// ReachOf returns what holds a tool once it is signed as confined. It must say no more
// than [Host.profile] enforces.
func ReachOf(c contract.ToolContract, spec launch.Process) (r contract.Reach) {
	isWriter := PowerFor(c, true) == Writer
	switch {
	case spec.Network:
		r.Network = contract.NetworkOpen
	case len(spec.Egress) == 0:
		r.Network = contract.NetworkNone
	case isWriter:
		r.Network = contract.NetworkListed
	default:
		r.Network = contract.NetworkReads
	}
	r.Writes = contract.WritesNone
	if isWriter && len(spec.Writes) > 0 {
		r.Writes = contract.WritesListed
	}
	// A writer can read what it may write.
	r.ReadsNothing = spec.Reads != nil && len(spec.Reads) == 0 && r.Writes == contract.WritesNone
	return r
}

// CanConfine reports whether a process is to be confined where its recipe asks for that.
// Only a machine that has no sandbox at all is excused: after any other failure, the start is refused.
func CanConfine() bool { return !errors.Is(confine.Available(), confine.ErrUnavailable) }

// CheckKeys returns why a key of a script's reach can't take effect, or nil.
func CheckKeys(spec launch.Process, readOnly bool) error {
	judgesReads := slices.ContainsFunc(spec.Egress, func(e allow.Entry) bool { return len(e.ReadRequests)+len(e.GraphQL) > 0 })
	switch keys := spec.ReachKeys(); {
	case readOnly && len(spec.Writes) > 0:
		return hint.Wrap(errors.New("writes has no effect on a tool that claims read_only"), "remove one of the two")
	case !readOnly && spec.Writes == nil && len(keys) > 0:
		return Unheld(keys, "a tool that has neither read_only nor writes")
	case !readOnly && judgesReads:
		return hint.Wrap(errors.New("read_requests and graphql have no effect on a writer, which may send any request"), "narrow it with paths, or claim read_only")
	}
	return CheckSandbox(spec)
}

// Unheld is the error for keys of a process that is never confined.
func Unheld(keys []string, what string) error {
	return hint.Wrap(fmt.Errorf("%s can't take effect: %s runs unconfined", strings.Join(keys, ", "), what),
		"list what it may change in writes, as in writes = [], which confines it")
}

// CheckSandbox returns an error for a reach on a machine that can't enforce one.
func CheckSandbox(spec launch.Process) error {
	if keys := spec.ReachKeys(); len(keys) > 0 && !CanConfine() {
		return hint.Wrap(fmt.Errorf("%s can't take effect: %w", strings.Join(keys, ", "), confine.Available()), "see `toolgrade doctor`")
	}
	return nil
}

// CheckWrites returns why no process could be given a recipe's writes, or nil.
func (h *Host) CheckWrites(spec launch.Process) error {
	writes, err := names(spec.Writes, h.Vars().In(os.DevNull))
	if err != nil {
		return err
	}
	return confine.Profile{State: h.State.Dir(), Writes: writes}.CheckWrites()
}

// What later runs as the user, with no sandbox: whoever can write one of these can leave theirs.
var (
	runsInAnyFolder = strings.Fields(`.git .toolgrade .mcp.json .claude .codex .cursor .gemini .vscode .zed opencode.json opencode.jsonc .opencode
		.envrc .husky .githooks .devcontainer`)
	runsAtHome = strings.Fields(`.profile .bashrc .bash_profile .bash_login .bash_logout .zshrc .zshenv .zprofile .zlogin .config/fish
		.gitconfig .config/git .ssh .config/systemd .config/autostart .local/bin bin .vimrc .config/nvim .npmrc
		.claude .claude.json .codex .cursor .gemini .config/Claude .config/Code .config/Cursor .config/opencode .config/zed`)
	runsOnTheMachine = strings.Fields(`/etc /usr /bin /lib /var/spool/cron`)
)

// Exposures says, in plain words, what a confined writer's writes put at stake beyond
// the files that they name.
func (h *Host) Exposures(spec launch.Process) (exposures []string, err error) {
	vars := h.Vars().In(os.DevNull)
	var profile confine.Profile
	profile.Writes, err = names(spec.Writes, vars)
	if err != nil || len(profile.Writes) == 0 {
		return nil, err
	}
	if runs := h.laterRun(profile.Writes); len(runs) > 0 {
		exposures = append(exposures, "it can change what later runs as you, with no sandbox: "+h.listed(runs))
	}
	if err := h.Hide(&profile, spec.Hide, vars); err != nil {
		return nil, err
	}
	hidden, err := profile.Exposed()
	if len(hidden) > 0 {
		exposures = append(exposures, "it can read and change what is hidden from other tools: "+h.listed(hidden))
	}
	return exposures, err
}

// laterRun returns what runs as the user, and is in one of the paths or holds one. What
// does not exist counts too, since it can be made.
func (h *Host) laterRun(writes []string) (found []string) {
	places := slices.Clone(runsOnTheMachine)
	for _, name := range runsInAnyFolder {
		places = append(places, filepath.Join(h.Root, name))
	}
	if home, err := os.UserHomeDir(); err == nil {
		for _, name := range runsAtHome {
			places = append(places, filepath.Join(disk.Resolve(home), name))
		}
	}
	places = append(places, filepath.SplitList(os.Getenv("PATH"))...)
	for _, path := range writes {
		for _, place := range places {
			real := disk.Resolve(place)
			// A workspace may itself lie in such a place, as under /usr/src.
			inside := disk.Within(path, real) && !disk.Within(h.Root, real)
			if filepath.IsAbs(place) && (inside || disk.Within(real, path) || disk.Within(place, path)) {
				found = append(found, place)
			}
		}
		// Another project's, or a submodule's.
		for _, name := range runsInAnyFolder {
			if _, err := os.Lstat(filepath.Join(path, name)); err == nil {
				found = append(found, filepath.Join(path, name))
			}
		}
		if strings.Contains(disk.Short(h.Root, path)+"/", "/.git/") {
			found = append(found, path)
		}
	}
	return found
}

// listed names the first few paths.
func (h *Host) listed(paths []string) string {
	const most = 6
	var short []string
	for _, path := range paths {
		if name := disk.Short(h.Root, path); !slices.Contains(short, name) {
			short = append(short, name)
		}
	}
	if len(short) > most {
		short = append(short[:most], fmt.Sprintf("and %d more", len(short)-most))
	}
	return strings.Join(short, ", ")
}
