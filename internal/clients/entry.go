package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// OwnEntry is the name of the entry that offers the workspace's scripts and its shell.
const OwnEntry = "toolgrade"

// ParkedPrefix goes before each key that is for a URL, in a remote entry that starts toolgrade.
const ParkedPrefix = "toolgrade_"

// A Kind says what an entry starts.
type Kind int

// The kinds.
const (
	Command Kind = iota // a program, be it through the stub
	Remote              // a server at a URL, be it through the stub
	Own                 // the workspace's own tools, through the stub
	Serve               // `toolgrade serve --client`, for a server that has its command in config.toml
)

// A Scope is whose an entry is, in Claude Code's words.
type Scope string

// The scopes.
const (
	LocalScope   Scope = "local"   // the user's, for this repository
	ProjectScope Scope = "project" // in a file of the project
	UserScope    Scope = "user"    // the user's, for every project
)

// An Entry is a server as a client has it for one folder.
type Entry struct {
	Client  *Client
	Name    string
	Kind    Kind
	Scope   Scope
	Place   Place    // of the file that says how it starts
	Words   []string // its own command, as it is written
	Fronted bool     // it starts the stub, or another entry that does stands in for it
	Server  string   // for [Serve], the server of config.toml; "" for the workspace's own tools

	members rawjson.Object // with those that other layers give it
	isSplit bool           // its command and its arguments are in two files
	root    string         // the workspace
}

// Repository returns the folder by which Claude Code keeps its local servers and settings for a workspace.
func Repository(places workspace.Places) string {
	top := gitdir.CheckoutOf(places.Root)
	if top == "" {
		return places.Root
	}
	return gitdir.MainCheckout(top)
}

// OwnPlace returns where an entry goes that is for this workspace alone.
func (c *Client) OwnPlace(places workspace.Places) Place {
	if c == Claude {
		return c.Places(Repository(places))[0]
	}
	return c.Places(places.Root)[0]
}

// placesFrom returns where the client looks when it is started in dir, the nearest first.
func (c *Client) placesFrom(places workspace.Places, dir string) (all []Place) {
	top := places.Root
	switch c {
	case Claude:
		all = append(all, c.OwnPlace(places))
		top = "" // it goes on above the repository
	case codex:
		top = cmp.Or(gitdir.CheckoutOf(dir), dir)
	default:
		dir = top
	}
	user := c.Places(dir)[len(c.Places(dir))-1]
	for at := dir; ; at = filepath.Dir(at) {
		if project := c.files(foldersOf(at)).project; project != user.Path {
			all = append(all, Place{Path: project, Keys: []string{c.serversKey}})
		}
		if at == top || at == filepath.Dir(at) {
			return append(all, user)
		}
	}
}

// Entries returns the servers that the client has when it is started in dir, which is in the workspace.
func (c *Client) Entries(places workspace.Places, dir string) ([]Entry, error) {
	var entries []Entry
	known := map[string]int{} // where each is in entries
	stoodIn := map[string]bool{}
	files := map[string]*File{}
	for _, place := range c.placesFrom(places, dir) {
		if files[place.Path] == nil {
			f, err := ReadFile(place.Path)
			if err != nil {
				return nil, err
			}
			files[place.Path] = f
		}
		// Of two members with one name, a client takes the later.
		inFile := map[string]bool{}
		first := len(entries)
		for _, m := range slices.Backward(files[place.Path].Object(place.Keys...)) {
			e := c.NewEntry(places, place, m.Key, m.Object())
			at, isKnown := known[m.Key]
			switch {
			case inFile[m.Key]:
			case isKnown && c == codex:
				entries[at] = entries[at].over(e)
			case isKnown:
			case e.Kind == Own && e.Name != OwnEntry:
				stoodIn[e.Name] = true
			default:
				e.Fronted = e.Fronted || stoodIn[e.Name]
				entries = append(entries, e)
			}
			inFile[m.Key] = true
		}
		slices.Reverse(entries[first:])
		for i := first; i < len(entries); i++ {
			known[entries[i].Name] = i
		}
	}
	return entries, nil
}

