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

// runInit adds the step for what only init can mend. first is what the person does before.
func runInit(err error, first string) error {
	return hint.Command(err, "have a person "+first+", and accept the workspace", "%s, then run `%s`", first, InitCommand)
}

// runSetup adds the step for a server that is a client's entry. Unlike init, setup also mends the client's side.
func runSetup(err error) error {
	return hint.Command(err, "have a person set the workspace up again", "run `toolgrade setup`")
}

// ErrNotAccepted marks a workspace or a server that init has not shown as it now is.
var ErrNotAccepted = errors.New("not accepted by init")

// ErrNoRecord is that case for a folder that init has never seen, such as a new clone.
var ErrNoRecord = errors.New("init has not been run")

// ErrOtherProject is that case for a config that would bring another part of the ledger.
var ErrOtherProject = errors.New("the project has changed")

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
	// EnvFiles has, for each server that has one, the digest of its [Server.SteeringValues].
	EnvFiles map[string]string `json:"env_files,omitempty"`
	// Tools has the filter of each server that has one. An edit may narrow it, but not widen it.
	Tools map[string]ToolFilter `json:"tools,omitempty"`

	// Hide is the config's. It goes on applying until init has shown that it is gone.
	Hide  []string `json:"hide,omitempty"`
	Shell *Shell   `json:"shell,omitzero"`

	Code Code `json:"code,omitempty"`
	// Cases has a digest of the witness cases of each server that has some, since a witness runs them.
	Cases map[string]string `json:"cases,omitempty"`
	// Policy is the text of the workspace's. Only it can allow a tool that no one has been shown.
	Policy *string `json:"policy,omitzero"`

	checkout string // in which it is used, which may be a worktree of Root
	vouched  bool   // it is a service's, whose host has chosen its config and its code
}

// Code has the sums of what a config leads to in the workspace, by name.
type Code struct {
	Scripts map[string]string `json:"scripts,omitempty"` // each of a manifest with its code
	Servers map[string]string `json:"servers,omitempty"` // a server with no code in the workspace has none
	// Source is a sum of all the workspace's source, if some server can load code from there.
	Source string `json:"source,omitempty"`
}

func (s Server) entryDigest() string {
	if s.Entry != "" && s.Given != nil {
		return s.Given.Sum
	}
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
func (p Places) accepting(c *Config, code Code) *Accepted {
	a := &Accepted{
		Root: p.recordRoot(), Project: c.Project, Hide: c.Hide, Shell: c.Shell, Code: code, Cases: map[string]string{},
		Servers: map[string]string{}, Powers: map[string]launch.Process{}, Tools: map[string]ToolFilter{},
		EnvFiles: map[string]string{},
	}
	a.checkout = p.Root
	for _, s := range c.Servers {
		if s.LacksEntry() {
			p.carryOver(a, s.Name)
			continue
		}
		a.Servers[s.Name] = s.entryDigest()
		a.Powers[s.Name] = powers(s.Process, true)
		if s.EnvFile != "" {
			a.EnvFiles[s.Name] = s.SteeringDigest(p.Root)
		}
		if !s.Tools.offersAll() {
			a.Tools[s.Name] = s.Tools
		}
		if len(s.Witness) > 0 {
			cases, _ := json.Marshal(s.Witness) // they came from a TOML file
			a.Cases[s.Name] = rawjson.Digest("toolgrade server cases v1", cases)
		}
	}
	return a
}

// carryOver keeps what was last shown of a server whose entry can't be seen from here, as one in another subfolder.
func (p Places) carryOver(a *Accepted, server string) {
	last, err := p.readRecord()
	if err != nil || last.Servers[server] == "" {
		return
	}
	a.Servers[server] = last.Servers[server]
	a.Powers[server] = last.Powers[server]
	if filter, has := last.Tools[server]; has {
		a.Tools[server] = filter
	}
	if code := last.Code.Servers[server]; code != "" && a.Code.Servers != nil {
		a.Code.Servers[server] = code
	}
}

// Recorded reports whether init would record nothing new of c and its code.
func (p Places) Recorded(c *Config, code Code) bool {
	stored, err := p.readRecord()
	if err != nil {
		return false
	}
	stored.Policy = nil
	return bytes.Equal(stored.encode(), p.accepting(c, code).encode())
}

// ShownCode returns the code as it was last shown. ok is false if nothing ever was.
func (p Places) ShownCode() (code Code, ok bool) {
	record, err := p.readRecord()
	if err != nil {
		return code, false
	}
	return record.Code, true
}

// ReadPolicy returns the text of the workspace's policy or, if it has none yet, of the one that init would write.
func (p Places) ReadPolicy() (string, error) {
	data, err := readText(p.Path(PolicyFile))
	if errors.Is(err, fs.ErrNotExist) {
		return StarterPolicy, nil
	}
	return string(data), err
}

// encode returns the record in the present version.
func (a Accepted) encode() []byte {
	a.Version = recordVersion
	data, _ := json.Marshal(a, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // which leaves nothing to fail
	return data
}

func (p Places) save(a *Accepted) error {
	return disk.Replace(p.RecordFile(), a.encode(), 0o600)
}

func (p Places) readRecord() (*Accepted, error) {
	file := p.RecordFile()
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
	if a.Version < 1 || a.Version > recordVersion || a.Root != p.recordRoot() {
		return nil, fmt.Errorf("%s is from a newer release, or for another folder", file)
	}
	a.checkout = p.Root
	return &a, nil
}

// Accepted returns the record, and refuses unless it is for c's project.
func (p Places) Accepted(c *Config) (*Accepted, error) {
	if p.Supplied != nil {
		a := p.accepting(c, Code{})
		a.vouched = true
		return a, nil
	}
	a, err := p.readRecord()
	if err == nil && a.Project != c.Project {
		err = hint.Mark(fmt.Errorf("project changed from %q to %q after init", a.Project, c.Project), ErrOtherProject)
	}
	isSetups := slices.ContainsFunc(c.Servers, func(s Server) bool { return s.Entry != "" })
	if isSetups && errors.Is(err, ErrNoRecord) {
		err = hint.Mark(fmt.Errorf("setup has not been run in %s on this machine", p.Root), ErrNoRecord)
	}
	if isSetups && err != nil {
		return nil, runSetup(hint.Mark(err, ErrNotAccepted))
	}
	if err != nil {
		return nil, runInit(hint.Mark(err, ErrNotAccepted), "read "+File)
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

// ShownPolicy returns the text of the policy that was last shown, or "", which asks about all but facts.
func (p Places) ShownPolicy() string {
	record, _ := p.readRecord() // with none, nothing was shown
	return record.ShownPolicy()
}

// ShownPolicy is [Places.ShownPolicy] for a record that has been read. a may be nil.
func (a *Accepted) ShownPolicy() string {
	if a == nil || a.Policy == nil {
		return ""
	}
	return *a.Policy
}
