package clientrun

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolgrade/toolgrade/internal/state"
)

// ErrNoListener means that no live process of the run listens under a name.
var ErrNoListener = errors.New("no process of this run of the client listens there")

const (
	socketExtension = ".sock"
	// maxSocketPath is what fits a socket's address on macOS, which has the least room.
	maxSocketPath = 103
)

// socketName has the same short length for any run and name.
func socketName(run, name string) string {
	return fmt.Sprintf("%.12x%s", sha256.Sum256([]byte(run+"\x00"+name)), socketExtension)
}

// Listen returns a socket that the processes of the client's run reach by a name. It takes the
// name from any earlier listener, since a client that reconnects does not wait for the old process
// to end. So closing a listener leaves its file, which the next Listen of any run removes.
func Listen(folder state.Folder, name string) (net.Listener, error) {
	run, err := findRun()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(folder.Desks(), 0o700); err != nil {
		return nil, err
	}
	// Under the lock, no one else is between making a socket and listening on it, where it looks dead.
	ctx, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	lock := flock.New(filepath.Join(folder.Desks(), "lock"))
	if _, err := lock.TryLockContext(ctx, time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w", folder.Desks(), err)
	}
	defer lock.Close()
	sweep(folder)

	file := filepath.Join(folder.Desks(), socketName(run, name))
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	address, release, err := addressOf(file)
	if err != nil {
		return nil, err
	}
	defer release()
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// Dial connects to what [Listen] made in this run of the client, or fails with [ErrNoListener].
func Dial(folder state.Folder, name string) (*net.UnixConn, error) {
	run, err := findRun()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoListener, err)
	}
	return dial(filepath.Join(folder.Desks(), socketName(run, name)))
}

func dial(file string) (*net.UnixConn, error) {
	if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, ErrNoListener
	}
	address, release, err := addressOf(file)
	if err != nil {
		return nil, err
	}
	defer release()
	conn, err := net.DialUnix("unix", nil, address)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoListener
	}
	return conn, err
}

// sweep removes the sockets on which no one listens. What it can't remove does no harm.
func sweep(folder state.Folder) {
	entries, _ := os.ReadDir(folder.Desks())
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != socketExtension {
			continue
		}
		file := filepath.Join(folder.Desks(), entry.Name())
		conn, err := dial(file)
		switch {
		case err == nil:
			conn.Close()
		case errors.Is(err, ErrNoListener):
			_ = os.Remove(file)
		}
	}
}

// addressOf returns an address for a socket's file that holds until release. A path that is too
// long is reached through its open folder on Linux, and elsewhere through a link in a private folder.
func addressOf(file string) (address *net.UnixAddr, release func(), err error) {
	in := func(dir string) *net.UnixAddr {
		return &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, filepath.Base(file))}
	}
	dir := filepath.Dir(file)
	if len(file) <= maxSocketPath {
		return in(dir), func() {}, nil
	}
	if runtime.GOOS == "linux" {
		opened, err := os.Open(dir)
		if err != nil {
			return nil, nil, err
		}
		return in(fmt.Sprintf("/proc/self/fd/%d", opened.Fd())), func() { opened.Close() }, nil
	}
	private, err := os.MkdirTemp("/tmp", "toolgrade")
	if err != nil {
		return nil, nil, err
	}
	release = func() { _ = os.RemoveAll(private) }
	link := filepath.Join(private, "d")
	if err := os.Symlink(dir, link); err != nil {
		release()
		return nil, nil, err
	}
	return in(link), release, nil
}
