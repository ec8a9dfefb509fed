package pin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/python"
)

// ErrUnpinnable marks a command whose code can't be found, or can't be held still.
var ErrUnpinnable = errors.New("its code can't be pinned")

// ErrContainer is that case for a command that runs a container.
var ErrContainer = hint.Mark(
	errors.New("it runs in a container, whose code is neither pinned nor confined from here"),
	ErrUnpinnable)

func unpinnable(cause error, next string) error {
	return hint.Wrap(hint.Mark(fmt.Errorf("its code can't be pinned: %w", cause), ErrUnpinnable), "%s", next)
}

const listInFiles = "list its code in files, or write the command as the program and its script, with cwd and env"

// Scan reads a command's code as it now is, by the rules that made like. That is nil for
// code that was never adopted, which is read by the present rules. Scan installs and runs nothing.
func (s *Store) Scan(r Request, like *Summary) (*Code, error) {
	switch {
	case like == nil:
		return s.scanUnadopted(r)
	case like.Rules == firstRules:
		return s.withOverlooked(s.scanLikeFirst(r, like))
	case like.Rules == secondRules:
		return s.withOverlooked(s.scanLike(r, like))
	case like.Rules == presentRules:
		return s.scanLike(r, like)
	}
	return nil, hint.Wrap(errors.New("a newer release adopted it"), "upgrade toolgrade, or adopt it again")
}

// scanLike is [Store.Scan] for a summary of the second or the present rules.
func (s *Store) scanLike(r Request, like *Summary) (*Code, error) {
	l := &lookup{store: s, signed: like.Package, wanted: r.Version}
	code, err := s.scan(r, like, l)
	if !errors.Is(err, ErrUnpinnable) {
		return code, err
	}
	code, unread := s.scanAsWritten(r) // a Declared tool still runs, as it is written
	if unread != nil {
		return nil, unread
	}
	code.Rules = like.Rules
	code.Unpinned = err
	code.missed = l.missed
	return code, nil
}

// Unsigned returns the summary of an adoption that no one has signed, less its power to name
// the program that runs. That is then taken from this host's own record.
func (s Summary) Unsigned() *Summary {
	if s.Rules != firstRules {
		s.Package = nil
	}
	return &s
}

// A scan is one search for code by the present rules, or by the second.
type scan struct {
	*Code
	store    *Store
	supplier supplier
	words    []string           // expanded, with a launcher's replaced by what it would run
	name     string             // of the program, as the command calls it
	imports  []string           // Python's path, less what is installed
	programs []installedProgram // those that are yet to be hashed
}

func (s *Store) newScan(r Request, from supplier) (*scan, error) {
	code, words, err := newCode(r)
	if err != nil {
		return nil, err
	}
	code.Rules = presentRules
	return &scan{Code: code, store: s, supplier: from, words: words, name: gather.ProgramName(words[0])}, nil
}

// scan finds and hashes code. The rules, and what an adoption has learned, are taken from like if that is not nil.
func (s *Store) scan(r Request, like *Summary, from supplier) (*Code, error) {
	sc, err := s.newScan(r, from)
	if err != nil {
		return nil, err
	}
	if like != nil {
		sc.Rules = like.Rules
		sc.found.SecondRules = like.Rules == secondRules
		if r.asksForSandbox() { // otherwise it can read those files, so they are code again
			sc.Hidden = like.Hidden
		}
	}
	if err := sc.run(like); err != nil {
		return nil, err
	}
	return sc.Code, nil
}

func (sc *scan) run(like *Summary) error {
	if err := sc.resolveLauncher(); err != nil {
		return err
	}
	if err := sc.resolveProgram(); err != nil {
		return err
	}
	listed, err := sc.listed()
	if err != nil {
		return err
	}
	sc.needed = slices.Concat(sc.needed, sc.found.Files, sc.found.Packages, sc.found.Sources)
	if like != nil {
		sc.Loaded = like.Loaded
		sc.Known = like.Known
	}
	sc.addLoaded()
	sc.InPlace = sc.found.Rooted || sc.head != nil
	if like != nil { // data may appear beside the code, and must not change how it runs
		sc.InPlace = like.InPlace || sc.head != nil
	}
	return sc.hash(listed)
}

