package pin

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// SourceSum returns a sum of all the source in a workspace, whoever may load it. It has two
// parts, so that most edits show in the names and the sizes, before any file is hashed.
func (s *Store) SourceSum(root string) string {
	files, outline := s.listSource(root)
	return outline + " " + s.sumOfFiles(root, files)
}

// SourceIs reports whether [Store.SourceSum] would return sum.
func (s *Store) SourceIs(root, sum string) bool {
	wantOutline, wantContents, ok := strings.Cut(sum, " ")
	if !ok {
		return false
	}
	files, outline := s.listSource(root)
	return outline == wantOutline && s.sumOfFiles(root, files) == wantContents
}

// generatedFolders are filled by installers and builds, and are often far larger than the source.
var generatedFolders = strings.Fields(`node_modules .venv venv __pycache__ target .tox .nox .cache .next .gradle
	.direnv .terraform .mypy_cache .pytest_cache .ruff_cache`)

// listSource returns the files of source, and a sum of their names and sizes and of where each link leads.
// What this user can't read is left out, since no process of theirs can load it.
func (s *Store) listSource(root string) (files []string, outline string) {
	index := sync.OnceValue(func() gitIndex { return readGitIndex(root) })
	var lines []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // it fails for nothing
		if err != nil || path == root {
			return nil
		}
		name := disk.Short(root, path)
		switch {
		case entry.IsDir():
			// A pull writes wherever git tracks a file, even in a folder that is ignored.
			generated := slices.Contains(generatedFolders, entry.Name()) && !index().mayTrack(name)
			if generated || entry.Name() == ".git" || path == s.folder.Dir() {
				return filepath.SkipDir
			}
		case entry.Type()&fs.ModeSymlink != 0:
			target, _ := os.Readlink(path) // "" if it has just gone
			lines = append(lines, name+"\x00"+target)
		case entry.Type().IsRegular() && isSource(path):
			if info, err := entry.Info(); err == nil {
				files = append(files, path)
				lines = append(lines, name+"\x00"+strconv.FormatInt(info.Size(), 10))
			}
		}
		return nil
	})
	return files, sumOfTexts(lines)
}

// isSource opens only a file with no extension, to see whether it is a program.
func isSource(path string) bool {
	return !notOfAnyBuild(path, false) || (filepath.Ext(path) == "" && gather.IsCode(path))
}

func (s *Store) sumOfFiles(root string, files []string) string {
	sums := make([]string, len(files))
	for i, path := range files {
		if t, err := s.hasher.Read(root, filetree.Root{Path: path}); err == nil {
			sums[i] = t.Sum
		}
	}
	return sumOfTexts(sums)
}

// A gitIndex is the bytes of git's list of tracked files. It is empty outside a repository.
type gitIndex []byte

func readGitIndex(root string) gitIndex {
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		gitDir := filepath.Join(dir, ".git")
		if _, err := os.Stat(gitDir); err != nil {
			continue
		}
		if elsewhere, ok := strings.CutPrefix(gather.Head(gitDir), "gitdir: "); ok { // a worktree or a submodule
			gitDir = disk.From(dir, strings.TrimSpace(elsewhere))
		}
		var index gitIndex
		shared, _ := fs.Glob(os.DirFS(gitDir), "sharedindex.*") // the pattern is well formed
		for _, name := range append([]string{"index"}, shared...) {
			data, _ := os.ReadFile(filepath.Join(gitDir, name)) // a new repository has none
			index = append(index, data...)
		}
		return index
	}
	return nil
}

// mayTrack reports whether a file under a folder may be tracked. Versions 2 and 3 of the index spell
// out each path. Any other may not, so there it always may.
func (index gitIndex) mayTrack(folder string) bool {
	if len(index) == 0 {
		return false
	}
	spelled := bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x02")) ||
		bytes.HasPrefix(index, []byte("DIRC\x00\x00\x00\x03"))
	return !spelled || bytes.Contains(index, []byte(filepath.ToSlash(folder)+"/"))
}
