package workspace

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// ReadsWith returns the reads that give a process all that it has, and some more paths.
func ReadsWith(p launch.Process, paths ...string) []string {
	if p.Reads == nil {
		return slices.Concat([]string{launch.DefaultName}, paths)
	}
	return slices.Concat(p.Reads, paths)
}

// AddRead adds a path to the reads of the process p, which lies in a table of a file. decode
// returns that process as the edited file has it. The rest of the file stays as it is.
func (e *Edits) AddRead(
	file string, table []string, p launch.Process, path string, decode func(data []byte) (launch.Process, error),
) error {
	data, err := readText(file)
	if err != nil {
		return err
	}
	wanted := ReadsWith(p, path)
	data = []byte(tomlfile.AddToList(string(data), table, "reads", wanted[len(p.Reads):]))
	edited, err := decode(data)
	if err == nil && !slices.Equal(edited.Reads, wanted) {
		err = errors.New("its keys are not each on a line of their own")
	}
	if err != nil {
		err = fmt.Errorf("%s is left as it is, since %s can't be added to its reads: %w", filepath.Base(file), path, err)
		return hint.Wrap(err, "write this by hand: reads = %s", tomlfile.List(wanted))
	}
	return e.replace(file, data)
}

// AddRead adds a path to the reads of a server in the config, and records it as init would.
func (p Places) AddRead(edits *Edits, server Server, path string) error {
	allowed := server.Process.Clone()
	allowed.Reads = ReadsWith(server.Process, path)
	return p.widen(edits, server, allowed, func(file string) error {
		return edits.AddRead(file, []string{"servers", server.Name}, server.Process, path, server.processIn)
	})
}
