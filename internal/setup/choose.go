package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/setup/wiring"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// read reads the workspace and the clients' files, and chooses the entries to try. It writes
// none of those, so a file that does not parse stops all.
func (p *Plan) read(ctx context.Context) (err error) {
	if err := p.readClients(); err != nil {
		return err
	}
	if !p.options.Share { // what is to be committed belongs in the checkout at hand
		p.places = p.places.InMain()
	}
	if p.base, err = p.places.Draft(); err != nil {
		return err
	}
	p.baseTables = tablesOf(p.base)
	if p.policy, err = p.places.ReadPolicy(); err != nil {
		return err
	}
	if p.recorded, _, err = clients.LoadRecord(p.places); err != nil {
		p.note("%s; a new one takes its place", err)
	}
	if p.policy != p.recorded.Policy && p.policy != workspace.StarterPolicy {
		p.NewPolicy = p.policy
	}
	if p.sums, err = p.sumEntries(); err != nil {
		return err
	}
	old, err := p.wiring.Old()
	if err != nil {
		return err
	}
	if p.recorded.Exists() || len(old) > 0 { // or else nothing is behind toolgrade
		if err := p.readEnded(ctx); err != nil {
			return err
		}
	}
	for _, c := range p.Clients {
		p.moveOver(c, old)
		if err := p.choose(c); err != nil {
			return err
		}
	}
	p.retired = slices.DeleteFunc(p.retired, func(pr *Provider) bool { return p.provider(pr.Name) != nil })
	// No client has these, but a Go host or `serve` may use them.
	for _, table := range p.base.Config.Servers {
		isRetired := slices.ContainsFunc(p.retired, func(pr *Provider) bool { return pr.Name == table.Name })
		if table.Entry == "" && p.provider(table.Name) == nil && !isRetired {
			p.providers = append(p.providers, &Provider{Name: table.Name, isConfigs: true})
		}
	}
	return nil
}

// sumEntries returns a line for each entry that the clients now have, which changes with how it starts.
func (p *Plan) sumEntries() (sums []string, err error) {
	for _, c := range p.Clients {
		entries, err := c.Entries(p.places, p.dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			sums = append(sums, fmt.Sprintf("%s %q %s", c.Name, e.Name, e.Sum()))
		}
	}
	slices.Sort(sums)
	return sums, nil
}

func (p *Plan) readClients() error {
	candidates := clients.All
	if p.options.Client != "" {
		c, err := clients.Named(p.options.Client)
		if err != nil {
			return err
		}
		candidates = []*clients.Client{c}
	}
	p.entries = map[*clients.Client][]clients.Entry{}
	namesMain := false
	for _, c := range candidates {
		entries, err := c.Entries(p.places, p.dir)
		isProjects := func(e clients.Entry) bool { return e.Scope != clients.UserScope }
		isUsed := p.options.Client != "" || c.HasSignsIn(p.places.Root) || slices.ContainsFunc(entries, isProjects)
		if !isUsed {
			continue
		}
		if err != nil {
			return err
		}
		p.Clients = append(p.Clients, c)
		p.entries[c] = entries
		for _, e := range entries {
			start, _ := e.Start() // as far as it can be told
			namesMain = namesMain || start.NamesMain(p.places)
		}
	}
	if namesMain { // such a server runs there, whichever checkout starts it
		var err error
		if p.places, p.dir, err = locate(p.places.Main); err != nil {
			return err
		}
		p.Clients = nil
		return p.readClients()
	}
	if len(p.Clients) == 0 {
		p.note("no client's config is in this workspace, so none is changed; name one with --client")
	}
	return nil
}

