package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/confine/unread"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Config is all that an engine is built from. Only Dir is needed.
type Config struct {
	Dir     string             // the workspace
	Home    string             // the state folder; "" for the default
	Service *workspace.Service // in place of the workspace's own files, init and the state folder
	Store   ledger.Store       // nil for the file in the state folder. The engine closes it, and so does a failed Open
	Logger  *slog.Logger       // nil for none

	// Bound returns the most that a manifest in the workspace at root may reach. It is nil for no bound.
	Bound func(root string) (*run.Bound, error)

	Tools     []contract.Tool // the host's own
	ReadShell bool            // add read_shell, even if the config has no [shell]
	Shell     bool            // add shell too, which may change the workspace unless [shell] has writes
	Sessions  sessions.Store  // nil for one in memory
	Approver  dispatch.Approver
	GrantKey  ssh.Signer // signs the grant for the answer [dispatch.Always]
	Observers []dispatch.Observer
	Filters   []dispatch.Filter
	AuditArgs bool // the audit log has each call's arguments, and not only their hash

	ProgressFilter dispatch.Filter

	// Unread returns what the user's own rules in a client now keep from being read. It is nil with no client.
	Unread func() []unread.Pattern

	// These are for a service, which has no policy.toml, ledger or audit log unless it says so.
	Gate   gate.Gate
	Grants dispatch.Grants
	Audit  io.Writer

	Relay client.Relay // the proxy in front of the servers, if there is one
	Only  Selection
	// ClientAsks is for a proxy whose client prompts before each call, which then answers default = "ask".
	// The client also bounds the time of a server's calls, and gives it its environment.
	ClientAsks bool
	Started    *Started // the entry that this client meant to start, if it has started toolgrade in its place

	// From is the folder from which clients' entries are looked for. It is Dir unless it is set.
	From  string
	Trial *Trial // opens the config that setup is trying, in place of the workspace's
}

// A Trial is what setup knows of the config that it is trying.
type Trial struct {
	Starts   map[string]clients.Start // by server, in place of what the clients' files now say
	Unshown  bool                     // no one has agreed to it, so nothing runs unconfined
	Versions map[string]string        // by server, that of its package to try in place of the installed one
}

// Started is a client's entry at the moment when the client starts it.
type Started struct {
	clients.Start
	Server string // its name in the config
	Doubt  string // why each call has to ask a person, or ""
	Beside string // see [run.Host]
}

// A Selection is the part of a workspace that an engine has. The zero value is all of it.
type Selection struct {
	Server    string // this server, and nothing else
	NoServers bool   // the scripts and the shell
}

// narrow returns the config less what is not selected.
func (s Selection) narrow(c workspace.Config) *workspace.Config {
	switch {
	case s.NoServers:
		c.Servers = nil
	case s.Server != "":
		c.ToolDirs = nil
		c.Shell = nil
		isOther := func(entry workspace.Server) bool { return entry.Name != s.Server }
		c.Servers = slices.DeleteFunc(slices.Clone(c.Servers), isOther)
	}
	return &c
}

// locate finds the workspace and its state.
func (c Config) locate() (workspace.Places, error) {
	switch {
	case c.Trial != nil:
		places, err := workspace.Locate(c.Dir, c.Home)
		return places.OnTrial(), err
	case c.Service == nil:
		return workspace.Locate(c.Dir, c.Home)
	case c.Home != "":
		return workspace.Places{}, hint.Wrap(errors.New("WithHome does not apply to a service"), "set Service.Folder")
	case c.Grants != nil && c.GrantKey != nil:
		err := errors.New("WithGrantKey does not apply to a service with Grants of its own")
		return workspace.Places{}, hint.Wrap(err, "make those a dispatch.GrantKeeper")
	}
	return c.Service.Locate(c.Dir, c.Store != nil || c.Sessions != nil)
}

// openGate returns what decides on calls, which is a policy unless a service has a gate of its own.
func (c Config) openGate(places workspace.Places) (gate.Gate, error) {
	if c.Service == nil {
		return policy.Watch(places.Root, places.Path(workspace.PolicyFile), places.State.OperatorPolicy())
	}
	name := path.Base(workspace.PolicyFile)
	data, err := places.Supplied.Read(name)
	absent := errors.Is(err, fs.ErrNotExist)
	switch {
	case absent && c.Gate == nil:
		err := errors.New("the service has no policy")
		return nil, hint.Wrap(err, "put a %s in Service.Files, or set Service.Gate", name)
	case absent:
		return c.Gate, nil
	case err != nil:
		return nil, err
	case c.Gate != nil:
		err := fmt.Errorf("the service has both a Gate and a %s", name)
		return nil, hint.Wrap(err, "keep one; a Gate of your own can consult policy.Parse of the other")
	}
	return policy.Parse(places.Root, name, data)
}

// openLedger takes the first approvers from the service, or else from the state folder. It closes Store if it fails.
func (c Config) openLedger(ctx context.Context, places workspace.Places) (*ledger.Ledger, error) {
	if c.Service == nil {
		return ledger.Open(ctx, places.State.Dir(), c.Store)
	}
	home := ""
	if places.State.OnDisk() {
		home = places.State.Dir()
	}
	return ledger.OpenWithRoots(ctx, home, c.Store, c.Service.Approvers...)
}

// audience is who reads the next steps in listings and reviews. A service's users have no command.
func (c Config) audience() hint.Audience {
	if c.Service != nil {
		return hint.Host
	}
	return hint.Terminal
}
