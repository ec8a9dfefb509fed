// Package catalog follows a workspace's files, and finds its tools among the scripts and
// servers that they describe. Package foundry is its public face.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/server"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Catalog is an open workspace. It is safe for concurrent use.
type Catalog struct {
	source.Host
	Reserved []string // the names of the host's own tools

	retired sync.WaitGroup                     // servers that are being closed
	logged  atomic.Pointer[[]contract.Problem] // so that one that lasts is logged once
	losses  atomic.Pointer[[]contract.Problem]

	mu        sync.Mutex
	sources   *Sources
	relay     client.Relay
	only      string // if set, the workspace has this server and nothing else
	noServers bool   // the workspace has its scripts and nothing else
	closed    bool

	manifests map[string][]byte // a service's, by their paths in its files
}

// A Face is a *foundry.Foundry, which this package can't name.
type Face interface{ Ledger() *ledger.Ledger }

// Of returns the catalog behind a foundry. Package foundry sets it, so that the rest of
// this module can reach what the public API leaves out.
var Of func(Face) *Catalog

// Open reads a workspace, and takes over store, which is nil for the file. It starts no server.
func Open(ctx context.Context, places workspace.Places, store ledger.Store, logger *slog.Logger) (*Catalog, error) {
	c := &Catalog{sources: &Sources{}}
	c.Places, c.Logger, c.Store = places, logger, pin.NewStore(places.State)
	c.Clock.Folder = places.State
	if err := c.readFirst(); err != nil {
		if store != nil {
			store.Close()
		}
		return nil, err
	}
	var err error
	c.Ledger, err = c.openLedger(ctx, store)
	return c, err
}

func (c *Catalog) readFirst() error {
	if c.Supplied != nil {
		c.Runner.TempDir = cmp.Or(c.Supplied.Scratch, os.DevNull) // never the system's
		if err := c.Reload(); err != nil {
			return err
		}
	}
	if src := c.Current(""); src.unreadable() {
		return src.Err
	}
	return nil
}

// Close ends every process that the catalog has started.
func (c *Catalog) Close() error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return nil
	}
	c.closed = true
	for _, s := range c.sources.Servers {
		c.retired.Go(s.Close)
	}
	c.mu.Unlock()
	c.retired.Wait()
	c.Runner.Close()
	return c.Ledger.Close()
}

// Find returns the judgement of the tool with a name or an alias. It starts only a server
// that the name could belong to and, when fenced, only as its tools were enabled to run.
func (c *Catalog) Find(ctx context.Context, name string, fenced bool) (*source.Judgement, error) {
	src := c.Current(name)
	if src.Err != nil {
		return nil, source.Withheld(name, src.Err)
	}
	view, err := c.Ledger.View()
	if err != nil {
		return nil, source.Withheld(name, err)
	}
	var found []*source.Judgement
	var failure error
	for _, s := range src.Named[name] {
		found = append(found, s.Judge(view))
	}
	for _, s := range src.Servers {
		if strings.HasPrefix(name, s.Prefix) {
			j, err := s.Find(ctx, view, name, fenced)
			if j != nil {
				found = append(found, j)
			} else if err != nil {
				failure = err
			}
		}
	}
	switch {
	case len(found) == 1 && !slices.Contains(c.Reserved, found[0].Contract.Name()):
		return found[0], nil
	case len(found) > 0:
		return nil, source.Withheld(name, conflict(found))
	case failure != nil:
		return nil, failure
	}
	return nil, src.Unknown(name)
}

// conflict refuses all who share a name: policy and the ledger could not tell them apart.
func conflict(rivals []*source.Judgement) error {
	var places []string
	for _, j := range rivals {
		places = append(places, j.Source)
	}
	if len(rivals) == 1 {
		places = append(places, "the host")
	}
	return hint.Wrap(fmt.Errorf("the name %q is taken more than once, by %s", rivals[0].Contract.Name(), strings.Join(places, " and ")), "rename a tool or a server")
}

// EveryServer wants them all.
func EveryServer(string) bool { return true }

// Tools returns the tools that are not withheld or, when fenced, the trusted read-only
// ones. What could not be read is logged or, with a proxy in front, kept for it to report.
func (c *Catalog) Tools(ctx context.Context, fenced bool, wanted func(server string) bool) (tools []contract.Tool) {
	judgements, problems := c.Survey(ctx, fenced, wanted)
	for _, j := range judgements {
		if j.Withheld == nil && (!fenced || j.Tool.Contract().TrustedReadOnly()) {
			tools = append(tools, j.Tool)
		}
	}
	switch relay, _ := c.front(); {
	case ctx.Err() != nil:
	case relay != nil:
		c.keepLosses(judgements, problems)
	default:
		c.log(ctx, problems)
	}
	return tools
}

func (c *Catalog) log(ctx context.Context, problems []contract.Problem) {
	logged := c.logged.Swap(&problems)
	for _, p := range problems {
		if logged == nil || !slices.Contains(*logged, p) {
			c.Logger.WarnContext(ctx, p.Message, "source", p.Source, "hint", p.Hint)
		}
	}
}

// Survey returns every tool by name, withheld ones too, and what could not be read. It leaves
// out the servers that are not wanted and, when fenced, those with no trusted read-only tool.
func (c *Catalog) Survey(ctx context.Context, fenced bool, wanted func(server string) bool) ([]*source.Judgement, []contract.Problem) {
	src := c.Current("")
	if src.unreadable() {
		return nil, []contract.Problem{source.ProblemIn(workspace.File, src.Err)}
	}
	view, err := c.Ledger.View()
	if err != nil {
		return nil, []contract.Problem{source.ProblemIn("the ledger", err)}
	}
	served, faults := make([][]*source.Judgement, len(src.Servers)), make([][]contract.Problem, len(src.Servers))
	survey := (*server.Server).Survey
	if relay, only := c.front(); relay != nil && only == "" {
		survey = (*server.Server).SurveyPromptly
	}
	var listing sync.WaitGroup
	for i, s := range src.Servers {
		if wanted(s.Entry.Name) {
			listing.Go(func() { served[i], faults[i] = survey(s, ctx, view, fenced) })
		}
	}
	var all []*source.Judgement
	for _, s := range src.Scripts {
		if s.Err == nil && src.Err != nil {
			all = append(all, s.Judge(view).Withhold(src.Err, "toolgrade init"))
		} else if s.Err == nil {
			all = append(all, s.Judge(view))
		}
	}
	listing.Wait()
	problems := slices.Concat(src.problems, src.idleKeys(), slices.Concat(faults...))
	if src.Err != nil {
		problems = append(problems, source.ProblemIn(workspace.File, src.Err))
	}
	all, conflicts := c.withoutConflicts(append(all, slices.Concat(served...)...))
	slices.SortFunc(all, func(a, b *source.Judgement) int { return strings.Compare(a.Contract.Name(), b.Contract.Name()) })
	return all, append(problems, conflicts...)
}

func (c *Catalog) withoutConflicts(all []*source.Judgement) (kept []*source.Judgement, problems []contract.Problem) {
	named := map[string][]*source.Judgement{}
	for _, j := range all {
		for _, name := range source.Names(j.Contract) {
			named[name] = append(named[name], j)
		}
	}
	taken := func(name string) bool { return len(named[name]) > 1 || slices.Contains(c.Reserved, name) }
	for _, j := range all {
		names := source.Names(j.Contract)
		if i := slices.IndexFunc(names, taken); i >= 0 {
			problems = append(problems, source.ProblemIn(j.Source, conflict(named[names[i]])))
		} else {
			kept = append(kept, j)
		}
	}
	return kept, problems
}
