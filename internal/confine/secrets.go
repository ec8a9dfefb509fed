package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
)

// Secrets says where the files of "@secrets" are looked for. The zero value hides none.
type Secrets struct {
	Home       string   // the user's home folder
	Workspaces []string // the workspace, and any copy of it in which the process runs
	// Folders are given to the process besides, and are searched as a workspace is. The home
	// folder and those above it are not: they are too large, and change at every moment.
	Folders []string
	// Toolchains are searched only near their tops, since package caches lie below.
	Toolchains []string
}

// homeSecrets are hidden under the home folder, whether or not they exist yet. One with a *, which
// stands for any text, is hidden where it exists. The agent clients keep worktrees and plugins in their
// folders, so of those only the parts with credentials or conversations are here.
var homeSecrets = strings.Fields(`
	.ssh .gnupg .password-store .local/share/keyrings .local/share/kwalletd .pki .vault-token .config/sops .config/op
	.aws .azure .config/gcloud .oci .config/doctl .kube .docker .config/containers/auth.json .config/rclone .s3cfg .boto
	.terraform.d/credentials.tfrc.json .terraformrc .pulumi/credentials.json .config/helm .config/.wrangler .fly/config.yml
	.netrc .git-credentials .config/git/credentials .gitcookies .config/gh .config/hub .config/glab-cli
	.npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .bunfig.toml .npm/_logs .nvm/versions/node/*/etc/npmrc
	.local/share/fnm/node-versions/*/installation/etc/npmrc .local/share/mise/installs/node/*/etc/npmrc
	.asdf/installs/nodejs/*/etc/npmrc .virtualenvs/*/bin/postactivate .rbenv/vars* .nodenv/vars*
	.pypirc .pip .config/pypoetry/auth.toml .local/share/uv/credentials .local/share/python_keyring .condarc
	.gem/credentials .local/share/gem/credentials .bundle/config .cargo/credentials .cargo/credentials.toml
	.m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .ivy2/.credentials .sbt/.credentials
	.composer/auth.json .config/composer/auth.json .nuget/NuGet/NuGet.Config .hex/hex.config .pub-cache/credentials.json
	.cache/huggingface/token .cache/huggingface/stored_tokens .pgpass .my.cnf .env .envrc
	.mozilla .thunderbird .config/mozilla .config/google-chrome .config/chromium
	.config/BraveSoftware .config/microsoft-edge
	snap/firefox snap/chromium .var/app
	.bash_history .zsh_history .histfile .local/share/fish/fish_history .python_history .node_repl_history
	.psql_history .mysql_history .sqlite_history
	.claude.json .claude.json.* .claude/.credentials.json .claude/settings.json .claude/history.jsonl .claude/projects
	.claude/backups .config/Claude .codex/auth.json .codex/config.toml .codex/history.jsonl .codex/sessions
	.gemini/oauth_creds.json .gemini/mcp-oauth-tokens.json .gemini/settings.json .gemini/.env
	.cursor/mcp.json .config/Cursor .config/Code .codeium/windsurf/mcp_config.json .config/github-copilot
	.config/opencode .local/share/opencode/auth.json .config/zed/settings.json .mcp-auth`)

// homeSettings are hidden under the home folder if they hold a credential.
var homeSettings = strings.Fields(`
	.gitconfig .config/git/config .config/pip/pip.conf .config/uv/uv.toml .config/go/env .config/mise/config.toml
	.cargo/config .cargo/config.toml`)

// rootSecrets are hidden, where they exist, if the host is root. A confined process of root's has
// no capability, but still owns these, and every process may read /etc.
var rootSecrets = strings.Fields(`
	/etc/shadow* /etc/gshadow* /etc/ssh/ssh_host_*_key /etc/ssl/private /etc/pki/tls/private /etc/letsencrypt
	/etc/krb5.keytab /etc/wireguard /etc/NetworkManager/system-connections /etc/kubernetes /etc/rancher`)

