package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/source/script"
	"github.com/toolgrade/toolgrade/internal/source/server"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// Sources are a workspace's files as they were last read. They never change.
type Sources struct {
	Err     error // nothing may run
	Scripts []*script.Script
	Named   map[string][]*script.Script // by name and by alias
	Servers []*server.Server
	Shell   workspace.Shells

	stamps     map[string]disk.Stamp // of the config, init's record and the folders of manifests
	prefix     string                // of the variables that hold a script's arguments
	admissions map[*server.Server]admission
	problems   []contract.Problem
}

// An admission is the outcome of comparing a server's entry with init's record.
type admission struct {
	workspace.Admission
	err error
}

// unreadable is false for a new clone, whose scripts can be listed though not run.
func (src *Sources) unreadable() bool {
	return src.Err != nil && !errors.Is(src.Err, workspace.ErrNoRecord)
}

// Current returns the sources, read again if they may have changed. With a tool's name
// it looks only at the manifests that are known to matter to that tool.
func (c *Catalog) Current(name string) *Sources {
	c.mu.Lock()
	src := c.sources
	c.mu.Unlock()
	if src.fresh(name) {
		return src
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return &Sources{Err: errors.New("the workspace is closed")}
	}
	c.sources = c.read(c.sources)
	return c.sources
}

// Script implements [script.Registry].
func (c *Catalog) Script(name string) (*script.Script, error) {
	src := c.Current(name)
	if src.Err != nil || len(src.Named[name]) != 1 {
		return nil, cmp.Or(src.Err, source.ErrMoved)
	}
	return src.Named[name][0], nil
}

// Admission implements [server.Registry].
func (c *Catalog) Admission(s *server.Server) (workspace.Admission, error) {
	src := c.Current(s.Prefix)
	a, listed := src.admissions[s]
	if !listed {
		return workspace.Admission{}, cmp.Or(src.Err, source.ErrMoved)
	}
	return a.Admission, a.err
}

func (src *Sources) fresh(name string) bool {
	for path, s := range src.stamps {
		if !s.Holds(path) {
			return false
		}
	}
	scripts := src.Named[name]
	if scripts == nil && !slices.ContainsFunc(src.Servers, func(s *server.Server) bool { return strings.HasPrefix(name, s.Prefix) }) {
		scripts = src.Scripts
	}
	return src.stamps != nil && !slices.ContainsFunc(scripts, func(s *script.Script) bool { return !s.Fresh(src.prefix) })
}

// read keeps those scripts and servers of old that have not changed. The caller holds mu.
func (c *Catalog) read(old *Sources) *Sources {
	src := &Sources{stamps: map[string]disk.Stamp{}, Named: map[string][]*script.Script{}, Servers: old.Servers}
	for _, path := range []string{filepath.Join(c.Root, workspace.File), c.State.Workspace(c.Root)} {
		src.stamps[path] = disk.StampOf(path)
	}
	config, accepted, err := c.readConfig()
	src.Err = err
	if disk.Passing(err) {
		src.stamps = nil // so that the next call reads again
	}
	if src.unreadable() {
		return src
	}
	src.prefix = config.InputPrefix
	c.SetHidden(accepted.Hidden(config))
	src.setShell(accepted.Shells(config))
	known := map[string]*script.Script{}
	for _, s := range old.Scripts {
		known[s.Path] = s
	}
	c.addSupplied(src, known)
	for _, dir := range config.ToolDirs {
		c.readScripts(src, disk.From(c.Root, dir), known)
	}
	src.Servers, src.admissions = nil, map[*server.Server]admission{}
	for _, entry := range config.Servers {
		s := old.Server(entry.Name)
		if s == nil || !s.Is(entry) {
			s = server.New(&c.Host, c, c.relay, entry)
		}
		src.Servers = append(src.Servers, s)
		if src.Err == nil {
			a, err := accepted.Admit(entry)
			src.admissions[s] = admission{a, err}
		}
	}
	for _, s := range old.Servers {
		if !slices.Contains(src.Servers, s) {
			c.retired.Go(s.Close)
		}
	}
	return src
}

