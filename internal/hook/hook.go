package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Hook answers for the folder in which a client was started.
type Hook struct {
	Project string // that folder, as an absolute path
	Home    string // the state folder; "" for the default
	Prefix  string // our stub, if that is the client's CLAUDE_CODE_SHELL_PREFIX

	// Open opens the workspace, in which a command of the client's Bash is tried. With nil, none is.
	Open func(context.Context, engine.Config) (*engine.Engine, error)
}

// A call is one event, with what was read to answer it.
type call struct {
	event
	workspace.Places
	hook    Hook
	project string
	session *clientrun.Session

	record   *clients.Record   // nil if it can't be read
	policies []*policy.Policy  // those that load, of the recorded and the present one
	config   *workspace.Config // nil if there is none that loads

	// Why a part can't be used. Each is nil for one that is only missing.
	badRecord, badPolicy, badConfig error
}

// Run returns what to print for a hook's input, which may be nothing. An error is only a warning beside that.
func (h Hook) Run(ctx context.Context, input []byte) (output []byte, warning error) {
	c := &call{event: event{name: clients.PreToolUse}, hook: h, project: h.Project}
	defer func() {
		if p := recover(); p != nil {
			warning = fmt.Errorf("the hook failed: %v", p)
			a := doubt(warning)
			output = c.output(a)
			defer func() { _ = recover() }() // the line may be what failed
			servers, local, _ := c.names()
			c.audit(toolname.Join(servers[0], local), a)
		}
		if c.session != nil {
			c.session.Close()
		}
	}()
	c.event = parse(input)
	hooked := []string{clients.PreToolUse, clients.PermissionRequest, sessionStart, promptSubmit}
	if c.foreign || !slices.Contains(hooked, c.name) {
		return nil, nil
	}
	found := c.locate(h.Home)
	var served reply
	var badDesk error
	if found && c.Root != "" {
		isCall := c.name == clients.PreToolUse || c.name == clients.PermissionRequest
		if isCall && clients.IsClaudeMCP(c.tool) {
			served, badDesk = askDesks(c.State, c.event, input)
		}
		// A desk allows only what both policies do, and its serve has the audit line. So nothing else is read.
		isSound := c.badRecord == nil && c.badArgs() == nil
		if c.name == clients.PreToolUse && served.Answer.Effect == Allow && isSound {
			return c.output(served.Answer), nil
		}
		c.load()
	}
	switch {
	case c.name == sessionStart:
		return c.greeting(found, h.Prefix), nil
	case c.name == promptSubmit:
		return nil, c.notePrompt() // any output would go to the model
	case !found:
		return nil, nil
	case c.Root == "":
		return c.output(doubt(c.badRecord)), c.badRecord
	}
	c.session = clientrun.Join(c.State)
	a, err := c.answer(ctx, served, badDesk)
	return c.output(a), errors.Join(c.badRecord, c.badPolicy, c.badConfig, err)
}

// locate finds the workspace and its record. found is false only if setup surely has no record of it.
func (c *call) locate(home string) (found bool) {
	var err error
	c.Places, err = workspace.Locate(workspace.Find(c.project), home)
	if c.Root == "" { // with a root, the error is only that the state folder can't be written
		c.badRecord = err
		return !errors.Is(err, fs.ErrNotExist) // the folder has been moved
	}
	record, found, err := clients.LoadRecord(c.Places)
	if found {
		c.record = &record
	}
	c.badRecord = err
	return found || err != nil
}

// load reads all that it can of the policies and the config.
func (c *call) load() {
	if c.record != nil {
		var recorded *policy.Policy
		if recorded, c.badRecord = parseRecorded(c.Places, *c.record); recorded != nil {
			c.policies = append(c.policies, recorded)
		}
	}
	var present *policy.Policy
	if present, c.badPolicy = presentPolicy(c.Places); present != nil {
		c.policies = append(c.policies, present)
	}
	var err error
	if c.config, err = c.Load(); !errors.Is(err, fs.ErrNotExist) {
		c.badConfig = err
	}
}

// answer decides a call, and records it. served and badDesk are from [askDesks].
func (c *call) answer(ctx context.Context, served reply, badDesk error) (Answer, error) {
	if c.tool == "" {
		err := hint.Wrap(errors.New("the hook's input names no tool"), "a client runs this command")
		c.audit("", doubt(err))
		return doubt(err), err
	}
	if served.Tool == "" {
		return c.unserved(ctx, badDesk)
	}
	a := served.Answer
	if err := cmp.Or(c.badRecord, c.badArgs()); err != nil {
		a = stricter(a, doubt(err))
	}
	if c.name == clients.PermissionRequest || a.Effect == Ask || a.Effect == Deny { // serve has the line of any other
		c.audit(served.Tool, a)
	}
	return a, nil
}

func (c *call) badArgs() error {
	if c.args == nil {
		return errors.New("the call's arguments can't be read")
	}
	return nil
}

// doubt is the answer where a fault may have hidden a denial.
func doubt(fault error) Answer {
	reason := "it can't tell whether this call is allowed: " + text.Line(text.Clip(hint.Terminal.Line(fault), 600))
	return Answer{Effect: Ask, Reason: reason, Remedy: audit.ByNothing}
}

// stricter returns the first of two answers, unless the second restricts more.
func stricter(a, b Answer) Answer {
	rank := map[Effect]int{Ask: 1, Deny: 2}
	if rank[b.Effect] > rank[a.Effect] {
		return b
	}
	return a
}
