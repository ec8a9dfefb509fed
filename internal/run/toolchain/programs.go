package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// prefixParts are what the programs in a folder bin need of the folder above it. The rest of
// that folder is not given: it may be a project, or hold a service's data.
var prefixParts = strings.Fields(`bin sbin lib lib32 lib64 libexec include share pyvenv.cfg`)

// managerParts are the same for a folder shims, whose version manager may lie anywhere.
var managerParts = strings.Fields(`bin libexec plugins versions version installs pyenv.d rbenv.d`)

// installations are the kinds of prefix that keep more, each known by a path that it has.
var installations = []struct{ mark, parts string }{
	{"pkg/tool", "api pkg src misc go.env VERSION"},                               // Go
	{"lib/jvm.cfg", "conf jmods release"},                                         // a JDK
	{"conda-meta", "ssl x86_64-conda-linux-gnu aarch64-conda-linux-gnu condabin"}, // an environment of conda's
	{"Cellar", "Cellar opt Homebrew etc/openssl@3 etc/ca-certificates"},           // Homebrew
	{"bin/m2.conf", "boot conf/logging"},                                          // Maven
}

// installedFiles are patterns for what an installer puts in a prefix, and a person does not write.
var installedFiles = strings.Fields(`lib*/*.so lib*/*.so.* lib*/*.a lib*/*.jar lib*/pkgconfig lib/node_modules
	lib/python[23]* lib/pypy* lib/ruby lib/perl5 lib/erlang lib/rustlib lib/*/ebin include/*.h share/man/man1`)

// distributionFolders hold a thousand programs, whose links stay among the system's files.
var distributionFolders = []string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}

// addPathFolder gives a folder of programs, with what those need.
func (s *search) addPathFolder(dir string) {
	real, ok := s.locate(dir)
	if !ok || slices.Contains(distributionFolders, real) {
		return
	}
	s.add(real)
	if disk.Within(real, s.root) { // a pull decides what is in it, so it leads nowhere else
		return
	}
	s.addPrefixOf(real)
	s.watch(real)
	entries, _ := os.ReadDir(real) // what can't be listed has no links to follow
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			s.addLinkedProgram(filepath.Join(real, entry.Name()))
		}
	}
}

// addLinkedProgram gives the program that a link on PATH leads to, with what that needs.
func (s *search) addLinkedProgram(link string) {
	info, err := os.Stat(link)
	if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return
	}
	program, ok := s.locate(link)
	if !ok || confine.OfTheSystem(program) || disk.Within(program, s.root) {
		return
	}
	s.Paths = append(s.Paths, program)
	if before, _, isPackage := strings.Cut(program, "/node_modules/"); isPackage {
		s.add(filepath.Join(before, "node_modules"))
		return
	}
	s.addPrefixOf(filepath.Dir(program))
}

// addPrefixOf gives the parts of the installation that a folder of programs belongs to.
func (s *search) addPrefixOf(dir string) {
	prefix := filepath.Dir(dir)
	// ~/bin is no installation: ~/lib and ~/share may be anything.
	if s.expanded[dir] || disk.Within(s.home, prefix) || confine.OfTheSystem(prefix) {
		return
	}
	s.expanded[dir] = true
	var parts []string
	switch name := filepath.Base(dir); {
	case (name == "bin" || name == "sbin") && s.isInstallation(prefix):
		parts = slices.Clone(prefixParts)
	case name == "shims" && s.hasAny(prefix, "versions", "installs"):
		parts = slices.Clone(managerParts)
	default:
		return
	}
	for _, kind := range installations {
		if _, err := os.Stat(filepath.Join(prefix, kind.mark)); err == nil {
			parts = append(parts, strings.Fields(kind.parts)...)
		}
	}
	for _, part := range parts {
		s.add(filepath.Join(prefix, part)) // which refuses ~/.local/share
	}
	// The Python of a virtual environment is a link into another prefix.
	if s.exists(filepath.Join(prefix, "pyvenv.cfg")) {
		s.addLinkedProgram(filepath.Join(dir, "python"))
	}
}

// isInstallation reports whether the folder above a bin holds installed programs. A checkout and a
// folder of dotfiles have a bin too, and what lies beside that is a person's own.
func (s *search) isInstallation(prefix string) bool {
	marks := []string{"pyvenv.cfg"}
	for _, kind := range installations {
		marks = append(marks, kind.mark)
	}
	if s.hasAny(prefix, marks...) {
		return true
	}
	for dir := prefix; dir != filepath.Dir(dir) && !disk.Within(s.home, dir); dir = filepath.Dir(dir) {
		if disk.Exists(filepath.Join(dir, ".git")) {
			return false
		}
	}
	if s.home == "" || !disk.Within(prefix, s.home) {
		return true
	}
	s.watch(filepath.Join(prefix, "lib"))
	return s.hasAny(prefix, installedFiles...)
}

// hasAny reports whether something in a folder matches one of the patterns.
func (s *search) hasAny(dir string, patterns ...string) bool {
	s.watch(dir)
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := fs.Glob(os.DirFS(dir), pattern) // it fails only for a bad pattern
		return len(matches) > 0
	})
}
