package wiring

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// git runs a command that only reads. A repository's config may name programs, and these
// commands would start two kinds: a monitor of the file system, and a transport that fetches a
// missing object. Both are switched off.
func git(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-c", "core.fsmonitor=", "--no-pager"}, args...)...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_CONFIG_")
	})
	cmd.Env = append(cmd.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
	out, err := cmd.Output()
	return string(out), err
}

// topOf returns the checkout that a path lies in, or "".
func topOf(path string) string {
	for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
		if disk.Exists(filepath.Join(dir, ".git")) {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// Tracked reports whether git tracks the file at an absolute path, or the one that it leads to,
// in whichever repository that lies. If git can't tell, a file that is there counts as tracked.
func Tracked(path string) bool {
	for _, path := range slices.Compact([]string{path, target(path)}) {
		top := topOf(path)
		if top == "" {
			continue
		}
		listed, err := git(top, "--literal-pathspecs", "ls-files", "--", disk.Short(top, path))
		if listed != "" || (err != nil && disk.Exists(path)) {
			return true
		}
	}
	return false
}

// committed returns a file as the last commit has it.
func committed(path string) (text string, found bool) {
	path = target(path)
	top := topOf(path)
	if top == "" {
		return "", false
	}
	text, err := git(top, "cat-file", "blob", "HEAD:"+disk.Short(top, path))
	return text, err == nil
}

// A repository is zero for a folder that is in none.
type repository struct {
	top     string // of this checkout
	mainTop string // of the main one, unless the repository is bare
	common  string // the git folder that all checkouts share
}

func repositoryOf(root string) repository {
	top := topOf(filepath.Join(root, ".git"))
	if top == "" {
		return repository{}
	}
	common, err := git(top, "rev-parse", "--git-common-dir")
	if err != nil {
		return repository{}
	}
	r := repository{top: top, common: disk.Resolve(disk.From(top, strings.TrimSuffix(common, "\n")))}
	if filepath.Base(r.common) == ".git" {
		r.mainTop = filepath.Dir(r.common)
	}
	return r
}

// isIgnored reports whether git passes over a path in the checkout at top.
func isIgnored(top, relative string) bool {
	_, err := git(top, "check-ignore", "-q", "--", "./"+relative)
	return err == nil
}
