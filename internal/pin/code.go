package pin

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/known"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Tree is a set of files that was hashed.
type Tree = filetree.Tree

// presentRules is the Rules of a Summary that this package made.
const presentRules = 3

// A Summary is what a digest covers of some code. A new member must be left out when it is empty.
type Summary struct {
	// Tree is the sum of the files in the workspace.
	Tree string `json:"tree,omitzero"`
	// Uses maps a word of the command, by its index, to the copied file that it names.
	Uses map[string]string `json:"uses,omitempty"`
	// Outside maps a word, as it is written, to the sum of what it names outside the workspace.
	Outside map[string]string `json:"outside,omitempty"`
	// Package is what a launcher would run, if an adoption has installed that.
	Package *Package `json:"package,omitzero"`

	Rules     int          `json:"rules,omitzero"`      // 0 for the first rules
	InPlace   bool         `json:"in_place,omitzero"`   // it runs where it lies, and not from a copy
	AsWritten bool         `json:"as_written,omitzero"` // its code was not found, so this is only what it names
	Installed string       `json:"installed,omitzero"`  // the sum of the package's code, as it now is
	Loaded    []string     `json:"loaded,omitempty"`    // code that no resolver found, and that the witness loaded
	Known     *known.Facts `json:"known,omitzero"`      // what the table of well-known servers supplied

	// Hidden has the files that would be a confined script's code, had the sandbox not hidden them from it
	// when it was adopted. They are in no sum, so they must stay hidden: see [Code.HiddenFiles].
	Hidden []string `json:"hidden,omitempty"`
}

// A Package is what a launcher's command came to when it was installed.
type Package struct {
	Name     string `json:"name"`
	Version  string `json:"version"`
	Bin      string `json:"bin"`               // the program to run, from the tree's base
	Tree     string `json:"tree"`              // the sum of all its files at installation
	Source   string `json:"source,omitzero"`   // the sum of the files on this machine that it was made from
	Settings string `json:"settings,omitzero"` // the sum of the project's settings that steered its installer
	Scripts  bool   `json:"scripts,omitzero"`  // its install scripts were run
}

// A Request names the code to find.
type Request struct {
	Project string
	Spec    launch.Process
	Vars    *launch.Vars
	Server  bool // it is a server's, and not a script's
	Writes  bool // it may run unconfined, as every server does

	// Unshown says that no one has seen the command. An installer then runs only if it can be kept
	// from running any code of the workspace's or of a package's; see [ErrNeedsConsent].
	Unshown bool

	// Shared says that a client also starts the command by itself. A package that
	// keeps data inside itself is then not adopted; see [DataError].
	Shared bool

	// Version, unless it is "", is the one that [Code.Newer] has found and a person has chosen. It
	// takes the place of the one that is installed, even if that is signed.
	Version string

	NoInstall bool // no installer may run for it, since one runs unconfined and with the network
}

// Code is the files behind a command, as they were when they were read.
type Code struct {
	Summary
	Tree    *Tree   // what lies in the workspace, or for the first rules a package; nil if nothing does
	Outside []*Tree // what is hashed where it is installed

	// Data are the files that the command names, and that are not code.
	Data []string
	// Unpinned says why the rules that were asked for found no code, so that this is only the command as it is written.
	Unpinned error

	request   Request
	root, dir string   // the workspace, and where it runs
	program   string   // with no links
	argv0     string   // as found, which tells some programs where they are installed
	head      []string // what takes the place of a launcher's words
	replaced  int      // how many words those are
	path      []string // folders that go before PATH
	env       []string // what the launcher would have set

	// startsAsWritten says that the summary has no bearing on how it starts.
	startsAsWritten bool

	uses         map[int]use // the words that name a copied file
	found        gather.Set
	needed       []string // what a process with narrowed reads must be able to read
	interpreters []string // of a package's program
	installation *installation
	missed       *order          // the installation that a scan lacked
	own          []disk.Sighting // its files that are in no installed package
	origins      []*Tree         // what the installation was made from
	overlooked   []string        // the helpers that its earlier rules do not pin
	hidden       []string        // the paths of Summary.Hidden on this machine
	unfound      string          // the module whose code is known only if the witness is seen to load it
}

// A use is a word of the command that names a file.
type use struct {
	flag      string // what comes before the path, as in --config=
	path      string
	maybeData bool // a process that may write gets the real file, since a write to the copy would be lost
}