// setShell also says why a [shell] table gives no tool.
func (src *Sources) setShell(tables workspace.Shells) {
	src.Shell = tables
	var err error
	switch {
	case tables.Present == nil || src.Err != nil:
	case tables.Recorded == nil:
		err = hint.Wrap(errors.New("[shell] is new since `toolgrade init`, so it adds no read_shell"), "read it, then run `toolgrade init`")
	case !source.CanConfine():
		err = hint.Wrap(fmt.Errorf("[shell] adds no read_shell: %w", confine.Available()), "see `toolgrade doctor`")
	}
	if err != nil {
		src.problems = append(src.problems, source.ProblemIn(workspace.File, err))
	}
}

// readConfig holds the workspace to the project that it had when it was opened, since
// another project's name would bring another part of the ledger.
func (c *Catalog) readConfig() (*workspace.Config, *workspace.Accepted, error) {
	config, err := c.Load()
	if err != nil {
		return nil, nil, err
	}
	if c.Project == "" {
		c.Project = config.Project
	}
	if c.Project != config.Project {
		return nil, nil, hint.Wrap(fmt.Errorf("project changed from %q while this process ran", c.Project), "start it again")
	}
	if c.only != "" {
		config.ToolDirs = nil
		config.Servers = slices.DeleteFunc(config.Servers, func(s workspace.Server) bool { return s.Name != c.only })
	}
	if c.noServers {
		config.Servers = nil
	}
	accepted, err := c.Accepted(config)
	return config, accepted, err
}

func (c *Catalog) readScripts(src *Sources, dir string, known map[string]*script.Script) {
	if _, twice := src.stamps[dir]; twice {
		return
	}
	src.stamps[dir] = disk.StampOf(dir)
	if !c.mayRead(src, dir) {
		return
	}
	files, err := workspace.Manifests(dir)
	if disk.Passing(err) {
		src.stamps[dir] = disk.Stamp{}
	}
	// Git keeps no empty folder, so a clone may lack the usual one.
	if name := disk.Short(c.Root, dir); err != nil && (name != workspace.ToolsDir || !errors.Is(err, fs.ErrNotExist)) {
		src.problems = append(src.problems, source.ProblemIn(name, hint.Wrap(err, "correct tool_dirs in %s", workspace.File)))
	}
	for _, path := range files {
		if !c.mayRead(src, path) {
			continue
		}
		s := known[path]
		if s == nil || !s.Fresh(src.prefix) {
			s = script.Read(&c.Host, c, path, src.prefix)
		}
		src.add(s)
	}
}

func (src *Sources) add(s *script.Script) {
	src.Scripts = append(src.Scripts, s)
	if s.Err != nil {
		src.problems = append(src.problems, source.ProblemIn(s.Source, s.Err))
		return
	}
	for _, name := range source.Names(s.Contract) {
		src.Named[name] = append(src.Named[name], s)
	}
}

// idleKeys returns a problem for each script that has a key which can't take effect.
func (src *Sources) idleKeys() (problems []contract.Problem) {
	for _, s := range src.Scripts {
		if s.Err != nil {
			continue
		}
		err := s.CheckKeys()
		// It is not an error in an adoption, as it never was.
		if s.Process.Reads != nil && s.Process.Writes == nil && s.Contract.Claims().ReadOnly != contract.Yes {
			err = cmp.Or(err, source.Unheld([]string{"reads"}, "a tool that has neither read_only nor writes"))
		}
		if err != nil {
			problems = append(problems, source.ProblemIn(s.Source, err))
		}
	}
	return problems
}

// Server returns the server with a name, or nil.
func (src *Sources) Server(name string) *server.Server {
	if i := slices.IndexFunc(src.Servers, func(s *server.Server) bool { return s.Entry.Name == name }); i >= 0 {
		return src.Servers[i]
	}
	return nil
}

// Unknown is the error for a name that no tool has, with the likeliest cause as its hint.
func (src *Sources) Unknown(name string) error {
	err := fmt.Errorf("%w %q", contract.ErrUnknownTool, text.Clip(name, 200))
	if len(src.problems) > 0 {
		p := src.problems[0]
		return hint.Wrap(err, "it may be in a file that can't be read: %s: %s", p.Source, p.Message)
	}
	known := slices.Collect(maps.Keys(src.Named))
	for _, s := range src.Servers {
		for _, c := range s.Known() {
			known = append(known, c.Name())
		}
	}
	if len(known) > 0 {
		return hint.Wrap(err, "the nearest is %q; `toolgrade list` shows them all", text.Nearest(name, known))
	}
	return hint.Wrap(err, "`toolgrade list` shows the tools")
}
