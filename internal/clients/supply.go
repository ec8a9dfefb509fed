package clients

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/secret"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Fault is why a table got no entry.
type Fault struct {
	Source string // the table's
	Err    error
}

// Supply gives each table that lacks its entry what a client would, if it were started in dir, or with "" in the root.
func Supply(tables []workspace.Server, places workspace.Places, dir string) (faults []Fault) {
	f := finder{places: places, dir: places.Root, read: map[*Client]*settings{}}
	if real, err := workspace.ResolveRoot(dir); dir != "" && err == nil && disk.Within(real, places.Root) {
		f.dir = real
	}
	for i, table := range tables {
		if !table.LacksEntry() {
			continue
		}
		start, err := f.find(table)
		if err != nil {
			faults = append(faults, Fault{Source: table.Source, Err: fmt.Errorf("%s offers no tool: %w", table.Name, err)})
			continue
		}
		tables[i] = start.Supply(table, places.Root)
	}
	return faults
}

// A finder reads each client's files once.
type finder struct {
	places workspace.Places
	dir    string
	read   map[*Client]*settings
}

type settings struct {
	entries  []Entry
	switches Switches
	err      error
}

// find prefers the client that the table names. A teammate may use another.
func (f finder) find(table workspace.Server) (Start, error) {
	order := All
	if table.Client != "" {
		c, err := Named(table.Client)
		if err != nil {
			return Start{}, err
		}
		order = slices.Concat([]*Client{c}, All)
	}
	var unreadable error
	for _, c := range order {
		s := f.settingsOf(c)
		unreadable = cmp.Or(unreadable, s.err)
		isMeant := func(e Entry) bool { return e.Name == table.Entry && (e.Kind == Command || e.Kind == Remote) }
		i := slices.IndexFunc(s.entries, isMeant)
		if i < 0 || s.err != nil {
			continue
		}
		tools, err := s.switches.Of(s.entries[i])
		if err != nil {
			return Start{}, hint.Wrap(err, "switch it on in %s", c.Title)
		}
		start, err := s.entries[i].Start()
		start.Tools = tools
		return start, err
	}
	missing := fmt.Errorf("no client has an entry %.80q here", table.Entry)
	return Start{}, cmp.Or(unreadable, hint.Wrap(missing, "add it there, or remove this table"))
}

func (f finder) settingsOf(c *Client) *settings {
	if f.read[c] == nil {
		s := new(settings)
		if s.entries, s.err = c.Entries(f.places, f.dir); len(s.entries) > 0 {
			s.switches, s.err = c.Switches(f.places)
		}
		f.read[c] = s
	}
	return f.read[c]
}

// Supply returns a table that starts its server as the client does.
//
// What is in the table goes into the ledger when it is signed. So it has only the program, the
// package, the names of flags and variables, and paths. A variable stands for every other value.
func (s Start) Supply(table workspace.Server, root string) workspace.Server {
	given := &workspace.Given{Values: map[string]string{}, Env: s.Env, Tools: s.Tools, Sum: s.Entry.Sum()}
	table.Given = given
	env := variablesIn(s.Env)
	if s.Entry.Kind == Serve { // the table has the command, and the entry the values that it refers to
		for name := range s.Entry.variables() {
			given.Values[name] = env[name]
		}
		return table
	}
	table.Entry = s.Entry.Name
	table.EnvFile = ""
	l := lender{values: given.Values}
	if s.Entry.Kind == Remote {
		table.URL = "${" + l.lend("SERVER_URL", s.URL) + "}"
		table.Headers = map[string]string{}
		for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
			table.Headers[name] = "${" + l.lend(name+"_HEADER", s.Headers[name]) + "}"
		}
		return table
	}
	table.URL = ""
	table.Headers = nil
	p := &table.Process
	p.Env = map[string]string{}
	own := s.Entry.variables()
	for _, name := range s.Entry.passedOn() {
		own[name] = cmp.Or(own[name], "")
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		p.Env[name] = "${" + l.lend(s.Entry.secretIn(own[name], name), env[name]) + ":-}"
	}
	p.Command = s.command(l, root)
	p.Cwd = "${" + l.lend("CLIENT_FOLDER", s.Dir) + "}"

	// A secret that the server only inherits is one of its own, once the table names it.
	named := slices.Clone(p.Holds)
	for _, entry := range p.Egress {
		named = append(named, entry.Secrets...)
	}
	for _, name := range named {
		_, isLent := l.values[name]
		if _, isOwn := p.Env[name]; !isOwn && !isLent && name != launch.CommandKey {
			p.Env[name] = "${" + l.lend(name, env[name]) + ":-}"
		}
	}
	return table
}

// A lender names the variables that stand for values.
type lender struct{ values map[string]string }

var identifier = lazy.Regexp(`^[A-Z_][A-Z0-9_]*$`)

// lend returns a name like the wanted one that no other value has.
func (l lender) lend(wanted, value string) string {
	if !identifier.MatchString(wanted) {
		wanted = variable(wanted)
	}
	name := wanted
	for n := 2; ; n++ {
		if _, isTaken := l.values[name]; !isTaken {
			l.values[name] = value
			return name
		}
		name = fmt.Sprint("V", n, "_", wanted) // how a name ends says whether it is a secret's
	}
}

// secretIn returns the name of a secret that a value is made from, or else its usual name. A
// confined process gets a placeholder by that name.
func (e Entry) secretIn(written, usual string) string {
	for _, r := range launch.References(e.spelt(written)) {
		if secret.Named(r.Name) && !secret.Named(usual) {
			return r.Name
		}
	}
	return usual
}

