// Package toolgrade governs an AI agent's tools. A tool's word about itself is a
// claim; only a witnessed, signed and unchanged tool, or one compiled into the host,
// is trusted to run beside others or to pass a read-only fence.
//
// Call [Open] on a workspace in which `toolgrade init`, or [Init], has been run. Then
// offer the model [dispatch.Dispatcher.Tools], and hand each turn's calls to
// [dispatch.Dispatcher.Batch]. A host with only built-ins needs no workspace: see [dispatch.New].
// A service with no home and no init opens one [AsService].
package toolgrade

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/source/catalog"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/provenance"
)

// A Workspace is a dispatcher over a folder's scripts and servers and the host's
// built-ins, under the folder's policy and the operator's.
type Workspace struct {
	*dispatch.Dispatcher

	config  *workspace.Config
	foundry *foundry.Foundry
	policy  *policy.Policy
	log     *audit.Log // nil for a service
}

// An Option changes what [Open] does.
type Option func(*options)

type options struct {
	foundry  foundry.Config
	dispatch dispatch.Config
	audit    audit.Options
	service  *Service
	bound    *Bound
	signer   ssh.Signer
	shell    bool
}

// closeStore is for an Open that fails before the foundry has taken the store over.
func (o *options) closeStore() {
	if o.foundry.Store != nil {
		o.foundry.Store.Close()
	}
}

// WithTools adds the host's own tools, such as those from [contract.Func].
func WithTools(tools ...contract.Tool) Option {
	return func(o *options) { o.dispatch.Tools = append(o.dispatch.Tools, tools...) }
}

// WithApprover sets who answers when the policy asks. With none, such a call is refused.
func WithApprover(a dispatch.Approver) Option { return func(o *options) { o.dispatch.Approver = a } }

// WithGrantKey lets the approver answer [dispatch.Always]: key then signs a standing grant
// in the ledger, for each of the call's principals or, if it has none, for every caller.
func WithGrantKey(key ssh.Signer) Option { return func(o *options) { o.signer = key } }

// WithObserver adds an observer beside the audit log.
func WithObserver(observer dispatch.Observer) Option {
	return func(o *options) { o.dispatch.Observers = append(o.dispatch.Observers, observer) }
}

// WithFilter adds a filter, which may redact or trim every result and error.
func WithFilter(f dispatch.Filter) Option {
	return func(o *options) { o.dispatch.Filters = append(o.dispatch.Filters, f) }
}

// WithHome sets the state folder, in place of $TOOLGRADE_HOME or the default.
func WithHome(dir string) Option { return func(o *options) { o.foundry.Home = dir } }

// WithLedger keeps the ledger in a store, such as a database, in place of a file in the
// state folder. The workspace closes the store, and so does a failed Open.
func WithLedger(store ledger.Store) Option { return func(o *options) { o.foundry.Store = store } }

// WithLogger sets where problems with tools and servers are reported. The default is nowhere.
func WithLogger(l *slog.Logger) Option {
	return func(o *options) { o.foundry.Logger, o.audit.Logger, o.dispatch.Logger = l, l, l }
}

// WithAuditedArgs writes each call's arguments to the audit log, not only their hash.
func WithAuditedArgs() Option { return func(o *options) { o.audit.Args = true } }

