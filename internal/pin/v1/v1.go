// Package v1 is the first rules of pinning: the program, each argument that names a file, and
// what files lists.
//
// It is frozen. It only judges enablements and grants that were signed under these rules, so what
// it hashes must never change. That is why it shares no helper with the present rules, even where
// the two are alike: it has only [filetree], the paths of [disk] and the variables of [launch].
package v1

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Request names the code to read.
type Request struct {
	Spec launch.Process
	Vars *launch.Vars

	// Package is the folder in which the package of an npx command is installed, or "".
	// The program is then node, and all of that folder is code.
	Package string
}

// Code is the files behind a command, as they were when they were read.
type Code struct {
	Tree    *filetree.Tree   // what lies in the workspace, or else the package; nil if nothing does
	Outside []*filetree.Tree // what is hashed where it is installed

	// A digest covers these two, and the sum of Tree.
	Uses        map[string]string // a word of the command, by its index, to the file of Tree that it names
	OutsideSums map[string]string // a word as written, to the sum of what it names outside the workspace

	Argv0     string           // the program, as it was found
	Program   string           // the same, with no links
	Arguments map[int]Argument // the words that name a pinned file
	Seen      []disk.Sighting  // each path that was looked at, there or not
}

// An Argument is a word that names a file.
type Argument struct {
	Flag string // what comes before the path, as in --config=
	Path string // absolute, with no links
}

type scan struct {
	Request
	Code
	hasher *filetree.Hasher
	root   string          // the workspace
	dir    string          // where the command runs
	inside []filetree.Root // what makes up Tree
}

// Scan reads the code of a command. It runs nothing.
func Scan(hasher *filetree.Hasher, r Request) (*Code, error) {
	dir, err := r.Spec.Dir(r.Vars)
	if err != nil {
		return nil, err
	}
	words, err := r.Vars.All(r.Spec.Command)
	if err != nil {
		return nil, err
	}
	sc := &scan{Request: r, hasher: hasher, root: r.Vars.Workspace, dir: dir}
	sc.Code = Code{Uses: map[string]string{}, OutsideSums: map[string]string{}, Arguments: map[int]Argument{}}
	if r.Package != "" {
		err = sc.readPackage()
	} else {
		err = sc.readCommand(words)
	}
	if err != nil {
		return nil, err
	}
	return &sc.Code, nil
}

// readPackage takes no argument for code, unless files lists it.
func (sc *scan) readPackage() (err error) {
	if err := sc.addProgram("node", "node"); err != nil {
		return err
	}
	if err := sc.addFiles(); err != nil {
		return err
	}
	sc.Tree, err = sc.hasher.Folder(sc.Package, nil)
	return err
}

func (sc *scan) readCommand(words []string) (err error) {
	if err := sc.addProgram(sc.Spec.Command[0], words[0]); err != nil {
		return err
	}
	if err := sc.addArguments(words); err != nil {
		return err
	}
	if err := sc.addFiles(); err != nil {
		return err
	}
	if len(sc.inside) > 0 {
		sc.Tree, err = sc.hasher.Read(sc.root, sc.inside...)
		if err != nil {
			return err
		}
		if sc.Tree.Has(sc.Program) {
			sc.Uses["0"] = disk.Short(sc.root, sc.Program)
		}
	}
	for i, a := range sc.Arguments {
		switch {
		case sc.Tree != nil && sc.Tree.Has(a.Path):
			sc.Uses[strconv.Itoa(i)] = disk.Short(sc.root, a.Path)
		case !slices.ContainsFunc(sc.Outside, func(t *filetree.Tree) bool { return t.Has(a.Path) }):
			delete(sc.Arguments, i)
		}
	}
	return nil
}

