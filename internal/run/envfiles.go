package run

import (
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/pin/gather"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// setEnvFiles lets a server load its env files as it starts. A script gets no copy: its start is
// its call, whose arguments a model chooses.
func (h *Host) setEnvFiles(profile *confine.Profile, p Placement, start pin.Start, vars *launch.Vars) error {
	if !p.Admitted {
		return nil
	}
	closed := &confine.Profile{}
	if err := h.hide(closed, slices.Concat(h.HiddenByKey(), p.Process.Hide, p.Shown.Hide), vars.OfHost()); err != nil {
		return err
	}
	own := programFolders(start, profile.Copies)
	folders := append([]string{start.Dir, vars.Workspace, h.Root}, own...)
	slices.Sort(folders)
	profile.EnvFiles = confine.EnvFiles{
		Folders:  slices.Compact(folders),
		Closed:   closed.Hide,
		Declared: slices.Concat(declaredSecrets(p.Process), declaredSecrets(p.Shown)),
	}
	// An entry that no one has approved could name any folder as its program's.
	if p.approved() && p.Process.ReadsDefault() {
		profile.EnvFiles.Own = own
	}
	return nil
}

// programFolders returns the folder of a program's source, and that of its project. The program
// is the first argument that is code, or else what starts.
func programFolders(start pin.Start, copies []confine.Copy) []string {
	program := start.Path
	for _, word := range start.Args[1:] {
		if path := disk.From(start.Dir, word); isRegular(path) && gather.IsCode(path) {
			program = path
			break
		}
	}
	for _, c := range copies {
		if disk.Within(program, c.Path) {
			program = filepath.Join(c.Of, disk.Short(c.Path, program))
			break
		}
	}
	program = disk.Resolve(program)
	home := homeFolder()
	isShared := func(dir string) bool { return confine.OfTheSystem(dir) || isTooWide(dir, home) }
	return slices.DeleteFunc([]string{filepath.Dir(program), projectOf(program)}, isShared)
}

var referredName = lazy.Regexp(`\$\{(\w+)`)

// declaredSecrets returns the variables that an entry calls secrets, and those that they are made from.
func declaredSecrets(spec launch.Process) []string {
	keys := slices.Clone(spec.Holds)
	for _, entry := range spec.Egress {
		keys = append(keys, entry.Secrets...)
	}
	var sources []string
	for _, key := range keys {
		for _, m := range referredName.FindAllStringSubmatch(spec.Env[key], -1) {
			sources = append(sources, m[1])
		}
	}
	return append(keys, sources...)
}
