package pin

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	"github.com/toolgrade/toolgrade/internal/pin/shell"
)

// This file goes from a word of a shell's command to the files of code that it may name.

// evidence is what a file must show to be taken for code. The less sure it is that a word is
// run, the more is asked of the file, so that a script's data does not become its code.
type evidence int

const (
	ifExecutable evidence = iota // it is an argument, which a program could run only if it is one itself
	ifLikeCode                   // it may be given to an interpreter
	always                       // it is run, whatever it looks like
)

func surely(as role) evidence {
	if as.isGuess {
		return ifLikeCode
	}
	return always
}

func (need evidence) isMetBy(file string) bool {
	info, err := os.Stat(file)
	if err != nil {
		return false
	}
	isExecutable := info.Mode()&0o111 != 0 || runtime.GOOS == "windows"
	// A shell runs an executable file that has no #! line, too.
	likeCode := gather.IsCode(file) || (isExecutable && filepath.Ext(file) == "")
	switch need {
	case ifExecutable:
		return isExecutable && likeCode
	case ifLikeCode:
		return likeCode
	}
	return true
}

// A candidate is a path that a word may name.
type candidate struct {
	path     string
	climbs   bool // the word itself leads out of its folder, with ..
	computed bool // the script works out its folder, as a rule from where it lies itself
}

// files adds the code that a word may name. interpreter is "" for a word that would be run as a program.
func (h *helpers) files(w shell.Word, interpreter string, need evidence, as role) error {
	w = h.spellings(w, interpreter == "", need)
	names := map[string]bool{}
	for _, value := range w {
		names[path.Base(value)] = true
		if len(names) > 1 || strings.Contains(path.Base(value), shell.Unknown) {
			need = min(need, ifLikeCode) // not each of them is run
		}
	}
	for _, c := range h.paths(w) {
		// Anything else is one of the system's, or of the user's own.
		if !disk.Within(c.path, h.root) && !c.climbs && !as.takesOver {
			continue
		}
		if gather.NamedLikeData(c.path) || !h.found.IsFile(c.path) || !need.isMetBy(c.path) {
			continue
		}
		if err := h.add(c, interpreter, as); err != nil {
			return err
		}
	}
	return nil
}

// spellings returns the paths that a word's values stand for. A bare name is also looked for on
// the PATH that the script or its entry sets, and a program's is looked for only there.
func (h *helpers) spellings(w shell.Word, isProgram bool, need evidence) (paths shell.Word) {
	for _, value := range w {
		if option, rest, joined := strings.Cut(value, "="); joined && !strings.Contains(option, "/") {
			value = rest
		}
		saysNothing := strings.Trim(value, shell.Unknown+"/.*") == ""
		hasFolder := strings.Contains(value, "/")
		switch {
		case len(value) > 1024 || strings.Contains(value, "\n"):
			continue
		case saysNothing && (need != always || !hasFolder):
			continue
		case hasFolder:
			paths = append(paths, value)
			continue
		case !isProgram:
			paths = append(paths, value)
		}
		for _, search := range h.scope.Get("PATH") {
			for dir := range strings.SplitSeq(search, ":") {
				isSystems := filepath.IsAbs(dir) && !disk.Within(dir, h.root)
				// The last part is the PATH that was there before. Any other unknown one is a folder of the script's.
				inherited := dir == shell.Unknown && !strings.HasPrefix(search, shell.Unknown+":")
				if dir != "" && !isSystems && !inherited {
					paths = append(paths, dir+"/"+value)
				}
			}
		}
	}
	return paths
}