// NewEntry reads an entry that a place has, or is to have.
func (c *Client) NewEntry(places workspace.Places, place Place, name string, members rawjson.Object) Entry {
	e := Entry{Client: c, Name: name, Place: place, Scope: ProjectScope, root: places.Root}
	switch {
	case place.Shared:
		e.Scope = UserScope
	case len(place.Keys) > 1:
		e.Scope = LocalScope
	}
	for _, m := range members {
		m.Key = strings.TrimPrefix(m.Key, ParkedPrefix)
		e.members = append(e.members, m)
	}
	e.classify()
	return e
}

func (e *Entry) classify() {
	entry := newSection(e.members)
	e.Words = commandWords(entry)
	if own, isFronted := Unfront(e.Words); isFronted {
		e.Words = own
		e.Fronted = true
	}
	isTypedRemote := slices.Contains([]string{"http", "sse", "streamable-http"}, strings.ToLower(entry.text("type")))
	server, isServe := e.Client.served(e.Words)
	switch {
	case e.url() != "" && (len(e.Words) == 0 || isTypedRemote):
		e.Kind = Remote
		e.Words = nil
	case e.Fronted && len(e.Words) == 0:
		e.Kind = Own
	case isServe:
		e.Kind = Serve
		e.Server = server
	default:
		e.Kind = Command
	}
}

// served returns the server that a command offers through `toolgrade serve --client`, whatever the program is called.
func (c *Client) served(words []string) (server string, ok bool) {
	if len(words) > 3 && words[2] == "--server" {
		server = words[3]
	}
	want := []string{"serve", "--server", server, "--client", c.Name}
	if server == "" {
		want = []string{"serve", "--no-servers", "--client", c.Name}
	}
	return server, len(words) > len(want) && slices.Equal(words[1:1+len(want)], want)
}

// over returns the entry with what a weaker layer adds to it, key by key, as Codex merges them.
func (e Entry) over(weaker Entry) Entry {
	hasCommand := e.members.Has("command")
	hasArgs := e.members.Has("args")
	lendsArgs := hasCommand && !hasArgs && weaker.members.Has("args")
	lendsCommand := !hasCommand && weaker.members.Has("command")
	if lendsArgs || (lendsCommand && hasArgs) {
		e.isSplit = true
	}
	if !hasCommand && e.url() == "" {
		e.Place = weaker.Place
		e.Scope = weaker.Scope
	}
	e.members = merged(weaker.members, e.members)
	e.classify()
	return e
}

// merged returns the members of two tables, and so for each table that both have.
func merged(weaker, stronger rawjson.Object) rawjson.Object {
	for _, m := range stronger {
		if below := weaker.Child(m.Key); len(below) > 0 && rawjson.Kind(m.Value) == '{' {
			m.Value = merged(below, m.Object()).JSON()
		}
		weaker = weaker.With(m.Key, m.Value)
	}
	return weaker
}

// SkipsPrompt reports whether the client runs a tool unasked, by the hints that it is shown and, in Codex,
// by the entry's own mode of approval. Claude Code's rules are not in its entries.
func (e Entry) SkipsPrompt(tool string, hints contract.Claims) bool {
	isReadOnly := hints.ReadOnly == contract.Yes
	if e.Client != codex {
		return e.Client.Skips == ByHint && isReadOnly
	}
	own := e.members.Child("tools").Child(tool).TextOf("approval_mode")
	switch cmp.Or(own, e.members.TextOf("default_tools_approval_mode")) {
	case "approve":
		return true
	case "prompt":
		return false
	case "writes":
		return isReadOnly
	}
	return isReadOnly || (hints.Destructive == contract.No && hints.OpenWorld == contract.No)
}

func (e Entry) url() string {
	for _, key := range urlKeys {
		if url := strings.TrimSpace(e.members.TextOf(key)); url != "" {
			return url
		}
	}
	return ""
}

