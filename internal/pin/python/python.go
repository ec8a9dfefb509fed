// Package python finds the code that Python runs for a script or a module, among the
// folders that people work in. It reads the text, and runs nothing. What is loaded from
// site-packages is learned from the witness, with [Tracer].
package python

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// Tracer is a sitecustomize.py. It appends the path of each file of code that is run, less the standard
// library, and of each missing file that is looked for in a package, to the file "loaded" beside itself.
//
//go:embed sitecustomize.py
var Tracer []byte

//go:embed stdlib.txt
var standardLibrary string

var interpreter = lazy.Regexp(`^(python|pypy)[0-9.]*[tw]?$`)

// IsInterpreter reports whether a program's name is Python's.
func IsInterpreter(name string) bool { return interpreter.MatchString(name) }

// Arguments are what the words after Python's name say about its code. One of them is set.
type Arguments struct {
	Entry  int    // the index of the script
	Module string // -m
	Inline string // -c
}

// Parse reads Python's command, in which short options may be joined, as in -um shop.
func Parse(words []string) Arguments {
	for i := 1; i < len(words); i++ {
		word := words[i]
		if !strings.HasPrefix(word, "-") {
			return Arguments{Entry: i}
		}
		at := strings.IndexAny(word, "cmWX")
		if word == "--check-hash-based-pycs" {
			i++
		}
		if at < 0 || strings.HasPrefix(word, "--") {
			continue
		}
		value := word[at+1:]
		if value == "" && i+1 < len(words) {
			i++
			value = words[i]
		}
		switch word[at] {
		case 'c':
			return Arguments{Inline: value}
		case 'm':
			return Arguments{Module: value}
		}
	}
	return Arguments{}
}

// A Search follows imports along a path.
type Search struct {
	*gather.Set
	Path []string // as in sys.path
}

// Follow adds a script, and all that it can be seen to import.
func (s Search) Follow(script string) {
	script, isNew := s.AddFile(script)
	if isNew && !strings.HasSuffix(script, ".so") && !strings.HasSuffix(script, ".pyd") {
		s.FollowText(filepath.Dir(script), s.Read(script))
	}
}

// A grammar is how imports are found in a text. One in a comment or a string counts too, since to pin more is safe.
type grammar struct {
	lines            *strings.Replacer
	plain, from      *lazy.Pattern
	notInAList, name *lazy.Pattern
}

const (
	letters    = `\w\x{80}-\x{10FFFF}`
	gap        = `(?:[ \t\f]|\\\n)`
	start      = `(?m)(?:^|[;:])` + gap + `*`
	restOfLine = `(?:\\\n|[^\n;#])+`
	inBrackets = `\((?:[` + letters + `\s,\\]|#.*\n)*\)`
)

var (
	present = grammar{
		lines: strings.NewReplacer("\r\n", "\n", "\r", "\n"),
		plain: lazy.Regexp(start + `import` + gap + `+(` + restOfLine + `)`),
		from: lazy.Regexp(start + `from\b` + gap + `*(\.*)` + gap + `*([` + letters + `.]*)` + gap + `*\bimport\b` +
			gap + `*(` + inBrackets + `|` + restOfLine + `)`),
		notInAList: lazy.Regexp(`#.*|\\`),
		name:       lazy.Regexp(`^[` + letters + `][` + letters + `.]*`),
	}
	// second is that of the second rules of pinning. It is frozen, since what it finds is in stored digests.
	second = grammar{
		lines:      strings.NewReplacer("\\\r\n", " ", "\\\n", " "),
		plain:      lazy.Regexp(`(?m)(?:^|[;:])[ \t]*import[ \t]+([^\n;#]+)`),
		from:       lazy.Regexp(`(?m)(?:^|[;:])[ \t]*from[ \t]+(\.*)([\w.]*)[ \t]+import[ \t]*(\([^)]*\)|[^\n;#]+)`),
		notInAList: lazy.Regexp(`#.*`),
		name:       lazy.Regexp(`^\w[\w.]*`),
	}

	// rooted matches the signs that a script finds files from where it lies.
	rooted = lazy.Regexp(strings.Join([]string{
		`dirname|\.parents?\b|with_(name|suffix)|__file__\s*[,+.\[]|dotenv`,     // a path is made from its own
		`__path__|sys\.path\b|importlib|pkgutil|pkg_resources|__import__|runpy`, // an import is computed
	}, "|"))
)

