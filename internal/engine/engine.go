// Package engine is the open workspace. [Open] builds it once, from one [Config], and nothing
// is set on it afterwards. It owns the ledger, the gate, the dispatcher and every process.
//
// It follows the workspace's files ([Engine.Sources]), says what a name means
// ([Sources.Resolve]), and is the catalog in which its dispatcher finds tools ([Engine.Find]).
// Packages toolgrade and foundry are its public faces.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/confine/proc"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/steps"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// An Engine is safe for concurrent use. It has no exported field, since a foundry.Foundry is one.
type Engine struct {
	host       *run.Host
	gate       gate.Gate
	dispatcher *dispatch.Dispatcher
	log        *audit.Log        // nil for a service
	opened     *workspace.Config // as it was at Open, for its profiles
	reserved   []string          // the names of the host's own tools
	shells     []contract.Tool
	shellSteps *steps.Shell
	own        []contract.Tool // the host's and the shells
	relay      client.Relay
	only       Selection
	started    *Started
	trial      *Trial
	from       string
	questions  sync.Map // from a tool's name to the [question] of its last lookup

	sources  atomic.Pointer[Sources]
	reported atomic.Pointer[[]contract.Problem] // what kept tools out of the last listing
	retired  sync.WaitGroup                     // servers that are being closed

	reloading sync.Mutex // held while a service's tools are read, so that an older reading never follows a newer

	mu       sync.Mutex      // held to replace sources, and for the rest
	supplied workspace.Tools // a service's, as they were last read
	closed   bool
}

// Open reads a workspace. It starts no server.
func Open(ctx context.Context, c Config) (*Engine, error) {
	e, err := assemble(c)
	if err != nil {
		if c.Store != nil {
			c.Store.Close()
		}
		return nil, err
	}
	e.host.Ledger, err = c.openLedger(ctx, e.host.Places)
	if err != nil {
		return nil, err
	}
	if err := e.start(c); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// assemble makes the parts that hold nothing which would have to be closed.
func assemble(c Config) (*Engine, error) {
	places, err := c.locate()
	if err != nil {
		return nil, err
	}
	e := &Engine{relay: c.Relay, only: c.Only, started: c.Started, from: c.From, trial: c.Trial}
	e.sources.Store(new(Sources))
	if e.opened, err = places.Load(); err != nil {
		return nil, err
	}
	if e.gate, err = c.openGate(places); err != nil {
		return nil, err
	}
	if e.supplied, err = places.Supplied.Tools(); err != nil {
		return nil, err
	}
	var bound *run.Bound
	if c.Bound != nil {
		if bound, err = c.Bound(places.Root); err != nil {
			return nil, err
		}
	}
	e.host = &run.Host{
		Places: places,
		Judge: &judge.Judge{
			Project:  e.opened.Project,
			Store:    pin.NewStore(places.State),
			Clock:    &state.Clock{Folder: places.State},
			Audience: c.audience(),

			UnderClient: c.ClientAsks,
		},
		Runner:      &proc.Runner{TempDir: places.TempDir()},
		Bound:       bound,
		Unshown:     c.Trial != nil && c.Trial.Unshown,
		Logger:      cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
		Hidden:      func() []string { return e.sources.Load().hidden },
		HiddenByKey: func() []string { return e.sources.Load().hiddenByKey },
		Unread:      c.Unread,
	}
	if c.Trial != nil {
		e.host.Versions = c.Trial.Versions
	}
	if c.Started != nil {
		e.host.Beside = c.Started.Beside
	}
	return e, nil
}

// start reads the tools' files for the first time, and makes the dispatcher.
func (e *Engine) start(c Config) error {
	e.migrateRecord()
	if src := e.Sources(); src.unreadable() {
		return src.Err
	}
	shell, shellSteps, err := e.shellTools(c)
	if err != nil {
		return err
	}
	e.shells = shell
	e.shellSteps = shellSteps
	tools := slices.Concat(c.Tools, shell)
	e.own = tools
	for _, t := range tools {
		e.reserved = append(e.reserved, judge.Names(t.Contract())...)
	}

	observers := slices.Clone(c.Observers)
	options := audit.Options{Project: e.host.Project, Args: c.AuditArgs, Logger: c.Logger}
	switch {
	case c.Service == nil:
		options.Tolerant = true // a full disk must not stop the agent
		if e.log, err = audit.Open(e.host.State.Audit(), options); err != nil {
			return err
		}
		observers = append(observers, e.log)
	case c.Audit != nil:
		observers = append(observers, audit.To(c.Audit, options))
	}

	grants := c.Grants
	if grants == nil {
		grants = e.ledgerGrants(c.GrantKey)
	}
	decider := e.gate
	if p, isPolicy := e.gate.(*policy.Policy); isPolicy && c.Service == nil {
		decider = workspaceGate{Policy: p, engine: e, clientAsks: c.ClientAsks}
	}
	e.dispatcher, err = dispatch.New(dispatch.Config{
		Gate: decider, Tools: tools, Catalog: e, Grants: grants, Approver: c.Approver,
		Observers: observers, Filters: c.Filters, Logger: c.Logger,
		Sessions: c.Sessions, Project: e.host.Project,
		ProgressFilter: c.ProgressFilter,
	})
	return err
}

// migrateRecord completes a record of init that lacks its servers' powers, from what an approver
// has signed. If that fails, those servers start only with no power, and the next Open tries again.
func (e *Engine) migrateRecord() {
	err := e.host.MigrateRecord(func(server string) (signed []launch.Process, err error) {
		view, err := e.host.Ledger.View()
		if err != nil {
			return nil, err
		}
		for _, name := range view.Names(e.host.Project) {
			if !toolname.Under(server, name) {
				continue
			}
			for _, basis := range e.host.Bases(view, name) {
				if basis.Rank == judge.Counting {
					signed = append(signed, basis.Process)
				}
			}
		}
		return signed, nil
	})
	if err != nil {
		e.host.Logger.Warn("the record of init was not brought up to date", "error", err)
	}
}

// Host returns what the workspace's tools share.
func (e *Engine) Host() *run.Host { return e.host }

// Places returns the workspace's folder and its state folder.
func (e *Engine) Places() workspace.Places { return e.host.Places }

// Gate returns what decides on calls.
func (e *Engine) Gate() gate.Gate { return e.gate }

// Dispatcher returns what runs them.
func (e *Engine) Dispatcher() *dispatch.Dispatcher { return e.dispatcher }

// Profile returns the view that a [profiles.NAME] table described when the workspace was opened.
func (e *Engine) Profile(name string) (*dispatch.Dispatcher, error) {
	patterns, err := e.opened.Profile(name)
	if err != nil {
		return nil, err
	}
	return e.dispatcher.Only(patterns...), nil
}

// Close ends every process that the engine has started.
func (e *Engine) Close() error {
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		return nil
	}
	e.closed = true
	for _, s := range e.sources.Load().Servers {
		e.retired.Go(s.Close)
	}
	e.mu.Unlock()
	e.retired.Wait()
	e.host.Runner.Close()
	err := e.host.Ledger.Close()
	if e.log != nil {
		err = errors.Join(err, e.log.Close())
	}
	return err
}
