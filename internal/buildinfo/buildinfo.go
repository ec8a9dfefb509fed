// Package buildinfo knows this module's version.
package buildinfo

import "runtime/debug"

// release is set by the release script, through the linker.
var release string

// Version returns the release, or else what the Go tool recorded.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == "github.com/toolgrade/toolgrade" && m.Version != "" {
				return m.Version
			}
		}
	}
	return "(devel)"
}
