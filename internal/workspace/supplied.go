package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/state"
)

// A Service is what a host program gives in place of a workspace's own files and of init.
type Service struct {
	Files     fs.FS  // laid out like the folder .toolgrade; nil for none
	Project   string // in place of the config's
	Folder    string // for its state and its tools' scratch folders; "" for none
	Approvers []ssh.PublicKey

	// Values adds the scripts and servers that the host has as values. It is nil for none.
	Values func(*Tools) error
}

// Supplied is a service's files, as they were read. They come from the host program and not
// from a folder that an agent can write, so the config counts as seen.
type Supplied struct {
	Files   fs.FS
	Config  *Config
	Scratch string // the folder of the tools' scratch folders; "" if no process may start

	values func(*Tools) error
}

// Locate is [Locate] for a service. sharesStore says that others may use the store of its ledger or sessions.
func (s *Service) Locate(dir string, sharesStore bool) (Places, error) {
	root, err := ResolveRoot(dir)
	if err != nil {
		return Places{}, err
	}
	p := Places{Root: root, Main: root, State: state.Nowhere(), Supplied: &Supplied{Files: s.Files, values: s.Values}}
	if s.Folder != "" {
		if p.State, p.Supplied.Scratch, err = s.layOut(root); err != nil {
			return Places{}, err
		}
	}
	if err := p.Supplied.readConfig(s.Project); err != nil {
		return Places{}, err
	}
	config := p.Supplied.Config
	if config.Project == "" && sharesStore {
		err := errors.New("a service with a store has no project")
		return Places{}, hint.Wrap(err, "set Service.Project, to one of its own for each tenant")
	}
	config.Project = cmp.Or(config.Project, "service")
	return p, nil
}

// layOut makes the service's state folder, and one for scratch folders. That lies beside the
// state, since no tool may touch anything in it.
func (s *Service) layOut(root string) (folder state.Folder, scratch string, err error) {
	dir, err := filepath.Abs(s.Folder)
	if err != nil {
		return folder, "", err
	}
	dir = disk.Resolve(dir)
	if disk.Within(dir, root) || disk.Within(root, dir) {
		return folder, "", hint.Wrap(nested("the service's folder "+dir, root), "make them two folders side by side")
	}
	folder = state.At(filepath.Join(dir, "state"))
	scratch = filepath.Join(dir, "scratch")
	err = errors.Join(os.MkdirAll(folder.Dir(), 0o700), os.MkdirAll(scratch, 0o700))
	return folder, scratch, hint.Wrap(err, "set Service.Folder to a folder that this user can write")
}

// ErrNoFolder refuses a process in a service that has nowhere to write.
var ErrNoFolder = hint.Wrap(errors.New("a script, the shell or a local server needs a writable folder"),
	"set Service.Folder")

// CheckFolder returns [ErrNoFolder] for a service in which no process can start.
func (p Places) CheckFolder() error {
	if p.Supplied != nil && p.Supplied.Scratch == "" {
		return ErrNoFolder
	}
	return nil
}

// Read returns one of the files.
func (s *Supplied) Read(name string) ([]byte, error) {
	if s.Files == nil {
		return nil, fs.ErrNotExist
	}
	f, err := s.Files.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return limit.Read(name, f, limit.File)
}

// readConfig sets Config from config.toml, which may be absent. A project that is not
// empty takes the place of the file's. Folders on disk are read only if tool_dirs names them.
func (s *Supplied) readConfig(project string) error {
	data, err := s.Read(path.Base(File))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if s.Config, err = parse(data, false); err != nil {
		return err
	}
	if t, _ := tomlfile.Parse(File, data); !t.Has("tool_dirs") { // it has just been parsed
		s.Config.ToolDirs = nil
	}
	if project != "" {
		if err := checkProject(project); err != nil {
			return err
		}
		s.Config.Project = project
	}
	for _, server := range s.Config.Servers {
		if server.URL == "" && s.Scratch == "" {
			return fmt.Errorf("%s: %w", server.Source, ErrNoFolder)
		}
	}
	return nil
}

func isManifest(name string) bool {
	return strings.EqualFold(path.Ext(name), ".toml") && !strings.HasPrefix(name, ".")
}
