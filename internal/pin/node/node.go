// Package node finds the code that Node.js runs for a script: what it imports, and the
// packages in node_modules that those need. It reads the text, and runs nothing.
package node

import (
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
)

// A Manifest is as much of a package.json as it takes to find code.
type Manifest struct {
	Name         string            `json:"name"`
	Version      string            `json:"version"`
	Main         string            `json:"main"`
	Bin          json.RawMessage   `json:"bin"`
	Scripts      map[string]string `json:"scripts"`
	Dependencies map[string]string `json:"dependencies"`
	Optional     map[string]string `json:"optionalDependencies"`
	Peers        map[string]string `json:"peerDependencies"`
}

// ReadManifest returns what can be read of a folder's package.json.
func ReadManifest(set *gather.Set, dir string) (m Manifest) {
	_ = json.Unmarshal([]byte(set.Read(filepath.Join(dir, "package.json"))), &m) // members of another type stay empty
	return m
}

// Arguments are what the words after node's name say about its code.
type Arguments struct {
	Entry   int      // the index of the script, or 0
	Inline  string   // the text of --eval
	Preload []string // modules
}

var (
	preloadOptions = strings.Fields("-r --require --import --loader --experimental-loader --preload")
	valueOptions   = strings.Fields(`
		-C --conditions --env-file --env-file-if-exists --input-type --title --inspect-port
		--disable-warning --redirect-warnings --icu-data-dir --openssl-config --unhandled-rejections
		--dns-result-order --watch-path --diagnostic-dir --localstorage-file --tsconfig --project -P
		--config
	`)
)

// Parse reads the command of node, or of a program that takes its options, such as tsx.
func Parse(words []string) (a Arguments) {
	for i := 1; i < len(words); i++ {
		option, value, joined := strings.Cut(words[i], "=")
		inline := slices.Contains([]string{"-e", "--eval", "-p", "--print"}, option)
		preload := slices.Contains(preloadOptions, option)
		if !joined && i+1 < len(words) && (inline || preload || slices.Contains(valueOptions, option)) {
			i++
			value = words[i]
		}
		switch {
		case inline:
			a.Inline = value
			return a
		case preload:
			a.Preload = append(a.Preload, value)
		case !strings.HasPrefix(option, "-"):
			a.Entry = i
			return a
		}
	}
	return a
}

var extensions = strings.Fields(".js .mjs .cjs .ts .mts .cts .tsx .jsx .node")

// Resolve returns the file that a path means to node, which tries extensions and a folder's main file, or "".
func Resolve(set *gather.Set, path string) string {
	if file := resolveFile(set, path); file != "" || !set.IsDir(path) {
		return file
	}
	if main := ReadManifest(set, path).Main; main != "" {
		for _, candidate := range []string{main, filepath.Join(main, "index")} {
			if file := resolveFile(set, filepath.Join(path, candidate)); file != "" {
				set.AddFile(filepath.Join(path, "package.json"))
				return file
			}
		}
	}
	return resolveFile(set, filepath.Join(path, "index"))
}

func resolveFile(set *gather.Set, path string) string {
	candidates := []string{path}
	for _, extension := range extensions {
		candidates = append(candidates, path+extension)
	}
	if extension := filepath.Ext(path); strings.Contains(extension, "js") { // TypeScript names a source by its output
		candidates = append(candidates, strings.TrimSuffix(path, extension)+strings.Replace(extension, "js", "ts", 1))
	}
	if i := slices.IndexFunc(candidates, set.IsFile); i >= 0 {
		return candidates[i]
	}
	return ""
}

// Follow adds a script, and all that it can be seen to import.
func Follow(set *gather.Set, script string) {
	set.See(script)
	if dir := PackageOf(disk.Resolve(script)); dir != "" {
		addPackage(set, dir)
		return
	}
	script, isNew := set.AddFile(script)
	if !isNew {
		return
	}
	dir := filepath.Dir(script)
	settings := []string{"package.json"} // it says how the script is read, and what its imports mean
	if strings.Contains(filepath.Ext(script), "ts") {
		settings = append(settings, "tsconfig.json")
	}
	for _, name := range settings {
		if path := set.Upward(dir, name); path != "" {
			set.AddFile(path)
		}
	}
	FollowText(set, dir, set.Read(script))
}

