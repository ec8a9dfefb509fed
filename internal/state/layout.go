package state

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
)

// hashed returns a file of JSON in a folder, named by the SHA-256 of some texts with a NUL between them.
func (f Folder) hashed(folder string, texts ...string) string {
	return filepath.Join(f.dir, folder, fmt.Sprintf("%x.json", sha256.Sum256([]byte(strings.Join(texts, "\x00")))))
}

// Dir is the folder itself.
func (f Folder) Dir() string { return f.dir }

// Approvers holds this host's root keys.
func (f Folder) Approvers() string { return filepath.Join(f.dir, "approvers") }

// Key is the approver's key that init makes.
func (f Folder) Key() string { return filepath.Join(f.dir, "approver_key") }

// KeyPointer holds the path of the key that init was given.
func (f Folder) KeyPointer() string { return filepath.Join(f.dir, "default_key") }

// Ledger is the ledger of a host that names no other store.
func (f Folder) Ledger() string { return filepath.Join(f.dir, "ledger.jsonl") }

// Seen is the folder in which the host notes how far it has read each ledger.
func (f Folder) Seen() string { return filepath.Join(f.dir, "seen") }

// Audit is the audit log.
func (f Folder) Audit() string { return filepath.Join(f.dir, "audit.jsonl") }

// WitnessLog has a line for each tool's witness, in the form of the audit log.
func (f Folder) WitnessLog() string { return filepath.Join(f.dir, "witnesses.jsonl") }

// OperatorPolicy is the policy that binds every workspace.
func (f Folder) OperatorPolicy() string { return filepath.Join(f.dir, "policy.toml") }

// Workspaces is the folder of init's records.
func (f Folder) Workspaces() string { return filepath.Join(f.dir, "workspaces") }

// Workspace is init's record of the workspace at root.
func (f Folder) Workspace(root string) string { return f.hashed("workspaces", root) }

// Login is the OAuth login to a remote server of the workspace at root.
func (f Folder) Login(root, server string) string { return f.hashed("logins", root, server) }

// Witness is the report of a passed witness, by its hash.
func (f Folder) Witness(hash string) string {
	return filepath.Join(f.dir, "witness", filepath.Base(strings.TrimPrefix(hash, "sha256:"))+".json")
}

// Setup is the record of what setup has shown for the workspace at root.
func (f Folder) Setup(root string) string { return f.hashed("setup", root) }

// SetupProgress holds what undoes setup in that workspace.
func (f Folder) SetupProgress(root string) string {
	return strings.TrimSuffix(f.Setup(root), ".json") + ".undo.json"
}

// SetupTrial is the folder in which setup tries a config for that workspace, before anyone has agreed to it.
func (f Folder) SetupTrial(root string) string {
	return strings.TrimSuffix(f.Setup(root), ".json") + ".trial"
}

// SetupFindings holds what the last trial there found, for the run that applies its plan.
func (f Folder) SetupFindings(root string) string {
	return filepath.Join(f.SetupTrial(root), "findings.json")
}

// Code is the store: the copies of pinned code, in which nothing ever writes.
func (f Folder) Code() string { return filepath.Join(f.dir, "code") }

// CodeLock keeps the store and the packages from being pruned while they are filled.
func (f Folder) CodeLock() string { return filepath.Join(f.dir, "code.lock") }

// Packages holds what launchers such as npx would have installed in their own caches.
func (f Folder) Packages() string { return filepath.Join(f.dir, "packages") }

// Installs is the folder of the records of what a package manager, "npm" or "uv", installed for each command.
func (f Folder) Installs(manager string) string { return filepath.Join(f.dir, manager) }

// Caches holds what the shell's commands keep between runs. No program reads it unconfined.
func (f Folder) Caches() string { return filepath.Join(f.dir, "caches") }

// LastTools is what a server of the workspace at root last listed, for when it may not be started to list.
func (f Folder) LastTools(root, server string) string { return f.hashed("last-tools", root, server) }

// Listing is what a server of the workspace at root last listed to one kind of client.
func (f Folder) Listing(root, server, audience string) string {
	return f.hashed("listings", root, server, audience)
}

// Sessions is the folder that has a file for each run of an agent client.
func (f Folder) Sessions() string { return filepath.Join(f.dir, "sessions") }

// Session is the record of the calls in one such run.
func (f Folder) Session(id string) string { return filepath.Join(f.Sessions(), id+".jsonl") }

// SessionSummary sums up the start of that record, so that a new process need not read all of it.
func (f Folder) SessionSummary(id string) string { return filepath.Join(f.Sessions(), id+".sum") }

// BashCalls is the folder of what the hook and the stub know of the commands of each run of Claude Code.
func (f Folder) BashCalls() string { return filepath.Join(f.dir, "bash") }

// Desks is the folder of the sockets at which a client's hook asks the serves of its run.
func (f Folder) Desks() string { return filepath.Join(f.dir, "desks") }