// moveOver has each entry that starts `toolgrade serve` become the user's own again, where that loses nothing.
func (p *Plan) moveOver(c *clients.Client, old []wiring.OldEntry) {
	var entries []clients.Entry
	for _, e := range p.entries[c] {
		isIt := func(o wiring.OldEntry) bool { return o.Client == c && o.Name == e.Name && o.Place.Path == e.Place.Path }
		i := slices.IndexFunc(old, isIt)
		if e.Kind != clients.Serve || i < 0 {
			entries = append(entries, e)
			continue
		}
		members, _ := rawjson.Split(old[i].Restored) // none, for an entry that was added
		own := c.NewEntry(p.places, e.Place, e.Name, members)
		start, err := own.Start()
		unfit := cmp.Or(err, p.checkFit(own, true))
		switch table := p.base.Config.Server(e.Server); {
		case old[i].Committed && !p.options.Share:
			p.note("%s starts toolgrade, and git has committed that; `setup --share` restores it", p.where(e))
			entries = append(entries, e)
		case members == nil:
			p.restored = append(p.restored, old[i])
		case err == nil && table.Name != "" && table.Entry == "" && !start.Agrees(table):
			p.note("%s stays as it is, since %s has changed how that server starts", p.where(e), workspace.File)
			entries = append(entries, e)
		case unfit != nil && p.isBound(e.Server):
			p.note("%s stays as it is, so that a rule or a revocation still holds: %s", p.where(e), hint.Terminal.Line(unfit))
			entries = append(entries, e)
		default:
			p.restored = append(p.restored, old[i])
			entries = append(entries, own)
			if table.Name != "" {
				p.retired = append(p.retired, &Provider{Name: table.Name, start: start})
			}
		}
	}
	p.entries[c] = entries
}

func (p *Plan) where(e clients.Entry) string {
	return fmt.Sprintf("%s: %.80q", shortPath(p.places, e.Place.Path), e.Name)
}

// choose adds a client's entries to the providers, or says why not.
func (p *Plan) choose(c *clients.Client) error {
	switches, err := c.Switches(p.places)
	if err != nil {
		return err
	}
	if unread := switches.Unread(); unread != "" && len(p.entries[c]) > 0 {
		p.note("%s", unread)
	}
	for _, e := range p.entries[c] {
		if e.Kind == clients.Own || (e.Kind == clients.Serve && e.Server == "") {
			continue
		}
		tools, isOff := switches.Of(e)
		start, unknown := e.Start()
		start.Tools = tools
		unfit := p.checkFit(e, p.options.All || p.mustStay(e))
		_, isTaken := p.recorded.ServerOf(c, e.Name)
		switch cause := cmp.Or(isOff, unknown); {
		case e.Kind == clients.Serve: // it is behind toolgrade, whatever comes of the trial
			err = p.add(e.Server, start)
		case unfit != nil:
			err = cmp.Or(isOff, unfit)
		case cause != nil && isTaken:
			p.note("%s stays as it is: %s", p.where(e), hint.Terminal.Line(cause))
			p.untouched = append(p.untouched, e)
			err = nil
		case cause != nil:
			err = cause
		default:
			if err = p.checkDistinct(start); err == nil {
				err = p.add(p.nameFor(e), start)
			}
		}
		if err != nil {
			p.unchosen = append(p.unchosen, p.left(e, hint.Terminal.Line(err)))
		}
	}
	return nil
}

// isRestored reports whether an entry is one that stops starting `toolgrade serve`.
func (p *Plan) isRestored(e clients.Entry) bool {
	isIt := func(o wiring.OldEntry) bool { return o.Client == e.Client && o.Name == e.Name }
	return slices.ContainsFunc(p.restored, isIt)
}

// mustStay reports whether an entry is behind toolgrade, and its server [Plan.isBound].
func (p *Plan) mustStay(e clients.Entry) bool {
	_, isTaken := p.recorded.ServerOf(e.Client, e.Name)
	return (isTaken || p.isRestored(e)) && p.isBound(p.nameFor(e))
}

// left names the client too, if there are several, and says if the server loses what held it until now.
func (p *Plan) left(e clients.Entry, why string) Left {
	if _, isBehind := p.recorded.Behind(e); isBehind {
		why = "it goes back to the client, which runs all of it unconfined: " + why
	}
	if len(p.Clients) > 1 {
		why = "in " + e.Client.Title + ", " + why
	}
	return Left{Server: e.Name, Why: why}
}