// newCode returns code of which nothing is found yet, and the command's expanded words.
func newCode(r Request) (c *Code, words []string, err error) {
	c = &Code{
		Summary: Summary{Uses: map[string]string{}, Outside: map[string]string{}},
		request: r,
		root:    r.Vars.Workspace,
		uses:    map[int]use{},
	}
	if r.Spec.Cwd != "" {
		c.found.See(disk.From(c.root, r.Spec.Cwd))
	}
	c.dir, err = r.Spec.Dir(r.Vars)
	if err != nil {
		return nil, nil, err
	}
	words, err = r.Vars.All(r.Spec.Command)
	if err != nil {
		return nil, nil, err
	}
	// PATH chooses the program, so it may not pass for empty as other variables do.
	if _, err := r.Vars.Expand(r.Spec.Env["PATH"]); err != nil {
		return nil, nil, err
	}
	return c, words, nil
}

// getenv returns a variable of the entry's env. One that can't be expanded fails the start.
func (c *Code) getenv(name string) string {
	value, _ := c.request.Vars.Expand(c.request.Spec.Env[name])
	return value
}

// find returns the path of a program, as the process's own PATH would find it.
func (c *Code) find(written, name string) (string, error) {
	candidates := []string{disk.From(c.dir, name)}
	if !strings.ContainsAny(name, "/"+string(filepath.Separator)) {
		search := os.Getenv("PATH")
		if _, own := c.request.Spec.Env["PATH"]; own {
			search = c.getenv("PATH")
		}
		candidates = nil
		for _, dir := range append(slices.Clone(c.path), filepath.SplitList(search)...) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
	}
	for _, path := range candidates {
		if found, err := exec.LookPath(path); err == nil {
			return found, nil
		}
	}
	err := fmt.Errorf("the program %q is missing, or is not executable", written)
	return "", hint.Wrap(err, "install it or correct command; a script needs `chmod +x` and a path such as ./scan.sh")
}

// Fresh reports whether no stat has changed since the code was read.
func (c *Code) Fresh() bool {
	if c.Unpinned != nil { // each scan is another chance to install its package
		return false
	}
	for path, stamp := range c.found.Seen {
		if !stamp.Holds(path) {
			return false
		}
	}
	return !slices.ContainsFunc(append(c.trees(), c.origins...), func(t *Tree) bool { return !t.Fresh() })
}

func (c *Code) trees() []*Tree {
	trees := slices.Clone(c.Outside)
	if c.Tree != nil {
		trees = append(trees, c.Tree)
	}
	if c.installation != nil {
		trees = append(trees, c.installation.tree)
	}
	return trees
}

// Edited returns a file of the code that has been written or replaced since it was hashed,
// even if its bytes are back, or "". Code that runs in place is asked this once it has been
// loaded, since no copy stands between an edit and the process.
func (c *Code) Edited() string {
	for _, t := range c.trees() {
		if path := t.Edited(); path != "" {
			return disk.Short(c.root, path)
		}
	}
	return ""
}

// OwnEdited is [Code.Edited] for the files that are in no installed package, which are few
// enough to ask about at every call.
func (c *Code) OwnEdited() bool {
	return slices.ContainsFunc(c.own, func(s disk.Sighting) bool { return !s.Stamp.Holds(s.Path) })
}

// Installation returns the folder of the package in the state folder and how many files of code it has, or "".
func (c *Code) Installation() (dir string, files int) {
	if c.installation == nil {
		return "", 0
	}
	return c.installation.dir, len(c.installation.tree.Files)
}

// A Place is where code is to run.
type Place struct {
	Workspace string // the real one, or a witness's copy of it
	Copy      *Tree  // the copy in the store, or nil to run the source
	Scratch   string
	Writes    bool // the process is able to write
}

// A Start is how to start some code.
type Start struct {
	Path string
	Args []string
	Dir  string
	Env  []string
	Own  []string // the folders of the state folder that hold its code
}

