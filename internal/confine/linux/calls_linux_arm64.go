package linux

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

var olderLookups []uint32

var olderCalls map[uint32]call
