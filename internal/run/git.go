package run

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// checkoutOf returns the nearest folder at or above dir that has a .git, or "".
func checkoutOf(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}

// inherited are the files that git and the version managers look for in each folder above their own.
var inherited = strings.Fields(`.gitignore .gitattributes .gitmodules .mailmap
	.python-version .nvmrc .node-version .ruby-version .tool-versions rust-toolchain rust-toolchain.toml`)

// gitPaths returns what git needs outside a workspace, to work in it. A repository of the
// whole home folder is not the workspace's own, and is left out.
func gitPaths(root, home string) (paths []string) {
	top := checkoutOf(root)
	if top == "" || (top != root && isTooWide(top, home)) {
		return nil
	}
	for dir := root; dir != top; {
		dir = filepath.Dir(dir)
		for _, name := range inherited {
			if file := filepath.Join(dir, name); isRegular(file) {
				paths = append(paths, file)
			}
		}
	}
	dotGit := filepath.Join(top, ".git")
	if top != root && disk.Resolve(dotGit) == dotGit {
		paths = append(paths, dotGit)
	}
	if folder := linkedGitFolder(top); folder != "" && !isTooWide(folder, home) {
		paths = append(paths, folder)
	}
	return paths
}

var worktreeKey = regexp.MustCompile(`(?m)^\s*worktree\s*=\s*"?(.*?)"?\s*$`)

// linkedGitFolder returns the repository of a linked worktree or a submodule, or "". Its .git is
// a file that a tool can edit and an archive can bring, so the folder that it names counts only
// if that lies outside the checkout, and names the checkout in turn.
func linkedGitFolder(top string) string {
	dotGit := filepath.Join(top, ".git")
	named, ok := strings.CutPrefix(textOf(dotGit), "gitdir: ")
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
		back = textOf(filepath.Join(folder, "gitdir"))
		checkout = dotGit
	} else if m := worktreeKey.FindStringSubmatch(textOf(filepath.Join(folder, "config"))); m != nil {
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

// textOf returns the text of a small regular file, or "".
func textOf(path string) string {
	if !isRegular(path) {
		return ""
	}
	data, _ := limit.ReadFile(path, limit.File) // one that can't be read names nothing
	return strings.TrimSpace(string(data))
}