// Start completes a command's expanded words and environment.
func (c *Code) Start(words, env []string, at Place) Start {
	moved := func(path string) string { // into the witness's workspace
		if !disk.Within(path, c.root) {
			return path
		}
		return filepath.Join(at.Workspace, disk.Short(c.root, path))
	}
	copied := func(path string) string {
		if at.Copy != nil && c.Tree.Has(path) {
			return filepath.Join(at.Copy.Base, disk.Short(c.Tree.Base, path))
		}
		return path
	}
	s := Start{
		Path: copied(c.program),
		Args: slices.Clone(words),
		Dir:  moved(c.dir),
		Env:  slices.Concat(c.env, env),
	}
	for i, u := range c.uses {
		keepsReal := at.Writes && u.maybeData
		if at.Copy != nil && !keepsReal {
			s.Args[i] = u.flag + copied(u.path)
		}
	}
	if c.head != nil {
		s.Args = slices.Replace(s.Args, 0, c.replaced, c.head...)
		for i, word := range c.head {
			s.Args[i] = moved(word)
		}
	}
	switch {
	case c.InPlace && !c.startsAsWritten:
		s.Path = moved(c.argv0)
		s.Args[0] = s.Path
	case s.Path != c.program:
		s.Args[0] = s.Path
	default:
		s.Args[0] = c.argv0
	}
	for _, dir := range slices.Backward(c.path) {
		s.Env = prepend(s.Env, "PATH", moved(dir), string(filepath.ListSeparator))
	}
	if c.mayRunBytecode(words) {
		s.Env = append(s.Env, "PYTHONPYCACHEPREFIX="+at.Scratch)
	}
	if c.head == nil && isLauncher(words) {
		s.Env = append(launcherSettings(), s.Env...)
	}
	if at.Copy != nil {
		s.Own = append(s.Own, at.Copy.Base)
	}
	if c.installation != nil {
		s.Own = append(s.Own, c.installation.dir)
	}
	return s
}

// mayRunBytecode reports whether bytecode, which is not pinned, could take the place of a pinned source.
func (c *Code) mayRunBytecode(words []string) bool {
	if c.startsAsWritten {
		return c.importsListed(words)
	}
	if c.Rules == firstRules {
		return c.importsFromSource()
	}
	for _, t := range c.trees() {
		fromCopy := t == c.Tree && !c.InPlace && !c.importsFromSource()
		if fromCopy {
			continue
		}
		for _, f := range t.Files {
			path := disk.From(t.Base, f.Path)
			if python.HasBytecode(path) && python.PackageOf(path) == "" {
				return true
			}
		}
	}
	return false
}

// importsFromSource reports whether Python may load pinned files from the workspace, as with
// -m or from a shell script, since no word of the command leads it to the copy.
func (c *Code) importsFromSource() bool {
	if c.Tree == nil || c.Package != nil {
		return false
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(c.Uses)), isPython) {
		return false
	}
	return slices.ContainsFunc(c.Tree.Files, func(f filetree.File) bool { return isPython(f.Path) })
}

func isPython(path string) bool { return strings.HasSuffix(path, ".py") }

// prepend puts an item before the value that a variable has in env.
func prepend(env []string, name, item, separator string) []string {
	for _, assignment := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(assignment, name+"="); ok && value != "" {
			item += separator + value
			break
		}
	}
	return append(env, name+"="+item)
}

// Programs returns the program that starts, and then any interpreter of a package's.
func (c *Code) Programs() []string { return append([]string{c.program}, c.interpreters...) }

// Libraries returns where those keep their own code, whether or not anything is there.
func (c *Code) Libraries() (list []string) {
	for _, program := range append([]string{c.program, c.argv0}, c.interpreters...) {
		bin := filepath.Dir(program)
		inTree := c.Tree != nil && c.Tree.Has(program)
		if filepath.Base(bin) == "bin" && !inTree { // an interpreter's own library
			list = append(list, filepath.Join(filepath.Dir(bin), "lib"))
		}
		if c.Rules == firstRules || c.startsAsWritten {
			break
		}
		list = append(list, filepath.Join(filepath.Dir(filepath.Dir(program)), "pyvenv.cfg"))
	}
	return list
}

// Files returns each file that was hashed, but for those of installed packages.
func (c *Code) Files() (list []string) {
	for _, file := range c.own {
		list = append(list, file.Path)
	}
	return list
}

// Readable returns what else a confined process needs of the code. What only the witness
// showed is not among it: that was readable then, and a process could name any file as loaded.
func (c *Code) Readable(copied bool) (list []string) {
	for _, path := range c.needed {
		if !copied || !disk.Within(path, c.Tree.Base) {
			list = append(list, path)
		}
	}
	return list
}
