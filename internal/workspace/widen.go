package workspace

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// in returns the server's table as an edit of its file has it.
func (s Server) in(data []byte) (Server, error) {
	config, err := parseFile(s.File(), data)
	if err != nil {
		return Server{}, err
	}
	i := slices.IndexFunc(config.Servers, func(other Server) bool { return other.Name == s.Name })
	if i < 0 {
		return Server{}, NoServer(s.Name)
	}
	return config.Servers[i], nil
}

func (s Server) processIn(data []byte) (launch.Process, error) {
	edited, err := s.in(data)
	return edited.Process, err
}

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
