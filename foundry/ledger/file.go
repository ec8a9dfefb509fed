package ledger

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// lockWait bounds the wait for a lock, which is held only across file I/O.
const lockWait = 30 * time.Second

type fileStore struct {
	path  string
	mu    sync.Mutex // held while state is replaced
	state atomic.Pointer[fileState]
}

type fileState struct {
	Snapshot
	stamp disk.Stamp
	size  int64
	end   int64  // where the last entry's line ends; all beyond is blank or torn
	sum   uint32 // of the bytes up to end
	ended bool   // whether that line has its line end
	torn  bool   // whether a torn line follows it
}

// OpenFile returns a store that keeps one entry on each line of a file, which
// several processes may share. Its Current costs one stat and does not lag.
// The file is made at the first append, with a lock file beside it. After a crash or
// a full disk, an entry is whole or absent.
func OpenFile(path string) (Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &fileStore{path: path}
	s.state.Store(&fileState{})
	return s, nil
}

func (s *fileStore) Name() string { return s.path }
func (s *fileStore) Close() error { return nil }

func (s *fileStore) Current() (*Snapshot, error) {
	if st := s.state.Load(); st.stamp.Holds(s.path) {
		return &st.Snapshot, nil
	}
	return s.Read(context.Background())
}

func (s *fileStore) Read(ctx context.Context) (*Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.state.Load()
	if old.stamp.Holds(s.path) {
		return &old.Snapshot, nil
	}
	before := disk.StampOf(s.path)
	f, err := s.open(os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		st := &fileState{Snapshot: Snapshot{Epoch: old.Epoch + 1}, stamp: before}
		s.state.Store(st)
		return &st.Snapshot, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	// The lock hides an append that may yet fail and be taken back.
	unlock, err := lock(ctx, s.path)
	if err != nil {
		return nil, err
	}
	defer unlock()
	st, err := s.load(f, before)
	if err != nil {
		return nil, err
	}
	if len(st.Lines) != len(old.Lines) {
		// A writer that was killed may not have synced, and the host is about
		// to remember these lines. Not every system syncs a read-only file.
		_ = f.Sync()
	}
	return &st.Snapshot, nil
}

func (s *fileStore) Append(ctx context.Context, after *Snapshot, lines ...[]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	unlock, err := lockToAppend(ctx, s.path)
	if err != nil {
		return err
	}
	defer unlock()
	f, err := s.open(os.O_RDWR | os.O_CREATE)
	if err != nil {
		return err
	}
	defer f.Close()
	st, err := s.load(f, disk.Stamp{})
	if err != nil {
		return err
	}
	n := len(st.Lines)
	if n != len(after.Lines) {
		return ErrConflict
	}
	if n > 0 && !bytes.Equal(st.Lines[n-1], after.Lines[n-1]) {
		return ErrConflict
	}
	if err := s.write(f, st, lines); err != nil {
		// If this fails too, what stays is a torn line or a whole entry.
		_ = f.Truncate(st.end)
		return hint.Wrap(fmt.Errorf("the entry was not recorded: %w", err),
			"free some space on that disk, or mend it, and try again; the earlier entries are intact")
	}
	// Reading the lines back now spares the next Read a second sync. If it
	// fails, that Read reports it.
	_, _ = s.load(f, disk.Stamp{})
	return nil
}

func (s *fileStore) write(f *os.File, st *fileState, lines [][]byte) error {
	if st.size > st.end {
		if err := f.Truncate(st.end); err != nil {
			return err
		}
	}
	var data []byte
	if st.end > 0 && !st.ended {
		data = append(data, '\n')
	}
	for _, line := range lines {
		data = append(append(data, line...), '\n')
	}
	if _, err := f.WriteAt(data, st.end); err != nil {
		return err
	}
	if err := f.Sync(); err != nil || st.end > 0 {
		return err
	}
	return disk.SyncDir(filepath.Dir(s.path))
}

// open refuses a pipe or a device, which could block for ever.
func (s *fileStore) open(flag int) (*os.File, error) {
	if info, err := os.Stat(s.path); err == nil && !info.Mode().IsRegular() {
		return nil, hint.Wrap(fmt.Errorf("%s is not a regular file", s.path), "move it aside, or name another ledger")
	}
	return os.OpenFile(s.path, flag, 0o600)
}

// load brings the state up to date with f. It keeps the lines of a file that has only grown.
func (s *fileStore) load(f *os.File, before disk.Stamp) (*fileState, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	st := *s.state.Load()
	if !st.continuesIn(f, info.Size()) {
		st = fileState{Snapshot: Snapshot{Epoch: st.Epoch + 1}}
	}
	st.stamp, st.size = before, info.Size()
	if err := st.scan(io.NewSectionReader(f, st.end, info.Size()-st.end), s.path); err != nil {
		return nil, err
	}
	s.state.Store(&st)
	return &st, nil
}

// continuesIn reports whether f still begins with the bytes that were read. A sum that
// is fooled leaves the host with the entries that it has already checked.
func (st *fileState) continuesIn(f *os.File, size int64) bool {
	sum := crc32.NewIEEE()
	n, _ := io.Copy(sum, io.NewSectionReader(f, 0, st.end))
	return n == st.end && sum.Sum32() == st.sum && (st.ended || size == st.end || st.end == 0)
}

// scan adds the lines of r, which starts at st.end. It leaves out blank lines,
// and a last line that a crash tore.
func (st *fileState) scan(r io.Reader, name string) error {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, limit.Message+len("\ufeff\r\n"))
	st.torn = false
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n := bytes.IndexByte(data, '\n') + 1
		mayBeLast := n == 0 || n == len(data)
		needsMore := mayBeLast && !atEOF
		if needsMore || len(data) == 0 {
			return 0, nil, nil
		}
		if n == 0 {
			n = len(data)
		}
		st.torn = n == len(data) && isTorn(data)
		return n, data[:n], nil
	})
	for at, sum := st.end, st.sum; scanner.Scan() && !st.torn; {
		raw := scanner.Bytes()
		sum = crc32.Update(sum, crc32.IEEETable, raw)
		if line := trimLine(raw, at); len(line) > 0 {
			st.Lines = append(st.Lines, bytes.Clone(line))
			st.sum, st.end, st.ended = sum, at+int64(len(raw)), raw[len(raw)-1] == '\n'
		}
		at += int64(len(raw))
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		err := limit.TooLarge(fmt.Sprintf("entry %d of %s", len(st.Lines)+1, name), limit.Message)
		const aside = "no ledger has such an entry; check the path, or move the file aside and "
		return hint.Command(err, aside+"import a backup", aside+"run `toolgrade ledger import BACKUP`")
	}
	return scanner.Err()
}

