package toolchain

import (
	"path/filepath"
	"strings"
)

// A place is a folder or a file of a version manager or a package manager.
type place struct {
	variable string // moves it; "" if none does
	usual    string // where it is otherwise: paths that begin with ~ or a key of baseFolders
	parts    string // all that is given of it; "" for the whole
	settings string // files in it, or "." for itself, that are given unless they hold a credential

	// written is for a cache that its program writes at every run. The variable is not passed
	// on, since the program would fail there, and does well in a scratch folder.
	written bool
}

// baseFolders are the usual places of the folders that the XDG variables move.
var baseFolders = map[string]string{
	"XDG_CACHE_HOME":  ".cache",
	"XDG_CONFIG_HOME": ".config",
	"XDG_DATA_HOME":   ".local/share",
	"XDG_STATE_HOME":  ".local/state",
}

const condaParts = "bin condabin lib libexec include share ssl envs pkgs"

// places are what @toolchains has beside the programs on PATH. Where a folder also holds logins, logs or a
// user's own projects, only parts of it are here.
var places = []place{
	// Version managers.
	{variable: "PYENV_ROOT", usual: "~/.pyenv"},
	{variable: "RBENV_ROOT", usual: "~/.rbenv"},
	{variable: "NODENV_ROOT", usual: "~/.nodenv"},
	{variable: "GOENV_ROOT", usual: "~/.goenv"},
	{variable: "NVM_DIR", usual: "~/.nvm XDG_CONFIG_HOME/nvm", parts: "versions alias nvm.sh nvm-exec"},
	{variable: "FNM_DIR", usual: "XDG_DATA_HOME/fnm ~/.fnm"},
	{variable: "VOLTA_HOME", usual: "~/.volta", parts: "bin tools layout.v3 layout.v4"},
	{variable: "RUSTUP_HOME", usual: "~/.rustup"},
	{variable: "ASDF_DIR", usual: "~/.asdf"},
	{variable: "ASDF_DATA_DIR", usual: "~/.asdf"},
	{variable: "MISE_DATA_DIR", usual: "XDG_DATA_HOME/mise"},
	{variable: "MISE_CONFIG_DIR", usual: "XDG_CONFIG_HOME/mise", settings: "config.toml"},
	{variable: "MISE_STATE_DIR", usual: "XDG_STATE_HOME/mise", parts: "trusted-configs", written: true},
	{variable: "SDKMAN_DIR", usual: "~/.sdkman", parts: "bin candidates libexec src"},
	{variable: "UV_PYTHON_INSTALL_DIR", usual: "XDG_DATA_HOME/uv/python"},
	{variable: "UV_TOOL_DIR", usual: "XDG_DATA_HOME/uv/tools", written: true},
	{variable: "PIPX_HOME", usual: "XDG_DATA_HOME/pipx ~/.local/pipx", parts: "venvs shared"},
	{variable: "MAMBA_ROOT_PREFIX", usual: "~/micromamba XDG_DATA_HOME/mamba", parts: condaParts},
	{usual: "~/miniconda3 ~/anaconda3 ~/miniforge3 ~/mambaforge ~/.conda /opt/conda", parts: condaParts},
	{usual: "~/.rvm", parts: "bin gems rubies"},
	{variable: "GOROOT", parts: "api bin lib pkg src misc go.env VERSION"},
	{variable: "JAVA_HOME", parts: "bin conf include jmods lib release"},

	// Packages.
	{variable: "GOPATH", usual: "~/go", parts: "bin pkg/mod pkg/sumdb"},
	{variable: "GOMODCACHE"},
	{variable: "CARGO_HOME", usual: "~/.cargo", parts: "bin registry git", settings: "config.toml config"},
	{variable: "npm_config_cache", usual: "~/.npm", parts: "_cacache _npx", written: true},
	{variable: "PNPM_HOME", usual: "XDG_DATA_HOME/pnpm"},
	{variable: "COREPACK_HOME", usual: "XDG_CACHE_HOME/node/corepack"},
	{variable: "YARN_CACHE_FOLDER", usual: "XDG_CACHE_HOME/yarn ~/.yarn/berry/cache", written: true},
	{variable: "BUN_INSTALL", usual: "~/.bun", parts: "bin install"},
	{variable: "UV_CACHE_DIR", usual: "XDG_CACHE_HOME/uv", written: true},
	{variable: "PIP_CACHE_DIR", usual: "XDG_CACHE_HOME/pip", written: true},
	{variable: "PYTHONUSERBASE", usual: "~/.local", parts: "lib"},
	{variable: "POETRY_CACHE_DIR", usual: "XDG_CACHE_HOME/pypoetry", parts: "virtualenvs"},
	{usual: "XDG_DATA_HOME/virtualenvs ~/.virtualenvs"},
	{usual: "~/.m2", parts: "repository wrapper"},
	{variable: "GRADLE_USER_HOME", usual: "~/.gradle", parts: "caches/modules-2 jdks wrapper", written: true},
	{variable: "GEM_HOME", usual: "XDG_DATA_HOME/gem ~/.gem", parts: "bin ruby gems specifications extensions"},
	{variable: "NUGET_PACKAGES", usual: "~/.nuget/packages"},

	// Settings.
	{variable: "GOENV", usual: "XDG_CONFIG_HOME/go/env", settings: "."},
	{variable: "RIPGREP_CONFIG_PATH", settings: "."},
	{usual: "XDG_CONFIG_HOME/ruff", settings: "ruff.toml .ruff.toml pyproject.toml"},
	{usual: "XDG_CONFIG_HOME/mypy/config ~/.mypy.ini XDG_CONFIG_HOME/black ~/.pylintrc ~/.sqliterc", settings: "."},
	{usual: "XDG_CONFIG_HOME/fd/ignore ~/.ignore ~/.rgignore ~/.gitignore ~/.editorconfig", settings: "."},
	{usual: "XDG_CONFIG_HOME/uv", settings: "uv.toml .python-version"},
	{usual: "~/.tool-versions ~/.python-version ~/.nvmrc ~/.node-version ~/.ruby-version ~/.asdfrc", settings: "."},
}

