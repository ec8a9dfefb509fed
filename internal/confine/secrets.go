package confine

import (
	"errors"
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
}

// homeSecrets are hidden under the home folder, whether or not they exist yet. A name that
// ends in * stands for its backups too. The agent clients keep worktrees and plugins in
// their folders, so of those only the parts with credentials or conversations are here.
// docs/confinement.md repeats both lists.
var homeSecrets = strings.Fields(`
	.ssh .gnupg .password-store .local/share/keyrings .local/share/kwalletd .pki .vault-token .config/sops .config/op
	.aws .azure .config/gcloud .oci .config/doctl .kube .docker .config/containers/auth.json .config/rclone .s3cfg .boto
	.terraform.d/credentials.tfrc.json .terraformrc
	.netrc .git-credentials .config/git/credentials .config/gh .config/hub .config/glab-cli
	.npmrc .yarnrc.yml .pypirc .gem/credentials .cargo/credentials .cargo/credentials.toml .m2/settings.xml
	.gradle/gradle.properties .cache/huggingface/token .pgpass .my.cnf .env
	.mozilla .thunderbird .config/mozilla .config/google-chrome .config/chromium
	.config/BraveSoftware .config/microsoft-edge
	snap/firefox snap/chromium .var/app
	.bash_history .zsh_history .histfile .local/share/fish/fish_history .python_history .node_repl_history
	.psql_history .mysql_history .sqlite_history
	.claude.json* .claude/.credentials.json .claude/settings.json .claude/history.jsonl .claude/projects .claude/backups
	.config/Claude .codex/auth.json .codex/config.toml .codex/history.jsonl .codex/sessions
	.gemini/oauth_creds.json .gemini/mcp-oauth-tokens.json .gemini/settings.json .gemini/.env
	.cursor/mcp.json .config/Cursor .config/Code .codeium/windsurf/mcp_config.json .config/github-copilot
	.config/opencode .local/share/opencode/auth.json .config/zed/settings.json .mcp-auth`)

// workspaceSecrets are the clients' configs, which hold their servers' tokens.
var workspaceSecrets = strings.Fields(`
	.env .mcp.json .claude/settings.json .claude/settings.local.json .cursor/mcp.json .vscode/mcp.json
	.codex/config.toml .gemini/settings.json .zed/settings.json opencode.json opencode.jsonc`)

// envDepth is how many levels of folders below a workspace are searched for .env files.
const envDepth = 2

func isEnvFile(name string) bool {
	if name == ".env.example" { // by convention it has no values, and is committed
		return false
	}
	return name == ".env" || strings.HasPrefix(name, ".env.")
}

// A survey reads folders, and keeps the stamps that say whether what it saw is still so.
type survey struct {
	stamps map[string]disk.Stamp
	failed string
	err    error // that folder could not be read, for a reason that does not bind a tool too
}

func (s *survey) stamp(path string) {
	if s.stamps == nil {
		s.stamps = map[string]disk.Stamp{}
	}
	if _, known := s.stamps[path]; !known {
		s.stamps[path] = disk.StampOf(path)
	}
}

// list returns nothing for a folder that is missing or closed to the user.
func (s *survey) list(dir string) []fs.DirEntry {
	s.stamp(dir)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !unreachable(err) {
		s.failed, s.err = dir, errors.Unwrap(err)
	}
	return entries
}

// hidden returns the names that a profile hides, beside the state folder. Links are not followed.
func (s *survey) hidden(p Profile) []string {
	names := slices.Clone(p.Hide)
	if p.Secrets.Home != "" {
		for _, name := range homeSecrets {
			names = append(names, s.withBackups(filepath.Join(p.Secrets.Home, name))...)
		}
	}
	for _, workspace := range p.Secrets.Workspaces {
		for _, name := range workspaceSecrets {
			names = append(names, filepath.Join(workspace, name))
		}
		names = append(names, s.envFiles(workspace, envDepth)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *survey) withBackups(pattern string) []string {
	path, hasBackups := strings.CutSuffix(pattern, "*")
	paths := []string{path}
	if !hasBackups {
		return paths
	}
	dir, name := filepath.Split(path)
	for _, entry := range s.list(filepath.Clean(dir)) {
		if strings.HasPrefix(entry.Name(), name) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func (s *survey) envFiles(dir string, depth int) []string {
	var paths []string
	for _, entry := range s.list(dir) {
		name := entry.Name()
		switch {
		case !entry.IsDir() && isEnvFile(name):
			paths = append(paths, filepath.Join(dir, name))
		case entry.IsDir() && depth > 0 && name != ".git" && name != "node_modules":
			paths = append(paths, s.envFiles(filepath.Join(dir, name), depth-1)...)
		}
	}
	return paths
}
