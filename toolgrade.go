package toolgrade

import (
	"context"
	"errors"
	"log/slog"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/engine"
)

// A Workspace is a dispatcher over a folder's scripts and servers and the host's
// built-ins, under the folder's policy and the operator's.
type Workspace struct {
	*dispatch.Dispatcher

	engine *engine.Engine
}

// An Option changes what [Open] does.
type Option func(*engine.Config)

// WithTools adds the host's own tools, such as those from [contract.Func].
func WithTools(tools ...contract.Tool) Option {
	return func(c *engine.Config) { c.Tools = append(c.Tools, tools...) }
}

// WithReadShell adds the built-in read_shell, as a [shell] table in the config does. It runs
// any command, and is trusted read-only because the kernel refuses that command's writes and
// its network. With no table it reads the workspace, less its secrets, and the system's
// folders. Where there is no sandbox, the tool is absent. In a service with no [Service.Folder] it is withheld.
func WithReadShell() Option { return func(c *engine.Config) { c.ReadShell = true } }

// WithShell gives an agent its whole shell: the built-in shell, beside read_shell. Each command is
// first held to reading. If that made no difference, no one is asked, and it runs beside other reads.
// The policy decides on any other, and its [dispatch.Question] says what it wanted. Once allowed, it
// can change the workspace, or the writes of a [shell] table. A person can also let a command run with no
// sandbox, but not under [AsService] or [WithBound].
//
// Where there is no sandbox, the tool is absent. A service with no [Service.Folder] does not open.
func WithShell() Option { return func(c *engine.Config) { c.Shell = true } }

// WithApprover sets who answers when the policy asks. With none, such a call is refused.
// [dispatch.Dispatcher.WithApprover] sets another for one view.
func WithApprover(a dispatch.Approver) Option { return func(c *engine.Config) { c.Approver = a } }

// WithGrantKey lets the approver answer [dispatch.Always] and [dispatch.AlwaysTheseArgs]: key then signs
// a standing grant in the ledger, for each of the call's principals or, if it has none, for every caller.
// It must be an approver's key.
func WithGrantKey(key ssh.Signer) Option { return func(c *engine.Config) { c.GrantKey = key } }

// WithObserver adds an observer beside the audit log, such as that of package otelhook.
func WithObserver(observer dispatch.Observer) Option {
	return func(c *engine.Config) { c.Observers = append(c.Observers, observer) }
}

// WithFilter adds a [dispatch.Filter], which may redact or trim every result and error. Filters apply in order.
func WithFilter(f dispatch.Filter) Option {
	return func(c *engine.Config) { c.Filters = append(c.Filters, f) }
}

// WithProgressFilter sets [dispatch.Config.ProgressFilter]. A workspace that has [WithFilter] needs one
// to hear the words of progress, and not only its numbers.
func WithProgressFilter(f dispatch.Filter) Option {
	return func(c *engine.Config) { c.ProgressFilter = f }
}

// WithHome sets the state folder, in place of $TOOLGRADE_HOME or the default.
func WithHome(dir string) Option { return func(c *engine.Config) { c.Home = dir } }

// WithLedger keeps the ledger in a store, such as that of package postgres, in place of a file in the
// state folder. Any number of workspaces can share the store, so none closes it: the caller does, after them.
func WithLedger(store ledger.Store) Option {
	if store != nil {
		store = borrowed{store}
	}
	return func(c *engine.Config) { c.Store = store }
}

// borrowed is a store that outlasts the ledger which is given it.
type borrowed struct{ ledger.Store }

func (borrowed) Close() error { return nil }

// WithSessions keeps sessions in a store, such as that of package postgres. The default is a [sessions.Memory]
// for each workspace, to which every id is new after a restart. Workspaces that share a store share their
// sessions only if they are of one project.
func WithSessions(store sessions.Store) Option {
	return func(c *engine.Config) { c.Sessions = store }
}

// WithLogger sets where problems with tools and servers are reported. The default is nowhere.
func WithLogger(l *slog.Logger) Option { return func(c *engine.Config) { c.Logger = l } }

// WithAuditedArgs writes each call's arguments to the audit log, not only their hash.
func WithAuditedArgs() Option { return func(c *engine.Config) { c.AuditArgs = true } }

// Open reads the workspace in dir: its scripts, servers, policy and ledger. It starts no server until a call
// or a listing needs it, and follows later edits to the tools, the policy and the ledger.
func Open(ctx context.Context, dir string, options ...Option) (*Workspace, error) {
	config := engine.Config{Dir: dir}
	for _, apply := range options {
		apply(&config)
	}
	e, err := engine.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Workspace{Dispatcher: e.Dispatcher(), engine: e}, nil
}

// Foundry is where the workspace's tools are adopted, enabled, granted and revoked.
func (w *Workspace) Foundry() *foundry.Foundry { return (*foundry.Foundry)(w.engine) }

// Policy is the gate, to explain, test and lint. It is nil for a service whose Gate is of another kind.
func (w *Workspace) Policy() *policy.Policy {
	p, _ := w.engine.Gate().(*policy.Policy)
	return p
}

// TestPolicy runs the [[test]] tables of the policy on the workspace's real tools: the host's own, and
// the scripts and servers as the ledger now has them. It lists the servers' tools, and calls none.
// A result's Supposed names each tool that is not there, or that the test has changed.
func (w *Workspace) TestPolicy(ctx context.Context) ([]policy.TestResult, error) {
	p := w.Policy()
	if p == nil {
		return nil, errors.New("the service's Gate is not a policy, so it has no tests")
	}
	known := w.engine.Describe(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return p.Test(known)
}

// Profile returns the view that a [profiles.NAME] table described when the workspace was opened.
func (w *Workspace) Profile(name string) (*dispatch.Dispatcher, error) { return w.engine.Profile(name) }

// Close ends every process that the workspace has started.
func (w *Workspace) Close() error { return w.engine.Close() }