// HasTimeout reports whether the entry bounds the time of a start or of a call.
func (e Entry) HasTimeout() bool {
	return slices.ContainsFunc(e.members, func(m rawjson.Member) bool { return strings.Contains(m.Key, "timeout") })
}

// WhyUnfit returns why nothing may stand in front of the entry, or "".
func (e Entry) WhyUnfit() string {
	isEditor := e.Client == cursor || e.Client == vscode
	switch {
	case e.Kind == Command && len(e.Words) == 0:
		return "it has no command and no url"
	case e.Kind == Command && isOurProgram(e.Words[0]):
		return "it starts toolgrade in a way of its own; remove it, and run setup again"
	case rawjson.IsTrue(e.members.Get("sandboxEnabled")):
		return "it has sandboxEnabled, and toolgrade can't run in that sandbox"
	case e.Kind == Remote && (e.members.Has("toolPermissions") || e.members.Has("tools")):
		return "its own rules for tools hold only while the client reaches it directly"
	case e.Client != Claude && e.members.Child("env").Has("HOME"):
		return "it sets HOME, by which toolgrade would be found"
	case isEditor && e.Scope == UserScope:
		return "it serves all your projects, and the editor does not say which one starts it"
	case e.Client == codex:
		return e.whyUnfitForCodex()
	}
	return ""
}

func (e Entry) whyUnfitForCodex() string {
	const ledger = "TOOLGRADE_LEDGER"
	required, _ := ReadFile("/etc/codex/requirements.toml") // Codex reports one that does not parse
	switch {
	case e.isSplit:
		return "its command is in one of Codex's files, and its arguments in another"
	case required != nil && required.Object(codex.serversKey) != nil:
		return "your administrator admits servers by their commands"
	case e.Kind == Command && os.Getenv(ledger) != "" && !slices.Contains(e.passedOn(), ledger):
		return "Codex would not pass on " + ledger + "; add that to its env_vars"
	case e.Scope != UserScope:
		return ""
	}
	// Another project's half of a command would be joined to our half.
	user, err := ReadFile(e.Place.Path)
	if err != nil {
		return err.Error()
	}
	for _, project := range user.Object("projects") {
		f, err := ReadFile(codex.files(foldersOf(project.Key)).project)
		if err != nil || f.Path == e.Place.Path {
			continue
		}
		if theirs := f.Object(codex.serversKey, e.Name); theirs.Has("command") != theirs.Has("args") {
			return f.Path + " has half of its command"
		}
	}
	return ""
}

// isOurProgram knows toolgrade by its usual name, and this very file by any.
func isOurProgram(path string) bool {
	self, err := os.Executable()
	isSelf := err == nil && filepath.IsAbs(path) && disk.Resolve(path) == disk.Resolve(self)
	return isSelf || strings.TrimSuffix(filepath.Base(path), ".exe") == "toolgrade"
}

// Switches are what the user has turned off in one client, for one workspace.
type Switches struct{ source *source }

// Switches reads them.
func (c *Client) Switches(places workspace.Places) (Switches, error) {
	f := &source{root: places.Root, client: c}
	f.unread = c.unread
	if c == Claude {
		f.root = Repository(places)
	}
	return Switches{f}, f.readNeighbours(c.Title)
}

// Unread says where else the client keeps some, or is "".
func (s Switches) Unread() string { return s.source.unread }

// Of returns the tools of an entry that are on, or why all of it is off. A switch of the wrong type may
// be meant as off, so it is an error too.
func (s Switches) Of(e Entry) (workspace.ToolFilter, error) {
	entry := newSection(e.members)
	if err := s.source.whyOff(server{name: e.Name, url: e.url(), command: e.Words}, entry); err != nil {
		return workspace.ToolFilter{}, err
	}
	include, exclude := s.source.filter(e.Name, entry)
	return workspace.ToolFilter{Include: include, Exclude: exclude}, entry.err
}
