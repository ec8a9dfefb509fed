package clientrun

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// commandOf reads a count of arguments, the executable's path, padding, the arguments and the variables.
func commandOf(pid int) (Command, error) {
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil {
		return Command{}, err
	}
	const countSize = 4
	unknown := errors.New("the client's command line has an unknown form")
	if len(data) < countSize {
		return Command{}, unknown
	}
	count := int(binary.NativeEndian.Uint32(data))
	_, rest, _ := strings.Cut(string(data[countSize:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	if len(words) < count {
		return Command{}, unknown
	}
	env := words[count:]
	if end := slices.Index(env, ""); end >= 0 {
		env = env[:end]
	}
	return Command{PID: pid, Args: words[:count], Env: env}, nil
}
