//go:build linux && (amd64 || arm64)

package confine

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/confine/linux"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// envCopies returns, by path, what a starting process gets for each env file that it can't read.
// They are made at each start, since an edit of such a file leaves a view current.
func (v *view) envCopies(p Profile, environ []string) map[string]string {
	copies := map[string]string{}
	for _, name := range envFilesIn(p.EnvFiles.Folders) {
		real := disk.Resolve(name)
		if info, err := os.Stat(real); err != nil || !info.Mode().IsRegular() || v.grantsFile(real) {
			continue
		}
		content := ""
		if v.showsSettingsOf(p, name, real) {
			data, _ := gitdir.ReadFile(real) // one that the host can't read has no settings to give
			content = secret.EnvCopy(data, p.EnvFiles.Declared, environ)
		}
		copies[name] = content
		copies[real] = content
		for _, c := range p.Copies { // a pinned program looks beside its copy
			if disk.Within(name, c.Of) {
				copies[filepath.Join(c.Path, disk.Short(c.Of, name))] = content
			}
		}
	}
	return copies
}

func envFilesIn(folders []string) (paths []string) {
	for _, dir := range folders {
		entries, _ := os.ReadDir(dir) // what is missed stays refused
		for _, entry := range entries {
			if IsEnvName(entry.Name()) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

func (v *view) grantsFile(real string) bool {
	return slices.ContainsFunc(v.Grants, func(g linux.Grant) bool { return !g.NamesOnly && disk.Within(real, g.Path) })
}

// showsSettingsOf reports whether a file is kept from a process only because it is an env file.
// A copy must not show what hide or reads keeps back, nor another secret to which a link leads.
func (v *view) showsSettingsOf(p Profile, name, real string) bool {
	for _, closed := range p.EnvFiles.Closed {
		if disk.Within(name, closed) || disk.Within(real, disk.Resolve(closed)) {
			return false
		}
	}
	for _, h := range v.over(real) {
		if h.state || h.target != real || !IsEnvName(filepath.Base(h.name)) {
			return false
		}
	}
	return p.Reads == nil || disk.WithinAny(real, p.Reads) || slices.Contains(p.EnvFiles.Own, filepath.Dir(real))
}

// Started ends the time in which the process gets copies of [EnvFiles].
func (s *Supervisor) Started() { s.linux.Started() }
