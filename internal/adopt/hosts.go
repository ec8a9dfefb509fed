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

// A NeedsHostsError is the failure of a server that, as it started, asked for what its egress lacks.
type NeedsHostsError struct {
	Wanted witness.Wanted
	Err    error
}

func (e *NeedsHostsError) Error() string {
	return fmt.Sprintf("%v; it had asked for %s, and nothing was sent", e.Err, strings.Join(e.Wanted.Hosts(), ", "))
}

func (e *NeedsHostsError) Unwrap() error { return e.Err }

// howToAllowHosts returns the step that gives a script or a server what it wanted, and the line that has it
// do without the hosts that it does not list. server is empty for a script.
func howToAllowHosts(name, server, file string, p launch.Process, wanted witness.Wanted) hint.Step {
	var step hint.Step
	add := func(condition string, asks []allow.Ask, after string) {
		if len(asks) == 0 {
			return
		}
		command := "toolgrade adopt " + text.Word(name)
		var entries witness.Wanted
		for _, ask := range asks {
			command += " " + ask.Flag()
			entries = entries.With(ask.Entry)
		}
		rest := " to " + file + ":\n"
		for _, entry := range entries {
			rest += workspace.EgressLines(server, entry)
		}
		step.Host = strings.TrimSpace(step.Host + "\n" + condition + ", add" + rest + after)
		rest = ", run `" + command + "`, which adds" + rest
		step.Terminal = strings.TrimSpace(step.Terminal + "\n" + condition + rest + after)
	}

	var hosts, requests []allow.Ask
	var unlisted []string
	for _, ask := range wanted.Asks(p) {
		switch {
		case ask.About() == allow.ARequest:
			requests = append(requests, ask)
		case witness.Lists(p, ask.Entry.Host):
			hosts = append(hosts, ask)
		default:
			hosts = append(hosts, ask)
			unlisted = append(unlisted, ask.Entry.Host)
		}
	}
	if len(unlisted) > 0 {
		const otherwise = "if it should not, and works without, give it this key, and that stays refused:\n"
		add("if it should reach that", hosts, otherwise+"tolerate = "+tomlfile.List(slices.Concat(p.Tolerate, unlisted)))
	} else {
		add("if it should send that there", hosts, "if it should not, mend the tool, or leave it Declared")
	}
	add("if this only reads, add it to `read_requests`; to do so", requests, "that is your word, which nothing checks")
	return step
}

// CheckAllow returns why a target can't be given an egress entry, or nil.
func CheckAllow(t engine.Target) error {
	switch {
	case t.Process().Network:
		err := errors.New("it has network = true, which is every host")
		return hint.Wrap(err, "remove that line, so that it reaches only the hosts that you allow")
	case t.Server != nil && t.Server.Entry.URL != "":
		err := fmt.Errorf("the server %s is remote, so nothing here holds what it reaches", t.Server.Entry.Name)
		return hint.Command(err, "allow it no host", "leave out --allow-host")
	}
	return nil
}

// Allow gives a target all that an egress entry does, in its manifest or in the config.
func Allow(e *engine.Engine, edits *workspace.Edits, t engine.Target, entry allow.Entry) error {
	if err := CheckAllow(t); err != nil {
		return err
	}
	if t.Server != nil {
		e.Host().Editing.Lock()
		defer e.Host().Editing.Unlock()
		return e.Places().AddEgress(edits, t.Server.Entry, entry)
	}
	return edits.AddEgress(t.Script.Path, "", t.Process(), entry, func(data []byte) (launch.Process, error) {
		return editedProcess(t, data)
	})
}
