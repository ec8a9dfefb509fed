package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/run/script"
	"github.com/toolgrade/toolgrade/internal/run/server"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A reading is one pass over a workspace's files.
type reading struct {
	whole  *workspace.Config // with what the engine has not selected
	engine *Engine
	old    *Sources // whose scripts and servers are kept where they have not changed
	src    *Sources

	seen  []disk.Sighting
	again bool // a failure may pass with no change to its file
}

// readAgain replaces the sources, and closes the servers that have left them. The caller holds mu.
func (e *Engine) readAgain() *Sources {
	old := e.sources.Load()
	r := reading{engine: e, old: old, src: &Sources{named: map[string][]*script.Script{}}}
	r.read()
	if !r.again {
		r.src.files = disk.NewSightings(r.seen)
	}
	e.sources.Store(r.src)
	for _, s := range old.Servers {
		if !slices.Contains(r.src.Servers, s) {
			e.retired.Go(s.Close)
		}
	}
	return r.src
}

// see stamps a file. Call it before the file is read, so that an edit in between shows.
func (r *reading) see(path string) {
	r.seen = append(r.seen, disk.Sighting{Path: path, Stamp: disk.StampOf(path)})
}

func (r *reading) fail(source string, err error) {
	r.again = r.again || disk.Passing(err)
	r.src.problems = append(r.src.problems, r.engine.host.Problem(source, err))
}

func (r *reading) read() {
	config, accepted, err := r.readConfig()
	r.src.Err = err
	r.again = disk.Passing(err)
	if r.src.unreadable() {
		// No call is let through meanwhile, and a config that is half saved costs no server its process.
		r.src.Servers = r.old.Servers
		r.src.hidden = r.old.hidden
		r.src.hiddenByKey = r.old.hiddenByKey
		return
	}
	r.src.hidden = accepted.Hidden(config)
	r.src.hiddenByKey = slices.Clone(r.src.hidden)
	r.readShown(accepted)
	r.readShell(accepted.Shells(config))
	r.readScripts(config)
	r.src.hidden = append(r.src.hidden, r.secretFiles(config)...)
	r.readServers(config, accepted)
}

// readConfig holds the workspace to the project that it had when it was opened, since
// another project's name would bring another part of the ledger.
func (r *reading) readConfig() (*workspace.Config, *workspace.Accepted, error) {
	host := r.engine.host
	if host.Supplied == nil {
		r.see(host.Path(workspace.File))
		r.see(host.Path(workspace.LocalFile))
		r.see(host.RecordFile())
	}
	config, err := host.Load()
	if err != nil {
		return nil, nil, err
	}
	if config.Project != host.Project {
		err := fmt.Errorf("project changed from %q while this process ran", host.Project)
		return nil, nil, hint.Wrap(err, "start it again")
	}
	config = r.withSupplied(*config)
	r.whole = config
	config = r.engine.only.narrow(*config)
	r.supplyEntries(config)
	accepted, err := host.Accepted(config)
	if err != nil && r.engine.started != nil && !errors.Is(err, workspace.ErrOtherProject) {
		return config, nil, nil // the server is admitted in doubt
	}
	return config, accepted, err
}

// withSupplied returns the config with the servers that a service has given as values. It leaves out
// all who share a name, since policy and the ledger could not tell them apart.
func (r *reading) withSupplied(config workspace.Config) *workspace.Config {
	supplied := r.engine.supplied
	for _, fault := range supplied.Faults {
		r.fail(fault.Source, fault.Err)
	}
	all := slices.Concat(config.Servers, supplied.Servers)
	places := map[string][]string{}
	for _, entry := range all {
		places[entry.Name] = append(places[entry.Name], entry.Source)
	}
	config.Servers = nil
	for _, entry := range all {
		if rivals := places[entry.Name]; len(rivals) > 1 {
			r.fail(entry.Source, taken(entry.Name, rivals))
			continue
		}
		config.Servers = append(config.Servers, entry)
	}
	return &config
}