// isTorn reports whether a last line is what a crash leaves: the start of an
// entry, or one with blocks that never reached the disk.
func isTorn(line []byte) bool {
	if line[0] != '{' && line[0] != 0 {
		return false
	}
	if bytes.IndexByte(line, 0) >= 0 {
		return true
	}
	return line[len(line)-1] != '\n' && !jsontext.Value(line).IsValid()
}

func trimLine(line []byte, at int64) []byte {
	if at == 0 {
		line = bytes.TrimPrefix(line, []byte("\ufeff"))
	}
	return bytes.TrimSpace(line)
}

// lock keeps other processes from path. The system frees it if this one dies. A read-only
// file system that has no lock file has had no writer to wait for, so it can still be read.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	unlock, err = lockToAppend(ctx, path)
	if errors.Is(err, syscall.EROFS) {
		return func() {}, nil
	}
	return unlock, err
}

// lockToAppend is lock with no exception.
func lockToAppend(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	wait, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	l := flock.New(path + ".lock")
	if _, err := l.TryLockContext(wait, time.Millisecond); err != nil {
		if ctx.Err() == nil && wait.Err() != nil {
			err := fmt.Errorf("another process has held %s for %s", l.Path(), lockWait)
			return nil, hint.Wrap(err, "resume or end that process")
		}
		return nil, err
	}
	return func() { _ = l.Unlock() }, nil
}
