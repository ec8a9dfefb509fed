package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run/script"
	"github.com/toolgrade/toolgrade/internal/run/server"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Meaning is all that a name can stand for. Finding it starts nothing.
type Meaning struct {
	Scripts []*script.Script // that have it as their name or alias
	Server  *server.Server   // that has it as its own name, or nil
	Owners  []*server.Server // of which it could be a tool, the longest name first
}

// Resolve is the one place where a name is matched to scripts and servers.
func (src *Sources) Resolve(name string) Meaning {
	m := Meaning{Scripts: src.named[name]}
	for _, s := range src.Servers {
		switch {
		case s.Entry.Name == name:
			m.Server = s
		case toolname.Under(s.Entry.Name, name):
			m.Owners = append(m.Owners, s)
		}
	}
	slices.SortFunc(m.Owners, func(a, b *server.Server) int { return len(b.Entry.Name) - len(a.Entry.Name) })
	return m
}

// IsNothing reports whether the name can be neither a script's, nor a server's, nor that of a server's tool.
func (m Meaning) IsNothing() bool { return m.Scripts == nil && m.Server == nil && m.Owners == nil }

// A Target is the one script or server that a person means by a name.
type Target struct {
	Script *script.Script
	Server *server.Server // if Script is nil
	Tool   string         // the one tool of that server, if not all are meant
}

// Process returns how the target starts, as it is written.
func (t Target) Process() launch.Process {
	if t.Script != nil {
		return t.Script.Process
	}
	return t.Server.Entry.Process
}

// Code names the code of the script or the server.
func (t Target) Code() pin.Request {
	if t.Script != nil {
		return t.Script.Code()
	}
	return t.Server.Code()
}

// IsSupplied reports whether a target's keys are in a service's files or values, which only its host can change.
func (e *Engine) IsSupplied(t Target) bool {
	if t.Script != nil {
		return t.Script.Path == ""
	}
	return e.host.Supplied != nil
}

// Target returns what to adopt, review or sign under a name. It refuses a name that has two
// meanings, and what may not run at all.
func (e *Engine) Target(name string) (Target, error) {
	src := e.Sources()
	if src.Err != nil {
		return Target{}, src.Err
	}
	view, err := e.host.Ledger.View()
	if err != nil {
		return Target{}, err
	}
	m := src.Resolve(name)
	var rivals []string
	for _, s := range m.Scripts {
		rivals = append(rivals, s.Source)
	}
	if m.Server != nil {
		rivals = append(rivals, m.Server.Entry.Source)
	}
	if e.IsReserved(name) {
		rivals = append(rivals, "the host")
	}
	switch {
	case len(rivals) > 1:
		return Target{}, taken(name, rivals)
	case e.IsReserved(name):
		err := fmt.Errorf("%s is built in, so it has no code to adopt or sign", name)
		return Target{}, hint.Wrap(err, "say when it may run with a rule in the policy")
	case len(m.Scripts) == 1:
		s := m.Scripts[0]
		if err := s.CheckBound(view); err != nil {
			return Target{}, fmt.Errorf("%s: %w", s.Source, err)
		}
		return Target{Script: s}, nil
	case m.Server != nil:
		return Target{Server: m.Server}, m.Server.Admitted()
	case len(m.Owners) > 0:
		return Target{Server: m.Owners[0], Tool: name}, m.Owners[0].Admitted()
	case len(src.problems) > 0:
		p := src.likeliestProblem(name)
		err := fmt.Errorf("%w %.200q, and %s can't be used: %s", contract.ErrUnknownTool, name, p.Source, p.Message)
		return Target{}, hint.Wrap(err, "%s", cmp.Or(p.Hint, "correct that file"))
	}
	return Target{}, src.Unknown(name)
}

// likeliestProblem returns the one that may hide a tool. A manifest that can't be used has no
// name, so any may be the one, above all if its file is named so.
func (src *Sources) likeliestProblem(name string) contract.Problem {
	i := slices.IndexFunc(src.problems, func(p contract.Problem) bool {
		file, _, _ := strings.Cut(path.Base(p.Source), ":") // a line may follow
		return strings.EqualFold(file, name+".toml") || p.Source == workspace.SourceOf(name)
	})
	return src.problems[max(i, 0)]
}

// IsReserved reports whether one of the host's own tools has a name.
func (e *Engine) IsReserved(name string) bool { return slices.Contains(e.reserved, name) }

// Unknown is the error for a name that no tool has, with the likeliest cause as its hint.
func (src *Sources) Unknown(name string) error {
	err := fmt.Errorf("%w %q", contract.ErrUnknownTool, text.Clip(name, 200))
	switch m, adds := src.Resolve(name), toolname.WhatAdds(name); {
	case adds != "" && m.Server == nil:
		return hint.Command(err, adds, "%s; edit %s, then run `toolgrade init`", adds, workspace.File)
	case len(src.problems) > 0:
		return hint.Wrap(err, "it may be in a file that can't be used: %s", src.likeliestProblem(name))
	case m.Server != nil:
		return hint.Wrap(err, "that is a server; name one of its tools, as in %s", toolname.Join(name, "TOOL"))
	case len(m.Owners) > 0 && len(m.Owners[0].Known()) == 0: // so nothing here is near
		return hint.Command(err, "", "`toolgrade list` shows the tools")
	}
	known := slices.Collect(maps.Keys(src.named))
	for _, s := range src.Servers {
		known = append(known, s.Entry.Name)
		for _, c := range s.Known() {
			known = append(known, c.Name())
		}
	}
	near := text.Nearest(name, known)
	if near == "" {
		return hint.Command(err, "", "`toolgrade list` shows the tools")
	}
	nearest := fmt.Sprintf("the nearest is %q", near)
	return hint.Command(err, nearest, "%s; `toolgrade list` shows them all", nearest)
}

// Callable returns the tools of a server that are not withheld, as after a revocation, which
// ends only what the ledger knows. For a name that is no server's it returns none. To list a
// local server it starts it confined, with no network and no secret.
func (e *Engine) Callable(ctx context.Context, server string) ([]string, error) {
	s := e.Sources().Resolve(server).Server
	if s == nil {
		return nil, nil
	}
	view, err := e.host.Ledger.View()
	if err != nil {
		return nil, err
	}
	return s.Callable(ctx, view)
}