var (
	// A name in backticks (\x60), or after a line's comment, counts only in a call: elsewhere it is prose.
	imports = lazy.Regexp(strings.Join([]string{
		`\b(?:require|import)\s*\((?:\s|/\*[^*]*\*/|//.*\n)*["'\x60]([^"'\x60\n]+)["'\x60]`,
		`\b(?:import|from)(?:\s|/\*[^*]*\*/)*["']([^"'\n]+)["']`,
	}, "|"))
	// secondImports is that of the second rules of pinning. It is frozen, since what it finds is in stored digests.
	secondImports = lazy.Regexp(`(?:\brequire\s*\(|\bimport\s*\(|\bimport|\bfrom)\s*["']([^"'\n]+)["']`)
	// rooted matches the signs that a script finds files from where it lies.
	rooted = lazy.Regexp(strings.Join([]string{
		`__dirname|import\.meta\.|dirname\(|require\.(resolve|main)|module\.paths?\b`,
		`\b(require|import)\s*\(\s*[^"'\s]`,               // an import whose name is computed
		`\b(require|import)\s*\(\s*["'][^"'\n]*["']\s*\+`, // or is joined from parts
	}, "|"))
)

// FollowText adds what a script's text imports, as seen from the folder dir.
func FollowText(set *gather.Set, dir, text string) {
	set.Rooted = set.Rooted || rooted.MatchString(text)
	pattern := imports
	if set.SecondRules {
		pattern = secondImports
	}
	for _, m := range pattern.FindAllStringSubmatch(text, -1) {
		Import(set, dir, cmp.Or(m[1:]...))
	}
}

var builtIn = strings.Fields(`
	assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel
	dns events fs http http2 https inspector module net os path perf_hooks process querystring readline
	stream string_decoder timers tls tty url util v8 vm worker_threads zlib
`)

// Import adds the module that a script in dir means by a name.
func Import(set *gather.Set, dir, name string) {
	if strings.HasPrefix(name, ".") || filepath.IsAbs(name) {
		file := Resolve(set, disk.From(dir, name))
		if file == "" || filepath.Ext(file) == ".json" { // JSON is data, which the script may write
			set.Rooted = true
			return
		}
		Follow(set, file)
		return
	}
	name = packageName(name)
	if strings.HasPrefix(name, "node:") || slices.Contains(builtIn, name) {
		return
	}
	set.Rooted = true // it is a package, or an alias that only the loader can follow
	addDependency(set, dir, name)
}

// packageName returns the package in a module's name, such as @scope/name in @scope/name/lib/x.js.
func packageName(module string) string {
	parts := strings.SplitN(module, "/", 3)
	if strings.HasPrefix(module, "@") && len(parts) > 1 {
		return parts[0] + "/" + parts[1]
	}
	return parts[0]
}

// PackageOf returns the folder of the installed package that holds a file, or "".
func PackageOf(file string) string {
	const modules = "/node_modules/"
	path := filepath.ToSlash(file)
	i := strings.LastIndex(path, modules)
	if i < 0 || path[i+len(modules)] == '.' {
		return ""
	}
	return filepath.FromSlash(path[:i+len(modules)] + packageName(path[i+len(modules):]))
}

func addDependency(set *gather.Set, from, name string) {
	if !filepath.IsLocal(name) {
		return
	}
	if dir := set.Upward(from, filepath.Join("node_modules", name)); dir != "" {
		addPackage(set, dir)
	}
}

func addPackage(set *gather.Set, dir string) {
	add := set.AddPackage
	if PackageOf(disk.Resolve(dir)) == "" { // a link to a package of this repository
		add = set.AddSources
	}
	dir, isNew := add(dir)
	if !isNew {
		return
	}
	m := ReadManifest(set, dir)
	for _, needs := range []map[string]string{m.Dependencies, m.Optional, m.Peers} {
		for _, name := range slices.Sorted(maps.Keys(needs)) {
			addDependency(set, dir, name)
		}
	}
}