// paths returns what a word's values name from each folder. A folder that the script computes, as
// in "$DIR/x", may be any of those or one above it. Any other unknown part may be any name.
func (h *helpers) paths(w shell.Word) (found []candidate) {
	seen := map[candidate]bool{}
	for _, value := range w {
		dirs := h.dirs
		rest, computed := strings.CutPrefix(value, shell.Unknown+"/")
		if computed {
			value = "./" + rest
			dirs = h.withParents()
		} else if value == shell.Unknown {
			continue
		}
		if filepath.IsAbs(value) {
			dirs = []string{filepath.VolumeName(value) + string(filepath.Separator)}
			value = value[len(filepath.VolumeName(value)):]
		}
		climbs := strings.HasPrefix(path.Clean(value), "../")
		for _, dir := range dirs {
			for _, match := range h.glob(dir, strings.ReplaceAll(value, shell.Unknown, "*")) {
				if c := (candidate{path: match, climbs: climbs, computed: computed}); !seen[c] {
					seen[c] = true
					found = append(found, c)
				}
			}
		}
	}
	return found
}

// glob expands a pattern within the workspace. It remembers each folder that it lists, so that a new match is noticed.
func (h *helpers) glob(dir, pattern string) []string {
	matches := []string{dir}
	for part := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, parent := range matches {
			next = append(next, filepath.Join(parent, part))
			if !strings.ContainsAny(part, "*?[") || !disk.Within(parent, h.root) {
				continue
			}
			for _, name := range h.found.Names(parent) {
				isHidden := strings.HasPrefix(name, ".") && !strings.HasPrefix(part, ".")
				if ok, _ := path.Match(part, name); ok && !isHidden { // a pattern that is not valid is a plain name
					next = append(next, filepath.Join(parent, name))
				}
			}
		}
		matches = next
	}
	return matches
}

func (h *helpers) addDir(dir string) {
	if !slices.Contains(h.dirs, dir) && h.found.IsDir(dir) {
		h.dirs = append(h.dirs, dir)
	}
}

// withParents returns the folders, and those above them in the workspace.
func (h *helpers) withParents() []string {
	dirs := slices.Clone(h.dirs)
	for _, dir := range h.dirs {
		for dir != h.root && disk.Within(dir, h.root) {
			dir = filepath.Dir(dir)
			if !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// folders adds all the code in each folder of the workspace that a word names, for a command that runs what it finds.
func (h *helpers) folders(words []shell.Word) {
	for _, w := range words {
		for _, c := range h.paths(w) {
			if w[0] != "" && disk.Within(c.path, h.root) && h.found.IsDir(c.path) {
				h.found.AddSources(c.path)
				h.found.Rooted = true
			}
		}
	}
}

// add pins a helper, with what it runs or loads in turn.
func (h *helpers) add(c candidate, interpreter string, as role) error {
	file := c.path
	real := disk.Resolve(file)
	shebang := gather.Shebang(real)
	isInstalledBinary := !disk.Within(real, h.root) && shebang == "" && !gather.NamedLikeCode(real)
	if real == h.program || h.read[real] || isInstalledBinary || h.isHidden(real) {
		return nil
	}
	isUsed := func(i int) bool { return h.uses[i].path == real }
	isRedirected := as.isOwn && slices.ContainsFunc(slices.Collect(maps.Keys(h.uses)), isUsed)
	isFoundInCopy := h.request.Spec.Files != nil && c.computed
	if !isRedirected && !isFoundInCopy { // the shell will not be sent to a copy of it
		h.found.Rooted = true
	}
	if interpreter == "" {
		interpreter = interpreterOf(real)
	}
	switch {
	case shell.IsShell(interpreter):
		h.found.AddFile(file)
		return h.script(real, h.readScript(real))
	case python.IsInterpreter(interpreter):
		h.searchPythonFrom(filepath.Dir(real)).Follow(file)
		return nil
	}
	return h.followScript(file, interpreter)
}

// interpreterOf returns the name of what runs a file as a program, or "" if its extension must say.
func interpreterOf(file string) string {
	if shebang := gather.Shebang(file); shebang != "" {
		return gather.ProgramName(shebang)
	}
	switch filepath.Ext(file) {
	case ".py":
		return "python"
	case ".sh", ".bash", ".zsh":
		return "sh"
	case "":
		if !gather.IsCode(file) && !strings.Contains(gather.Head(file), "\x00") {
			return "sh"
		}
	}
	return ""
}