// addProgram finds a program as the process's own PATH would.
func (sc *scan) addProgram(written, name string) (err error) {
	search := os.Getenv("PATH")
	if own, ok := sc.Spec.Env["PATH"]; ok {
		search, err = sc.Vars.Expand(own)
		if err != nil {
			return err
		}
	}
	var candidates []string
	if strings.ContainsAny(name, "/"+separator) {
		candidates = []string{disk.From(sc.dir, name)}
	} else {
		for _, dir := range filepath.SplitList(search) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
	}
	for _, path := range candidates {
		if found, err := exec.LookPath(path); err == nil {
			sc.Argv0 = found
			sc.Program = sc.resolve(found)
			return sc.add(written, sc.Program)
		}
	}
	err = fmt.Errorf("the program %q is missing, or is not executable", written)
	return hint.Wrap(err, "install it or correct command; a script needs `chmod +x` and a path such as ./scan.sh")
}

// addArguments takes each word that names a regular file for code, unless files says what the code is.
func (sc *scan) addArguments(words []string) error {
	for i := 1; i < len(words); i++ {
		a := Argument{Path: words[i]}
		if flag, value, ok := strings.Cut(words[i], "="); ok && strings.HasPrefix(flag, "-") {
			a = Argument{Flag: flag + "=", Path: value}
		}
		if a.Path == "" || len(a.Path) > 1024 {
			continue
		}
		a.Path = disk.From(sc.dir, a.Path)
		if disk.Within(a.Path, "/dev") || disk.Within(a.Path, "/proc") {
			continue
		}
		a.Path = sc.resolve(a.Path)
		if info, err := os.Stat(a.Path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		sc.Arguments[i] = a
		if sc.Spec.Files != nil {
			continue
		}
		if err := sc.add(sc.Spec.Command[i], a.Path); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scan) addFiles() error {
	for _, written := range sc.Spec.Files {
		path, err := sc.Vars.Expand(written)
		if err != nil {
			return err
		}
		path = sc.resolve(disk.From(sc.root, path))
		if _, err := os.Stat(path); err != nil {
			err := fmt.Errorf("files lists %q, which is missing", written)
			return hint.Wrap(err, "list files and folders that exist; there are no patterns")
		}
		if err := sc.add(written, path); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scan) resolve(path string) string {
	sc.Seen = append(sc.Seen, disk.Sighting{Path: path, Stamp: disk.StampOf(path)})
	return disk.Resolve(path)
}

// add takes in a file or a folder, and with a file of an npm package all that is installed beside it.
func (sc *scan) add(written, path string) error {
	if disk.Within(path, sc.root) && sc.Package == "" {
		whole := sc.root + upToModules(path[len(sc.root):])
		sc.inside = append(sc.inside, filetree.Root{Path: whole, Skip: isBytecode})
		return nil
	}
	whole := installedWith(path)
	t, err := sc.hasher.Read(filepath.Dir(whole), filetree.Root{Path: whole})
	if err != nil {
		return err
	}
	sum := t.Sum + " " + disk.Short(whole, path)
	if len(t.Files) == 1 && whole == path { // python3 is the same code whichever name it links to
		sum = t.Files[0].Sum + " " + t.Files[0].Kind
	}
	sc.OutsideSums[written] = sum
	sc.Outside = append(sc.Outside, t)
	return nil
}

const separator = string(filepath.Separator)

// upToModules returns the outermost node_modules that holds a path, or else the path.
func upToModules(path string) string {
	const modules = separator + "node_modules"
	if before, _, ok := strings.Cut(path, modules+separator); ok {
		return before + modules
	}
	return path
}

// installedWith is upToModules outside the workspace. There a global package, which lies in
// lib/node_modules, holds its own dependencies, and so stands alone.
func installedWith(path string) string {
	modules := upToModules(path)
	if modules == path || filepath.Base(filepath.Dir(modules)) != "lib" {
		return modules
	}
	parts := strings.Split(path[len(modules)+1:], separator)
	switch {
	case len(parts) <= 2:
		return modules
	case strings.HasPrefix(parts[0], "@"):
		return filepath.Join(modules, parts[0], parts[1])
	default:
		return filepath.Join(modules, parts[0])
	}
}

// isBytecode finds the folder that Python makes and remakes by itself.
func isBytecode(path string, _ bool) bool { return filepath.Base(path) == "__pycache__" }
