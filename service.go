package toolgrade

import (
	"io"
	"io/fs"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Service is what a host gives [Open] in place of a workspace's own files, `toolgrade
// init` and the user's state folder. It needs a Gate or a policy.toml; the rest is optional.
type Service struct {
	// Files is laid out like the folder .toolgrade: config.toml, policy.toml and
	// tools/*.toml, each optional. They are the host's word, so the config's servers may
	// start. Scripts' code stays on disk, under the folder that is opened.
	Files fs.FS

	// Sources returns more scripts and servers, as values: those that the host keeps in its
	// database, say. [Open] calls it, and so does each [Workspace.ReloadTools].
	Sources func() (Sources, error)

	// Project is the part of the ledger that is this workspace's, in place of the config's.
	// Workspaces that share a store and a project share their enablements and grants.
	Project string

	// Approvers are the keys whose signatures count. The ledger is in memory, and ends with
	// the workspace, unless [WithLedger] gives a store.
	Approvers []ssh.PublicKey

	// Folder is a writable folder for this workspace alone, apart from the one that is
	// opened. It holds pinned code, witnesses' reports and scratch folders. With none,
	// nothing is written anywhere, and no script or local server can run.
	Folder string

	Gate   gate.Gate       // in place of policy.toml
	Grants dispatch.Grants // in place of the ledger's
	Audit  io.Writer       // gets the lines of the audit log, which is otherwise not kept
}

// AsService opens a workspace for a service. It reads no file of .toolgrade and no state
// folder, so it needs no HOME and no init, and no operator's policy applies.
func AsService(s Service) Option {
	return func(c *engine.Config) {
		c.Service = &workspace.Service{Files: s.Files, Project: s.Project, Folder: s.Folder, Approvers: s.Approvers}
		if s.Sources != nil {
			c.Service.Values = s.addSources
		}
		c.Gate = s.Gate
		c.Grants = s.Grants
		c.Audit = s.Audit
	}
}

// ReloadTools reads [Service.Sources] and the manifests in [Service.Files] again, so that tools
// come, change and go while the service runs. If either can't be read, nothing changes. One definition
// that can't be used is a problem in [foundry.Foundry.Survey], and the others are served.
//
// A call that is waiting for a tool which has changed or gone is refused; if only a server's Vars have
// changed, it goes to the new process. The old processes end, with the calls that they have taken.
// A script's call that has started runs to its end.
//
// For the host's own tools there are [dispatch.Dispatcher.Add] and [dispatch.Dispatcher.Remove].
func (w *Workspace) ReloadTools() error { return w.engine.Reload() }