// readShown takes from the record, which may be nil, what the gate needs.
func (r *reading) readShown(accepted *workspace.Accepted) {
	if accepted == nil {
		return
	}
	r.src.shownScripts = accepted.Code.Scripts
	// One that does not parse allows nothing.
	r.src.shownPolicy, _ = policy.Parse(r.engine.host.Root, workspace.PolicyFile, []byte(accepted.ShownPolicy()))
}

// readShell also says why a [shell] table gives no tool.
func (r *reading) readShell(tables workspace.Shells) {
	r.src.shell = tables
	switch {
	case tables.Present == nil || r.src.Err != nil:
	case tables.Recorded == nil:
		r.fail(workspace.File, workspace.ErrNewShell)
	case !run.CanConfine():
		r.fail(workspace.File, judge.SeeDoctor(fmt.Errorf("[shell] adds no read_shell: %w", confine.Available())))
	case tables.Unshown() != nil:
		r.fail(workspace.File, tables.Unshown())
	}
}

func (r *reading) readScripts(config *workspace.Config) {
	e := r.engine
	var files []script.File
	for _, m := range e.supplied.Manifests {
		files = append(files, script.File{Source: m.Source, Text: m.Text})
	}
	var dirs []string
	for _, written := range config.ToolDirs {
		if dir := e.host.Path(written); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
			files = append(files, r.readFolder(dir)...)
		}
	}
	known := map[string]*script.Script{}
	for _, s := range r.old.Scripts {
		known[s.Source] = s
	}
	for _, file := range files {
		file.Prefix = config.InputPrefix
		s := known[file.Source]
		if s == nil || !s.Equal(file) {
			var err error
			if s, err = script.New(e.host, e, file); err != nil {
				r.fail(file.Source, err)
				continue
			}
		}
		r.src.Scripts = append(r.src.Scripts, s)
		for _, name := range judge.Names(s.Contract) {
			r.src.named[name] = append(r.src.named[name], s)
		}
	}
}

// readFolder returns the manifests in a folder.
func (r *reading) readFolder(dir string) (files []script.File) {
	root := r.engine.host.Root
	r.see(dir)
	if !r.mayRead(dir) {
		return nil
	}
	paths, err := workspace.Manifests(dir)
	name := disk.Short(root, dir)
	// Git keeps no empty folder, so a clone may lack the usual one.
	notCloned := dir == r.engine.host.Path(workspace.ToolsDir) && errors.Is(err, fs.ErrNotExist)
	if err != nil && !notCloned {
		r.fail(name, hint.Wrap(err, "correct tool_dirs in %s", workspace.File))
	}
	for _, path := range paths {
		r.see(path)
		if !r.mayRead(path) {
			continue
		}
		file := script.File{Path: path, Source: disk.Short(root, path)}
		if file.Text, err = limit.ReadFile(path, limit.File); err != nil {
			r.fail(file.Source, err)
			continue
		}
		files = append(files, file)
	}
	return files
}

// mayRead reports whether a manifest, or a folder of them, may be read, and notes a problem
// if not. Under a bound, a link that a tool has made must not show it what lies elsewhere.
func (r *reading) mayRead(path string) bool {
	host := r.engine.host
	if host.Bound == nil || !disk.Within(path, host.Root) || disk.Within(disk.Resolve(path), host.Root) {
		return true
	}
	err := errors.New("it is a link that leads out of the workspace, which this host does not allow")
	r.fail(disk.Short(host.Root, path), hint.Wrap(err, "put the file itself there"))
	return false
}

func (r *reading) readServers(config *workspace.Config, accepted *workspace.Accepted) {
	e := r.engine
	r.src.admissions = map[*server.Server]admission{}
	for _, entry := range config.Servers {
		s := r.old.Resolve(entry.Name).Server
		if s == nil || !s.Is(entry) {
			s = server.New(e.host, e, e.relay, entry)
		}
		r.src.Servers = append(r.src.Servers, s)
		if r.src.Err == nil {
			r.src.admissions[s] = e.admit(accepted, entry)
		}
	}
}
