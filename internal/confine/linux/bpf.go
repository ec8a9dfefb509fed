//go:build linux && (amd64 || arm64)

package linux

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A block is classic BPF that ends in a verdict on every path.
type block = []unix.SockFilter

func verdict(v uint32) block { return block{{Code: unix.BPF_RET | unix.BPF_K, K: v}} }

func fail(errno unix.Errno) block { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

var (
	allow   = verdict(unix.SECCOMP_RET_ALLOW)
	notify  = verdict(unix.SECCOMP_RET_USER_NOTIF)
	refuse  = fail(unix.EPERM)
	missing = fail(unix.ENOSYS) // callers fall back to an older call, whose arguments a filter can see
)

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	atNumber     = 0
	atArch       = 4
	atCallerHigh = 12 // the upper half of the instruction pointer
)

func low(arg int) uint32  { return uint32(16 + 8*arg) }
func high(arg int) uint32 { return low(arg) + 4 }

func load(offset uint32) block {
	return block{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func jump(op uint16, k uint32, yes, no int) unix.SockFilter {
	if yes > 255 || no > 255 {
		panic("confine: a jump in the filter is too long")
	}
	return unix.SockFilter{Code: unix.BPF_JMP | op | unix.BPF_K, K: k, Jt: uint8(yes), Jf: uint8(no)}
}

func among(values []uint32, yes, no block) block {
	var b block
	for i, v := range values {
		b = append(b, jump(unix.BPF_JEQ, v, len(values)-1-i+len(no), 0))
	}
	return slices.Concat(b, no, yes)
}

func ifIn(offset uint32, values []uint32, yes, no block) block {
	return slices.Concat(load(offset), among(values, yes, no))
}

func ifZero(offset uint32, yes, no block) block { return ifIn(offset, []uint32{0}, yes, no) }

func ifBits(offset, bits uint32, yes, no block) block {
	return slices.Concat(load(offset), block{jump(unix.BPF_JSET, bits, len(no), 0)}, no, yes)
}

func ifSocketType(types []uint32, yes, no block) block {
	return slices.Concat(load(low(1)), mask(socketTypeBits), among(types, yes, no))
}

// socketTypeBits leaves out the flags that share an argument with a socket's type.
const socketTypeBits = 0xf

func mask(bits uint32) block { return block{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: bits}} }

// skipIfAtLeast jumps over n instructions, which may be more than a conditional jump can.
func skipIfAtLeast(k uint32, n int) block {
	if n <= 255 {
		return block{jump(unix.BPF_JGE, k, n, 0)}
	}
	return block{jump(unix.BPF_JGE, k, 0, 1), {Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(n)}}
}

// compile returns a binary search over the numbers. The kernel runs a filter once for
// every system call as it installs it, so a linear one would slow each start.
func compile(p map[uint32]block) block {
	type span struct {
		from uint32
		then block
	}
	var spans []span
	for number := range uint32(newestCall + 2) {
		b := p[number]
		if number > newestCall {
			b = missing // nothing is known of later calls, and x32's have a high bit set
		} else if b == nil {
			b = allow
		}
		if len(spans) == 0 || !slices.Equal(spans[len(spans)-1].then, b) {
			spans = append(spans, span{number, b})
		}
	}
	var search func([]span) block
	search = func(s []span) block {
		if len(s) == 1 {
			return s[0].then
		}
		below := search(s[:len(s)/2])
		return slices.Concat(skipIfAtLeast(s[len(s)/2].from, len(below)), below, search(s[len(s)/2:]))
	}
	// Another architecture numbers its calls differently, so the filter would misjudge each of them.
	native := slices.Concat(load(atNumber), search(spans))
	return ifIn(atArch, []uint32{auditArch}, native, verdict(unix.SECCOMP_RET_KILL_PROCESS))
}
