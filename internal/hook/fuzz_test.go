//go:build linux || darwin

package hook

import (
	"strings"
	"testing"
)

// A command is read back from the client's line as it was, even one that looks like such a line.
func FuzzBashLine(f *testing.F) {
	f.Add("echo 'a' && eval 'b' && pwd -P >| /c", true)
	f.Add("cat <<E\n\"'\"\nE", false)
	f.Fuzz(func(t *testing.T, command string, closesInput bool) {
		const prelude = "source /s 2>/dev/null || true"
		written := prelude + " && eval '" + strings.ReplaceAll(command, "'", `'"'"'`) + "'"
		if closesInput {
			written += " < /dev/null"
		}
		got, err := parseLine(written + " && pwd -P >| /tmp/cwd")
		if err != nil || got != (bashLine{prelude: prelude, command: command, dirFile: "/tmp/cwd"}) {
			t.Errorf("%q is read as %+v: %v", command, got, err)
		}
	})
}
