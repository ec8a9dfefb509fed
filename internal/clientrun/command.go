package clientrun

import (
	"errors"
	"os"
	"slices"
)

// A Command is how a running client was started.
type Command struct {
	PID  int
	Args []string // the first is the program
	Env  []string // as it was at the start
	Dir  string   // where the process is now; "" if the system does not tell
}

// ClientCommand returns the command of the client that started this process: its nearest ancestor
// that is no go-between.
func ClientCommand() (Command, error) {
	pid, _, err := findClient()
	if err != nil {
		return Command{}, err
	}
	command, err := commandOf(pid)
	if err != nil {
		return Command{}, err
	}
	// A process that gives itself a title writes that over its arguments, and pads it with zeros.
	isWord := func(arg string) bool { return arg != "" }
	if len(command.Args) > 1 && !slices.ContainsFunc(command.Args[1:], isWord) {
		return Command{}, errors.New("the client has written over its command line")
	}
	return command, nil
}

// findClient returns this process's nearest ancestor that is no go-between.
func findClient() (pid int, p process, err error) {
	for pid = os.Getppid(); pid > 0; pid = p.parent {
		p, err = describe(pid)
		switch {
		case err != nil:
			return 0, process{}, err
		case slices.Contains(adopters, p.program):
			return 0, process{}, errors.New("the process that started this one has ended")
		case !slices.Contains(goBetweens, p.program):
			return pid, p, nil
		}
	}
	return 0, process{}, errors.New("no client is among the processes that started this one")
}
