//go:build linux && (amd64 || arm64)

package linux

import (
	"maps"
	"time"

	"golang.org/x/sys/unix"
)

// newestCall is the last system call that the tables here have been checked against.
const newestCall = unix.SYS_FILE_SETATTR

// An operand says which arguments of a system call name a file.
type operand struct {
	dir  int // a descriptor, or none for the working directory
	path int // or none for the descriptor itself
}

const none = -1

// A call is a system call that changes a file.
type call struct {
	op       string
	operands []operand
	follow   bool          // it follows a link in the last place
	metadata bool          // Landlock does not govern it, so the supervisor never lets it go on
	flags    int           // for an open, the argument with its flags
	atFlags  int           // the argument that may hold AT_SYMLINK_NOFOLLOW
	value    int           // the argument with the new mode, owner, size or times
	timeUnit time.Duration // of the fraction in each of those times; a second if they have none
}

var (
	byPath = []operand{{none, 0}}
	byFD   = []operand{{0, none}}
	byBoth = []operand{{0, 1}}
)

func change(op string, operands []operand) call { return call{op: op, operands: operands} }

func metadata(op string, operands []operand, follow bool) call {
	return call{op: op, operands: operands, follow: follow, metadata: true}
}

// setter is a call on metadata that the supervisor can carry out.
func setter(op string, operands []operand, value, atFlags int) call {
	return call{op: op, operands: operands, follow: true, metadata: true, value: value, atFlags: atFlags}
}

func utimes(operands []operand, value, atFlags int, unit time.Duration) call {
	c := setter("utimes", operands, value, atFlags)
	c.timeUnit = unit
	return c
}

var watched = func() map[uint32]call {
	calls := map[uint32]call{
		unix.SYS_OPENAT:        {op: "write", operands: byBoth, follow: true, flags: 2},
		unix.SYS_TRUNCATE:      {op: "truncate", operands: byPath, follow: true, value: 1},
		unix.SYS_MKDIRAT:       change("mkdir", byBoth),
		unix.SYS_MKNODAT:       change("mknod", byBoth),
		unix.SYS_UNLINKAT:      change("remove", byBoth),
		unix.SYS_SYMLINKAT:     change("symlink", []operand{{1, 2}}),
		unix.SYS_LINKAT:        change("link", []operand{{0, 1}, {2, 3}}),
		unix.SYS_RENAMEAT:      change("rename", []operand{{0, 1}, {2, 3}}),
		unix.SYS_RENAMEAT2:     change("rename", []operand{{0, 1}, {2, 3}}),
		unix.SYS_FCHMOD:        setter("chmod", byFD, 1, 0),
		unix.SYS_FCHMODAT:      setter("chmod", byBoth, 2, 0),
		unix.SYS_FCHMODAT2:     setter("chmod", byBoth, 2, 3),
		unix.SYS_FCHOWN:        setter("chown", byFD, 1, 0),
		unix.SYS_FCHOWNAT:      setter("chown", byBoth, 2, 4),
		unix.SYS_UTIMENSAT:     utimes(byBoth, 2, 3, time.Nanosecond),
		unix.SYS_SETXATTR:      metadata("xattr", byPath, true),
		unix.SYS_LSETXATTR:     metadata("xattr", byPath, false),
		unix.SYS_FSETXATTR:     metadata("xattr", byFD, true),
		unix.SYS_SETXATTRAT:    metadata("xattr", byBoth, true),
		unix.SYS_REMOVEXATTR:   metadata("xattr", byPath, true),
		unix.SYS_LREMOVEXATTR:  metadata("xattr", byPath, false),
		unix.SYS_FREMOVEXATTR:  metadata("xattr", byFD, true),
		unix.SYS_REMOVEXATTRAT: metadata("xattr", byBoth, true),
		unix.SYS_FILE_SETATTR:  metadata("chattr", byBoth, true),
		unix.SYS_IOCTL:         metadata("chattr", byFD, true),
	}
	maps.Copy(calls, olderCalls)
	return calls
}()

// lookups are the calls by which a program asks whether a file exists. They need no right.
var lookups = func() map[uint32]operand {
	calls := map[uint32]operand{
		unix.SYS_STATX:      byBoth[0],
		unix.SYS_NEWFSTATAT: byBoth[0],
		unix.SYS_FACCESSAT:  byBoth[0],
		unix.SYS_FACCESSAT2: byBoth[0],
	}
	for _, number := range olderLookups {
		calls[number] = byPath[0]
	}
	return calls
}()

// refused calls reach other processes, or state that outlasts this one. Those that
// need a capability are not listed: a confined process has none.
var refused = []uint32{
	unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SHMDT,
	unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMCTL, unix.SYS_SEMTIMEDOP,
	unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
	unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK, unix.SYS_MQ_TIMEDSEND, unix.SYS_MQ_TIMEDRECEIVE,
	unix.SYS_MQ_NOTIFY, unix.SYS_MQ_GETSETATTR,
	unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL, unix.SYS_IOPRIO_SET,
	unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD, unix.SYS_PROCESS_MADVISE,
	unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES, unix.SYS_UNSHARE, unix.SYS_SETNS,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
}

// Requests that package unix has no name for.
const (
	fionread   = 0x541b
	fionbio    = 0x5421
	fionclex   = 0x5450
	fioclex    = 0x5451
	fsSetXattr = 0x401c5820
)

// readingIoctls change nothing beyond the descriptor. File systems have many that
// write through a read-only descriptor, so all others fail.
var readingIoctls = []uint32{
	unix.TCGETS, unix.TCGETS2, unix.TIOCGWINSZ, fionread, fionbio, fionclex, fioclex, unix.FS_IOC_GETFLAGS,
}
