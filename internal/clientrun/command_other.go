//go:build !linux && !darwin

package clientrun

func commandOf(int) (Command, error) { return Command{}, errNoProcesses }
