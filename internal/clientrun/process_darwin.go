package clientrun

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// describe fails with [os.ErrNotExist] if there is no such process.
func describe(pid int) (process, error) {
	if errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return process{}, os.ErrNotExist
	}
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, err
	}
	start := info.Proc.P_starttime
	return process{
		parent:  int(info.Eproc.Ppid),
		program: unix.ByteSliceToString(info.Proc.P_comm[:]),
		started: fmt.Sprintf("%d.%d", start.Sec, start.Usec),
	}, nil
}

func describeMachine() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
