package setup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// shellTable is what setup adds the first time. Once it has been removed, that lasts.
const shellTable = `
[shell] # read_shell: any command, with no writes and no network
reads = ["@default"] # the workspace, its git folders, the toolchains and the system's folders
`

// draftWith returns the workspace's config with a table for each of some providers. tableOf returns its text.
func (p *Plan) draftWith(providers []*Provider, tableOf func(*Provider) string) (*workspace.Draft, error) {
	texts := textsOf(p.base)
	mayEditConfig := p.mayEdit(p.places.Path(workspace.File))
	if p.addsShell() {
		texts[p.fileFor(nil, mayEditConfig)] += shellTable
	}
	files := splitFiles(texts)
	for _, pr := range providers {
		if pr.IsScript {
			continue
		}
		from := p.base.Config.Server(pr.Name).File()
		to := p.fileFor(pr, mayEditConfig)
		table := tableOf(pr)
		was := files[from].table(pr.Name)
		switch {
		case table == was && (!p.options.Share || from == to):
		case from == to || (was != "" && from == workspace.LocalFile && !p.options.Share):
			files[from].setTable(pr.Name, table)
		case from == workspace.File && !mayEditConfig: // the user's own takes its place
			files[to].setTable(pr.Name, table)
		default:
			files[from].setTable(pr.Name, "")
			files[to].setTable(pr.Name, table)
		}
	}
	draft := p.base.At(p.places)
	if err := draft.Edit(files[workspace.File].String(), files[workspace.LocalFile].String()); err != nil {
		err = fmt.Errorf("nothing is changed, since the config would not load: %w", err)
		return nil, hint.Wrap(err, "write each server in %s as a table of its own, under [servers.NAME]", workspace.File)
	}
	for i, table := range draft.Config.Servers {
		hasEntry := func(pr *Provider) bool { return pr.Name == table.Name && !pr.IsScript && !pr.isConfigs }
		if at := slices.IndexFunc(providers, hasEntry); at >= 0 {
			draft.Config.Servers[i] = providers[at].start.Supply(table, p.places.Root)
		}
	}
	clients.Supply(draft.Config.Servers, p.places, p.dir) // one that lacks its entry keeps what was shown of it
	return draft, nil
}

func (p *Plan) addsShell() bool {
	isShared := func(e clients.Entry) bool { return e.Kind == clients.Serve || e.Kind == clients.Own }
	teammateRan := false
	for _, entries := range p.entries {
		teammateRan = teammateRan || slices.ContainsFunc(entries, isShared)
	}
	return p.base.Config.Shell == nil && !p.recorded.Exists() && !teammateRan && confine.Available() == nil
}

// fileFor returns where a provider's table belongs or, for nil, that of the shell.
func (p *Plan) fileFor(pr *Provider, mayEditConfig bool) string {
	isPrivate := pr != nil && !pr.isConfigs && pr.start.Entry.Kind != clients.Serve &&
		pr.start.Entry.Scope != clients.ProjectScope
	if !mayEditConfig || (p.options.Share && isPrivate) {
		return workspace.LocalFile
	}
	return workspace.File
}

// firstTable returns a provider's table as the trial begins: all that the config says of it, but for how it starts.
func (p *Plan) firstTable(pr *Provider) string {
	table := p.base.Config.Server(pr.Name)
	text := p.baseTables[pr.Name]
	e := pr.start.Entry
	if pr.isConfigs || e.Kind == clients.Serve || table.Entry != "" {
		return text
	}
	dropped := workspace.StartKeys
	if e.HasTimeout() { // it is a copy of that
		dropped = append(slices.Clone(dropped), "timeout_ms")
	}
	first := fmt.Sprintf("[servers.%s]\nentry = %s # in the client's own config, which says how it starts\nclient = %q\n",
		pr.Name, tomlfile.Inline(rawjson.Quote(e.Name)), e.Client.Name)
	for _, st := range tomlfile.Statements(text) {
		isHeader := len(st.Key) == 2
		isDropped := len(st.Key) > 2 && slices.Contains(dropped, st.Key[2])
		if !isHeader && !isDropped {
			first += st.Text
		}
	}
	return strings.TrimRight(first, "\r\n") + "\n"
}
