package state

import "path/filepath"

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