// checkFit returns why an entry can't go behind toolgrade, or nil.
func (p *Plan) checkFit(e clients.Entry, takesRemote bool) error {
	if e.Kind == clients.Remote && !takesRemote {
		return errors.New("it is remote, so nothing here can hold it to reading")
	}
	if why := e.WhyUnfit(); why != "" {
		return errors.New(why)
	}
	if e.Client != clients.Claude {
		if e.Kind == clients.Remote && !wiring.CanPark(e.Client) {
			return errors.New("it is remote, and its entry can't start toolgrade without losing its address")
		}
		if e.Fronted { // as a teammate has shared it
			return nil
		}
		return p.checkMayEdit(e.Place.Path)
	}
	if err := p.checkMayEdit(wiring.Hook(clients.Repository(p.places)).Path); err != nil {
		return err
	}
	if e.Kind == clients.Remote && e.Scope == clients.LocalScope {
		return errors.New("it is remote, and nothing can stand in for a local entry; move it to another scope")
	}
	if e.Kind == clients.Remote {
		return nil
	}
	return p.checkPrefix()
}

func (p *Plan) checkMayEdit(path string) error {
	if p.mayEdit(path) {
		return nil
	}
	return fmt.Errorf("git tracks %s, which only `setup --share` edits", shortPath(p.places, path))
}

func (p *Plan) mayEdit(path string) bool { return p.options.Share || !p.isTracked(path) }

// isTracked asks git once for each file.
func (p *Plan) isTracked(path string) bool {
	if _, known := p.tracked[path]; !known {
		p.tracked[path] = wiring.Tracked(path)
	}
	return p.tracked[path]
}

// checkPrefix fails if Claude Code's prefix is the user's own. That may start commands on another machine.
func (p *Plan) checkPrefix() error {
	stub, _ := wiring.StubPath() // with no home folder, none can be written
	theirs := rules.Idle(clients.Claude.Name, p.dir).Read().ShellPrefix(stub)
	if theirs != "" && !wiring.IsStub(theirs) {
		return errors.New("you have a CLAUDE_CODE_SHELL_PREFIX of your own, and toolgrade needs that place")
	}
	return nil
}

// checkDistinct fails for an entry that can't be told from another as it starts.
func (p *Plan) checkDistinct(s clients.Start) error {
	if s.Entry.Kind != clients.Command {
		return nil
	}
	if found, ok := clients.Match(p.entries[s.Entry.Client], s.Words, s.Env); !ok || found.Name != s.Entry.Name {
		return errors.New("another entry has the same command and variables, and the client does not say which it starts")
	}
	return nil
}

// tableFor returns the name of the table that names an entry, or "". One that is for its own client comes first.
func tableFor(config *workspace.Config, e clients.Entry) (name string) {
	for _, table := range config.Servers {
		switch {
		case table.Entry != e.Name:
		case table.Client == e.Client.Name:
			return table.Name
		case name == "":
			name = table.Name
		}
	}
	return name
}

// nameFor returns the config's name for an entry's server.
func (p *Plan) nameFor(e clients.Entry) string {
	if name := tableFor(p.base.Config, e); name != "" {
		return name
	}
	var names []string
	for _, other := range p.entries[e.Client] {
		names = append(names, other.Name)
	}
	return clients.ServerName(e.Name, names)
}

func (p *Plan) provider(name string) *Provider {
	i := slices.IndexFunc(p.providers, func(pr *Provider) bool { return pr.Name == name && !pr.IsScript })
	if i < 0 {
		return nil
	}
	return p.providers[i]
}

