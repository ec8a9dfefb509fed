package confine

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine/gitdir"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/secret"
)

// A search finds the secrets that have no fixed place: those in the workspaces, and git's configs.
type search struct {
	survey
	hidings []hiding

	workspaces   []string // with no link in their paths
	repositories map[string]*gitdir.Repository

	// What was read is kept, so that the next search reads only what has changed.
	folders map[string]folder
	configs map[string]gitConfig
}

// A folder is what a search needs of one folder's entries.
type folder struct {
	stamp      disk.Stamp
	subfolders []string
	suspects   []suspect
	hasGit     bool
	hasHead    bool // it may be a bare repository
}

// A suspect is a file that has a secret's name.
type suspect struct {
	name   string
	kind   kind
	isLink bool
}

// newSearch goes down from each workspace, nearest folders first, into those that are wanted.
// earlier may be an empty search.
func newSearch(p Profile, wanted func(dir string) bool, earlier *search) *search {
	s := &search{
		repositories: map[string]*gitdir.Repository{},
		folders:      make(map[string]folder, len(earlier.folders)),
		configs:      map[string]gitConfig{},
	}
	for _, workspace := range p.Secrets.Workspaces {
		s.workspaces = append(s.workspaces, s.resolve(workspace))
	}
	configs := p.Secrets.globalConfigs()
	state := s.resolve(p.State)
	for i, root := range s.workspaces {
		if around := s.repositoryOf(root); around != nil {
			configs = append(configs, around.Configs()...)
		}
		for pending := []string{root}; len(pending) > 0; pending = pending[1:] {
			dir := pending[0]
			f := s.folder(dir, earlier)
			if f.hasGit && dir != root && s.repositoryOf(dir) != nil {
				configs = append(configs, s.repositoryOf(dir).Configs()...)
			}
			if f.hasHead {
				configs = append(configs, filepath.Join(dir, "config"))
			}
			for _, file := range f.suspects {
				if target, isSecret := s.judge(root, dir, file); isSecret {
					name := filepath.Join(p.Secrets.Workspaces[i], dir[len(root):], file.name)
					s.hidings = append(s.hidings, hiding{name: name, target: target})
				}
			}
			for _, sub := range f.subfolders {
				if sub != state && wanted(sub) && !isPassedOver(sub) {
					pending = append(pending, sub)
				}
			}
		}
	}
	s.judgeGitConfigs(configs, p.Secrets.Home, earlier)
	return s
}

// isPassedOver reports whether a search stays out of a folder. The system's are met where the workspace is /.
func isPassedOver(dir string) bool {
	return holdsDependencies(dir) || dir == "/dev" || slices.Contains(system, dir)
}

func (s *search) folder(dir string, earlier *search) folder {
	stamp := s.stamp(dir)
	f, known := earlier.folders[dir]
	if known && f.stamp.Matches(stamp) {
		s.folders[dir] = f
		return f
	}
	f = folder{stamp: stamp}
	for _, entry := range s.list(dir) {
		name := entry.Name()
		switch {
		case name == ".git":
			f.hasGit = true
		case name == "HEAD" && !entry.IsDir():
			f.hasHead = true
		case entry.IsDir():
			f.subfolders = append(f.subfolders, filepath.Join(dir, name))
		default:
			if k := kindOf(dir, name); k != ordinary {
				f.suspects = append(f.suspects, suspect{name: name, kind: k, isLink: entry.Type()&fs.ModeSymlink != 0})
			}
		}
	}
	s.folders[dir] = f
	return f
}

// judge returns the file that a suspect is or leads to, and whether that is a secret. Doubt hides it.
func (s *search) judge(root, dir string, file suspect) (path string, isSecret bool) {
	path = filepath.Join(dir, file.name)
	if file.isLink {
		path = s.resolve(path)
		info, err := os.Stat(path)
		if err != nil || info.IsDir() || isTemplate(filepath.Base(path)) {
			return "", false
		}
		// A link such as .env -> /dev/null must not take from every program what it needs.
		if info.Mode()&fs.ModeDevice != 0 || (disk.WithinAny(path, system) && !disk.Within(path, root)) {
			return "", false
		}
	}
	committed := s.committed(root, path)
	if committed == "" && file.kind != keyFile {
		return path, true
	}
	s.stamp(path) // the answer rests on what it holds
	content, err := gitdir.ReadFile(path)
	switch {
	case err != nil:
		return path, true
	case committed.Names(content): // git's own files would show it anyway
		return path, false
	case file.kind == keyFile:
		return path, !onlyCertificates(content)
	case file.kind == clientConfig:
		return path, secret.InConfig(content)
	}
	return path, true
}

// committed returns what git has committed for a file in the workspace at root, or "". A copy
// of the workspace may have no repository, so the same place in each other workspace is asked too.
func (s *search) committed(root, path string) gitdir.ID {
	places := []string{path}
	for _, other := range s.workspaces {
		if other != root && disk.Within(path, root) {
			places = append(places, filepath.Join(other, path[len(root):]))
		}
	}
	for _, place := range places {
		repository := s.repositoryOf(filepath.Dir(place))
		if repository == nil {
			continue
		}
		if id := repository.Committed(place); id != "" {
			return id
		}
	}
	return ""
}

// repositoryOf returns the nearest repository at or above a folder, or nil.
func (s *search) repositoryOf(dir string) *gitdir.Repository {
	repository, known := s.repositories[dir]
	if known {
		return repository
	}
	if f, listed := s.folders[dir]; !listed || f.hasGit {
		repository = gitdir.Open(dir, func(path string) { s.stamp(path) })
	}
	if above := filepath.Dir(dir); repository == nil && above != dir {
		repository = s.repositoryOf(above)
	}
	s.repositories[dir] = repository
	return repository
}

// onlyCertificates reports whether a file is in PEM, and each of its blocks is public.
func onlyCertificates(content []byte) bool {
	count := func(text string) int { return bytes.Count(content, []byte(text)) }
	public := count("-----BEGIN CERTIFICATE") + count("-----BEGIN PUBLIC KEY") + count("-----BEGIN PGP PUBLIC KEY")
	return public > 0 && public == count("-----BEGIN ")
}

// regionsOf returns the parts of the workspaces that some paths with no links cover. None is inside another.
func (p Profile) regionsOf(paths []string) []string {
	var touched []string
	for _, workspace := range p.Secrets.Workspaces {
		root := disk.Resolve(workspace)
		for _, path := range paths {
			if disk.Within(root, path) {
				touched = append(touched, root)
			} else if disk.Within(path, root) {
				touched = append(touched, path)
			}
		}
	}
	slices.Sort(touched)
	var regions []string
	for _, path := range touched {
		if !disk.WithinAny(path, regions) {
			regions = append(regions, path)
		}
	}
	return regions
}

// leadingTo returns a test for the folders in some regions, and on the way to them.
func leadingTo(regions []string) func(dir string) bool {
	return func(dir string) bool {
		return slices.ContainsFunc(regions, func(region string) bool {
			return disk.Within(dir, region) || disk.Within(region, dir)
		})
	}
}
