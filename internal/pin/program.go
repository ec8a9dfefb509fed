package pin

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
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
var otherInterpreter = regexp.MustCompile(`^(ruby|perl|php|lua|luajit|java|dotnet|julia|Rscript|elixir|tclsh|pwsh)[0-9.]*$`)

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
	isInterpreter := python.IsInterpreter(sc.name) || isNode(sc.name) || shell.IsShell(sc.name) || otherInterpreter.MatchString(sc.name)
	if err := sc.addProgram(written, isInterpreter); err != nil {
		return err
	}
	switch {
	case python.IsInterpreter(sc.name):
		return sc.resolvePython()
	case isNode(sc.name):
		return sc.resolveNode()
	case shell.IsShell(sc.name):
		return sc.resolveShell()
	case sc.name == "env":
		sc.plain = false
		return sc.followShell(sc.dir, strings.Join(sc.words, " "), true)
	case isInterpreter && sc.addCodeArguments() == 0 && sc.request.Spec.Files == nil && len(sc.words) > 1 && !slices.Contains(sc.words, "-e"):
		return unpinnable(fmt.Errorf("%s is given no file of code", sc.name), listInFiles)
	}
	sc.addCodeArguments()
	return nil
}

func (sc *scan) addProgram(written string, isInterpreter bool) error {
	interpreter := gather.Shebang(sc.program)
	if name := gather.ProgramName(interpreter); sc.head != nil && isNode(name) { // a package is no more than half of what runs
		path, err := sc.find(name, interpreter)
		if err != nil {
			return err
		}
		sc.interpreters = append(sc.interpreters, disk.Resolve(path))
		if err := sc.addInstalledProgram(name, path); err != nil {
			return err
		}
	}
	switch {
	case sc.isInstalled(sc.program):
		return nil
	case node.PackageOf(sc.program) != "":
		sc.plain = false
		node.Follow(&sc.found, sc.program)
		return nil
	case !disk.Within(sc.program, sc.root):
		if err := sc.addInstalledProgram(written, sc.program); err != nil {
			return err
		}
		if isInterpreter || interpreter == "" || shell.IsShell(gather.ProgramName(interpreter)) && !sc.request.Server {
			return nil
		}
	case interpreter == "" || isInterpreter:
		sc.found.AddFile(sc.program)
		sc.found.Rooted = sc.found.Rooted || sc.request.Writes || isInterpreter // a binary can ask where it lies
		return nil
	}
	return sc.followScript(sc.program, gather.ProgramName(interpreter))
}

// addInstalledProgram hashes a program where it is. python3 is the same code whichever name it links to.
func (sc *scan) addInstalledProgram(written, path string) error {
	sc.found.See(path)
	path = disk.Resolve(path)
	t, err := sc.store.hasher.Read(filepath.Dir(path), filetree.Root{Path: path})
	if err != nil {
		return err
	}
	sc.Summary.Outside[written] = t.Files[0].Sum + " " + t.Files[0].Kind
	sc.Outside, sc.needed = append(sc.Outside, t), append(sc.needed, path)
	return nil
}

// follow adds a file of code with what it can be seen to load. interpreter may be "".
func (sc *scan) follow(file, interpreter string) {
	switch extension := filepath.Ext(file); {
	case python.IsInterpreter(interpreter) || interpreter == "" && extension == ".py":
		sc.plain = false
		sc.searchPython(filepath.Dir(disk.Resolve(file))).Follow(file)
	case isNode(interpreter) || interpreter == "" && slices.Contains([]string{".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"}, extension):
		sc.plain = false
		node.Follow(&sc.found, file)
	default:
		sc.found.AddFile(file)
	}
}

// followScript is follow for a script that may be a shell's.
func (sc *scan) followScript(file, interpreter string) error {
	if !shell.IsShell(interpreter) {
		sc.follow(file, interpreter)
		sc.found.Rooted = sc.found.Rooted || sc.request.Writes && otherInterpreter.MatchString(interpreter) // nothing says that it does not
		return nil
	}
	file, isNew := sc.found.AddFile(file)
	if !isNew {
		return nil
	}
	text := sc.found.Read(file)
	// A script that only reads, and whose files are listed, finds them all in the copy.
	sc.found.Rooted = sc.found.Rooted || shell.Rooted(text) && (sc.request.Writes || sc.request.Spec.Files == nil)
	return sc.followShell(filepath.Dir(file), text, false)
}

// entry takes a word for the script that an interpreter runs.
func (sc *scan) entry(i int) (string, error) {
	path := disk.From(sc.dir, sc.words[i])
	if !sc.found.IsFile(path) {
		return "", fmt.Errorf("%s is given %q, which is not a file", sc.name, sc.request.Vars.Redact(sc.words[i]))
	}
	sc.uses[i] = use{path: disk.Resolve(path)}
	sc.plain = sc.plain && len(sc.words) == 2
	return path, nil
}

// searchPython returns a search whose path begins with a folder.
func (sc *scan) searchPython(first string) python.Search {
	if sc.imports == nil {
		sc.imports = []string{first}
		for _, dir := range filepath.SplitList(sc.getenv("PYTHONPATH")) {
			sc.imports, sc.found.Rooted = append(sc.imports, disk.From(sc.dir, dir)), true
		}
	}
	return python.Search{Set: &sc.found, Path: sc.imports}
}

