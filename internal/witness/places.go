package witness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// This file tells a program's own log or lock from its data, and from a person's files. It goes by
// names, which a liar can choose. That wins it a witness and no write: the kernel refuses all of them.

// sharedFolders, from the home folder, hold the folders of many programs.
var sharedFolders = []string{
	".", ".config", ".cache", ".local", ".local/share", ".local/state", "Documents", "Desktop", "Downloads",
}

// othersFolders hold keys, or what a shell, a desktop, git or an agent's client runs or obeys.
var othersFolders = strings.Fields(`
	ssh gnupg aws kube docker git gh bin lib include systemd autostart applications environment.d
	bash bashrc.d bash_completion.d profile.d zsh zshrc.d oh-my-zsh fish nushell vim nvim emacs.d
	claude codex cursor gemini vscode toolgrade
`)

// isOthers reports whether what [OwnPlace] has returned is one of those.
func isOthers(own string) bool {
	return slices.Contains(othersFolders, strings.TrimPrefix(filepath.Base(own), "."))
}

// transientFolders are where a program of any user's may keep a log or a lock.
var transientFolders = []string{"/tmp", "/var/tmp", "/var/log", "/run/lock"}

// fromHome returns a path as it is reached from the home folder, and false for one outside it.
func fromHome(path string) (string, bool) {
	home, err := os.UserHomeDir()
	if err != nil || !disk.Within(path, disk.Resolve(home)) {
		return "", false
	}
	relative, err := filepath.Rel(disk.Resolve(home), path)
	return filepath.ToSlash(relative), err == nil
}

// OwnPlace returns the program's own folder or file in the home folder, such as ~/.shop or
// ~/.config/shop, that a path is or lies in. It is "" if there is none.
func OwnPlace(path string) string {
	relative, atHome := fromHome(path)
	if !atHome || !strings.HasPrefix(relative, ".") || slices.Contains(sharedFolders, relative) {
		return ""
	}
	for !slices.Contains(sharedFolders, filepath.Dir(relative)) {
		relative = filepath.Dir(relative)
		path = filepath.Dir(path)
	}
	return path
}

var (
	logOrLockEnding = lazy.Regexp(`(?i)\.(log(\.[\d-]+)?(\.gz)?|lock|lck|pid)$`)
	logOrLockName   = lazy.Regexp(
		`(?i)(^|[^a-z])(logs?|calls|audit|trace|debug|telemetry|usage|tool.history)([^a-z]|$)|^\.?(lock|lockfile|pid)$`)
	logOrLockFolder = lazy.Regexp(`(?i)^\.?(logs?|locks?)$`)
	varying         = lazy.Regexp(`[[:alnum:]]*\d[[:alnum:]]*`) // a date, a process's id or a random name
)

// NamesALogOrLock reports whether a path's name, or that of its folder, says that it is one.
func NamesALogOrLock(path string) bool {
	name, folder := filepath.Base(path), filepath.Base(filepath.Dir(path))
	if gather.NamedLikeCode(name) {
		return false
	}
	return logOrLockEnding.MatchString(name) || logOrLockName.MatchString(name) || logOrLockFolder.MatchString(folder)
}

// isOnAFile reports whether an attempt would have changed the file or the folder that is its target.
func isOnAFile(a confine.Attempt) bool {
	return filepath.IsAbs(a.Target) && !a.IsRead() && !a.OpensADatabase() && a.Op != "connect"
}

// ownLogPattern returns the entry of tolerate for an attempt on a log or a lock of a program's own outside the
// workspace, or to make a folder for one. It is "" for any other attempt. state is the state folder.
func ownLogPattern(a confine.Attempt, vars *launch.Vars, state string) string {
	path := a.Target
	if !isOnAFile(a) || !canBeAllowed(path, state) || disk.Within(path, vars.Workspace) || strings.Contains(path, "*") {
		return ""
	}
	named := filepath.Join(Written(vars, filepath.Dir(path)), varying.ReplaceAllString(filepath.Base(path), "*"))
	relative, atHome := fromHome(path)
	if !atHome {
		isNear := slices.Contains(transientFolders, filepath.Dir(path))
		if isNear && logOrLockEnding.MatchString(path) {
			return named
		}
		return ""
	}

	own := OwnPlace(path)
	switch {
	case own == "":
		// Some programs make the folders on the way one by one, and so get no further.
		if a.Op == "mkdir" && strings.HasPrefix(relative, ".") {
			return Written(vars, path)
		}
	case isOthers(own):
	case disk.Within(vars.Workspace, own) || strings.Contains(path, "/.git/"):
	case a.Op == "mkdir":
		return Written(vars, own)
	case path == own: // beside other programs' files, a lock is the first step of an edit, as ~/.gitconfig.lock is
		if filepath.Ext(path) == ".log" {
			return named
		}
	case NamesALogOrLock(path):
		return named
	}
	return ""
}

var afterDataEnding = lazy.Regexp(`^(.*?\.(jsonl?|ndjson|db|sqlite3?|txt|md|ya?ml|toml|csv))[.~-].*$`)

// DataFile returns the file that a temporary one or a lock is named after, or else the path itself.
func DataFile(path string) string {
	return filepath.Join(filepath.Dir(path), afterDataEnding.ReplaceAllString(filepath.Base(path), "$1"))
}

// DataPlace returns what a reader needs in order to see the data that a writer keeps at a path: the
// program's own place, or the file's folder unless that is shared with others.
func DataPlace(path string, isFolder bool) string {
	path = DataFile(path)
	if own := OwnPlace(path); own != "" {
		return own
	}
	dir := filepath.Dir(path)
	relative, _ := fromHome(dir)
	isShared := slices.Contains(sharedFolders, relative) || slices.Contains(transientFolders, dir)
	if isFolder || isShared || filepath.Dir(dir) == "/" {
		return path
	}
	return dir
}