// listed returns the roots that files names. Within a folder, data is left out.
func (sc *scan) listed() (roots []filetree.Root, err error) {
	named := sc.namedPaths()
	for _, written := range sc.request.Spec.Files {
		path, err := sc.request.Vars.Expand(written)
		if err != nil {
			return nil, err
		}
		path = disk.From(sc.root, path)
		if !sc.found.IsFile(path) && !sc.found.IsDir(path) {
			err := fmt.Errorf("files lists %q, which is missing", written)
			return nil, hint.Wrap(err, "list files and folders that exist; there are no patterns")
		}
		path = disk.Resolve(path)
		if sc.found.IsDir(path) && sc.request.Writes { // it may keep data in that folder
			sc.found.Rooted = true
		}
		isData := func(entry string, isDir bool) bool {
			if isDir || gather.NamedLikeCode(entry) {
				return isBytecode(entry, isDir)
			}
			return gather.NamedLikeData(entry) || slices.ContainsFunc(named, func(data string) bool {
				return disk.Within(entry, data) && !disk.Within(path, data) && !gather.IsCode(entry)
			})
		}
		roots = append(roots, filetree.Root{Path: path, Skip: isData})
		sc.needed = append(sc.needed, path)
	}
	return roots, nil
}

// namedPaths returns what each argument and each variable of the entry would name as a path.
func (sc *scan) namedPaths() (paths []string) {
	values := slices.Clone(sc.words[1:])
	for _, name := range slices.Sorted(maps.Keys(sc.request.Spec.Env)) {
		values = append(values, sc.getenv(name))
	}
	for _, value := range values {
		if u, ok := sc.asPath(value); ok {
			paths = append(paths, disk.Resolve(u.path))
		}
	}
	return paths
}

// asPath reads a word as a path, or as an option that ends in one.
func (sc *scan) asPath(word string) (u use, ok bool) {
	u.path = word
	if flag, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(flag, "-") {
		u = use{flag: flag + "=", path: value}
	}
	if u.path == "" || len(u.path) > 1024 {
		return u, false
	}
	u.path = disk.From(sc.dir, u.path)
	isDevice := disk.Within(u.path, "/dev") && !disk.Within(u.path, "/dev/shm") // which holds ordinary files
	return u, !isDevice && !disk.Within(u.path, "/proc")
}

// isBytecode finds the folder that Python makes and remakes by itself.
func isBytecode(path string, _ bool) bool { return filepath.Base(path) == "__pycache__" }

// notOfAPackage leaves out what an installed package may write, and its dependencies, which are found by name.
func notOfAPackage(path string, isDir bool) bool {
	if isDir {
		return slices.Contains([]string{"__pycache__", "node_modules", ".git", ".cache"}, filepath.Base(path))
	}
	return gather.NamedLikeData(path)
}

// notSource leaves out all of a working folder but its code, and the files that say how that is built.
func notSource(path string, isDir bool) bool {
	name := filepath.Base(path)
	if isDir {
		return strings.HasPrefix(name, ".") || slices.Contains([]string{"__pycache__", "node_modules", "venv"}, name)
	}
	saysHowToBuild := slices.Contains([]string{"package.json", "pyproject.toml", "setup.cfg"}, name)
	return !gather.NamedLikeCode(path) && !saysHowToBuild
}

// loadedOutside is the key, in Summary.Outside, of the code that is found outside the workspace.
const loadedOutside = "code that it loads"

// hash reads all that was found, and the roots that files lists.
func (sc *scan) hash(listed []filetree.Root) error {
	// An interpreter such as node takes as long to hash as thousands of small files, and the
	// first listing of a server waits for both. So the two are read side by side.
	programs := make(chan error)
	go func() { programs <- sc.hashPrograms() }()
	trees, err := sc.readTrees(listed)
	if err := cmp.Or(<-programs, err); err != nil {
		return err
	}
	var sums []string
	for _, t := range trees {
		for _, file := range t.Hashed {
			if node.PackageOf(file.Path) == "" && python.PackageOf(file.Path) == "" {
				sc.own = append(sc.own, file)
			}
		}
		if t.Base == sc.root {
			sc.Tree = t
			sc.Summary.Tree = t.Sum
		} else {
			sc.Outside = append(sc.Outside, t)
			sums = append(sums, t.Sum)
		}
	}
	if len(sums) > 0 {
		slices.Sort(sums) // so that where the folders lie makes no difference
		sc.Summary.Outside[loadedOutside] = sumOfTexts(sums)
	}
	sc.noteUses()
	return nil
}

