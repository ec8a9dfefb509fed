//go:build unix

package wiring

import (
	"io/fs"
	"os"
	"syscall"
)

const hasStub = true

func inodeOf(path string) uint64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Sys().(*syscall.Stat_t).Ino
}

// inherit gives a staged file the owner and the mode of the one that it is to replace. It fails
// with EBUSY for a file that has another name too, which a rename would leave behind.
func inherit(staged string, old fs.FileInfo) error {
	stat := old.Sys().(*syscall.Stat_t)
	if stat.Nlink > 1 {
		return syscall.EBUSY
	}
	if err := os.Chown(staged, int(stat.Uid), int(stat.Gid)); err != nil {
		return err
	}
	return os.Chmod(staged, old.Mode())
}
