package run

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// inherited are the files that git and the version managers look for in each folder above their own.
var inherited = strings.Fields(`.gitignore .gitattributes .gitmodules .mailmap
	.python-version .nvmrc .node-version .ruby-version .tool-versions rust-toolchain rust-toolchain.toml`)

// gitPaths returns what git needs outside a workspace, to work in it. A repository of the
// whole home folder is not the workspace's own, and is left out.
func gitPaths(root, home string) (paths []string) {
	top := gitdir.CheckoutOf(root)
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
	if folder := gitdir.Linked(top); folder != "" && !isTooWide(folder, home) {
		paths = append(paths, folder)
	}
	return paths
}

// isRegular is false for a link.
func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}