var (
	flagName   = lazy.Regexp(`^(--[A-Za-z][\w.-]*|-[A-Za-z]|-jar|-cp|--)$`)
	notInAName = lazy.Regexp(`\W`)
	moduleName = lazy.Regexp(`^[a-z_][\w.]*$`)
	startsPath = lazy.Regexp(`^(/|\.\.?(/|$)|~/)`)
)

// command returns the words as the table has them.
func (s Start) command(l lender, root string) (command []string) {
	chooseCode := max(1, pin.LauncherWords(s.Words))
	for i, word := range s.Words {
		before := s.Words[max(i-1, 0)]
		written := s.Entry.Words[i]
		flag, value, hasValue := strings.Cut(word, "=")
		isCode := gather.NamedLikeCode(word) || (before == "-m" && moduleName.MatchString(word))
		isFlagWithValue := hasValue && flagName.MatchString(flag)
		hasSecret := len(secret.FindInWord(before, word)) > 0
		isPath := isCode || (startsPath.MatchString(word) && secret.Harmless("", word))
		name := fmt.Sprint("ARG_", i)
		option := before
		if isFlagWithValue {
			option = flag
		}
		if hasSecret && flagName.MatchString(option) && secret.Named(option) { // a question names the secret by this
			name += "_" + strings.ToUpper(notInAName.ReplaceAllString(strings.TrimLeft(option, "-"), "_"))
		}
		stand := func(value string) string {
			return "${" + l.lend(s.Entry.secretIn(written, name), value) + "}"
		}
		switch {
		case strings.Contains(word, "${") || strings.ContainsAny(word, "\n\r"):
			word = stand(word)
		case hasSecret && !isFlagWithValue:
			word = stand(word)
		case isFlagWithValue && (i >= chooseCode || hasSecret):
			word = flag + "=" + stand(value)
		case i < chooseCode || flagName.MatchString(word):
			word = fromWorkspace(word, root)
		case isPath && !s.Entry.refers(written) && !strings.ContainsAny(word, " :"):
			word = fromWorkspace(word, root)
		default:
			word = stand(word)
		}
		command = append(command, word)
	}
	return command
}

// fromWorkspace spells a path in the workspace so that it is the same in each checkout.
func fromWorkspace(word, root string) string {
	if filepath.IsAbs(word) && disk.Within(word, root) && strings.HasPrefix(word, root) {
		return "${workspace}" + strings.TrimPrefix(word, root)
	}
	return word
}

// Sum is [workspace.Given.Sum]. It is of the entry as it is written, so that the values of the
// client's own variables have no part in it.
func (e Entry) Sum() string {
	parts := []string{e.members.TextOf("cwd"), e.members.TextOf("envFile")}
	add := func(label, name, written string, isSetting bool) {
		for _, r := range launch.References(e.spelt(written)) {
			if r.Name != name {
				parts = append(parts, label+" from "+r.Name)
			}
		}
		isPassedOn := launch.Refers(written) && literal(e.spelt(written)) == ""
		if part, steers := workspace.Steering([]string{name}, written, isSetting); steers && !isPassedOn {
			parts = append(parts, label+"="+part)
		}
	}
	for i, word := range e.Words {
		spans := secret.FindInWord(e.Words[max(i-1, 0)], word)
		add(fmt.Sprint("word ", i), "", secret.Replace(word, spans, func(secret.Span) string { return "…" }), false)
	}
	add("url", "", e.url(), false)
	for _, table := range []map[string]string{e.variables(), e.headers()} {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			add(name, name, table[name], true)
		}
	}
	return rawjson.Digest("toolgrade client entry v1", rawjson.ToDigest(parts))
}

// Agrees reports whether a table with a command or a url of its own starts the server that the entry does, and no more.
func (s Start) Agrees(table workspace.Server) bool {
	env := variablesIn(s.Env)
	for name, written := range table.Process.Env {
		value, set := env[name]
		if (!set && !launch.Refers(written)) || !fitsPattern(written, value) {
			return false
		}
		_, isOwn := s.Entry.variables()[name]
		if !isOwn && !slices.Contains(s.Entry.passedOn(), name) && table.EnvFile == "" {
			return false
		}
	}
	for name, written := range table.Headers {
		if value, set := s.Headers[name]; !set || !fitsPattern(written, value) {
			return false
		}
	}
	movesElsewhere := table.Process.Cwd != "" && !s.Entry.members.Has("cwd")
	startsTheSame := fitsPattern(table.URL, s.URL) && slices.EqualFunc(table.Process.Command, s.Words, fitsPattern)
	return startsTheSame && !movesElsewhere
}

// Revealed returns a table with the entry's values in it, less their secrets, for a person to read.
func Revealed(table workspace.Server) workspace.Server {
	if table.Given == nil || table.Entry == "" {
		return table
	}
	reveal := func(before, written string) string {
		shown := references.ReplaceAllStringFunc(written, func(ref string) string {
			name := strings.TrimSuffix(ref[2:len(ref)-1], ":-")
			if value, isLent := table.Given.Values[name]; isLent && secret.Named(name) && !secret.Harmless(name, value) {
				return "…"
			} else if isLent {
				return value
			}
			return ref
		})
		return secret.Replace(shown, secret.FindInWord(before, shown), func(secret.Span) string { return "…" })
	}
	p := table.Process.Clone()
	for i, word := range p.Command {
		p.Command[i] = reveal(table.Process.Command[max(i-1, 0)], word)
	}
	for name, written := range p.Env {
		p.Env[name] = Masked(name, reveal("", written))
	}
	p.Cwd = ""
	table.Process = p
	table.URL = reveal("", table.URL)
	return table
}
