package workspace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Shell is the [shell] table, which adds the built-in read_shell and, with writes, shell.
type Shell struct {
	Hide      []string      `json:"hide,omitempty"`
	Reads     []string      `json:"reads,omitzero"` // nil for the default
	Limits    launch.Limits `json:"limits,omitzero"`
	TimeoutMS int64         `json:"timeout_ms,omitzero"`

	Writes []string          `json:"writes,omitzero"` // nil for no tool shell
	Env    map[string]string `json:"env,omitempty"`
	Egress []allow.Entry     `json:"egress,omitempty"`
}

func readShell(t tomlfile.Table) *Shell {
	p := launch.Read(t)
	return &Shell{
		Hide: p.Hide, Reads: p.Reads, Limits: p.Limits, TimeoutMS: t.Int("timeout_ms"),
		Writes: p.Writes, Env: p.Env, Egress: p.Egress,
	}
}

// Lists reports whether the table has an entry with the same keys.
func (s Shell) Lists(entry allow.Entry) bool {
	// By their JSON, since an empty list comes back from the record as none.
	wanted, _ := json.Marshal(entry) // strings always encode
	return slices.ContainsFunc(s.Egress, func(own allow.Entry) bool {
		data, _ := json.Marshal(own)
		return bytes.Equal(data, wanted)
	})
}

// Sets reports whether env has a variable with the same text.
func (s Shell) Sets(name, written string) bool {
	own, set := s.Env[name]
	return set && own == written
}

// Shells are the table that init recorded and the present one. Either may be nil. Both bind
// read_shell, so an edit can narrow the shell or take it away, and no more.
type Shells struct{ Recorded, Present *Shell }

// Shells returns both tables. a may be nil.
func (a *Accepted) Shells(c *Config) Shells {
	if a == nil {
		return Shells{Present: c.Shell}
	}
	return Shells{a.Shell, c.Shell}
}

// Unshown returns an error if the present table has a power that has no effect, since init has not shown it.
func (s Shells) Unshown() error {
	var keys []string
	isNewPath := func(path string) bool { return !slices.Contains(s.Recorded.Writes, path) }
	isNewTool := s.Present.Writes != nil && s.Recorded.Writes == nil
	if isNewTool || slices.ContainsFunc(s.Present.Writes, isNewPath) {
		keys = append(keys, "writes")
	}
	if slices.ContainsFunc(s.Present.Egress, func(e allow.Entry) bool { return !s.Recorded.Lists(e) }) {
		keys = append(keys, "egress")
	}
	for name, written := range s.Present.Env {
		if !s.Recorded.Sets(name, written) {
			keys = append(keys, "env")
			break
		}
	}
	if keys == nil {
		return nil
	}
	err := fmt.Errorf("[shell] has changed since init, and what that adds to %s has no effect", strings.Join(keys, ", "))
	return runInit(err, "read it")
}

// Why a workspace has no read_shell, or no shell.
var (
	ErrNoShell  = runInit(errors.New("the config has no [shell] that init has recorded"), "add one")
	ErrNewShell = runInit(errors.New("[shell] is new since init, so it adds no read_shell"), "read it")

	ErrNoShellWrites = runInit(errors.New("[shell] has no writes that init has recorded"), "add that key")
)
