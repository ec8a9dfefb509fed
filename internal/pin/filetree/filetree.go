// Package filetree hashes sets of files. Every version of the rules of pinning chooses the files
// in its own way, and has them summed here. Signatures rest on these sums, so how a given set of
// files is walked, named and summed must never change.
package filetree

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// A File is one entry of a tree.
type File struct {
	Path string `json:"path"` // from the tree's base, with forward slashes
	Kind string `json:"kind"` // "file", "exec" or "link"
	Sum  string `json:"sum"`  // the SHA-256 of its bytes or, for a link, the Path that it leads to
}

// A Tree is a set of files under one folder, as they were when they were read.
type Tree struct {
	Base  string
	Roots []string // the files and folders that were asked for
	Files []File   // by Path
	Sum   string

	Borrowed []Borrowed // those of Files that are links to a file outside Base

	Hashed []disk.Sighting // its files, as they were just before they were read
	stamps *disk.Sightings // Hashed, and its folders and links; nil if it was not read from the disk
}

// A Borrowed is a link whose target is pinned in its place.
type Borrowed struct {
	Path   string // as in [File]
	Target string // absolute, with no links
}

// Fresh reports whether no stat has changed since the tree was read.
func (t *Tree) Fresh() bool { return t.stamps != nil && t.stamps.Hold() }

// Has reports whether path, which is absolute, is one of the files.
func (t *Tree) Has(path string) bool {
	byPath := func(f File, name string) int { return cmp.Compare(f.Path, name) }
	_, found := slices.BinarySearchFunc(t.Files, disk.Short(t.Base, path), byPath)
	return found
}

// Edited returns the path of a file that has been written or replaced since it was hashed, even
// if its bytes are back, or "". A file that was being written as it was hashed counts too.
func (t *Tree) Edited() string {
	if t.Fresh() {
		return ""
	}
	for _, file := range t.Hashed {
		if !file.Stamp.Holds(file.Path) {
			return file.Path
		}
	}
	return ""
}

// A Hasher remembers the sum of each file for as long as its stat stays the same. The zero value
// is ready, and is safe for concurrent use.
type Hasher struct{ files sync.Map } // of *hashedFile, by path

type hashedFile struct {
	mu   sync.Mutex // held while it is read, so that servers that start together read their interpreter once
	last knownSum
}

type knownSum struct {
	stamp disk.Stamp
	sum   string
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func (h *Hasher) sum(path string) (knownSum, error) {
	entry, _ := h.files.LoadOrStore(path, new(hashedFile))
	file := entry.(*hashedFile)
	file.mu.Lock()
	defer file.mu.Unlock()
	if file.last.stamp.Holds(path) {
		return file.last, nil
	}
	// Settled, or an edit in the same tick as the last write would leave the stamp as it is.
	k := knownSum{stamp: disk.SettledStampOf(path)}
	var err error
	k.sum, err = CopySum(io.Discard, path)
	if err == nil {
		file.last = k
	}
	return k, err
}

// CopySum copies a file to w, and returns the sum of the very bytes that it copied.
func CopySum(w io.Writer, path string) (string, error) {
	// A pipe that has taken the file's place must not hold up the open.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	buf := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buf)
	sum := sha256.New()
	_, err = io.CopyBuffer(io.MultiWriter(sum, w), io.LimitReader(f, limit.PinnedBytes+1), buf[:])
	return hex.EncodeToString(sum.Sum(nil)), err
}

// A walk lists a tree before any of it is hashed, so that a limit refuses quickly.
type walk struct {
	Tree
	visited map[string]bool
	seen    []disk.Sighting // its folders and links
	bytes   int64
	skip    Filter // of the root that is being walked
}

// A Filter reports whether an entry of a folder is left out of a tree. nil leaves out nothing.
type Filter func(path string, isDir bool) bool

// A Root is a file or a folder of a tree, with no links in its path.
type Root struct {
	Path string
	Skip Filter
}

// Folder reads all of a folder that skip does not leave out.
func (h *Hasher) Folder(dir string, skip Filter) (*Tree, error) {
	return h.Read(dir, Root{Path: dir, Skip: skip})
}

// Read reads the roots, which lie under base. A folder that two of them hold is read as the first says.
func (h *Hasher) Read(base string, roots ...Root) (*Tree, error) {
	w := walk{Tree: Tree{Base: base}, visited: map[string]bool{}}
	for _, root := range roots {
		w.Roots = append(w.Roots, root.Path)
		w.skip = root.Skip
		if err := w.add(root.Path); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(w.Files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	for i, f := range w.Files {
		if f.Kind == "link" {
			continue
		}
		path := disk.From(base, filepath.FromSlash(f.Path))
		k, err := h.sum(path)
		if err != nil {
			return nil, err
		}
		w.Files[i].Sum = k.sum
		w.Hashed = append(w.Hashed, disk.Sighting{Path: path, Stamp: k.stamp})
	}
	w.Sum = Sum(w.Files)
	w.stamps = disk.NewSightings(slices.Concat(w.seen, w.Hashed))
	return &w.Tree, nil
}

// Sum returns the sum of a tree with these files. No name holds a NUL, so no two lists are written alike.
func Sum(files []File) string {
	all := sha256.New()
	fmt.Fprintln(all, "toolgrade tree v1")
	for _, f := range files {
		fmt.Fprintf(all, "%s\x00%s\x00%s\x00", f.Path, f.Kind, f.Sum)
	}
	return hex.EncodeToString(all.Sum(nil))
}

func (w *walk) add(path string) error {
	if w.visited[path] {
		return nil
	}
	w.visited[path] = true
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	name := disk.Short(w.Base, path)
	if !info.Mode().IsRegular() { // a file is stamped when it is hashed
		w.seen = append(w.seen, disk.Sighting{Path: path, Stamp: disk.StampOf(path)})
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			return nil // it leads to no code
		}
		if disk.Within(target, w.Base) {
			w.Files = append(w.Files, File{Path: name, Kind: "link", Sum: disk.Short(w.Base, target)})
			return w.add(target)
		}
		info, err = os.Stat(target)
		if err != nil || info.IsDir() {
			err := fmt.Errorf("%s is a link to a folder outside %s", name, w.Base)
			return hint.Wrap(err, "list narrower paths in files, or replace the link with a copy")
		}
		w.Borrowed = append(w.Borrowed, Borrowed{Path: name, Target: target})
	}
	switch {
	case info.IsDir():
		return w.addFolder(path)
	case !info.Mode().IsRegular():
		return hint.Wrap(fmt.Errorf("%s is not a file or a folder", name), "list narrower paths in files")
	case info.Mode()&0o100 != 0:
		w.Files = append(w.Files, File{Path: name, Kind: "exec"})
	default:
		w.Files = append(w.Files, File{Path: name, Kind: "file"})
	}
	w.bytes += info.Size()
	if w.bytes > limit.PinnedBytes || len(w.Files) > limit.PinnedFiles {
		return hint.Wrap(errors.New("its code is past the limit of 200,000 files or 2 GiB"), "list only the code in files")
	}
	return nil
}

func (w *walk) addFolder(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, e := range entries {
		entry := filepath.Join(path, e.Name())
		if w.skip != nil && w.skip(entry, e.IsDir()) {
			continue
		}
		if err := w.add(entry); err != nil {
			return err
		}
	}
	return nil
}
