package pin

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/python"
)

// searchPaths are the variables that say where a program looks for code.
var searchPaths = strings.Fields(`PATH PYTHONPATH PYTHONHOME PYTHONUSERBASE NODE_PATH RUBYLIB GEM_PATH PERL5LIB
	CLASSPATH LD_LIBRARY_PATH LD_PRELOAD DYLD_LIBRARY_PATH`)

func (c *Code) inWorkspace(path string) bool {
	return disk.Within(path, c.root) || disk.Within(disk.Resolve(path), c.root)
}

// searchesWorkspace reports whether the entry's env has a program look for code in the workspace.
func (c *Code) searchesWorkspace() bool {
	for _, name := range searchPaths {
		for _, dir := range filepath.SplitList(c.getenv(name)) {
			if c.inWorkspace(disk.From(c.dir, dir)) {
				return true
			}
		}
	}
	return false
}

// IsOutsidePackage reports whether the code is a node package of which nothing lies in the workspace
// or leads there. It is then not [Own.Exposed], which spares a second walk through its dependencies.
func (c *Code) IsOutsidePackage() bool {
	resolved := c.Rules == presentRules && !c.AsWritten && c.Unpinned == nil && c.head == nil
	if !resolved || c.Tree != nil || node.PackageOf(c.program) == "" {
		return false
	}
	return !isInterpreter(gather.ProgramName(c.argv0)) && !c.inWorkspace(c.argv0) && !c.searchesWorkspace()
}

// looksInWorkspace reports whether a program that has been resolved can come to load code from
// the workspace, even if none was found there. It goes by where the program looks, and doubt counts.
func (sc *scan) looksInWorkspace() bool {
	if sc.inWorkspace(sc.argv0) {
		return true
	}
	name, interpreter := sc.name, sc.argv0
	if written := gather.Shebang(sc.program); written != "" && !isInterpreter(name) {
		name = gather.ProgramName(written)
		interpreter, _ = sc.find(name, written) // if it is missing, nothing starts
	}
	switch {
	case interpreter != "" && sc.inWorkspace(interpreter):
		return true
	case python.IsInterpreter(name):
		return slices.ContainsFunc(sc.imports, sc.inWorkspace) || sc.hasEditableInstall(interpreter)
	case name == "node" || name == "nodejs": // it looks from its script, or else from where it runs
		return isNode(sc.name) && node.Parse(sc.words).Entry == 0 && sc.inWorkspace(sc.dir)
	case isInterpreter(name), name == "env":
		return sc.inWorkspace(sc.dir) || slices.ContainsFunc(sc.namedPaths(), sc.inWorkspace)
	}
	return false
}

// hasEditableInstall reports whether one of the files by which Python extends its path names the workspace.
func (sc *scan) hasEditableInstall(interpreter string) bool {
	prefixes := []string{
		filepath.Dir(filepath.Dir(interpreter)), filepath.Dir(filepath.Dir(disk.Resolve(interpreter))), "/usr/local",
	}
	if home, err := os.UserHomeDir(); err == nil {
		prefixes = append(prefixes, filepath.Join(home, ".local"))
	}
	for _, prefix := range prefixes {
		sites, _ := fs.Glob(os.DirFS(prefix), "lib/python*/*-packages") // the pattern is well formed
		for _, site := range sites {
			if sc.siteNamesWorkspace(filepath.Join(prefix, site)) {
				return true
			}
		}
	}
	return false
}

func (sc *scan) siteNamesWorkspace(site string) bool {
	sc.found.See(site)
	entries, _ := os.ReadDir(site) // Python loads nothing from one that can't be read
	for _, entry := range entries {
		name := entry.Name()
		extendsPath := strings.HasSuffix(name, ".pth") || strings.Contains(name, "_editable_")
		if !extendsPath || entry.IsDir() {
			continue
		}
		isEdge := func(r rune) bool { return strings.ContainsRune("\r\n'\"", r) }
		for _, text := range strings.FieldsFunc(sc.found.Read(filepath.Join(site, name)), isEdge) {
			if filepath.IsAbs(text) && sc.inWorkspace(text) {
				return true
			}
		}
	}
	return false
}