// add makes an entry one of a provider's. Rules and signatures go by a server's name, so all that
// share one must be the same, and an entry that differs from another client's gets a name of its own.
func (p *Plan) add(name string, start clients.Start) error {
	e := start.Entry
	table := p.base.Config.Server(name)
	pr := p.provider(name)
	switch {
	case e.Kind == clients.Serve && (table.Name == "" || table.Entry != ""):
		return fmt.Errorf("it starts toolgrade for a server whose command %s lacks", workspace.File)
	case e.Kind == clients.Serve:
	case table.Name != "" && table.Entry == "" && !start.Agrees(table):
		return fmt.Errorf("%s has another server of that name; make them agree, or rename one", workspace.File)
	case table.Entry != "" && table.Entry != e.Name:
		return fmt.Errorf("%s has that name for the entry %.80q; rename one", workspace.File, table.Entry)
	}
	rival, hasRival := p.startOf(pr, table)
	if hasRival && rival.Entry.Client != e.Client {
		if what := p.difference(rival, start); what != "" {
			return p.addApart(name, start, fmt.Sprintf("%s's entry of that name differs in %s", rival.Entry.Client.Title, what))
		}
	}
	if pr == nil {
		pr = &Provider{Name: name, start: start}
		p.providers = append(p.providers, pr)
	}
	pr.Entries = append(pr.Entries, e)
	return nil
}

// addApart makes an entry a provider of its own, since the one with its name starts otherwise.
func (p *Plan) addApart(taken string, start clients.Start, why string) error {
	e := start.Entry
	wanted := e.Name + "-" + e.Client.Name
	name := clients.ServerName(wanted, []string{wanted})
	hasName := func(other clients.Entry) bool { return other.Name == name }
	isFree := p.provider(name) == nil && p.base.Config.Server(name).Name == ""
	for _, entries := range p.entries {
		isFree = isFree && !slices.ContainsFunc(entries, hasName)
	}
	// A rule or a revocation goes by the name, so under another it would seem to hold, and would not.
	if p.isBound(taken) || !isFree || e.Kind == clients.Serve {
		return fmt.Errorf("%s; make them agree, or rename one", why)
	}
	named := fmt.Sprintf("it is %s's %s, and has this name in rules, since %s", e.Client.Title, e.Name, why)
	p.providers = append(p.providers, &Provider{Name: name, Named: named, Entries: []clients.Entry{e}, start: start})
	return nil
}

// startOf returns how a server is started by the entry that has its name already. pr may be nil.
func (p *Plan) startOf(pr *Provider, table workspace.Server) (clients.Start, bool) {
	if pr != nil {
		return pr.start, true
	}
	c, err := clients.Named(table.Client)
	if err != nil {
		return clients.Start{}, false
	}
	entries, _ := c.Entries(p.places, p.dir) // if it is being set up, a fault has stopped that
	i := slices.IndexFunc(entries, func(e clients.Entry) bool { return e.Name == table.Entry })
	_, isTaken := p.recorded.ServerOf(c, table.Entry)
	mayUseIt := isTaken || slices.Contains(p.Clients, c)
	if i < 0 || !mayUseIt {
		return clients.Start{}, false
	}
	start, err := entries[i].Start()
	return start, err == nil
}

// difference says in what two entries start their servers otherwise, or is "" if one signature fits both.
func (p *Plan) difference(a, b clients.Start) string {
	one := a.Supply(workspace.Server{}, p.places.Root)
	other := b.Supply(workspace.Server{}, p.places.Root)
	var variables []string
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(one.Process.Env)), maps.Keys(other.Process.Env)) {
		if one.Process.Env[name] != other.Process.Env[name] {
			variables = append(variables, name)
		}
	}
	slices.Sort(variables)
	switch {
	case a.Entry.Kind == clients.Serve && b.Entry.Kind == clients.Serve:
		return ""
	case a.Entry.Kind != b.Entry.Kind:
		return "how the server is reached"
	case one.Given.Sum == other.Given.Sum && reflect.DeepEqual(one.Process, other.Process):
		return ""
	case a.Entry.Kind == clients.Remote:
		return "its address or its headers"
	case !slices.Equal(a.Entry.Words, b.Entry.Words):
		return "its command or its arguments"
	case variables != nil:
		return "passing " + someOf(slices.Compact(variables))
	}
	return "its folder or a variable's value"
}
