//go:build linux && (amd64 || arm64)

package linux

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// This file has what honest programs need beyond their scratch folder.

// privateMemory keeps in the scratch folder the files that a process pool makes in
// /dev/shm: the C library's semaphores, and Python's shared heap. Nothing is made in the
// real folder, and no other process's file there is opened.
func (f files) privateMemory(n *notification, c call, targets []string) (response, bool) {
	if f.rules.Scratch == "" || f.mayWrite("/dev/shm") {
		return response{}, false
	}
	var private []string
	for _, target := range targets {
		name, inside := strings.CutPrefix(target, "/dev/shm/")
		ofAPool := strings.HasPrefix(name, "sem.") || strings.HasPrefix(name, "pym-")
		if !inside || !ofAPool || strings.Contains(name, "/") {
			return response{}, false
		}
		private = append(private, filepath.Join(f.rules.Scratch, ".shm-"+name))
	}
	switch {
	case c.op == "remove":
		return outcome(unix.Unlink(private[0])), true
	case c.op == "link":
		return outcome(unix.Link(private[0], private[1])), true
	case c.flags == 0:
		return response{}, false
	}
	flags, mode := n.arg(c.flags), uint32(0)
	if flags&unix.O_CREAT != 0 {
		mode = 0o600
	}
	// O_NONBLOCK, since the process may have put a pipe there.
	fd, err := openExact(private[0], flags&(unix.O_ACCMODE|unix.O_CREAT|unix.O_EXCL)|unix.O_NONBLOCK, mode)
	if err != nil {
		return outcome(err), true
	}
	defer unix.Close(fd)
	return n.give(fd, flags&unix.O_CLOEXEC != 0), true
}

// sqliteOpen explains an open that looks like SQLite's. It goes by names alone: to open the
// file here and close it would drop the host's own locks on it.
//
// Beside a database in WAL mode are two files, which a reader first tries to open for
// writing. If they exist it then reads them, so that is harmless. If not, it can't go on:
// with private ones it would miss a writer's locks, and could return wrong rows.
func sqliteOpen(path string, flags int) (why string, harmless bool) {
	if flags&(unix.O_ACCMODE|unix.O_TRUNC|unix.O_APPEND) != unix.O_RDWR {
		return "", false
	}
	if besideADatabase(path) {
		return "a SQLite database in WAL mode can be read only while a program that may write has it open; " +
			"else open it as file:NAME?mode=ro&immutable=1, or set its journal_mode to DELETE", disk.Exists(path)
	}
	named := slices.Contains([]string{".db", ".db3", ".sqlite", ".sqlite3"}, filepath.Ext(path))
	if disk.Exists(path) && (named || disk.Exists(path+"-wal")) {
		return "SQLite opens a database for writing even to read it; " +
			"open it as file:NAME?mode=ro, or name it in tolerate", false
	}
	return "", false
}

// opensADatabase reports whether an open has SQLite's own flags, and its file is made of whole pages.
func opensADatabase(path string, flags int) bool {
	const own = unix.O_RDWR | unix.O_CREAT | unix.O_NOFOLLOW
	const telling = unix.O_ACCMODE | unix.O_CREAT | unix.O_NOFOLLOW | unix.O_EXCL | unix.O_TRUNC | unix.O_APPEND
	if flags&telling != own || besideADatabase(path) {
		return false
	}
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && info.Size()%512 == 0
}

func besideADatabase(path string) bool {
	return slices.ContainsFunc([]string{"-wal", "-shm"}, func(suffix string) bool {
		database, found := strings.CutSuffix(path, suffix)
		return found && disk.Exists(database)
	})
}
