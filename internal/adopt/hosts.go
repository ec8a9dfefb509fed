package adopt

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A NeedsHostsError is the failure of a server that asked for unlisted hosts as it started.
type NeedsHostsError struct {
	Wanted witness.Wanted
	Err    error
}

func (e *NeedsHostsError) Error() string {
	return fmt.Sprintf("%v; it had asked for %s, and nothing was sent", e.Err, strings.Join(e.Wanted.Hosts(), ", "))
}

func (e *NeedsHostsError) Unwrap() error { return e.Err }

// HowToAllow returns the lines that let a script or a server reach some hosts, and the line
// that has it do without those that it does not list. server is empty for a script.
func HowToAllow(name, server, file string, p launch.Process, wanted witness.Wanted) hint.Step {
	command := "toolgrade adopt " + text.Word(name)
	lines := ""
	for _, entry := range wanted.For(p) {
		command += " --allow-host " + text.Word(entry.Host)
		lines += workspace.EgressLines(server, entry)
	}
	condition := "if it should send that there"
	otherwise := "if it should not, mend the tool, or leave it Declared"
	if unlisted := wanted.Unlisted(p); len(unlisted) > 0 {
		condition = "if it should reach that"
		otherwise = "if it works without, as it may for telemetry, give it this key, and it is still refused:\n" +
			"tolerate = " + tomlfile.List(slices.Concat(p.Tolerate, unlisted))
	}
	rest := fmt.Sprintf(" to %s:\n%s\n%s", file, strings.TrimSpace(lines), otherwise)
	return hint.Step{
		Host:     condition + ", add" + rest,
		Terminal: condition + ", run `" + command + "`, which adds" + rest,
	}
}

// CheckAllow returns why a target can't be given an egress entry for a host, or nil.
func CheckAllow(e *engine.Engine, t engine.Target, host string) error {
	switch {
	case t.Process().Network:
		err := errors.New("it has network = true, which is every host")
		return hint.Wrap(err, "remove that line, so that it reaches only the hosts that you allow")
	case t.Server != nil && t.Server.Entry.URL != "":
		err := fmt.Errorf("the server %s is remote, so nothing here holds what it reaches", t.Server.Entry.Name)
		return hint.Command(err, "allow it no host", "leave out --allow-host")
	}
	return hint.Wrap(checkEditable(e, t), "add an egress entry for %s there", host)
}

// Allow gives a target an egress entry, in its manifest or in the config.
func Allow(e *engine.Engine, edits *workspace.Edits, t engine.Target, entry allow.Entry) error {
	if err := CheckAllow(e, t, entry.Host); err != nil {
		return err
	}
	if t.Server != nil {
		e.Host().Editing.Lock()
		defer e.Host().Editing.Unlock()
		return e.Places().AddEgress(edits, t.Server.Entry, entry)
	}
	return edits.AppendLines(t.Script.Path, workspace.EgressLines("", entry), func(data []byte) error {
		_, err := editedProcess(t, data)
		return err
	})
}
