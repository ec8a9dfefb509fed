package setup

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/setup/wiring"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// Options say what to set up.
type Options struct {
	Dir    string // where the user stands
	Client string // "" for each that the workspace shows signs of
	Share  bool   // tracked files may be edited, and .toolgrade is left to be committed
	All    bool   // every server goes behind toolgrade and is pinned, even where that adds prompts

	// These are allowed with no question, as in [toolgrade.AdoptOptions].
	Hosts, Private, Requests, Reads []string
	// Declined are questions that have just had a no, and are not asked again.
	Declined []Question

	// Digest is that of a plan which has been read, and is now to be applied. If that was the last plan, and
	// nothing has changed since, its witnesses are not run again. The caller still compares it with [Plan.Digest].
	Digest string

	// Upgrades are those of an earlier plan's that a person has chosen. They are tried, to be reviewed and signed.
	Upgrades []engine.Upgrade

	// Open opens a workspace with the ledger that the user has chosen. It is [toolgrade.Open] if it is nil.
	Open func(ctx context.Context, dir string, options ...toolgrade.Option) (*toolgrade.Workspace, error)
	// Progress is told of each step that takes time, perhaps by several goroutines at once. It may be nil.
	Progress func(step string)
}

// allowsMore reports whether a provider may be given more with no question.
func (o Options) allowsMore() bool {
	return len(o.Hosts)+len(o.Private)+len(o.Requests)+len(o.Reads) > 0
}

// A Plan is all that one signature agrees to. It holds the repository's lock until it is closed.
type Plan struct {
	Outcome
	Digest    string
	Clients   []*clients.Client
	Questions []Question
	Upgrades  []engine.Upgrade // that the options could ask for, if they have none
	Config    *workspace.Config
	NewPolicy string // the workspace's, unless it is the starter or was agreed to before

	options Options
	places  workspace.Places
	dir     string // from which the clients' entries are looked for
	wiring  *wiring.Wiring

	providers []*Provider
	entries   map[*clients.Client][]clients.Entry
	restored  []wiring.OldEntry
	retired   []*Provider     // those of restored that are not even tried
	unchosen  []Left          // entries that are not even tried
	untouched []clients.Entry // entries that stay behind toolgrade, though they can't be tried from here

	base       *workspace.Draft  // the workspace's own
	baseTables map[string]string // its servers', as they are written
	policy     string
	recorded   clients.Record
	ended      []string // the tools that were revoked or have expired
	returned   []string // to Declared, by an approver
	sums       []string // of the clients' entries, as they were read
	inventory  engine.Inventory
	tracked    map[string]bool // by git, of the files that were asked about
	isNeeded   bool
	isResumed  bool // it has an earlier plan's findings, and no adoptions of its own

	isApplied bool
	asked     []Question // before that
	allowed   []Question // of those
}

// An Outcome is how things stand once a plan is applied. Before that, it supposes no answer to be yes.
type Outcome struct {
	Providers []*Provider // those that toolgrade stands in front of, and the workspace's own
	Left      []Left
	Summary   Summary
	Edits     []string // the clients' files that change
	Excludes  []string // the paths that are added to git's exclude file
	Wrote     []string // the new files of .toolgrade, and the schemas that are renewed
	Notes     []string
}

// A Left is a server that a client goes on reaching directly.
type Left struct {
	Server string `json:"server"`
	Why    string `json:"why"`
}

// Try returns the plan for a workspace. Nothing that it starts is unconfined, holds a secret, or
// reaches a host that neither the options nor an earlier setup have allowed.
func Try(ctx context.Context, o Options) (*Plan, error) {
	if o.Open == nil {
		o.Open = toolgrade.Open
	}
	if o.Progress == nil {
		o.Progress = func(string) {}
	}
	p, err := newPlan(ctx, o)
	if err != nil || !p.isResumed || p.Digest == o.Digest {
		return p, err
	}
	// A package or the ledger has changed, so the findings are out of date too.
	p.Close()
	o.Digest = ""
	return newPlan(ctx, o)
}

func newPlan(ctx context.Context, o Options) (_ *Plan, err error) {
	p := &Plan{options: o, tracked: map[string]bool{}}
	if p.places, p.dir, err = locate(o.Dir); err != nil {
		return nil, err
	}
	if p.wiring, err = wiring.Open(p.places, waiting(o.Progress)); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	if err := p.read(ctx); err != nil {
		return nil, err
	}
	if err := p.try(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// Close lets the next setup go on.
func (p *Plan) Close() { p.wiring.Close() }

// IsNeeded reports whether there is anything to apply, with no answer to a question.
func (p *Plan) IsNeeded() bool { return p.isNeeded }

// Asking returns the providers that a question is about, and that stay as they are if the answer is no.
func (p *Plan) Asking() []*Provider {
	return slices.DeleteFunc(slices.Clone(p.providers), func(pr *Provider) bool {
		return slices.Contains(p.Providers, pr) || len(p.QuestionsOf(pr)) == 0
	})
}

// Egress returns the entries of each provider, as it was last tried.
func (p *Plan) Egress() (entries []manifest.Egress) {
	for _, pr := range p.providers {
		entries = append(entries, pr.Table.Process.Egress...)
	}
	return entries
}

// Unreviewed returns the config's servers that are no provider of the plan, for a person to read.
// To sign records them too, so that other commands may start them.
func (p *Plan) Unreviewed() (tables []workspace.Server) {
	for _, table := range p.Config.Servers {
		if !table.LacksEntry() && !slices.Contains(p.Providers, p.provider(table.Name)) {
			tables = append(tables, clients.Revealed(table))
		}
	}
	return tables
}

func locate(dir string) (places workspace.Places, real string, err error) {
	places, err = workspace.Locate(workspace.FindOrTop(dir), "")
	if err != nil {
		return places, "", err
	}
	return places, within(places, dir), nil
}

// within returns dir with no links or, if it is then outside the workspace, the root.
func within(places workspace.Places, dir string) string {
	if real, err := workspace.ResolveRoot(dir); err == nil && disk.Within(real, places.Root) {
		return real
	}
	return places.Root
}

func waiting(progress func(string)) func() {
	return func() { progress("waiting for another setup of this repository") }
}

func (p *Plan) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

func shortPaths(places workspace.Places, paths []string) (short []string) {
	for _, path := range paths {
		short = append(short, shortPath(places, path))
	}
	return short
}

// shortPath returns a path from the workspace, or else from the home folder.
func shortPath(places workspace.Places, path string) string {
	home, err := os.UserHomeDir()
	if err == nil && !disk.Within(path, places.Root) && disk.Within(path, home) {
		return "~/" + disk.Short(home, path)
	}
	return disk.Short(places.Root, path)
}
