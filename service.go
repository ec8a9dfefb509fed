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

// A Service is what a host gives [Open] in place of a workspace's own files, `toolgrade init` and the user's
// state folder. It needs a Gate or a policy.toml; the rest is optional. The policy and the config are read
// once. A Gate can change its answers at any time.
//
// # Replicas
//
// Replicas share a store for [WithLedger] and one for [WithSessions], such as those of package postgres, and have
// the same Project, tools and code. Each has its own Folder. The folder that it opens may have any path, if the tools
// name it as ./ or ${workspace}. What one replica has enabled is then a fact on all, and any can take a session's
// next request or resume its question. They share no barrier, so writes on two replicas can overlap.
//
// # Tenants
//
// With a workspace for each tenant, give each its own Project and Folder, and a [Bound] of its own files.
// Workspaces that share a ledger and a project are one to that ledger: a grant with no scope answers in all.
//
// With one workspace for all, enablements are shared. Call [dispatch.Dispatcher.As] with the tenant's name, scope
// grants to that principal, put the name in each session's id, and give each tenant one
// [dispatch.Dispatcher.Isolated] view. Only rules over the principal and the arguments then keep their files
// apart, and the tools must honour those arguments.
//
// Either way, tenants share the machine's CPU, memory and processes, less what a tool's limits hold back. A confined
// tool can see other processes' command lines in /proc, and a manifest's error can tell whether a file exists.
type Service struct {
	// Files is laid out like the folder .toolgrade: config.toml, policy.toml and tools/*.toml, each
	// optional. They are the host's word, so the config's servers may start, whatever their code then is.
	// Scripts' code stays on disk, under the folder that is opened. Manifests there are read only if the
	// config's tool_dirs names their folder.
	Files fs.FS

	// Sources returns more scripts and servers, as values: those that the host keeps in its
	// database, say. [Open] calls it, and so does each [Workspace.ReloadTools].
	Sources func() (Sources, error)

	// Project is this workspace's part of the ledger and of the sessions, in place of the config's. A store for
	// either needs one. Workspaces that share a store and a project share their enablements, grants and sessions.
	Project string

	// Approvers are the keys whose signatures count. With none, nothing can be enabled or granted. The ledger is
	// in memory, and ends with the workspace, unless [WithLedger] gives a store, which needs an approver.
	Approvers []ssh.PublicKey

	// Folder is a writable folder for this workspace alone, apart from the one that is opened. It holds pinned
	// code, witnesses' reports and scratch folders. With none, nothing is written anywhere, no script, local
	// server or shell can run, and a rollback of the ledger's store is noticed only while the workspace is open.
	Folder string

	Gate   gate.Gate       // in place of policy.toml
	Grants dispatch.Grants // standing answers, in place of the ledger's
	Audit  io.Writer       // gets the lines of the audit log, with no journal; otherwise none is kept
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

// ReloadTools reads [Service.Sources] and the manifests in [Service.Files] again, so that tools come, change and
// go while the service runs. Call it on each replica. If either can't be read, nothing changes. A script or a
// server that is not valid, or two with one name, are a problem in [foundry.Foundry.Survey], and the others are served.
//
//   - One that is as it was keeps its processes.
//   - If one changes or goes, a call that waits for it is refused with [contract.ErrWithheld]. A server's processes
//     end, and a call that they had taken has an unknown outcome. A script that has started runs to its end.
//   - If only a server's Vars change, a call that has not been sent goes to the new process.
//   - An enabled one that changes what was signed is withheld until it is adopted and enabled again.
//   - One that goes and comes back has the standing that the ledger gives its name. To end that, revoke it.
//
// For the host's own tools there are [dispatch.Dispatcher.Add] and [dispatch.Dispatcher.Remove].
func (w *Workspace) ReloadTools() error { return w.engine.Reload() }
