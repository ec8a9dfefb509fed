package clients

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Start is what a client gives an entry's server. Under the client, that is known. Elsewhere
// [Entry.Start] works it out.
type Start struct {
	Entry   Entry
	Words   []string
	Env     []string // all of its environment
	Dir     string
	URL     string
	Headers map[string]string
	Tools   workspace.ToolFilter // those that are on; under the client, it leaves the others out itself
}

// variables returns what the entry sets, as it is written.
func (e Entry) variables() map[string]string { return texts(e.members.Child("env")) }

func texts(o rawjson.Object) map[string]string {
	values := map[string]string{}
	all := newSection(o)
	for _, name := range all.keys() {
		if value := all.value(name); value != nil {
			values[name] = all.scalar(name, value)
		}
	}
	return values
}

// passedOn returns the variables that Codex passes on from its own environment, if they are set.
func (e Entry) passedOn() (names []string) {
	items, _ := rawjson.Items(e.members.Get("env_vars")) // Codex reports one that is no list
	for _, item := range items {
		if rawjson.Kind(item) == '{' {
			item = rawjson.Field(item, "name")
		}
		names = append(names, rawjson.Unquote(item))
	}
	return names
}

// headers returns those of a remote entry, each with references for what comes from a variable.
func (e Entry) headers() map[string]string {
	headers := texts(slices.Concat(e.members.Child("headers"), e.members.Child("http_headers")))
	for header, name := range texts(e.members.Child("env_http_headers")) {
		headers[header] = "${" + name + ":-}"
	}
	if name := e.members.TextOf("bearer_token_env_var"); name != "" {
		headers["Authorization"] = "Bearer ${" + name + "}"
	}
	return headers
}

// SendsVariables reports whether a remote entry would send the value of any variable.
func (e Entry) SendsVariables() bool {
	return strings.Contains(e.url()+strings.Join(slices.Collect(maps.Values(e.headers())), ""), "$")
}

// codexPasses are the variables that Codex gives every server.
var codexPasses = strings.Fields("HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ")

// Start returns what the client would give the server, if it were started from this process. It
// fails for a value that only the client could fill in.
func (e Entry) Start() (Start, error) {
	x := expander{entry: e, env: e.clientsEnvironment()}
	s := Start{Entry: e, Dir: e.root}
	if from := filepath.Dir(e.Place.Path); e.Client == Claude && e.Scope == ProjectScope && disk.Within(from, e.root) {
		s.Dir = from // only a client that is started there, or below, has it
	}
	if e.Kind == Remote {
		s.URL = x.expand(e.url())
		s.Headers = e.headers()
		for name, written := range s.Headers {
			s.Headers[name] = x.fillIn(written)
		}
		return s, x.err
	}
	for _, word := range e.Words {
		s.Words = append(s.Words, x.expand(word))
	}

	env := maps.Clone(x.env)
	if e.Client == codex {
		passed := slices.Concat(codexPasses, e.passedOn())
		maps.DeleteFunc(env, func(name, _ string) bool { return !slices.Contains(passed, name) })
	}
	if e.Client == Claude {
		env["CLAUDE_PROJECT_DIR"] = s.Dir
	} else {
		s.Dir = disk.From(s.Dir, cmp.Or(x.expand(e.members.TextOf("cwd")), "."))
	}
	if file := x.expand(e.members.TextOf("envFile")); file != "" && e.Client != Claude {
		values, err := launch.ReadEnvFile(e.root, file)
		x.err = cmp.Or(x.err, err)
		maps.Copy(env, values)
	}
	own := e.variables()
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env[name] = x.expand(own[name])
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.Env = append(s.Env, name+"="+env[name])
	}
	return s, x.err
}

// clientsEnvironment returns this process's, with what the client's settings add to it.
func (e Entry) clientsEnvironment() map[string]string {
	env := variablesIn(os.Environ())
	if e.Client != Claude {
		return env
	}
	paths := claudeFilesAt(foldersOf(e.root))
	local := claudeFilesAt(foldersOf(Repository(workspace.Places{Root: e.root}))).local
	for _, path := range []string{paths.user, paths.shared, local, paths.managed} {
		if f, err := ReadFile(path); err == nil { // the client passes over one that does not parse
			maps.Copy(env, texts(f.Object("env")))
		}
	}
	return env
}

