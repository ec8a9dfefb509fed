package workspace

import (
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// widen has edit give a server more reach in the config, and records the outcome, allowed, as
// init would. It refuses if the rest of the server's entry is not as recorded: the user has
// named one host or path, and has seen no other edit.
func (p Places) widen(edits *Edits, server Server, allowed launch.Process, edit func(file string) error) error {
	config, err := p.Load()
	if err != nil {
		return err
	}
	record, err := p.Accepted(config)
	if err != nil {
		return err
	}
	admission, err := record.Admit(server)
	if err != nil {
		return err
	}
	if err := admission.Covers(server.Process, true); err != nil {
		return err
	}
	if err := edit(p.Path(server.File())); err != nil {
		return err
	}
	if record.Powers == nil {
		record.Powers = map[string]launch.Process{}
	}
	record.Powers[server.Name] = powers(allowed, true)
	return edits.replace(p.RecordFile(), record.encode())
}
