package audit

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// kept is how many rotated files stay, as path.1 (the newest) to path.4.
const kept = 4

// A logFile appends whole lines to whichever file has the log's path, which other
// processes write and rotate too. It relies on the system to keep each write to a file in
// append mode in one piece.
type logFile struct {
	path     string
	maxBytes int64

	file     *os.File    // nil until it is open
	identity fs.FileInfo // of file
	wholeAt  int64       // a size at which the file is known to end with a whole line
}

func (f *logFile) open() error {
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	identity, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	_ = f.close() // each write to it has been checked
	f.file, f.identity, f.wholeAt = file, identity, 0
	return nil
}

// follow opens the path again if the file has been rotated, moved or deleted, and returns its size.
func (f *logFile) follow() (int64, error) {
	info, err := os.Stat(f.path)
	if err == nil && f.file != nil && os.SameFile(info, f.identity) {
		return info.Size(), nil
	}
	if err := f.open(); err != nil {
		return 0, err
	}
	return f.identity.Size(), nil
}

// append fails only if the line is not in the file.
func (f *logFile) append(line []byte) error {
	size, err := f.follow()
	if err != nil {
		return err
	}
	if f.torn(size) {
		line = append([]byte{'\n'}, line...)
	}
	n, err := f.file.Write(line)
	if n < len(line)-1 { // a line that lacks only its newline can be read, and the next one ends it
		return err
	}
	f.wholeAt = size + int64(len(line))
	if f.wholeAt >= f.maxBytes {
		f.rotate()
	}
	return nil
}

// torn reports whether the file ends in a line that a crash or a full disk cut short.
func (f *logFile) torn(size int64) bool {
	if size == 0 || size == f.wholeAt {
		return false
	}
	var last [1]byte
	_, err := f.file.ReadAt(last[:], size-1)
	return err != nil || last[0] != '\n'
}

// rotate sets a full file aside. It waits for no one: if another process is rotating, or
// if this fails, the file grows by a line and the next line tries again.
func (f *logFile) rotate() {
	lock := flock.New(f.path + ".lock")
	if locked, _ := lock.TryLock(); !locked {
		return
	}
	defer lock.Close()
	if info, err := os.Stat(f.path); err != nil || info.Size() < f.maxBytes {
		return
	}
	_ = f.close() // Windows can't rename an open file

	// Only the files before the first gap move, so that a rotation that keeps failing
	// at its last step does not push the older files out.
	gap := 1
	for gap < kept && disk.Exists(rotated(f.path, gap)) {
		gap++
	}
	for n := gap; n > 0; n-- {
		if os.Rename(rotated(f.path, n-1), rotated(f.path, n)) != nil {
			return
		}
	}
	_ = f.open() // the next line reports a failure
}

func rotated(path string, n int) string {
	if n == 0 {
		return path
	}
	return path + "." + strconv.Itoa(n)
}

func (f *logFile) close() error {
	file := f.file
	if file == nil {
		return nil
	}
	f.file = nil
	return file.Close()
}
