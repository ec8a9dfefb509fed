package engine

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// supplyEntries gives each table that names a client's entry what that entry says, and takes out
// one for which there is none. The clients' files are read only along with the config.
func (r *reading) supplyEntries(config *workspace.Config) {
	e := r.engine
	if s := e.started; s != nil {
		// The table may be gone, or have a command of its own by now. Neither is a way out from behind toolgrade.
		table := config.Server(s.Server)
		table.Name = s.Server
		config.Servers = []workspace.Server{s.Supply(table, e.host.Root)}
		return
	}
	config.Servers = slices.Clone(config.Servers)
	for i, table := range config.Servers {
		if e.trial == nil {
			break
		}
		if start, isKnown := e.trial.Starts[table.Name]; isKnown {
			config.Servers[i] = start.Supply(table, e.host.Root)
		}
	}
	for _, fault := range clients.Supply(config.Servers, e.host.Places, e.from) {
		r.fail(fault.Source, fault.Err)
	}
	config.Servers = slices.DeleteFunc(config.Servers, workspace.Server.LacksEntry)
}

// admit compares a server with init's record, which may be nil. What a client has started is
// never refused for that: it asks, since the client would have run it.
func (e *Engine) admit(accepted *workspace.Accepted, entry workspace.Server) admission {
	if e.started == nil {
		a, err := accepted.Admit(entry)
		return admission{a, err}
	}
	doubt := e.started.Doubt
	if accepted == nil {
		doubt = "the record of what setup showed is missing or damaged"
	}
	if doubt == "" {
		a, err := accepted.Admit(entry)
		if err == nil {
			return admission{Admission: a}
		}
		doubt = "its entry has changed since setup showed it"
	}
	return admission{Admission: accepted.AdmitInDoubt(entry, doubt)}
}
