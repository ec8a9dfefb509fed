package gitdir

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// CheckoutOf returns the nearest folder at or above dir that has a .git, or "".
func CheckoutOf(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// MainCheckout returns the checkout that a linked worktree was added to. For any other checkout,
// and for a worktree of a bare repository, it returns top.
func MainCheckout(top string) string {
	if repository := Linked(top); filepath.Base(repository) == ".git" {
		return filepath.Dir(repository)
	}
	return top
}

var worktreeKey = lazy.Regexp(`(?m)^\s*worktree\s*=\s*"?(.*?)"?\s*$`)

// Linked returns the repository of a linked worktree or a submodule, or "". Its .git is
// a file that a tool can edit and an archive can bring, so the folder that it names counts only
// if that lies outside the checkout, and names the checkout in turn.
func Linked(top string) string {
	dotGit := filepath.Join(top, ".git")
	named, ok := strings.CutPrefix(smallText(dotGit), "gitdir: ")
	if !ok {
		return ""
	}
	folder := disk.Resolve(disk.From(top, named))
	if disk.Within(folder, top) {
		return ""
	}

	repository := folder
	back := ""      // how the folder names its checkout
	checkout := top // what that must come to
	if filepath.Base(filepath.Dir(folder)) == "worktrees" {
		repository = filepath.Dir(filepath.Dir(folder))
		back = smallText(filepath.Join(folder, "gitdir"))
		checkout = dotGit
	} else if m := worktreeKey.FindStringSubmatch(smallText(filepath.Join(folder, "config"))); m != nil {
		back = m[1]
	}
	if back == "" || disk.Resolve(disk.From(folder, back)) != checkout || !isRegular(filepath.Join(repository, "HEAD")) {
		return ""
	}
	return repository
}

// isRegular is false for a link.
func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

// smallText returns the text of a small regular file, or "".
func smallText(path string) string {
	if !isRegular(path) {
		return ""
	}
	data, _ := ReadFile(path) // one that can't be read names nothing
	return strings.TrimSpace(string(data))
}
