package workspace

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// Claims reports whether the entry's read_only names a tool.
func (s Server) Claims(c contract.ToolContract) bool {
	return slices.Contains(s.ReadOnly, c.LocalName()) || slices.Contains(s.ReadOnly, c.Name())
}

// Declare adds what the entry says of a tool: the operator's claim, and the timeout.
func (s Server) Declare(c contract.ToolContract) contract.ToolContract {
	claimed := s.Claims(c) && c.Claims().ReadOnly == contract.Absent // the server's own "false" stands
	if !claimed && s.Timeout == 0 {
		return c
	}
	spec := c.Spec()
	spec.Timeout = s.Timeout
	if claimed {
		spec.Claims.ReadOnly = contract.Yes
	}
	if declared, err := contract.New(spec); err == nil {
		return declared
	}
	return c
}

// AddClaims adds tools to a server's read_only. A claim gives no power, so init's record stays as it is.
func (p Places) AddClaims(edits *Edits, server Server, tools []string) error {
	file := p.Path(server.File())
	data, err := readText(file)
	if err != nil {
		return err
	}
	wanted := slices.Concat(server.ReadOnly, tools)
	data = []byte(tomlfile.AddToList(string(data), []string{"servers", server.Name}, "read_only", tools))
	edited, err := server.in(data)
	if err == nil && !slices.Equal(edited.ReadOnly, wanted) {
		err = errors.New("its keys are not each on a line of their own")
	}
	if err != nil {
		err = fmt.Errorf("%s is left as it is, since the reads of %s can't be added: %w", server.File(), server.Name, err)
		return hint.Wrap(err, "write this in its entry by hand: read_only = %s", tomlfile.List(wanted))
	}
	return edits.replace(file, data)
}
