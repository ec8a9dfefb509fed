package clientrun

import (
	"os"
	"strconv"
	"strings"
)

func commandOf(pid int) (Command, error) {
	dir := "/proc/" + strconv.Itoa(pid)
	args, err := os.ReadFile(dir + "/cmdline")
	if err != nil {
		return Command{}, err
	}
	// A process that may not be traced shows neither of these.
	env, _ := os.ReadFile(dir + "/environ")
	cwd, _ := os.Readlink(dir + "/cwd")
	return Command{PID: pid, Args: zeroEnded(args), Env: zeroEnded(env), Dir: cwd}, nil
}

func zeroEnded(data []byte) []string {
	if len(data) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}