func (sc *scan) resolvePython() error {
	sc.plain = false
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

var remoteImport = regexp.MustCompile(`["'](npm|jsr|https?):[^"'\s]+["']`)

func (sc *scan) resolveNode() error {
	sc.plain = false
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
		script, sc.found.Rooted = node.Resolve(&sc.found, disk.From(sc.dir, words[a.Entry])), true
	}
	if script == "" && sc.request.Spec.Files == nil {
		return unpinnable(err, listInFiles)
	} else if script == "" {
		return nil
	}
	node.Follow(&sc.found, script)
	if sc.name == "deno" && slices.ContainsFunc(sc.found.Files, func(file string) bool { return remoteImport.MatchString(sc.found.Read(file)) }) {
		return unpinnable(errors.New("deno fetches some of it"), "bundle it into one file, and run that")
	}
	return nil
}

func (sc *scan) resolveShell() error {
	a := shell.Parse(sc.words)
	if a.Entry == 0 {
		sc.plain = false
		return sc.followShell(sc.dir, a.Inline, true)
	}
	script, err := sc.entry(a.Entry)
	if err != nil {
		return unpinnable(err, "correct command")
	}
	return sc.followScript(script, sc.name)
}

// followShell adds the programs and scripts that a shell's text runs. beside is the folder
// of its file. inline says that the text is the command itself.
func (sc *scan) followShell(beside, text string, inline bool) error {
	dirs := []string{sc.dir, beside}
	commands := shell.Commands(text)
	for i, c := range commands {
		name := gather.ProgramName(c.Words[0])
		if name == "cd" && len(c.Words) > 1 {
			dirs = append(dirs, disk.From(dirs[len(dirs)-1], c.Words[1]), disk.From(sc.dir, c.Words[1]))
			continue
		}
		// What a server hands over to is the server. For a script, it is one more program that it calls.
		takesOver := sc.request.Server && (c.Exec || i == len(commands)-1) || inline && i == len(commands)-1
		if takesOver && sc.request.Spec.Files == nil && isLauncher(c.Words) {
			return sc.refuseLauncher(c.Words, "a shell runs "+name)
		}
		if path, err := sc.find(name, c.Words[0]); err == nil && takesOver && sc.request.Server && (inline || c.Exec) && !disk.Within(disk.Resolve(path), sc.root) {
			sc.plain = false
			if err := sc.addInstalledProgram(name, path); err != nil {
				return err
			}
		}
		word, interpreter := called(c.Words)
		for _, dir := range dirs {
			if err := sc.followCalled(disk.From(dir, word), interpreter, takesOver); word != "" && err != nil {
				return err
			}
		}
	}
	return nil
}

// called returns the word of a simple command that may name a file of code, and that file's interpreter if the command says.
func called(words []string) (word, interpreter string) {
	name := gather.ProgramName(words[0])
	switch {
	case words[0] == "." || name == "source":
		return words[min(1, len(words)-1)], "sh"
	case python.IsInterpreter(name):
		return words[python.Parse(words).Entry], name
	case isNode(name):
		return words[node.Parse(words).Entry], name
	case shell.IsShell(name):
		return words[shell.Parse(words).Entry], name
	case otherInterpreter.MatchString(name) || name == "awk":
		if i := slices.IndexFunc(words[1:], gather.NamedLikeCode); i >= 0 {
			return words[i+1], name
		}
	case strings.Contains(words[0], "/"):
		return words[0], ""
	}
	return "", ""
}

// followCalled adds a file that a shell runs, if it is the workspace's or is what the shell hands over to.
func (sc *scan) followCalled(path, interpreter string, takesOver bool) error {
	if !disk.Within(path, sc.root) && !takesOver || !sc.found.IsFile(path) || interpreter == "" && !gather.IsCode(path) {
		return nil
	}
	if real := disk.Resolve(path); real == sc.program || !disk.Within(real, sc.root) && gather.Shebang(real) == "" && !gather.NamedLikeCode(real) {
		return nil
	}
	sc.plain = false
	sc.found.Rooted = sc.found.Rooted || sc.request.Spec.Files == nil // the shell will not be sent to a copy of it
	if interpreter == "" && gather.Shebang(path) != "" {
		interpreter = gather.ProgramName(gather.Shebang(path))
	}
	return sc.followScript(path, interpreter)
}

// addCodeArguments adds each argument that names a file of code, and returns how many do.
// Every other argument is data, which is neither pinned nor redirected.
func (sc *scan) addCodeArguments() (count int) {
	for i := 1; i < len(sc.words); i++ {
		u, ok := sc.asPath(sc.words[i])
		if before, _, hasObject := strings.Cut(u.path, ".py:"); hasObject { // as in `mcp run server.py:app`
			u.path, sc.found.Rooted = before+".py", true
		}
		isProgram := sc.words[i-1] == "-f" && slices.Contains([]string{"awk", "gawk", "mawk", "sed", "jq"}, sc.name)
		if !ok || !isProgram && !gather.IsCode(u.path) || !sc.found.IsFile(u.path) {
			sc.plain = false // by the first rules, a file of that name would be code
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
		sc.found.Rooted = sc.found.Rooted || sc.request.Writes // it may be a file to work on
	}
	return count
}
