// Package gitdir reads what git keeps on disk: where a repository's settings are, and what
// its last commit holds. It never runs git, since a repository's config can name programs
// that git would run with the user's rights. What it can't read, such as an
// object that a partial clone lacks, counts as not committed.
package gitdir

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // git's own ids
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// A Repository is one working tree's, as it is when each part is first asked for. It is for one goroutine.
type Repository struct {
	Top    string // of the working tree
	dir    string // its own git folder
	common string // the git folder that it shares with other working trees

	reading func(path string)
	objects *store
	trees   map[string]tree // by path from Top, which is "."
}

// Open returns the repository whose working tree has its top at a folder, or nil if that has no .git.
// reading is told of each path on which an answer depends, before that is read.
func Open(top string, reading func(path string)) *Repository {
	r := &Repository{Top: top, dir: filepath.Join(top, ".git"), reading: reading, trees: map[string]tree{}}
	info, err := os.Stat(r.dir)
	if err != nil {
		return nil
	}
	if !info.IsDir() { // a linked working tree, or a submodule
		elsewhere, found := strings.CutPrefix(r.text(r.dir), "gitdir: ")
		if !found {
			return nil
		}
		r.dir = disk.Resolve(disk.From(top, elsewhere))
	}
	r.common = disk.From(r.dir, r.text(filepath.Join(r.dir, "commondir")))
	return r
}

// text returns what a file holds, less the space around it, or "".
func (r *Repository) text(path string) string {
	r.reading(path)
	data, _ := ReadFile(path)
	return strings.TrimSpace(string(data))
}

// maxSize bounds each file and object that is read.
const maxSize = 64 << 20

var errUnreadable = errors.New("it is damaged, too large or no regular file")

// ReadFile reads a regular file of a bounded size, so that a pipe or a device can't hold the caller.
func ReadFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil, errUnreadable
	}
	return os.ReadFile(path)
}

// Folders returns the git folders of the repository, its other working trees and its submodules.
// Each may have settings and logs. A nil Repository has none.
func (r *Repository) Folders() []string {
	if r == nil {
		return nil
	}
	return r.foldersIn(r.common)
}

func (r *Repository) foldersIn(dir string) []string {
	folders := []string{dir}
	pending := []string{filepath.Join(dir, "modules"), filepath.Join(dir, "worktrees")}
	for i := 0; i < len(pending); i++ {
		r.reading(pending[i])
		entries, _ := os.ReadDir(pending[i]) // most repositories have neither folder
		for _, entry := range entries {
			if !entry.IsDir() {
				continue
			}
			inner := filepath.Join(pending[i], entry.Name())
			if _, err := os.Lstat(filepath.Join(inner, "HEAD")); err == nil {
				folders = append(folders, r.foldersIn(inner)...)
			} else { // a submodule's name may have slashes
				pending = append(pending, inner)
			}
		}
	}
	return folders
}

// An ID names an object. It has the bytes of a SHA-1 or a SHA-256, not their digits.
type ID string

func parseID(digits string) ID {
	id, err := hex.DecodeString(digits)
	if err != nil || (len(id) != sha1.Size && len(id) != sha256.Size) {
		return ""
	}
	return ID(id)
}

// Names reports whether a file's content is the one with this id, as it is or with the line ends of Windows.
func (id ID) Names(content []byte) bool {
	return id.hashes(content) || id.hashes(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
}

func (id ID) hashes(content []byte) bool {
	sum := sha256.New()
	if len(id) == sha1.Size {
		sum = sha1.New() //nolint:gosec // git's own ids
	}
	fmt.Fprintf(sum, "blob %d\x00", len(content))
	sum.Write(content)
	return ID(sum.Sum(nil)) == id
}

// Committed returns the id that the commit at HEAD has for a regular file under Top, or "".
func (r *Repository) Committed(path string) ID {
	rel, err := filepath.Rel(r.Top, path)
	if err != nil || !filepath.IsLocal(rel) {
		return ""
	}
	file := r.tree(filepath.Dir(rel))[filepath.Base(rel)]
	if !strings.HasPrefix(file.mode, "100") {
		return ""
	}
	return file.id
}

// Content returns the file whose id [Repository.Committed] gave, or nil. A nil Repository has none.
func (r *Repository) Content(id ID) []byte {
	if r == nil {
		return nil
	}
	return r.objects.read(id)
}

// A tree is a committed folder.
type tree map[string]entry

type entry struct {
	mode string // in octal
	id   ID
}

func (r *Repository) tree(rel string) tree {
	if known, found := r.trees[rel]; found {
		return known
	}
	var id ID
	if rel == "." {
		r.objects = openStore(filepath.Join(r.common, "objects"))
		firstLine, _, _ := strings.Cut(string(r.objects.read(r.head())), "\n")
		id = parseID(strings.TrimPrefix(firstLine, "tree "))
	} else if folder := r.tree(filepath.Dir(rel))[filepath.Base(rel)]; folder.mode == "40000" {
		id = folder.id
	}
	r.trees[rel] = parseTree(string(r.objects.read(id)), len(id))
	return r.trees[rel]
}

// parseTree reads entries, each a mode, a space, a name, a zero byte and an id.
func parseTree(data string, idSize int) tree {
	entries := tree{}
	for data != "" {
		head, rest, found := strings.Cut(data, "\x00")
		if !found || len(rest) < idSize {
			return nil
		}
		mode, name, _ := strings.Cut(head, " ")
		entries[name] = entry{mode: mode, id: ID(rest[:idSize])}
		data = rest[idSize:]
	}
	return entries
}

// head returns the commit that is checked out, or "".
func (r *Repository) head() ID {
	const maxHops = 5 // as in git
	value := r.ref(r.dir, "HEAD")
	for range maxHops {
		ref, isRef := strings.CutPrefix(value, "ref: ")
		if !isRef || !filepath.IsLocal(ref) {
			break
		}
		value = r.ref(r.common, ref)
	}
	return parseID(value)
}

// ref returns the digits of an id, "ref: " and another ref's name, or "".
func (r *Repository) ref(dir, ref string) string {
	if value, hasTables := r.tableRef(dir, ref); hasTables {
		return value
	}
	if loose := r.text(filepath.Join(dir, ref)); loose != "" {
		return loose
	}
	for line := range strings.Lines(r.text(filepath.Join(dir, "packed-refs"))) {
		digits, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name == ref {
			return digits
		}
	}
	return ""
}
