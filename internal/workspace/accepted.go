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
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// InitCommand is what shows a config to a person, and records it. A service has no need of it.
const InitCommand = "toolgrade init"

// ErrNotAccepted marks a workspace or a server that init has not shown as it now is.
var ErrNotAccepted = errors.New("not accepted by init")

// ErrNoRecord is that case for a folder that init has never seen, such as a new clone.
var ErrNoRecord = errors.New("`toolgrade init` has not been run")

// recordVersion is that of every new record. Those of versions 1 and 2 have the same members, or fewer.
const recordVersion = 3

// Accepted is what init last showed for one folder.
type Accepted struct {
	Version int               `json:"version"`
	Root    string            `json:"root"`
	Project string            `json:"project"`
	Servers map[string]string `json:"servers"` // name to the digest of its entry
	// Powers has, for each server, its other keys that give power.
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
	a := &Accepted{
		Root: p.Root, Project: c.Project, Hide: c.Hide, Shell: c.Shell,
		Servers: map[string]string{}, Powers: map[string]launch.Process{}, Tools: map[string]ToolFilter{},
	}
	for _, s := range c.Servers {
		a.Servers[s.Name] = s.entryDigest()
		a.Powers[s.Name] = powers(s.Process, true)
		if !s.Tools.offersAll() {
			a.Tools[s.Name] = s.Tools
		}
	}
	return a
}

// Recorded reports whether init would record nothing new of c.
func (p Places) Recorded(c *Config) bool {
	stored, err := p.readRecord()
	return err == nil && bytes.Equal(stored.encode(), p.accepting(c).encode())
}

// encode returns the record in the present version.
func (a Accepted) encode() []byte {
	a.Version = recordVersion
	data, _ := json.Marshal(a, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // which leaves nothing to fail
	return data
}

func (p Places) save(a *Accepted) error {
	return disk.Replace(p.State.Workspace(p.Root), a.encode(), 0o600)
}

func (p Places) readRecord() (*Accepted, error) {
	file := p.State.Workspace(p.Root)
	data, err := limit.ReadFile(file, limit.Message)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w in %s on this machine", ErrNoRecord, p.Root)
	}
	var a Accepted
	if err == nil {
		err = json.Unmarshal(data, &a)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	// A later version may hold a limit that would be ignored here.
	if a.Version < 1 || a.Version > recordVersion || a.Root != p.Root {
		return nil, fmt.Errorf("%s is from a newer release, or for another folder", file)
	}
	return &a, nil
}

// Accepted returns the record, and refuses unless it is for c's project.
func (p Places) Accepted(c *Config) (*Accepted, error) {
	if p.Supplied != nil {
		return p.accepting(c), nil
	}
	a, err := p.readRecord()
	if err == nil && a.Project != c.Project {
		err = fmt.Errorf("project changed from %q to %q after init", a.Project, c.Project)
	}
	if err != nil {
		return nil, hint.Wrap(hint.Mark(err, ErrNotAccepted), "read %s, then run `toolgrade init`", File)
	}
	return a, nil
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