func variablesIn(env []string) map[string]string {
	values := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	return values
}

// An expander fills in references as an entry's client does.
type expander struct {
	entry Entry
	env   map[string]string
	err   error // the first
}

// spelt returns a value with each of its references in braces.
func (e Entry) spelt(value string) string {
	switch e.Client {
	case gemini:
		return bareVariable.ReplaceAllString(value, "$${$1}")
	case cursor, vscode:
		return fromHome(value)
	}
	return value
}

// refers reports whether the client fills in any part of a value.
func (e Entry) refers(value string) bool {
	return e.Client != codex && references.MatchString(e.spelt(value))
}

func (x *expander) expand(value string) string {
	if !x.entry.refers(value) {
		return value
	}
	return x.fillIn(x.entry.spelt(value))
}

func (x *expander) fillIn(value string) string {
	return references.ReplaceAllStringFunc(value, func(ref string) string {
		name, fallback, hasDefault := strings.Cut(ref[2:len(ref)-1], ":-")
		name, isEditors := strings.CutPrefix(name, "env:")
		value, set := x.env[name]
		switch {
		case name == "workspaceFolder":
			return x.entry.root
		case name == "workspaceFolderBasename":
			return filepath.Base(x.entry.root)
		case name == "userHome":
			return x.env["HOME"]
		case value == "" && hasDefault:
			return fallback
		case set || isEditors:
			return value
		case x.entry.setsItself(name): // it is passed on, for the server to fill in
		case strings.Contains(name, ":"):
			x.err = cmp.Or(x.err, fmt.Errorf("only its editor can fill in %s", text.Clip(ref, 80)))
		default:
			x.err = cmp.Or(x.err, fmt.Errorf("the variable %s is not set; set it, and run setup again", text.Clip(name, 80)))
		}
		return ref
	})
}

// setsItself reports whether the entry gives a variable a value that is not made from the client's of that name.
func (e Entry) setsItself(name string) bool {
	value, isSet := e.variables()[name]
	return isSet && !refersTo(e.spelt(value), name)
}

func refersTo(value, name string) bool {
	return slices.ContainsFunc(launch.References(value), func(r launch.Reference) bool { return r.Name == name })
}

// fits reports whether the client could have made a value of one that is written.
func (e Entry) fits(written, given string) bool {
	if !e.refers(written) {
		return written == given
	}
	return fitsPattern(e.spelt(written), given)
}

// fitsPattern takes each reference for any text.
func fitsPattern(written, given string) bool {
	parts := references.Split(written, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	matched, _ := regexp.MatchString(`(?s)^`+strings.Join(parts, ".*")+`$`, given) // bytes that are no text match nothing
	return matched
}

// Match returns the entry that a client is starting with some words and an environment, since it
// does not say. ok is false if none fits them, or if two fit equally well.
func Match(entries []Entry, words, env []string) (match Entry, ok bool) {
	given := variablesIn(env)
	best := -1
	for _, e := range entries {
		score, fits := e.fit(words, given)
		switch {
		case !fits || score < best:
		case score == best:
			ok = false
		default:
			match = e
			best = score
			ok = true
		}
	}
	return match, ok
}

// fit counts the words and the variables that are just what the entry would give.
func (e Entry) fit(words []string, env map[string]string) (score int, fits bool) {
	if e.Kind != Command || !slices.EqualFunc(e.Words, words, e.fits) {
		return 0, false
	}
	x := expander{entry: e, env: env}
	for i, written := range e.Words {
		if x.expand(written) == words[i] {
			score++
		}
	}
	for name, written := range e.variables() {
		value, set := env[name]
		if !set || !e.fits(written, value) {
			return 0, false
		}
		if x.expand(written) == value {
			score++
		}
	}
	return score, true
}

// NamesMain reports whether the entry has a path in the main checkout, where the workspace is another worktree.
func (s Start) NamesMain(places workspace.Places) bool {
	env := variablesIn(s.Env)
	values := slices.Clone(s.Words)
	for name := range s.Entry.variables() {
		values = append(values, env[name])
	}
	inMain, inRoot := pathPattern(places.Main), pathPattern(places.Root)
	return slices.ContainsFunc(values, func(value string) bool {
		return inMain.MatchString(value) && !inRoot.MatchString(value)
	})
}
