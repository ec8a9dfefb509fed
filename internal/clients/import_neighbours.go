package clients

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// A neighbour is another file in which a client switches off what is in the imported one.
type neighbour struct {
	path string
	read reader
}

// readNeighbours fails on one that can't be read. To pass over it would turn on what may be off.
func (f *source) readNeighbours(imported string) error {
	paths := f.client.files(foldersOf(f.root))
	for _, n := range paths.switches {
		if !filepath.IsAbs(n.path) { // the user has no home folder
			continue
		}
		if err := f.readNeighbour(n); err != nil {
			err = fmt.Errorf("%s, which may switch off servers of %s: %w", n.path, imported, err)
			return hint.Wrap(err, correctThatFile)
		}
	}
	if rules, _ := os.ReadDir(paths.unreadRules); len(rules) > 0 { // most users have no such folder
		f.unread = fmt.Sprintf("%s's rules in %s are not read, so a tool that only they deny counts as on",
			f.client.Title, paths.unreadRules)
	}
	return nil
}

func (f *source) readNeighbour(n neighbour) error {
	data, err := limit.ReadFile(n.path, limit.Message)
	var top rawjson.Object
	if err == nil {
		top, err = decodeNeighbour(n.path, data)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errEmpty) {
		return nil
	}
	if err != nil {
		return err
	}
	settings := newSection(top)
	n.read(f, n.path, settings)
	return settings.err
}

func decodeNeighbour(path string, data []byte) (rawjson.Object, error) {
	if filepath.Base(path) != cursorsList {
		return decode(path, data)
	}
	list, err := standardJSON(data)
	return rawjson.Object{{Key: "disabled", Value: bytes.TrimSpace(list)}}, err
}