// readTrees returns one tree for the workspace, and one for each folder outside it. It changes nothing in sc.
func (sc *scan) readTrees(roots []filetree.Root) (trees []*Tree, err error) {
	add := func(paths []string, skip filetree.Filter) {
		for _, path := range paths {
			roots = append(roots, filetree.Root{Path: path, Skip: skip})
		}
	}
	add(sc.found.Files, nil)
	add(sc.found.Packages, notOfAPackage)
	add(sc.found.Sources, notSource)
	groups := map[string][]filetree.Root{}
	for _, r := range roots {
		switch r := sc.lessHidden(r); {
		case sc.isInstalled(r.Path) || sc.isHidden(r.Path):
		case disk.Within(r.Path, sc.root):
			groups[sc.root] = append(groups[sc.root], r)
		default:
			groups[baseOf(r.Path)] = append(groups[baseOf(r.Path)], r)
		}
	}
	for _, base := range slices.Sorted(maps.Keys(groups)) {
		t, err := sc.store.hasher.Read(base, groups[base]...)
		if err != nil {
			return nil, err
		}
		trees = append(trees, t)
	}
	return trees, nil
}

func (c *Code) isInstalled(path string) bool {
	return c.installation != nil && disk.Within(path, c.installation.dir)
}

// baseOf returns the folder from which the name of code outside the workspace is taken.
func baseOf(path string) string {
	const separator = string(filepath.Separator)
	if before, _, ok := strings.Cut(path, separator+"node_modules"+separator); ok {
		return filepath.Join(before, "node_modules")
	}
	return filepath.Dir(path)
}

// noteUses keeps the words that will name a file in the copy, and lists the files that are data.
func (sc *scan) noteUses() {
	copied := func(path string) bool { return !sc.InPlace && sc.Tree != nil && sc.Tree.Has(path) }
	if copied(sc.program) {
		sc.Uses["0"] = disk.Short(sc.root, sc.program)
	}
	for i, u := range sc.uses {
		if copied(u.path) {
			sc.Uses[strconv.Itoa(i)] = disk.Short(sc.root, u.path)
		} else {
			delete(sc.uses, i)
		}
	}
	for _, path := range sc.namedPaths() {
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && !sc.has(path) {
			sc.Data = append(sc.Data, sc.request.Vars.Redact(disk.Short(sc.root, path)))
		}
	}
}

// needs reports whether a path is among what a process with narrowed reads is given.
func (c *Code) needs(path string) bool {
	return slices.ContainsFunc(c.needed, func(needed string) bool { return disk.Within(path, needed) })
}

// has reports whether a file is pinned.
func (c *Code) has(path string) bool {
	return c.isInstalled(path) || slices.ContainsFunc(c.trees(), func(t *Tree) bool { return t.Has(path) })
}

// The beginnings of a path in Summary.Loaded that stand for a folder of this machine.
const (
	fromWorkspace = "./"
	fromPrefix    = "${prefix}/" // the folder above the program's own
	fromHome      = "~/"
)

// An anchor is such a beginning, with its folder.
type anchor struct{ prefix, dir string }

func (c *Code) anchors() []anchor {
	anchors := []anchor{{prefix: fromWorkspace, dir: c.root}}
	if above := filepath.Dir(filepath.Dir(c.argv0)); above != filepath.Dir(above) {
		anchors = append(anchors, anchor{prefix: fromPrefix, dir: disk.Resolve(above)})
	}
	if home, err := os.UserHomeDir(); err == nil {
		anchors = append(anchors, anchor{prefix: fromHome, dir: disk.Resolve(home)})
	}
	return anchors
}

// portable writes a path so that it means the same in a clone, and on a machine that is set up alike.
func (c *Code) portable(path string) string {
	for _, a := range c.anchors() {
		if disk.Within(path, a.dir) {
			return a.prefix + disk.Short(a.dir, path)
		}
	}
	return path
}

// located is the reverse of [Code.portable].
func (c *Code) located(path string) string {
	for _, a := range c.anchors() {
		if rest, ok := strings.CutPrefix(path, a.prefix); ok {
			return filepath.Join(a.dir, rest)
		}
	}
	return path
}

// addLoaded adds the code that the witness was seen to load. What has gone since changes the sum.
func (sc *scan) addLoaded() {
	var modules []string
	for _, written := range sc.Loaded {
		switch path := sc.located(written); {
		case !sc.found.IsFile(path) && !sc.found.IsDir(path):
		case python.PackageOf(path) != "":
			sc.found.AddPackage(path)
			module, _, _ := strings.Cut(filepath.Base(path), ".")
			modules = append(modules, module)
		case node.PackageOf(path) != "":
			node.Follow(&sc.found, path)
		case sc.found.IsFile(path):
			sc.follow(path, "")
		}
	}
	python.Search{Set: &sc.found, Path: sc.imports}.Shadows(modules)
}
