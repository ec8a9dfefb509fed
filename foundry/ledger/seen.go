package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A mark names one entry, and through its hash all those before it.
type mark struct {
	seq  int
	hash string
}

// Every mark has one length, so that it can be replaced in place: in one
// sector, and on a full disk.
const markFormat = "toolgrade-seen 1 %019d %s\n"

// A memory is the host's record of the entries it has seen. For each store it
// keeps the first entry, which tells an emptied or replaced store. For each
// first entry it keeps the newest, which tells an old copy under any name.
type memory struct {
	dir     string
	first   string // the file that holds this store's first entry
	name    string
	ownFile bool // the store is the one that a host has when it names none
}

func newMemory(home, store string) memory {
	folder := state.At(home)
	// A ledger inside the home keeps its record when the home moves.
	sum := sha256.Sum256([]byte(strings.TrimPrefix(store, home+string(filepath.Separator))))
	return memory{
		dir:     folder.Seen(),
		first:   filepath.Join(folder.Seen(), fmt.Sprintf("store-%x", sum)),
		name:    store,
		ownFile: store == folder.Ledger(),
	}
}

// A lostError says that a view lacks an entry that the host has seen.
type lostError struct {
	seen mark
	has  int
}

func (e *lostError) Error() string {
	if e.has < e.seen.seq {
		return fmt.Sprintf("was rolled back: entry %d is missing, and this host has seen up to entry %d", e.has+1, e.seen.seq)
	}
	return fmt.Sprintf("was forked: entry %d is not the one that this host has seen", e.seen.seq)
}

func (v *View) head() mark { return mark{len(v.links), v.hash(len(v.links))} }

func (v *View) holds(m mark) error {
	if v.hash(m.seq) != m.hash {
		return &lostError{m, len(v.links)}
	}
	return nil
}

// advance records v as seen, unless it lacks an entry that was seen before.
func (m memory) advance(ctx context.Context, v *View) error {
	if m.dir == "" { // a host with no folder has only Ledger.seen
		return nil
	}
	if err := m.admit(v); err != nil {
		return err
	}
	if _, err := os.Stat(m.first); len(v.links) == 0 && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	unlock, err := lock(ctx, m.dir)
	if err != nil {
		return err
	}
	defer unlock()
	first, err := m.read(m.first)
	if err != nil {
		return err
	}
	known := first.seq > 0
	if !known {
		first = mark{1, v.hash(1)}
	}
	path := filepath.Join(m.dir, "chain-"+strings.TrimPrefix(first.hash, hashPrefix))
	newest, err := m.read(path)
	if err != nil {
		return err
	}
	if err := v.holds(newest); err != nil {
		return err
	}
	if err := v.holds(first); err != nil {
		return err
	}
	if newest != v.head() {
		err = writeMark(path, v.head(), newest.seq > 0)
	}
	if err == nil && !known {
		err = writeMark(m.first, first, false)
	}
	if err != nil {
		err := fmt.Errorf("cannot record the newest ledger entry as seen: %w", err)
		return hint.Wrap(err, "make %s writable, with some free space", text.Word(m.dir))
	}
	return nil
}

// read returns the zero mark, which every view holds, if there is no file.
func (m memory) read(path string) (mark, error) {
	data, err := limit.ReadFile(path, limit.File)
	if errors.Is(err, fs.ErrNotExist) {
		return mark{}, nil
	} else if err != nil {
		return mark{}, err
	}
	var k mark
	_, err = fmt.Sscanf(string(data), markFormat, &k.seq, &k.hash)
	digits, ok := strings.CutPrefix(k.hash, hashPrefix)
	if err != nil || k.seq < 1 || !ok || len(digits) != 2*sha256.Size || strings.Trim(digits, "0123456789abcdef") != "" {
		return mark{}, hint.Wrap(fmt.Errorf("%s, this host's record of the ledger, is damaged or has a newer format", path),
			"check that the ledger has the latest revocations, then delete %s", text.Word(path))
	}
	return k, nil
}

func writeMark(path string, k mark, exists bool) error {
	data := fmt.Appendf(nil, markFormat, k.seq, k.hash)
	if !exists {
		return disk.Replace(path, data, 0o600)
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}
