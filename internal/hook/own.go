package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// ownServer is the one under which a policy knows the client's own tools, as in client__Bash.
const ownServer = "client"

// ownLabels are what the client's own tools can do, for rules about a session. One that
// is not here, such as Bash, can do all three.
var ownLabels = map[string]gate.Labels{
	"Read": {Private: true}, "Grep": {Private: true}, "Glob": {Private: true},
	"Edit": {Private: true}, "Write": {}, "NotebookEdit": {Private: true},
	"WebFetch": {Untrusted: true, Sends: true}, "WebSearch": {Untrusted: true, Sends: true},
	"Agent": {}, "AskUserQuestion": {}, "EnterPlanMode": {}, "ExitPlanMode": {},
	"Skill": {}, "TodoWrite": {}, "ToolSearch": {},
}

// clientsOwn answers for a tool that toolgrade does not run. It never allows one: nothing holds it to any claim.
func (c *call) clientsOwn() (*Answer, error) {
	if c.Name != clients.PreToolUse {
		return nil, nil
	}
	name := toolname.Join(ownServer, c.Tool)
	tool := gate.Tool{Name: name, Server: ownServer, Risk: contract.High, Starts: []string{cmp.Or(c.Dir, c.Project)}}
	r := gate.Request{Tool: tool, Mode: c.Mode, Args: c.Args, Session: c.History.Load()}
	answer, rule := c.policies.restrict(r, c.Tool)
	hiding, err := c.guardHidden()
	isDenied := answer != nil && answer.Effect == gate.Deny
	if hiding != nil && !isDenied {
		answer, rule = hiding, ""
	}
	d := gate.Decision{Effect: gate.Allow, Reason: "it is left to the client"}
	if answer != nil {
		d = gate.Decision{Effect: answer.Effect, Reason: answer.Reason, Source: rule}
	}
	c.audit(name, d)
	return answer, errors.Join(err, c.count(name, d))
}

// count adds a call that may go ahead to the session.
func (c *call) count(name string, d gate.Decision) error {
	if d.Effect == gate.Deny {
		return nil
	}
	labels, known := ownLabels[c.Tool]
	if !known {
		labels = gate.Labels{Private: true, Untrusted: true, Sends: true}
	}
	_, err := c.History.Add(nil, name, labels)
	return err
}

// guardHidden answers for a call that names a hidden file or folder, and returns nil for any other.
func (c *call) guardHidden() (*Answer, error) {
	args, _ := rawjson.Split(c.Args) // Parse has checked it
	written := cmp.Or(args.TextOf("file_path"), args.TextOf("notebook_path"), args.TextOf("path"))
	if written == "" {
		return nil, nil
	}
	path := strings.TrimSpace(written)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path+"/", "~/") {
		path = home + path[1:]
	}
	path = disk.From(cmp.Or(c.Dir, c.Project), path)
	if c.isClientsWork(path) {
		return nil, nil
	}
	denied := &Answer{gate.Deny, fmt.Sprintf("%.200q is hidden by hide in %s", written, workspace.File)}
	host := &run.Host{Places: c.Places, Hidden: c.hidden}
	profile := confine.Profile{State: c.State.Dir()}
	if err := host.Hide(&profile, nil, host.Vars()); err != nil {
		return denied, err // doubt refuses
	}
	hidden, err := profile.Hides(path)
	switch {
	case err != nil:
		return denied, err
	case !hidden:
		return nil, nil
	}
	byKey := confine.Profile{State: profile.State, Hide: profile.Hide}
	if isByKey, err := byKey.Hides(path); isByKey || err != nil {
		return denied, err
	}
	// Making a .env is ordinary work, and it has nothing to give away yet.
	if !disk.Exists(path) && disk.Within(disk.Resolve(path), c.Root) {
		return &Answer{gate.Ask, fmt.Sprintf("%.200q has the name of a secret", written)}, nil
	}
	return &Answer{gate.Deny, fmt.Sprintf("%.200q is hidden, since it has the name of a secret", written)}, nil
}

// hidden is what setup and init have recorded, and what the config says now. Either may be unreadable.
func (c *call) hidden() []string {
	hidden := c.record.Hide
	if c.config != nil {
		accepted, _ := c.Accepted(c.config) // nil adds nothing
		hidden = slices.Concat(hidden, accepted.Hidden(c.config))
	}
	return hidden
}

// isClientsWork reports whether a path is in the folder where the client keeps this project's
// notes and long results. Tools may not read it, but the client can't work without it.
func (c *call) isClientsWork(path string) bool {
	dir := filepath.Dir(c.Transcript)
	return filepath.Base(filepath.Dir(dir)) == "projects" && disk.Within(disk.Resolve(path), disk.Resolve(dir))
}

// audit records a call that serve will not see. A record that can't be written stops nothing.
func (c *call) audit(name string, d gate.Decision) {
	if c.Name != clients.PreToolUse {
		return
	}
	options := audit.Options{Tolerant: true}
	if c.config != nil {
		options.Project = c.config.Project
	}
	log, err := audit.Open(c.State.Audit(), options)
	if err != nil {
		return
	}
	defer log.Close()
	outcome := "client" // what came of it is known only to the client
	if d.Effect == gate.Deny {
		outcome = "refused"
	}
	log.End(context.Background(), dispatch.Record{
		Call: dispatch.Call{ID: c.CallID, Name: name, Args: c.Args}, Session: c.History.ID(), Mode: c.Mode,
		Decision: d, Outcome: outcome, Start: time.Now(),
	})
}