// certificateVariables name the roots that the host trusts.
var certificateVariables = strings.Fields(
	`SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO`)

// expand returns one of a place's usual paths as an absolute one, or "" for a user with no home folder.
func (s *search) expand(usual string) string {
	base, rest, _ := strings.Cut(usual, "/")
	switch {
	case base == "":
		return usual
	case base != "~" && filepath.IsAbs(s.getenv(base)):
		return filepath.Join(s.getenv(base), rest)
	case s.home == "":
		return ""
	}
	return filepath.Join(s.home, baseFolders[base], rest)
}

func (s *search) addPlace(p place) {
	passesOn := p.variable != "" && !p.written
	if p.variable != "" && s.getenv(p.variable) != "" {
		found := false
		for _, dir := range filepath.SplitList(s.getenv(p.variable)) {
			found = s.addParts(p, dir) || found
		}
		if found && passesOn {
			s.env = append(s.env, p.variable+"="+s.getenv(p.variable))
		}
		return
	}
	for usual := range strings.FieldsSeq(p.usual) {
		dir := s.expand(usual)
		if !s.addParts(p, dir) || !passesOn {
			continue
		}
		passesOn = false // the first that exists is the one in use
		// No XDG variable reaches a process as the host has it.
		if strings.HasPrefix(usual, "~") {
			s.envAtHome = append(s.envAtHome, p.variable+"="+dir)
		} else {
			s.env = append(s.env, p.variable+"="+dir)
		}
	}
}

// addParts reports whether it gave anything of the place at dir.
func (s *search) addParts(p place, dir string) (found bool) {
	if !filepath.IsAbs(dir) || !s.exists(filepath.Clean(dir)) {
		return false
	}
	if p.parts == "" && p.settings == "" {
		return s.add(dir)
	}
	for part := range strings.FieldsSeq(p.parts) {
		found = s.add(filepath.Join(dir, part)) || found
	}
	for name := range strings.FieldsSeq(p.settings) {
		file := filepath.Join(dir, name)
		if text, ok := s.readSettings(file); ok && !holdsCredential(text) {
			found = s.addSettings(file) || found
		}
	}
	return found
}
