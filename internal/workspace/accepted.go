package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// ErrNotAccepted marks a workspace or a server that init has not shown as it now is.
var ErrNotAccepted = errors.New("not accepted by init")

// ErrNoRecord is that case for a folder that init has never seen, such as a new clone.
var ErrNoRecord = errors.New("`toolgrade init` has not been run")

// Accepted is what init last showed for one folder.
type Accepted struct {
	Version int               `json:"version"`
	Root    string            `json:"root"`
	Project string            `json:"project"`
	Servers map[string]string `json:"servers"` // name to the digest of its entry
	// Powers has, for each server, its other keys that give power. It is nil in a record
	// that an earlier release wrote.
	Powers map[string]launch.Process `json:"powers,omitzero"`
	// Tools has the filter of each server that has one. An edit may narrow it, but not widen it.
	Tools map[string]ToolFilter `json:"tools,omitempty"`

	// Hide is the config's. It goes on applying until init has shown that it is gone.
	Hide  []string `json:"hide,omitempty"`
	Shell *Shell   `json:"shell,omitzero"`
}

func (s Server) entryDigest() string {
	data, _ := json.Marshal(struct { // strings from a TOML file always encode
		Command []string          `json:"command"`
		Env     map[string]string `json:"env"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
		EnvFile string            `json:"env_file,omitzero"`
	}{s.Process.Command, s.Process.Env, s.URL, s.Headers, s.EnvFile})
	return rawjson.Digest("toolgrade server entry v1", data)
}

// accepting returns the record that admits c as it is.
func (p Places) accepting(c *Config) *Accepted {
	a := Accepted{Root: p.Root, Project: c.Project, Servers: map[string]string{}, Powers: map[string]launch.Process{}, Hide: c.Hide, Shell: c.Shell}
	a.Tools = map[string]ToolFilter{}
	for _, s := range c.Servers {
		a.Servers[s.Name] = s.entryDigest()
		a.Powers[s.Name] = powers(s.Process, true)
		if !s.Tools.offersAll() {
			a.Tools[s.Name] = s.Tools
		}
	}
	a.Version = a.formatVersion()
	return &a
}

// formatVersion is 2 for a record that holds a limit. A release that knows only version 1
// would ignore it, and so let an edit of the config lift that limit with no init.
func (a *Accepted) formatVersion() int {
	limited := len(a.Hide) > 0 || len(a.Tools) > 0
	for _, shown := range a.Powers {
		limited = limited || len(shown.ReachKeys()) > 0
	}
	if limited {
		return 2
	}
	return 1
}

// Accept records c as what the user has seen.
func (p Places) Accept(c *Config) error { return p.save(p.accepting(c)) }

// Recorded reports whether Accept would record nothing new.
func (p Places) Recorded(c *Config) bool {
	stored, unread := limit.ReadFile(p.State.Workspace(p.Root), limit.Message)
	now, err := json.Marshal(p.accepting(c), json.Deterministic(true))
	return unread == nil && err == nil && bytes.Equal(stored, now)
}

func (p Places) save(a *Accepted) error {
	data, err := json.Marshal(a, json.Deterministic(true))
	if err != nil {
		return err
	}
	return disk.Replace(p.State.Workspace(p.Root), data, 0o600)
}

// Accepted returns the record, and refuses unless it is for c's project.
func (p Places) Accepted(c *Config) (*Accepted, error) {
	if p.Supplied != nil {
		return p.accepting(c), nil
	}
	refuse := func(err error) (*Accepted, error) {
		return nil, hint.Wrap(hint.Mark(err, ErrNotAccepted), "read %s, then run `toolgrade init`", File)
	}
	var a Accepted
	data, err := limit.ReadFile(p.State.Workspace(p.Root), limit.Message)
	if err == nil {
		err = json.Unmarshal(data, &a)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return refuse(fmt.Errorf("%w in %s on this machine", ErrNoRecord, p.Root))
	case err != nil:
		return refuse(fmt.Errorf("%s: %w", p.State.Workspace(p.Root), err))
	case a.Version < 1 || a.Version > 2 || a.Root != p.Root:
		return refuse(fmt.Errorf("%s is from a newer release, or for another folder", p.State.Workspace(p.Root)))
	case a.Project != c.Project:
		return refuse(fmt.Errorf("project changed from %q to %q after init", a.Project, c.Project))
	}
	return &a, nil
}

// An Admission is init's leave to start one server's command.
type Admission struct {
	name   string
	powers launch.Process
	old    bool // the record is from before init recorded powers
}

// Admit refuses a server whose command, environment or address is new or changed, or whose
// filter may offer a tool that the recorded one does not.
func (a *Accepted) Admit(s Server) (Admission, error) {
	if a.Servers[s.Name] != s.entryDigest() {
		return Admission{}, notAccepted(fmt.Errorf("the server %s is not started: its entry is new or changed since `toolgrade init`", s.Name))
	}
	if !s.Tools.within(a.Tools[s.Name]) {
		return Admission{}, notAccepted(fmt.Errorf("the server %s is not started: its include_tools or exclude_tools may offer more than `toolgrade init` showed", s.Name))
	}
	shown, has := a.Powers[s.Name]
	return Admission{s.Name, shown, !has}, nil
}

// Shown returns the server's keys that give power, as init showed them.
func (a Admission) Shown() launch.Process { return a.powers }

// Covers refuses to start an entry with a power that init has not shown. An old record has
// none, and there what an approver has signed counts as shown.
func (a Admission) Covers(entry launch.Process, confined bool, signed []launch.Process) error {
	shown := []launch.Process{a.powers}
	if a.old {
		shown = append(shown, signed...)
	}
	encode := func(s launch.Process) string {
		data, _ := json.Marshal(powers(s, confined), json.Deterministic(true)) // what came from a TOML or JSON file always encodes
		return string(data)
	}
	if slices.ContainsFunc(shown, func(s launch.Process) bool { return encode(s) == encode(entry) }) {
		return nil
	}
	return notAccepted(fmt.Errorf("what the entry of %s lets it reach has changed since `toolgrade init`", a.name))
}

// powers returns the keys that give a process power, beside those in the entry's digest.
// It names the ones that don't, so that a new key counts unless it is listed here.
func powers(s launch.Process, confined bool) launch.Process {
	s.Command, s.Env, s.Files, s.Tolerate = nil, nil, nil, nil
	if !confined {
		s.Network, s.Reads = false, nil                        // it has both anyway
		s.Hide, s.Limits, s.Egress = nil, launch.Limits{}, nil // they would not bind it
	}
	return s
}

func notAccepted(err error) error {
	return hint.Wrap(hint.Mark(err, ErrNotAccepted), "read its entry, then run `toolgrade init`")
}

// Projects returns the projects that init has recorded on this host, in any folder.
func (p Places) Projects() (projects []string) {
	if p.Supplied != nil {
		return []string{p.Supplied.Config.Project}
	}
	entries, _ := os.ReadDir(p.State.Workspaces()) // there may be none
	for _, e := range entries {
		var a Accepted
		data, err := limit.ReadFile(filepath.Join(p.State.Workspaces(), e.Name()), limit.Message)
		if err == nil && json.Unmarshal(data, &a) == nil && !slices.Contains(projects, a.Project) {
			projects = append(projects, a.Project)
		}
	}
	return projects
}

// Hidden returns what is hidden from every confined process: all that the config says, and
// all that it said when init last ran. So an edit can hide more at once, but never less. a may be nil.
func (a *Accepted) Hidden(c *Config) []string {
	hidden := slices.Clone(c.Hide)
	if a != nil {
		hidden = append(hidden, a.Hide...)
	}
	slices.Sort(hidden)
	return slices.Compact(hidden)
}
