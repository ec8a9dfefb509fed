// Package launch reads the keys that say how to start a program, which a manifest
// and a server's entry share, and expands the variables in them.
package launch

import (
	"errors"
	"fmt"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Process is the [Keys] as written, before any expansion. A digest covers its JSON, so a
// new field must be left out when it is empty. Its TOML keeps an empty list apart from none, where they differ.
type Process struct {
	// Command is the program and its arguments. No shell reads them.
	Command []string `json:"command" toml:"command"`
	// Env is added to a short list of the host's variables.
	Env map[string]string `json:"env,omitempty" toml:"env,omitempty"`
	// Network lets a confined call use TCP and UDP.
	Network bool `json:"network,omitzero" toml:"network,omitempty"`
	// Files is code to pin that is not found from Command.
	Files []string `json:"files,omitzero" toml:"files"`
	// Reads is all that a confined call may read, beside its code and the system's. Nil means [DefaultName].
	Reads []string `json:"reads,omitzero" toml:"reads"`
	// Tolerate names attempts that do not fail the witness. They are still refused.
	Tolerate []string `json:"tolerate,omitempty" toml:"tolerate"`
	// Cwd is the folder that it runs in, or "" for the workspace root.
	Cwd string `json:"cwd,omitzero" toml:"cwd,omitempty"`
	// Hide is what a confined call can never read.
	Hide []string `json:"hide,omitempty" toml:"hide,omitempty"`
	// Writes is all that it may change. Unless it is nil, it confines a tool that is not read-only.
	Writes []string `json:"writes,omitzero" toml:"writes"`
	// Limits is what a confined call may use up.
	Limits Limits `json:"limits,omitzero" toml:"limits,omitempty"`
	// Egress lists the hosts that a confined call may reach, in place of Network.
	Egress []allow.Entry `json:"egress,omitempty" toml:"egress,omitempty"`
	// Holds names the secrets that a reader is given itself, and not placeholders for.
	Holds []string `json:"holds,omitempty" toml:"holds,omitempty"`
}

// Read returns the Process in t, and records its faults in t.
func Read(t tomlfile.Table) Process {
	s := ReadReach(t)
	s.checkSecretKeys(t, "holds")
	for _, entry := range t.Tables("egress") {
		s.checkSecretKeys(entry, "secrets")
	}
	return s
}

// ReadReach is [Read] for a table whose command and env come from elsewhere, so that it may name any secret.
func ReadReach(t tomlfile.Table) Process {
	s := Process{
		Command:  t.Strings("command"),
		Env:      t.StringMap("env"),
		Network:  t.Bool("network"),
		Files:    t.Strings("files"),
		Reads:    readReads(t),
		Tolerate: t.Strings("tolerate"),
		Cwd:      t.String("cwd"),
	}
	if s.Command != nil && (len(s.Command) == 0 || strings.TrimSpace(s.Command[0]) == "") {
		err := errors.New("command names no program")
		t.Fail("command", hint.Wrap(err, `write the program, then its arguments, as in ["python3", "scan.py"]`))
	}
	for _, key := range []string{"command", "files", "reads", "tolerate"} {
		for _, value := range t.Strings(key) {
			t.Fail(key, Check(value))
			if value == "" && key != "command" {
				t.Fail(key, hint.Wrap(fmt.Errorf("%s has an empty path", key), "remove it"))
			}
		}
	}
	t.Fail("cwd", Check(s.Cwd))
	s.readReach(t)
	env := t.Table("env")
	for _, name := range env.Keys() {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			err := fmt.Errorf("%q can't be the name of a variable", name)
			env.Fail(name, hint.Wrap(err, "use letters, digits and underscores"))
		}
		env.Fail(name, Check(s.Env[name]))
	}
	return s
}
