package pin

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/filetree"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	"github.com/toolgrade/toolgrade/internal/pin/shell"
)

func isNode(name string) bool {
	return slices.Contains([]string{"node", "nodejs", "tsx", "ts-node", "bun", "deno"}, name)
}

// otherInterpreter matches the interpreters that have no resolver. Only their script is found.
var otherInterpreter = lazy.Regexp(
	`^(ruby|perl|php|lua|luajit|java|dotnet|julia|Rscript|elixir|tclsh|pwsh)[0-9.]*$`)

func isInterpreter(name string) bool {
	return python.IsInterpreter(name) || isNode(name) || shell.IsShell(name) || otherInterpreter.MatchString(name)
}

// resolveProgram pins the program, and finds the code among its arguments.
func (sc *scan) resolveProgram() (err error) {
	written := sc.request.Spec.Command[0]
	if sc.head != nil {
		written = filepath.Base(sc.words[0])
	}
	sc.argv0, err = sc.find(written, sc.words[0])
	if err != nil {
		return err
	}
	sc.found.See(sc.argv0)
	sc.program = disk.Resolve(sc.argv0)
	sc.locateHidden()

	if err := sc.addProgram(written); err != nil {
		return err
	}
	switch {
	case python.IsInterpreter(sc.name):
		return sc.resolvePython()
	case isNode(sc.name):
		return sc.resolveNode()
	case shell.IsShell(sc.name):
		return sc.resolveShell()
	case sc.name == "env" && sc.Rules == secondRules:
		return sc.followShell("", strings.Join(sc.words, " "))
	case sc.name == "env":
		return sc.followWrapped()
	}
	count := sc.addCodeArguments()
	// An interpreter that is given no file, and no text after -e, takes its code from somewhere unseen.
	unseen := count == 0 && len(sc.words) > 1 && !slices.Contains(sc.words, "-e")
	if isInterpreter(sc.name) && unseen && sc.request.Spec.Files == nil {
		return unpinnable(fmt.Errorf("%s is given no file of code", sc.name), listInFiles)
	}
	// The arguments of a package, or of a launcher whose code is listed, are its own affair.
	if sc.Rules == secondRules || sc.head != nil || isUnresolved(sc.words) {
		return nil
	}
	return sc.followWrapped()
}

// addProgram pins the program itself and, if it is a script, what it can be seen to load.
func (sc *scan) addProgram(written string) error {
	interpreter := gather.Shebang(sc.program)
	// A package is no more than half of what runs, so its interpreter is pinned too.
	if name := gather.ProgramName(interpreter); sc.head != nil && isNode(name) {
		path, err := sc.find(name, interpreter)
		if err != nil {
			return err
		}
		sc.interpreters = append(sc.interpreters, disk.Resolve(path))
		sc.addInstalledProgram(name, path)
	}
	switch {
	case sc.isInstalled(sc.program):
		return nil
	case node.PackageOf(sc.program) != "":
		node.Follow(&sc.found, sc.program)
		return nil
	case !disk.Within(sc.program, sc.root):
		sc.addInstalledProgram(written, sc.program)
		// An installed shell script that a script tool runs is one of the system's programs.
		isSystems := shell.IsShell(gather.ProgramName(interpreter)) && !sc.request.Server
		if isInterpreter(sc.name) || interpreter == "" || isSystems {
			return nil
		}
	case interpreter == "" || isInterpreter(sc.name):
		sc.found.AddFile(sc.program)
		if sc.request.Writes || isInterpreter(sc.name) { // a binary can ask where it lies
			sc.found.Rooted = true
		}
		return nil
	}
	return sc.followScript(sc.program, gather.ProgramName(interpreter))
}

// An installedProgram is a program that is hashed where it is, and by its bytes alone: python3
// is the same code whichever name it links to.
type installedProgram struct {
	written string // its key in Summary.Outside
	path    string // with no links
}

func (sc *scan) addInstalledProgram(written, path string) {
	sc.found.See(path)
	path = disk.Resolve(path)
	sc.programs = append(sc.programs, installedProgram{written: written, path: path})
	sc.needed = append(sc.needed, path)
}

