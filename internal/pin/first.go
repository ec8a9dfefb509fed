package pin

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/known"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// This file and first_npm.go are the first rules of pinning: the program, and each argument
// that names a file. Stored enablements and grants rest on them, so what they hash must
// never change. They also give the digest of a tool that was never adopted.

// scanFirst reads the code of a command. pkg is what its npx runs, or nil.
func (s *Store) scanFirst(r Request, pkg *Package) (*Code, error) {
	code, words, err := newCode(r)
	if err != nil {
		return nil, err
	}
	spec, vars := r.Spec, r.Vars
	sc := firstScan{Store: s, Code: code}
	written := spec.Command[0]
	if pkg != nil {
		_, _, sc.replaced = parseFirstNpx(spec.Command)
		sc.head = []string{"node", filepath.Join(s.Path(pkg.Tree), pkg.Bin)}
		sc.Package, written, words[0] = pkg, "node", "node"
	}
	sc.argv0, err = code.find(written, words[0])
	if err != nil {
		return nil, err
	}
	sc.program = sc.resolve(sc.argv0)
	err = sc.add(written, sc.program)
	if err == nil && pkg == nil { // an argument of a package is its data, unless files says otherwise
		err = sc.addArguments(spec, words)
	}
	if err == nil {
		err = sc.addFiles(spec, vars)
	}
	if err != nil {
		return nil, err
	}
	if pkg != nil {
		err = sc.finishPackage()
	} else {
		err = sc.finish()
	}
	if err != nil {
		return nil, err
	}
	for _, t := range sc.Outside {
		sc.needed = append(sc.needed, t.Roots...)
	}
	if sc.Tree != nil {
		sc.needed = append(sc.needed, sc.Tree.Roots...)
	}
	return code, nil
}

type firstScan struct {
	*Store
	*Code
	roots []string // what to copy
}

func (sc *firstScan) resolve(path string) string {
	sc.found.See(path)
	return disk.Resolve(path)
}

// add takes in a file or a folder, and with a file of an npm package all that is installed beside it.
func (sc *firstScan) add(written, path string) error {
	whole := path
	const modules = string(filepath.Separator) + "node_modules" + string(filepath.Separator)
	inside := disk.Within(path, sc.root) && sc.Package == nil
	from := 0
	if inside {
		from = len(sc.root)
	}
	if i := strings.Index(path[from:], modules); i >= 0 {
		whole = path[:from+i+len(modules)-1]
		if rest := strings.SplitAfter(path[len(whole)+1:], string(filepath.Separator)); !inside && filepath.Base(filepath.Dir(whole)) == "lib" && len(rest) > 2 {
			whole = filepath.Join(whole, rest[0])
			if strings.HasPrefix(rest[0], "@") { // a global package holds its own dependencies
				whole = filepath.Join(whole, rest[1])
			}
		}
	}
	if inside {
		sc.roots = append(sc.roots, whole)
		return nil
	}
	t, err := sc.tree(filepath.Dir(whole), false, whole)
	if err != nil {
		return err
	}
	sum := t.Sum + " " + disk.Short(whole, path)
	if len(t.Files) == 1 && whole == path { // python3 is the same code whichever name it links to
		sum = t.Files[0].Sum + " " + t.Files[0].Kind
	}
	sc.Summary.Outside[written], sc.Outside = sum, append(sc.Outside, t)
	return nil
}

func (sc *firstScan) addArguments(spec launch.Process, words []string) error {
	for i := 1; i < len(words); i++ {
		u := use{path: words[i]}
		if flag, value, ok := strings.Cut(words[i], "="); ok && strings.HasPrefix(flag, "-") {
			u = use{flag + "=", value}
		}
		if u.path == "" || len(u.path) > 1024 {
			continue
		}
		u.path = disk.From(sc.dir, u.path)
		if disk.Within(u.path, "/dev") || disk.Within(u.path, "/proc") {
			continue
		}
		u.path = sc.resolve(u.path)
		if info, err := os.Stat(u.path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		sc.uses[i] = u
		if spec.Files == nil {
			if err := sc.add(spec.Command[i], u.path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (sc *firstScan) addFiles(spec launch.Process, vars *launch.Vars) error {
	for _, written := range spec.Files {
		path, err := vars.Expand(written)
		if err != nil {
			return err
		}
		path = sc.resolve(disk.From(sc.root, path))
		if _, err := os.Stat(path); err != nil {
			return hint.Wrap(fmt.Errorf("files lists %q, which is missing", written), "list files and folders that exist; there are no patterns")
		}
		if err := sc.add(written, path); err != nil {
			return err
		}
	}
	return nil
}

func (sc *firstScan) finish() (err error) {
	if len(sc.roots) > 0 {
		sc.Tree, err = sc.tree(sc.root, true, sc.roots...)
		if err != nil {
			return err
		}
		sc.Summary.Tree = sc.Tree.Sum
		if sc.Tree.Has(sc.program) {
			sc.Uses["0"] = disk.Short(sc.root, sc.program)
		}
	}
	for i, u := range sc.uses {
		if sc.Tree != nil && sc.Tree.Has(u.path) {
			sc.Uses[strconv.Itoa(i)] = disk.Short(sc.root, u.path)
		} else if !slices.ContainsFunc(sc.Outside, func(t *Tree) bool { return t.Has(u.path) }) {
			delete(sc.uses, i)
		}
	}
	return nil
}

func (sc *firstScan) finishPackage() (err error) {
	dir := sc.Path(sc.Package.Tree)
	sc.Tree, err = sc.tree(dir, false, dir)
	if err == nil {
		sc.Summary.Tree = sc.Tree.Sum
	}
	return err
}

// importsFromSource reports whether Python may load pinned files from the workspace, as with
// -m or from a shell script, since no word of the command leads it to the copy.
func (c *Code) importsFromSource() bool {
	python := func(path string) bool { return strings.HasSuffix(path, ".py") }
	return c.Tree != nil && c.Package == nil && !slices.ContainsFunc(slices.Collect(maps.Values(c.Uses)), python) &&
		slices.ContainsFunc(c.Tree.Files, func(f File) bool { return python(f.Path) })
}

// PinsData says why a process that may write must not run from the copy: the first rules
// put its data there, so that a write would be lost. It is nil for all other code.
func (c *Code) PinsData() error {
	if c.Rules != 0 || c.Tree == nil {
		return nil
	}
	if c.Package != nil {
		facts := known.Lookup("npm", c.Package.Name, c.Package.Version)
		if facts != nil && facts.Data != nil && !filepath.IsAbs(c.getenv(facts.DataVariable)) {
			return fmt.Errorf("%s keeps its data inside its package, which an earlier release pinned as code", c.Package.Name)
		}
		return nil
	}
	named := slices.Collect(maps.Values(c.Uses))
	for _, f := range c.Tree.Files {
		isData := gather.NamedLikeData(f.Path) && !strings.Contains(f.Path, "node_modules/")
		if isData || slices.Contains(named, f.Path) && strings.HasPrefix(gather.Head(filepath.Join(c.root, f.Path)), "SQLite format") {
			return fmt.Errorf("an earlier release pinned its data file %s as code", f.Path)
		}
	}
	return nil
}
