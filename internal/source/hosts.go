package source

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A NeedsHostsError is the failure of a server that asked for unlisted hosts as it started.
type NeedsHostsError struct {
	Hosts []string
	Err   error
}

func (e *NeedsHostsError) Error() string {
	return fmt.Sprintf("%v; it had asked for %s, and nothing was sent", e.Err, strings.Join(e.Hosts, ", "))
}

func (e *NeedsHostsError) Unwrap() error { return e.Err }

// HowToAllow returns the command, and the lines, that let a script or a server reach some
// hosts, and the line that has it do without. server is empty for a script.
func HowToAllow(name, server, file string, spec launch.Process, hosts []string) string {
	command, lines := "toolgrade adopt "+text.Word(name), ""
	for _, host := range hosts {
		command += " --allow-host " + text.Word(host)
		lines += workspace.EgressLines(server, workspace.EntryFor(spec, host))
	}
	tolerate, _ := json.Marshal(slices.Concat(spec.Tolerate, hosts)) // strings always encode
	return fmt.Sprintf("if it should reach that, run `%s`, which adds to %s:\n%s\nif it works without, as it may for telemetry, give it this key, and it is still refused:\ntolerate = %s",
		command, file, strings.TrimSpace(lines), tomlfile.Inline(tolerate))
}
