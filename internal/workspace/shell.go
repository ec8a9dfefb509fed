package workspace

import (
	"errors"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Shell is the [shell] table, which adds the built-in read_shell.
type Shell struct {
	Hide      []string      `json:"hide,omitempty"`
	Reads     []string      `json:"reads,omitzero"` // nil for the default
	Limits    launch.Limits `json:"limits,omitzero"`
	TimeoutMS int64         `json:"timeout_ms,omitzero"`
}

func readShell(t tomlfile.Table) *Shell {
	t.Only("hide", "reads", "limits", "timeout_ms")
	return &Shell{
		Hide:      launch.ReadHide(t),
		Reads:     launch.ReadReads(t),
		Limits:    launch.ReadLimits(t),
		TimeoutMS: readTimeout(t).Milliseconds(),
	}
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

// Why a workspace has no read_shell.
var (
	ErrNoShell  = runInit(errors.New("the config has no [shell] that init has recorded"), "add one")
	ErrNewShell = runInit(errors.New("[shell] is new since init, so it adds no read_shell"), "read it")
)
