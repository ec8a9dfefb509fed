package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// store returns the store that $TOOLGRADE_LEDGER names, or nil for the file.
func store(ctx context.Context) (ledger.Store, error) {
	if url := os.Getenv("TOOLGRADE_LEDGER"); url != "" {
		s, err := postgres.Open(ctx, url)
		if err != nil {
			return nil, fmt.Errorf("TOOLGRADE_LEDGER: %w", err)
		}
		return s, nil
	}
	return nil, nil
}

func (a *app) open(ctx context.Context, options ...toolgrade.Option) (*toolgrade.Workspace, error) {
	return a.openAt(ctx, workspace.Find(a.dir), append(options, func(c *engine.Config) { c.From = a.dir })...)
}

func (a *app) openAt(ctx context.Context, root string, options ...toolgrade.Option) (*toolgrade.Workspace, error) {
	s, err := store(ctx)
	if err != nil {
		return nil, err
	}
	logger := a.logger(os.Stderr, slog.LevelError)
	ownStore := func(c *engine.Config) { c.Store = s } // which the workspace closes
	options = append(options, ownStore, toolgrade.WithLogger(logger))
	return toolgrade.Open(ctx, root, options...)
}

// openEngine is open for the commands that speak MCP themselves, which the library does not offer.
func (a *app) openEngine(ctx context.Context, c engine.Config) (e *engine.Engine, err error) {
	c.Dir = cmp.Or(c.Dir, workspace.Find(a.dir))
	c.From = a.dir
	if c.Store, err = store(ctx); err != nil {
		return nil, err
	}
	return engine.Open(ctx, c)
}

type runE = func(*cobra.Command, []string) error

// servedFromMain returns the main checkout and, in a linked worktree, the servers that a client gets from there.
func (a *app) servedFromMain() (main string, servers []string) {
	places, err := workspace.Locate(workspace.Find(a.dir), "")
	if err != nil {
		return "", nil // opening the workspace reports it
	}
	return places.Main, setup.ServedFromMain(places, a.dir)
}

// openFor opens the workspace in which some tools or servers run. That is the main checkout if a client
// gets them all from there, since they were signed as they are there.
func (a *app) openFor(ctx context.Context, names []string) (*toolgrade.Workspace, error) {
	main, servers := a.servedFromMain()
	runsHere := func(name string) bool {
		return !slices.ContainsFunc(servers, func(s string) bool { return name == s || toolname.Under(s, name) })
	}
	if len(names) == 0 || slices.ContainsFunc(names, runsHere) {
		return a.open(ctx)
	}
	return a.openAt(ctx, main)
}

type workspaceRun = func(ctx context.Context, w *toolgrade.Workspace, args []string) error

// inWorkspace is for a command whose arguments, if it has any, are the names of tools or servers.
func (a *app) inWorkspace(run workspaceRun) runE {
	return func(cmd *cobra.Command, names []string) error {
		w, err := a.openFor(cmd.Context(), names)
		if err != nil {
			return err
		}
		defer w.Close()
		return run(cmd.Context(), w, names)
	}
}

// aboutACall is for a command whose arguments are a call, and whose flags say who makes it.
func (a *app) aboutACall(
	view *viewFlags, run func(context.Context, *toolgrade.Workspace, *dispatch.Dispatcher, dispatch.Call) error,
) runE {
	return func(cmd *cobra.Command, args []string) error {
		return a.inWorkspace(func(ctx context.Context, w *toolgrade.Workspace, _ []string) error {
			call, unread := readCall(args)
			d, err := view.apply(w.Dispatcher)
			if err = errors.Join(unread, err); err != nil {
				return err
			}
			return run(ctx, w, d, call)
		})(cmd, args[:1])
	}
}

func (a *app) inEngine(run func(ctx context.Context, e *engine.Engine, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		e, err := a.openEngine(cmd.Context(), engine.Config{Logger: a.logger(os.Stderr, slog.LevelError)})
		if err != nil {
			return err
		}
		defer e.Close()
		return run(cmd.Context(), e, args)
	}
}

func openLedger(ctx context.Context, home string) (*ledger.Ledger, error) {
	s, err := store(ctx)
	if err != nil {
		return nil, err
	}
	return ledger.Open(ctx, home, s)
}

func onLedger(run func(ctx context.Context, l *ledger.Ledger, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		places, err := workspace.LocateHome()
		if err != nil {
			return err
		}
		l, err := openLedger(cmd.Context(), places.State.Dir())
		if err != nil {
			return err
		}
		defer l.Close()
		return run(cmd.Context(), l, args)
	}
}

// completeNames offers scripts, servers, and the servers' tools that the ledger knows. It starts no ordinary server.
func (a *app) completeNames(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	c, err := workspace.Load(workspace.Find(a.dir))
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	for _, s := range c.Servers {
		names = append(names, s.Name)
	}
	if w, err := a.open(cmd.Context()); err == nil {
		defer w.Close()
		stopped, cancel := context.WithCancel(cmd.Context())
		cancel()
		standings, _ := w.Foundry().Survey(stopped, true)
		for _, s := range standings {
			names = append(names, text.Line(s.Tool.Contract().Name()))
		}
		if view, err := w.Foundry().Ledger().View(); err == nil {
			for _, name := range view.Names(c.Project) {
				names = append(names, text.Line(name))
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
