package adopt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A NeedsPathsError is the failure of a server that was refused reads as it started.
type NeedsPathsError struct {
	Unread []witness.Unread
	Err    error
}

func (e *NeedsPathsError) Error() string {
	return fmt.Sprintf("%v; as it started, it was refused reading %s", e.Err, witness.DescribeUnread(e.Unread))
}

func (e *NeedsPathsError) Unwrap() error { return e.Err }

// howToAllowReads returns the step that lets a script or a server read what it was refused,
// and then the step for a failure that has another cause. A hidden file is offered only where
// nothing else was refused, since a tool that merely came across a secret must not be given it.
func howToAllowReads(name, file string, p launch.Process, unread []witness.Unread, otherwise hint.Step) hint.Step {
	condition := "if it should read that"
	offered := slices.DeleteFunc(slices.Clone(unread), func(u witness.Unread) bool { return u.Hidden })
	if len(offered) == 0 {
		condition = "if it can't work without that, and a model may see what is in it"
		if slices.ContainsFunc(unread, func(u witness.Unread) bool { return confine.IsEnvName(filepath.Base(u.Path)) }) {
			condition = howToGiveVariables(file) + "\n" + condition
		}
		offered = unread
	}
	command := "toolgrade adopt " + text.Word(name)
	var paths []string
	for _, u := range offered {
		command += " --allow-read " + text.Word(u.Path)
		paths = append(paths, u.Path)
	}
	line := fmt.Sprintf(" in %s:\nreads = %s\nif not, ", file, tomlfile.List(workspace.ReadsWith(p, paths...)))
	return hint.Step{
		Host:     condition + ", set" + line + otherwise.Host,
		Terminal: condition + ", run `" + command + "`, which sets" + line + otherwise.Terminal,
	}
}

// howToGiveVariables is the safe way for a tool that needs an env file, since reads would show it all of that.
func howToGiveVariables(file string) string {
	const example = `env = { NAME = "${NAME}" }`
	step := "name the variables that it needs in " + file + ", as in " + example
	if file == workspace.File {
		return step + ", and their file in env_file"
	}
	return step + ", and set them where toolgrade runs"
}

// Readable returns the real path that a person has allowed. It need not exist.
func Readable(vars *launch.Vars, written string) (string, error) {
	path, err := vars.Name(written)
	if err != nil {
		return "", fmt.Errorf("the path to allow, %s: %w", written, err)
	}
	return disk.Resolve(path), nil
}

// CheckExists refuses a path to allow that is missing, as a slip of the hand would be, since it
// would be signed and give nothing. Only a server that will keep its data there needs such a one.
func CheckExists(vars *launch.Vars, written string) error {
	path, err := Readable(vars, written)
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); err != nil {
		err = fmt.Errorf("the path to allow, %s: %w", path, errors.Unwrap(err))
		return hint.Wrap(err, "name a file or a folder that exists")
	}
	return nil
}

// CheckUsed is [CheckExists] for each of some allowed paths that is not among the entries of reads in used.
func CheckUsed(vars *launch.Vars, allowed, used []string) error {
	for _, path := range allowed {
		real, _ := Readable(vars, path) // CheckExists reports that
		isUsed := func(entry string) bool {
			named, err := Readable(vars, entry)
			return err == nil && named == real
		}
		if err := CheckExists(vars, path); err != nil && !slices.ContainsFunc(used, isUsed) {
			return err
		}
	}
	return nil
}

// AllowRead adds a path to a target's reads, in its manifest or in the config.
func AllowRead(e *engine.Engine, edits *workspace.Edits, t engine.Target, path string) error {
	if t.Server != nil && t.Server.Entry.URL != "" {
		err := fmt.Errorf("the server %s is remote, so it reads no file here", t.Server.Entry.Name)
		return hint.Command(err, "allow it no path", "leave out --allow-read")
	}
	if t.Server != nil {
		e.Host().Editing.Lock()
		defer e.Host().Editing.Unlock()
		return e.Places().AddRead(edits, t.Server.Entry, path)
	}
	return edits.AddRead(t.Script.Path, nil, t.Process(), path, func(data []byte) (launch.Process, error) {
		return editedProcess(t, data)
	})
}