// FollowText adds what a script's text imports, as seen from the folder dir.
func (s Search) FollowText(dir, text string) {
	s.Rooted = s.Rooted || rooted.MatchString(text)
	g := present
	if s.SecondRules {
		g = second
	}
	text = g.lines.Replace(text)
	for _, m := range g.plain.FindAllStringSubmatch(text, -1) {
		for _, name := range g.names(m[1]) {
			s.Import(name)
		}
	}
	for _, m := range g.from.FindAllStringSubmatch(text, -1) {
		path := s.Path
		if dots := len(m[1]); dots > 0 {
			path = []string{filepath.Join(dir, strings.Repeat("../", dots-1))}
		}
		s.importFrom(path, m[2])
		for _, name := range g.names(m[3]) { // each may be a module
			s.importFrom(path, m[2]+"."+name)
		}
	}
}

// names returns the first word of each item of a list such as "a.b as c, d".
func (g grammar) names(list string) (names []string) {
	for item := range strings.SplitSeq(strings.Trim(g.notInAList.ReplaceAllString(list, ""), "()"), ",") {
		if name := g.name.FindString(strings.TrimSpace(item)); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Import adds a module with the packages above it, and reports whether it is on the path.
func (s Search) Import(module string) bool { return s.importFrom(s.Path, module) }

func (s Search) importFrom(path []string, module string) (found bool) {
	for _, dir := range path {
		found = false
		for part := range strings.FieldsFuncSeq(module, func(r rune) bool { return r == '.' }) {
			found = s.addModule(dir, part)
			dir = filepath.Join(dir, part)
		}
		if found {
			break
		}
	}
	return found
}

// addModule adds each file that Python could take for one name in one folder.
func (s Search) addModule(dir, name string) (found bool) {
	for _, entry := range s.Names(dir) {
		stem, extension, _ := strings.Cut(entry, ".")
		path := filepath.Join(dir, entry)
		switch {
		case stem != name:
		case extension == "" && name != "__init__":
			found = s.addModule(path, "__init__") || found
		case slices.Contains([]string{".py", ".pyc", ".so", ".pyd"}, filepath.Ext(entry)) && s.IsFile(path):
			s.Follow(path)
			found = true
		}
	}
	return found
}

// Shadows adds each file on the path that would stand in for a module of the standard
// library, or for one of the others, when some package imports it.
func (s Search) Shadows(others []string) {
	modules := append(strings.Fields(standardLibrary), others...)
	for _, dir := range s.Path {
		for _, entry := range s.Names(dir) {
			if stem, _, _ := strings.Cut(entry, "."); slices.Contains(modules, stem) {
				s.addModule(dir, stem)
			}
		}
	}
}

var installed = lazy.Regexp(`^.*[/\\](?:site|dist)-packages[/\\][^/\\]+`)

// PackageOf returns the top-level package or module of site-packages that holds a file, or "".
func PackageOf(file string) string { return installed.FindString(file) }

// HasBytecode reports whether Python could run cached bytecode, which is not pinned, in place of a source file.
func HasBytecode(source string) bool {
	stem, isSource := strings.CutSuffix(filepath.Base(source), ".py")
	if !isSource {
		return false
	}
	cache := new(gather.Set).Names(disk.From(filepath.Dir(source), "__pycache__"))
	return slices.ContainsFunc(cache, func(name string) bool { return strings.HasPrefix(name, stem+".") })
}
