package confine

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// system is what programs need to start, whatever Reads says.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/proc", "/sys", "/nix/store",
	"/dev/random", "/dev/urandom",
}

// OfTheSystem reports whether a path with no links is among the files that every confined
// process may read anyway. Those in /proc are not: they can lead to any other.
func OfTheSystem(path string) bool {
	return slices.ContainsFunc(system, func(dir string) bool { return dir != "/proc" && disk.Within(path, dir) })
}