// hashPrograms reads the installed programs that were added since it was last called.
func (sc *scan) hashPrograms() error {
	for _, p := range sc.programs {
		t, err := sc.store.hasher.Read(filepath.Dir(p.path), filetree.Root{Path: p.path})
		if err != nil {
			return err
		}
		if len(t.Files) != 1 {
			return fmt.Errorf("the program %q was replaced while it was being read", p.written)
		}
		sc.Summary.Outside[p.written] = t.Files[0].Sum + " " + t.Files[0].Kind
		sc.Outside = append(sc.Outside, t)
	}
	sc.programs = nil
	return nil
}

var nodeExtensions = strings.Fields(".js .mjs .cjs .jsx .ts .mts .cts .tsx")

// follow adds a file of code with what it can be seen to load. interpreter may be "".
func (sc *scan) follow(file, interpreter string) {
	switch extension := filepath.Ext(file); {
	case python.IsInterpreter(interpreter), interpreter == "" && extension == ".py":
		sc.searchPython(filepath.Dir(disk.Resolve(file))).Follow(file)
	case isNode(interpreter), interpreter == "" && slices.Contains(nodeExtensions, extension):
		node.Follow(&sc.found, file)
	default:
		sc.found.AddFile(file)
	}
}

// followScript is follow for a script that may be a shell's.
func (sc *scan) followScript(file, interpreter string) error {
	if !shell.IsShell(interpreter) {
		sc.follow(file, interpreter)
		// No resolver reads such a script, so nothing says that it keeps no data beside itself.
		if sc.request.Writes && otherInterpreter.MatchString(interpreter) {
			sc.found.Rooted = true
		}
		return nil
	}
	file, isNew := sc.found.AddFile(file)
	if !isNew {
		return nil
	}
	return sc.followShell(file, sc.readScript(file))
}

// readScript returns the text of a shell's script, and notes whether it can run from a copy.
func (sc *scan) readScript(file string) string {
	text := sc.found.Read(file)
	// A script that only reads, and whose files are listed, finds them all in the copy.
	copySuffices := !sc.request.Writes && sc.request.Spec.Files != nil
	if shell.Rooted(text) && !copySuffices {
		sc.found.Rooted = true
	}
	return text
}

// entry takes a word for the script that an interpreter runs.
func (sc *scan) entry(i int) (string, error) {
	path := disk.From(sc.dir, sc.words[i])
	if !sc.found.IsFile(path) {
		return "", fmt.Errorf("%s is given %q, which is not a file", sc.name, sc.request.Vars.Redact(sc.words[i]))
	}
	sc.uses[i] = use{path: disk.Resolve(path)}
	return path, nil
}

// searchPython returns a search whose path begins with a folder.
func (sc *scan) searchPython(first string) python.Search {
	if sc.imports == nil {
		sc.imports = []string{first}
		for _, dir := range filepath.SplitList(sc.getenv("PYTHONPATH")) {
			sc.imports = append(sc.imports, disk.From(sc.dir, dir))
			sc.found.Rooted = true
		}
	}
	return python.Search{Set: &sc.found, Path: sc.imports}
}

func (sc *scan) resolvePython() error {
	switch a := python.Parse(sc.words); {
	case a.Module != "":
		search := sc.searchPython(sc.dir)
		if !search.Import(a.Module+".__main__") && !search.Import(a.Module) && sc.installation == nil {
			sc.unfound = a.Module
		}
		sc.found.Rooted = true // Python looks for it in the folder that it runs in
	case a.Entry == 0:
		sc.searchPython(sc.dir).FollowText(sc.dir, a.Inline)
		sc.found.Rooted = true
	case sc.found.IsDir(disk.From(sc.dir, sc.words[a.Entry])):
		sc.searchPython(disk.From(sc.dir, sc.words[a.Entry])).Import("__main__")
		sc.found.Rooted = true
	default:
		script, err := sc.entry(a.Entry)
		if err != nil {
			return unpinnable(err, "correct command")
		}
		sc.follow(script, sc.name)
	}
	return nil
}

