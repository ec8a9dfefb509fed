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

// A search finds the secrets that have no fixed place: those under the roots, and git's configs and logs.
type search struct {
	survey
	hidings []hiding

	workspaces   []string // with no link in their paths
	repositories map[string]*gitdir.Repository

	// What was read is kept, so that the next search reads only what has changed.
	folders  map[string]folder
	configs  map[string]gitConfig
	logs     map[string]gitLog
	siftings map[spot]sifting // of a search for what a client's rules name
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

// newSearch goes down from each root, nearest folders first, into those that are wanted.
// earlier may be an empty search.
func newSearch(p Profile, wanted func(dir string) bool, earlier *search) *search {
	s := &search{
		repositories: map[string]*gitdir.Repository{},
		folders:      make(map[string]folder, len(earlier.folders)),
		configs:      map[string]gitConfig{},
		logs:         map[string]gitLog{},
	}
	for _, workspace := range p.Secrets.Workspaces {
		s.workspaces = append(s.workspaces, s.resolve(workspace))
	}
	state := s.resolve(p.State)
	var gitFolders []string
	for _, r := range p.Secrets.roots() {
		enters := func(dir string) bool {
			_, searched := s.folders[dir]
			return dir != state && (!searched || r.kind == ofWorkspace) && wanted(dir)
		}
		if r.kind == ofWorkspace {
			gitFolders = append(gitFolders, s.repositoryOf(r.real).Folders()...)
		} else if !enters(r.real) {
			continue
		}
		for pending := []string{r.real}; len(pending) > 0; pending = pending[1:] {
			dir := pending[0]
			f := s.folder(r, dir, earlier)
			if f.hasGit {
				gitFolders = append(gitFolders, s.repositoryOf(dir).Folders()...)
			}
			if f.hasHead {
				gitFolders = append(gitFolders, dir)
			}
			for _, file := range f.suspects {
				if target, isSecret := s.judge(r, dir, file); isSecret {
					name := filepath.Join(r.name, dir[len(r.real):], file.name)
					s.hidings = append(s.hidings, hiding{name: name, target: target})
				}
			}
			for _, sub := range f.subfolders {
				if r.goesBelow(dir, f) && enters(sub) && !isPassedOver(sub) {
					pending = append(pending, sub)
				}
			}
		}
	}
	configs := p.Secrets.globalConfigs()
	slices.Sort(gitFolders)
	for _, dir := range slices.Compact(gitFolders) {
		configs = append(configs, filepath.Join(dir, "config"), filepath.Join(dir, "config.worktree"))
		s.judgeGitLogs(dir, earlier)
	}
	s.judgeGitConfigs(configs, p.Secrets.Home, earlier)
	return s
}

func (s *search) folder(r root, dir string, earlier *search) folder {
	stamp := s.stamp(dir)
	f, known := earlier.folders[dir]
	if known && f.stamp.Matches(stamp) {
		s.folders[dir] = f
		return f
	}
	f = folder{stamp: stamp}
	around := secretFolderOf(r.real, dir)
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
			if k := kindIn(around, dir, name); k != ordinary {
				f.suspects = append(f.suspects, suspect{name: name, kind: k, isLink: entry.Type()&fs.ModeSymlink != 0})
			}
		}
	}
	s.folders[dir] = f
	return f
}

// judge returns the file that a suspect is or leads to, and whether that is a secret. Doubt hides it.
func (s *search) judge(r root, dir string, file suspect) (path string, isSecret bool) {
	path = filepath.Join(dir, file.name)
	if file.isLink {
		path = s.resolve(path)
		info, err := os.Stat(path)
		if err != nil || info.IsDir() || isTemplate(filepath.Base(path)) {
			return "", false
		}
		// A link such as .env -> /dev/null must not take from every program what it needs.
		if info.Mode()&fs.ModeDevice != 0 || (disk.WithinAny(path, system) && !disk.Within(path, r.real)) {
			return "", false
		}
	}
	repository, committed := s.committed(r, path)
	restsOnContent := committed != "" || file.kind == keyFile || file.kind == settingsFile || r.kind == ofToolchain
	if !restsOnContent {
		return path, true
	}
	s.stamp(path)
	content, err := gitdir.ReadFile(path)
	switch {
	case err != nil:
		return path, true
	case committed != "" && committed.Names(content): // git's own files would show it anyway
		return path, false
	case r.kind == ofToolchain && isProgram(file.name, content):
		return path, false
	case file.kind == keyFile:
		return path, !onlyCertificates(content)
	case file.kind == settingsFile:
		return path, secret.InSettings(addedLines(repository.Content(committed), content))
	case committed == "":
		return path, true
	case file.kind == clientConfig:
		return path, secret.InConfig(content)
	case file.kind == envFile:
		before := repository.Content(committed)
		isEncrypted := bytes.IndexByte(before, 0) >= 0 // as by git-crypt, so its owner takes all of it for secret
		return path, isEncrypted || !secret.HarmlessEnv(addedLines(before, content))
	}
	return path, true
}

// addedLines returns the lines of after that before lacks. To comment a line out, or in, adds none.
func addedLines(before, after []byte) (added []byte) {
	bare := func(line []byte) string { return string(bytes.TrimSpace(bytes.TrimLeft(line, "# \t"))) }
	known := map[string]bool{}
	for line := range bytes.Lines(before) {
		known[bare(line)] = true
	}
	for line := range bytes.Lines(after) {
		if !known[bare(line)] {
			added = append(added, line...)
		}
	}
	return added
}

// isProgram tells a command with a name such as kubeconfig from a file of secrets.
func isProgram(name string, content []byte) bool {
	isScript := bytes.HasPrefix(content, []byte("#!")) && filepath.Ext(name) == ""
	return isScript || bytes.HasPrefix(content, []byte("\x7fELF"))
}

// committed returns what git has committed for a file under a root, or nil and "". A copy of the
// workspace may have no repository, so the same place in each other workspace is asked too.
func (s *search) committed(r root, path string) (*gitdir.Repository, gitdir.ID) {
	if r.kind == ofToolchain { // no one gave it, and a private repository of dotfiles may well hold secrets
		return nil, ""
	}
	places := []string{path}
	for _, other := range s.workspaces {
		if r.kind == ofWorkspace && other != r.real && disk.Within(path, r.real) {
			places = append(places, filepath.Join(other, path[len(r.real):]))
		}
	}
	for _, place := range places {
		repository := s.repositoryOf(filepath.Dir(place))
		if repository == nil {
			continue
		}
		if id := repository.Committed(place); id != "" {
			return repository, id
		}
	}
	return nil, ""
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
	blocks := bytes.Split(content, []byte("-----BEGIN "))[1:]
	mayBePrivate := func(block []byte) bool {
		is := func(label string) bool { return bytes.HasPrefix(block, []byte(label)) }
		return !is("CERTIFICATE") && !is("PUBLIC KEY") && !is("PGP PUBLIC KEY")
	}
	return len(blocks) > 0 && !slices.ContainsFunc(blocks, mayBePrivate)
}
