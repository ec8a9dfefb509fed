package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Edits are changes to files that can be taken back, so that a command which is refused
// halfway leaves none. The zero value has none.
type Edits struct{ made []edit }

type edit struct {
	path          string
	mode          fs.FileMode
	before, after []byte
}

// replace gives a file that exists other bytes. Its mode stays, and so does a link to it.
func (e *Edits) replace(path string, data []byte) error {
	path = disk.Resolve(path)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	before, err := limit.ReadFile(path, limit.Message)
	if err != nil {
		return err
	}
	if err := disk.Replace(path, data, info.Mode().Perm()); err != nil {
		return err
	}
	e.made = append(e.made, edit{path: path, mode: info.Mode().Perm(), before: before, after: data})
	return nil
}

// AppendLines adds lines to the end of a file, if check accepts the result. The rest of
// the file stays as it is, comments and line endings included.
func (e *Edits) AppendLines(path, lines string, check func(data []byte) error) error {
	data, err := readText(path)
	if err != nil {
		return err
	}
	added := "\n" + lines
	if !bytes.HasSuffix(data, []byte("\n")) {
		added = "\n" + added
	}
	if bytes.Contains(data, []byte("\r\n")) {
		added = strings.ReplaceAll(added, "\n", "\r\n")
	}
	data = append(data, added...)
	if err := check(data); err != nil {
		err = fmt.Errorf("%s is left as it is, since the new lines do not fit it: %w", filepath.Base(path), err)
		return hint.Wrap(err, "add them by hand:\n%s", lines)
	}
	return e.replace(path, data)
}

// Undo puts the files back, but for one that someone has changed since: their work is not ours to lose.
func (e *Edits) Undo() (err error) {
	for _, made := range slices.Backward(e.made) {
		if now, _ := limit.ReadFile(made.path, limit.Message); bytes.Equal(now, made.after) {
			err = errors.Join(err, disk.Replace(made.path, made.before, made.mode))
		}
	}
	e.made = nil
	return err
}

// readText returns a file as UTF-8 with no byte order mark, so that lines can go anywhere in it.
func readText(path string) ([]byte, error) {
	data, err := limit.ReadFile(path, limit.File)
	if err != nil {
		return nil, err
	}
	return text.Decode(data)
}
