package linux

import (
	"time"

	"golang.org/x/sys/unix"
)

const auditArch = unix.AUDIT_ARCH_X86_64

var olderLookups = []uint32{unix.SYS_STAT, unix.SYS_LSTAT, unix.SYS_ACCESS}

var olderCalls = map[uint32]call{
	unix.SYS_OPEN:      {op: "write", operands: byPath, follow: true, flags: 1},
	unix.SYS_CREAT:     {op: "write", operands: byPath, follow: true},
	unix.SYS_MKDIR:     change("mkdir", byPath),
	unix.SYS_MKNOD:     change("mknod", byPath),
	unix.SYS_RMDIR:     change("remove", byPath),
	unix.SYS_UNLINK:    change("remove", byPath),
	unix.SYS_SYMLINK:   change("symlink", []operand{{none, 1}}),
	unix.SYS_LINK:      change("link", []operand{{none, 0}, {none, 1}}),
	unix.SYS_RENAME:    change("rename", []operand{{none, 0}, {none, 1}}),
	unix.SYS_CHMOD:     setter("chmod", byPath, 1, 0),
	unix.SYS_CHOWN:     setter("chown", byPath, 1, 0),
	unix.SYS_LCHOWN:    {op: "chown", operands: byPath, metadata: true, value: 1},
	unix.SYS_UTIME:     utimes(byPath, 1, 0, time.Second),
	unix.SYS_UTIMES:    utimes(byPath, 1, 0, time.Microsecond),
	unix.SYS_FUTIMESAT: utimes(byBoth, 2, 0, time.Microsecond),
}