// Open reads the workspace in dir. It starts no server until a call or a listing needs
// it, and follows later edits to the tools, the policy and the ledger.
func Open(ctx context.Context, dir string, opts ...Option) (_ *Workspace, err error) {
	o := options{foundry: foundry.Config{Dir: dir}}
	for _, opt := range opts {
		opt(&o)
	}
	w := &Workspace{}
	for _, t := range o.dispatch.Tools {
		o.foundry.Reserved = append(o.foundry.Reserved, t.Contract().Name(), t.Contract().Alias())
	}
	if o.service != nil {
		err = w.openService(ctx, &o)
	} else {
		err = w.openFolder(ctx, &o)
	}
	if err != nil {
		return nil, err
	}
	if err := o.bound.apply(catalog.Of(w.foundry)); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	oversee(catalog.Of(w.foundry), o.dispatch.Gate)
	if err := addShell(catalog.Of(w.foundry), &o); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	o.dispatch.Catalog = tools{w.foundry}
	if o.dispatch.Grants == nil {
		o.dispatch.Grants = ledgerGrants(w.foundry, o.signer)
	}
	if w.Dispatcher, err = dispatch.New(o.dispatch); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// openFolder opens the config, the policy, the foundry and the audit log of a folder in
// which init has been run, and gives o its gate and that log.
func (w *Workspace) openFolder(ctx context.Context, o *options) error {
	places, err := workspace.Locate(o.foundry.Dir, o.foundry.Home)
	if err == nil {
		w.config, err = workspace.Load(places.Root)
	}
	if err == nil {
		w.policy, err = policy.Watch(places.Root, filepath.FromSlash(workspace.PolicyFile), places.State.OperatorPolicy())
	}
	if err != nil {
		o.closeStore()
		return err
	}
	o.dispatch.Gate, o.foundry.Forbids = w.policy, forbidder(w.policy)
	if w.foundry, err = foundry.Open(ctx, o.foundry); err != nil {
		return err
	}
	o.audit.Project, o.audit.Tolerant = w.config.Project, true
	if w.log, err = audit.Open(places.State.Audit(), o.audit); err != nil {
		return errors.Join(err, w.foundry.Close())
	}
	o.dispatch.Observers = append(o.dispatch.Observers, w.log)
	return nil
}

// forbidder returns the foundry's test of a tool that is about to be witnessed unconfined,
// which really runs it. A host's own gate is asked about a Declared tool of that name.
func forbidder(g gate.Gate) func(name string) error {
	return func(name string) error {
		var d gate.Decision
		var forbidden bool
		if p, isPolicy := g.(*policy.Policy); isPolicy {
			d, forbidden = p.Forbids(name)
		} else {
			d = g.Decide(gate.Request{Tool: gate.Tool{Name: name, Risk: contract.Grade(provenance.Declared, 0)}, AnyArgs: true})
			forbidden = d.Effect == gate.Deny
		}
		if forbidden {
			return errors.New(d.String())
		}
		return nil
	}
}

// tools are the foundry's, as a dispatcher sees them.
type tools struct{ *foundry.Foundry }

// Tools starts no server that the dispatcher does not want.
func (t tools) Tools(ctx context.Context, readOnly bool, wanted func(server string) bool) []contract.Tool {
	return catalog.Of(t.Foundry).Tools(ctx, readOnly, wanted)
}

// Peek finds a script. Only a server's tool has "__" in its name for sure, and finding one could start the server.
func (t tools) Peek(ctx context.Context, name string) (contract.Tool, error) {
	if strings.Contains(name, "__") {
		return contract.Tool{}, errors.ErrUnsupported
	}
	return t.Lookup(ctx, name, true)
}

// Foundry is where the workspace's tools are adopted, enabled, granted and revoked.
func (w *Workspace) Foundry() *foundry.Foundry { return w.foundry }

// Policy is the gate, to explain, test and lint. It is nil for a service with a Gate of its own.
func (w *Workspace) Policy() *policy.Policy { return w.policy }

// Profile returns the view that a [profiles.NAME] table described when the workspace was opened.
func (w *Workspace) Profile(name string) (*dispatch.Dispatcher, error) {
	patterns, err := w.config.Profile(name)
	if err != nil {
		return nil, err
	}
	return w.Only(patterns...), nil
}

// Close ends every process that the workspace has started.
func (w *Workspace) Close() error {
	err := w.foundry.Close()
	if w.log == nil {
		return err
	}
	return errors.Join(err, w.log.Close())
}
