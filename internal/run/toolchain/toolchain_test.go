//go:build unix

package toolchain_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/run/toolchain"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A machine is a folder with a home folder and a workspace in it. No variable of the host's is set.
type machine struct {
	t     *testing.T
	dir   string
	cache toolchain.Cache
}

func newMachine(t *testing.T, files ...string) *machine {
	m := &machine{t: t, dir: disk.Resolve(t.TempDir())}
	for _, assignment := range os.Environ() {
		if name, _, _ := strings.Cut(assignment, "="); name != "" {
			t.Setenv(name, "")
		}
	}
	m.write(files...)
	return m
}

// write makes files, each given as PATH, PATH=TEXT or LINK>TARGET.
func (m *machine) write(files ...string) {
	for _, file := range files {
		file, text, _ := strings.Cut(file, "=")
		file, target, isLink := strings.Cut(file, ">")
		path := filepath.Join(m.dir, file)
		OK(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			OK(m.t, os.Symlink(filepath.Join(m.dir, target), path))
		} else {
			OK(m.t, os.WriteFile(path, []byte(text), 0o700))
		}
	}
}

func (m *machine) setenv(name string, paths ...string) {
	for i := range paths {
		paths[i] = filepath.Join(m.dir, paths[i])
	}
	m.t.Setenv(name, strings.Join(paths, ":"))
}

func (m *machine) get() *toolchain.Set { return m.cache.Get(m.dir+"/home", m.dir+"/code/work") }

func (m *machine) gives(want ...string) {
	m.t.Helper()
	var got []string
	for _, path := range m.get().Paths {
		if disk.Within(path, m.dir) {
			got = append(got, disk.Short(m.dir, path))
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		m.t.Error(diff)
	}
}

func TestAFolderOnPathBringsOnlyWhatItsProgramsNeed(t *testing.T) {
	m := newMachine(t,
		"home/bin/a", "home/lib/a", "home/.local/bin/a", "home/.local/lib/a", "home/.local/share/a", "home/.local/state/a",
		"opt/app/bin/a", "opt/app/lib/a", "opt/app/data/a", "opt/go/bin/go", "opt/go/pkg/tool/a", "opt/go/src/a",
		"home/src/tool/run", "home/src/tool/notes", "home/bin/run>home/src/tool/run", "home/bin/folder>home/src",
		"opt/other/bin/b", "opt/other/lib/b", "home/bin/b>opt/other/bin/b", "code/sibling/a")
	m.setenv("PATH", "home/bin", "home/.local/bin", "opt/app/bin", "opt/go/bin", "home", "home/.local", "code", ".")
	m.gives("home/bin", "home/.local/bin", "home/.local/lib", "opt/app/bin", "opt/app/lib",
		"opt/go/bin", "opt/go/pkg", "opt/go/src", "home/src/tool/run", "opt/other/bin", "opt/other/lib")
}

func TestNoLinkInTheWorkspaceIsFollowed(t *testing.T) {
	m := newMachine(t, "private/bin/a", "private/lib/a", "code/work/bin/a>private/bin/a", "code/work/linked>private",
		"home/.pyenv>code/work/linked")
	m.setenv("PATH", "code/work/bin", "code/work/linked")
	m.gives("code/work/bin")
}

func TestVariablesMoveThePlaces(t *testing.T) {
	m := newMachine(t, "home/go/pkg/mod/a", "home/go/src/mine/a", "home/.cargo/registry/a", "home/.cargo/credentials.toml",
		"moved/pkg/mod/a", "data/mise/a", "data/diary/a")
	m.gives("home/go/pkg/mod", "home/.cargo/registry")
	if env := m.get().Env(true); len(env) > 0 {
		t.Errorf("with the real home: %q", env)
	}
	if env := m.get().Env(false); !slices.Contains(env, "GOPATH="+m.dir+"/home/go") {
		t.Errorf("with another home: %q", env)
	}

	m.setenv("GOPATH", "moved")
	m.setenv("XDG_DATA_HOME", "data")
	m.setenv("PYENV_ROOT", "home")
	m.gives("moved/pkg/mod", "home/.cargo/registry", "data/mise")
	want := []string{"MISE_DATA_DIR=" + m.dir + "/data/mise", "GOPATH=" + m.dir + "/moved"}
	if diff := cmp.Diff(want, m.get().Env(true)); diff != "" {
		t.Error(diff)
	}
}

func TestWhatIsInstalledLaterIsFound(t *testing.T) {
	m := newMachine(t, "home/.local/a")
	disk.SettledStampOf(m.dir + "/home/.local") // so that the first Set is one that is kept
	m.gives()
	m.write("home/.local/share/uv/python/a")
	m.gives("home/.local/share/uv/python")
}

func TestSettingsWithACredentialAreLeftOut(t *testing.T) {
	m := newMachine(t, "home/.cargo/config.toml=[build]\njobs = 2", "home/.config/go/env=GOFLAGS=-mod=mod")
	m.gives("home/.cargo/config.toml", "home/.config/go/env")
	m.write("home/.cargo/config.toml=[registry]\ntoken = \"made-up\"", "home/.config/go/env=GOPROXY=https://a:made-up@go.test")
	m.gives()
}

func TestOnlyAnInstallationBringsWhatIsBesideItsBin(t *testing.T) {
	m := newMachine(t, "home/dotfiles/bin/a", "home/dotfiles/lib/tokens.sh", "home/dotfiles/share/a",
		"home/dotfiles/shims/a", "home/dotfiles/plugins/a", "srv/app/.git/HEAD", "srv/app/bin/a", "srv/app/lib/a.so",
		"srv/app/venv/bin/a", "srv/app/venv/pyvenv.cfg", "home/node/bin/node", "home/node/lib/node_modules/a")
	m.setenv("PATH", "home/dotfiles/bin", "home/dotfiles/shims", "srv/app/bin", "srv/app/venv/bin", "home/node/bin")
	m.gives("home/dotfiles/bin", "home/dotfiles/shims", "srv/app/bin", "srv/app/venv/bin", "srv/app/venv/pyvenv.cfg",
		"home/node/bin", "home/node/lib")
}