// movedFolders are those under the home folder that a variable can put elsewhere. Their secrets
// are hidden in both places.
var movedFolders = []struct{ usual, variable string }{
	{".config", "XDG_CONFIG_HOME"},
	{".local/share", "XDG_DATA_HOME"},
	{".cache", "XDG_CACHE_HOME"},
	{".cache/huggingface", "HF_HOME"},
	{".cargo", "CARGO_HOME"},
	{".gradle", "GRADLE_USER_HOME"},
	{".nvm", "NVM_DIR"},
	{".composer", "COMPOSER_HOME"},
	{".pub-cache", "PUB_CACHE"},
	{".claude", "CLAUDE_CONFIG_DIR"},
	{".codex", "CODEX_HOME"},
}

// A place is a pattern under a folder, whose own name is taken as it is.
type place struct{ dir, pattern string }

// places returns where a name under the home folder may be.
func (s Secrets) places(name string) []place {
	places := []place{{dir: s.Home, pattern: name}}
	for _, moved := range movedFolders {
		if !disk.Within(name, moved.usual) {
			continue
		}
		if dir := os.Getenv(moved.variable); filepath.IsAbs(dir) {
			places = append(places, place{dir: dir, pattern: name[len(moved.usual):]})
		}
	}
	return places
}

// A hiding is one hidden path.
type hiding struct {
	name    string // as the profile has it
	target  string // with links followed
	state   bool   // it is the state folder
	ruled   bool   // a rule of the client's user names it, so Lift does not
	standIn string // what a process gets in its place, if anything
}

// fixedHidings returns all that a profile hides with no search. It leaves the links in a
// hidden folder that are within lift.
func (s *survey) fixedHidings(p Profile, lift []string) []hiding {
	names := slices.Concat(p.Hide, s.ownSecrets(p.Secrets))
	slices.Sort(names)
	var hidings []hiding
	for _, name := range slices.Compact(names) {
		s.stamp(filepath.Dir(name)) // it may become a link
		hidings = append(hidings, hiding{name: name, target: s.resolve(name)})
		for _, link := range s.linksToFiles(name) {
			if !disk.WithinAny(link, lift) {
				hidings = append(hidings, hiding{name: link, target: s.resolve(link)})
			}
		}
	}
	if p.State != "" {
		hidings = append(hidings, hiding{name: p.State, target: s.resolve(p.State), state: true})
	}
	return hidings
}

// ownSecrets returns the names of the user's secrets.
func (s *survey) ownSecrets(secrets Secrets) (names []string) {
	if secrets.Home == "" {
		return nil
	}
	for _, name := range homeSecrets {
		for _, at := range secrets.places(name) {
			names = append(names, s.expand(at)...)
		}
	}
	if os.Geteuid() != 0 {
		return names
	}
	for _, pattern := range rootSecrets {
		for _, name := range s.expand(place{dir: "/", pattern: pattern}) {
			if disk.Exists(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// expand returns the paths that a place stands for. Its pattern has at most one *.
func (s *survey) expand(at place) (paths []string) {
	before, after, hasStar := strings.Cut(at.pattern, "*")
	if !hasStar {
		return []string{filepath.Join(at.dir, at.pattern)}
	}
	above, prefix := filepath.Split(before)
	suffix, below, _ := strings.Cut(after, "/")
	dir := filepath.Join(at.dir, above)
	for _, entry := range s.list(dir) {
		rest, found := strings.CutPrefix(entry.Name(), prefix)
		if !found || !strings.HasSuffix(rest, suffix) {
			continue
		}
		path := filepath.Join(dir, entry.Name(), below)
		s.stamp(filepath.Dir(path))
		if disk.Exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// linksToFiles returns the links directly in a hidden folder that lead to files, which is
// how managers of dotfiles keep them. It leaves those that lead to the system's files.
func (s *survey) linksToFiles(dir string) (links []string) {
	if !isFolder(dir) {
		return nil
	}
	for _, entry := range s.list(dir) {
		if entry.Type()&fs.ModeSymlink == 0 {
			continue
		}
		link := filepath.Join(dir, entry.Name())
		target := s.resolve(link)
		if info, err := os.Stat(target); err == nil && info.Mode().IsRegular() && !disk.WithinAny(target, system) {
			links = append(links, link)
		}
	}
	return links
}