var remoteImport = lazy.Regexp(`["'](npm|jsr|https?):[^"'\s]+["']`)

func (sc *scan) resolveNode() error {
	words := slices.Clone(sc.words)
	if sc.name != "node" && len(words) > 2 && slices.Contains([]string{"run", "watch"}, words[1]) {
		words[1] = "--" + words[1] // it says nothing of the code
	}
	a := node.Parse(words)
	preload := node.Parse(strings.Fields("node " + sc.getenv("NODE_OPTIONS"))).Preload
	for _, module := range append(preload, a.Preload...) {
		node.Import(&sc.found, sc.dir, module)
		sc.found.Rooted = true
	}
	if a.Entry == 0 {
		node.FollowText(&sc.found, sc.dir, a.Inline)
		sc.found.Rooted = true
		return nil
	}
	script, err := sc.entry(a.Entry)
	if err != nil { // node adds an extension, or finds a folder's main file
		script = node.Resolve(&sc.found, disk.From(sc.dir, words[a.Entry]))
		sc.found.Rooted = true
	}
	if script == "" && sc.request.Spec.Files == nil {
		return unpinnable(err, listInFiles)
	}
	if script == "" {
		return nil
	}
	node.Follow(&sc.found, script)
	fetches := func(file string) bool { return remoteImport.MatchString(sc.found.Read(file)) }
	if sc.name == "deno" && slices.ContainsFunc(sc.found.Files, fetches) {
		return unpinnable(errors.New("deno fetches some of it"), "bundle it into one file, and run that")
	}
	return nil
}

func (sc *scan) resolveShell() error {
	a := shell.Parse(sc.words)
	if a.Entry == 0 {
		return sc.followShell("", a.Inline)
	}
	script, err := sc.entry(a.Entry)
	if err != nil {
		return unpinnable(err, "correct command")
	}
	return sc.followScript(script, sc.name)
}

// followShell adds the programs and scripts that a shell's text runs. file is "" where the text is in the command.
func (sc *scan) followShell(file, text string) error {
	switch {
	case sc.Rules != secondRules:
		return sc.findHelpers(func(h *helpers) error { return h.script(file, text) })
	case file == "":
		return sc.followSecond(sc.dir, text, true)
	}
	return sc.followSecond(filepath.Dir(file), text, false)
}

// addSuccessor pins the installed program that a server's shell hands over to. One that lies in
// the workspace is pinned as a helper.
func (sc *scan) addSuccessor(name, word string) {
	path, err := sc.find(name, word)
	if err != nil || disk.Within(disk.Resolve(path), sc.root) {
		return // a word that names no program may be one of the shell's own commands
	}
	sc.addInstalledProgram(name, path)
}

// addCodeArguments adds each argument that names a file of code, and returns how many do.
// Every other argument is data, which is neither pinned nor redirected.
func (sc *scan) addCodeArguments() (count int) {
	for i := 1; i < len(sc.words); i++ {
		u, isCode := sc.codeArgument(i)
		if !isCode {
			continue
		}
		count++
		u.path = disk.Resolve(u.path)
		if sc.request.Spec.Files == nil && sc.request.Server {
			sc.follow(u.path, "")
		} else if sc.request.Spec.Files == nil {
			sc.found.AddFile(u.path)
		}
		sc.uses[i] = u
		if sc.request.Writes { // it may be a file to work on
			sc.found.Rooted = true
		}
	}
	return count
}

// codeArgument reports whether a word of the command names a file of code.
func (sc *scan) codeArgument(i int) (use, bool) {
	u, ok := sc.asPath(sc.words[i])
	if before, _, hasObject := strings.Cut(u.path, ".py:"); hasObject { // as in `mcp run server.py:app`
		u.path = before + ".py"
		sc.found.Rooted = true
	}
	isProgram := sc.words[i-1] == "-f" && slices.Contains(takeProgramFile, sc.name)
	isCode := ok && (isProgram || gather.IsCode(u.path))
	return u, isCode && sc.found.IsFile(u.path)
}
