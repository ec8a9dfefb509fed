package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// What later runs as the user, with no sandbox: whoever can write one of these can leave theirs.
var (
	runsInAnyFolder = strings.Fields(`.git .toolgrade .mcp.json .claude .codex .cursor .gemini .vscode .zed
		opencode.json opencode.jsonc .opencode .envrc .husky .githooks .devcontainer`)
	runsAtHome = strings.Fields(`.profile .bashrc .bash_profile .bash_login .bash_logout .zshrc .zshenv .zprofile
		.zlogin .config/fish .gitconfig .config/git .ssh .config/systemd .config/autostart .local/bin bin .vimrc
		.config/nvim .npmrc .claude .claude.json .codex .cursor .gemini .config/Claude .config/Code .config/Cursor
		.config/opencode .config/zed`)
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
