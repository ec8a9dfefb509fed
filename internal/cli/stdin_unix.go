//go:build unix

package cli

import (
	"io/fs"
	"os"
	"syscall"
)

// polledStdin returns standard input in a form that the runtime polls, if it is a pipe or
// a socket. A thread that blocks in read must wake another for each request.
func polledStdin() (in *os.File, restore func()) {
	info, err := os.Stdin.Stat()
	if out, _ := os.Stdout.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 || os.SameFile(info, out) || syscall.SetNonblock(syscall.Stdin, true) != nil {
		return os.Stdin, func() {}
	}
	return os.NewFile(uintptr(syscall.Stdin), "stdin"), func() { _ = syscall.SetNonblock(syscall.Stdin, false) }
}
