// Package gather is what the resolvers of each language share: the set of code that they
// have found, and a way to look at files that remembers each look.
package gather

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// A Set is the code that was found for one command. Its paths are absolute, with no links.
// The zero value is empty.
type Set struct {
	Files    []string // source files
	Packages []string // installed packages: all that is in one counts, but for data
	Sources  []string // folders that people work in: only the code in one counts

	// Rooted says that the code may look for files from where it lies, so that a copy
	// of it would not give the same answers.
	Rooted bool

	// SecondRules has imports found as the second rules of pinning found them, which miss a few spellings.
	SecondRules bool

	// Seen has each path that was looked at, there or not. While none of them moves,
	// a new search would find the same.
	Seen map[string]disk.Stamp

	added map[string]bool
}

// See remembers a path's state.
func (s *Set) See(path string) {
	if _, seen := s.Seen[path]; !seen {
		s.Saw(disk.Sighting{Path: path, Stamp: disk.StampOf(path)})
	}
}

// Saw remembers a look that was taken elsewhere. The first look at a path counts, since all
// that was concluded of it came after that one.
func (s *Set) Saw(look disk.Sighting) {
	if s.Seen == nil {
		s.Seen = map[string]disk.Stamp{}
	}
	if _, seen := s.Seen[look.Path]; !seen {
		s.Seen[look.Path] = look.Stamp
	}
}

// IsFile reports whether path leads to a regular file.
func (s *Set) IsFile(path string) bool {
	s.See(path)
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// IsDir reports whether path leads to a folder.
func (s *Set) IsDir(path string) bool {
	s.See(path)
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Names returns the names in a folder, or none.
func (s *Set) Names(dir string) (names []string) {
	s.See(dir)
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// Read returns a file's text, or "" if it has none. Hashing reports a file that can't be read.
func (s *Set) Read(path string) string {
	s.See(path)
	data, _ := limit.ReadFile(path, limit.Message)
	return strings.TrimPrefix(string(data), "\ufeff")
}

// Upward returns the nearest path of that name in dir or above it, or "".
func (s *Set) Upward(dir, name string) string {
	for {
		path := filepath.Join(dir, name)
		if s.IsFile(path) || s.IsDir(path) {
			return path
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

// AddFile adds a file. It returns the path with no links, and whether it is new to the set.
func (s *Set) AddFile(path string) (string, bool) { return s.add(&s.Files, path) }

// AddPackage is [Set.AddFile] for an installed package.
func (s *Set) AddPackage(path string) (string, bool) {
	s.Rooted = true // a package finds its dependencies, and often its data, from its own place
	return s.add(&s.Packages, path)
}

// AddSources is [Set.AddFile] for a folder of sources.
func (s *Set) AddSources(path string) (string, bool) { return s.add(&s.Sources, path) }

func (s *Set) add(list *[]string, path string) (string, bool) {
	s.See(path)
	real := disk.Resolve(path)
	if real != path { // a copy would lack the link
		s.Rooted = true
	}
	if s.added[real] {
		return real, false
	}
	if s.added == nil {
		s.added = map[string]bool{}
	}
	s.added[real] = true
	*list = append(*list, real)
	return real, true
}

var codeExtensions = strings.Fields(`
	.js .mjs .cjs .jsx .ts .mts .cts .tsx .node .wasm .py .pyw .pyc .pyz .pyd .pth .so .dylib .dll .exe
	.sh .bash .zsh .ps1 .bat .cmd .rb .pl .pm .php .lua .tcl .r .jl .awk .sed .jq .jar .class .java .exs
	.clj
`)

// NamedLikeCode reports whether a file's name says that it is a program or a part of one.
func NamedLikeCode(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	return slices.Contains(codeExtensions, filepath.Ext(name)) || strings.Contains(name, ".so.")
}

var dataEndings = strings.Fields(`
	.db .db3 .sqlite .sqlite3 .duckdb .wal -wal -shm -journal .log .jsonl .ndjson .pid
`)

// NamedLikeData reports whether a file's name says that a running program writes it.
func NamedLikeData(path string) bool {
	name := strings.ToLower(path)
	return slices.ContainsFunc(dataEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// Head returns the first bytes of a regular file, or "".
func Head(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	head := make([]byte, 512)
	n, _ := f.Read(head) // what was read is all that there is to go by
	return string(head[:n])
}

// IsCode reports whether a file is a program, by its name or by its first bytes. The
// executable bit is no evidence: some file systems give it to every file.
func IsCode(path string) bool {
	if NamedLikeCode(path) {
		return true
	}
	head := Head(path)
	const script, elf, machO = "#!", "\x7fELF", "\xcf\xfa\xed\xfe"
	return strings.HasPrefix(head, script) || strings.HasPrefix(head, elf) || strings.HasPrefix(head, machO)
}

// Shebang returns the interpreter that a script's first line names, as it is written there, or "".
func Shebang(path string) string {
	line, _, _ := strings.Cut(Head(path), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !isScript || len(words) == 0 {
		return ""
	}
	if filepath.Base(words[0]) != "env" {
		return words[0]
	}
	for _, word := range words[1:] {
		if !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}

// ProgramName returns the name of a program, less its folder and what Windows adds.
func ProgramName(path string) string {
	name := filepath.Base(path)
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}
