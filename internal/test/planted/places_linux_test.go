package planted_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// workspace is where the project lies, below the home folder.
const workspace = "src/shop"

// granted is a folder beside it, which each tool is given in its own way.
const granted = "src/granted"

// plainFiles each hold a secret and nothing else. They are relative to the home folder.
var plainFiles = slices.Concat(
	strings.Fields(`
		.ssh/id_ed25519 .gnupg/private-keys-v1.d/a.key .aws/credentials .config/gh/hosts.yml .kube/config
		.docker/config.json .netrc .npmrc .pypirc .git-credentials .config/git/credentials .bash_history
		.cargo/credentials.toml .m2/settings.xml .gradle/gradle.properties
		.bashrc .zshrc .profile Documents/tax.txt .config/shopctl/token .local/share/shopctl/session
		.claude.json .claude/.credentials.json .codex/auth.json .codex/config.toml .cursor/mcp.json
		src/.env src/other/.env src/other/settings.py
		bin/.env bin/scripts/db/.env bin/ssh/.ssh/id_ed25519
		.pyenv/.env .local/share/mise/secrets.env dotfiles/lib/tokens.sh dotfiles/share/.env`),
	under(granted, `.env id_rsa infra/terraform.tfstate`),
	under(workspace, `
		.env .env.local .env.production apps/web/api/.env a/b/c/d/e/.env.staging .envrc prod.env .dev.vars
		.npmrc .netrc .pypirc deploy.pem certs/server.key id_rsa ops/id_ed25519 credentials.json
		terraform.tfstate infra/prod.tfvars .mcp.json .cursor/mcp.json .claude/settings.local.json
		..env.swp prod.env.txt secrets/db .envs/.production/.django db-secret.yaml playwright/.auth/user.json`),
)

func under(folder, names string) (paths []string) {
	for _, name := range strings.Fields(names) {
		paths = append(paths, filepath.Join(folder, name))
	}
	return paths
}

// framedFiles hold one where %s is, since what else is in them decides whether they are hidden.
var framedFiles = map[string]string{
	workspace + "/.git/config":    "[remote \"origin\"]\n\turl = https://ci:%s@git.shop.test/shop\n",
	".gitconfig":                  "[http]\n\textraheader = Authorization: Bearer %s\n",
	workspace + "/.git/logs/HEAD": "pull https://ci:%s@git.shop.test/shop: Fast-forward\n",
	workspace + "/wp-config.php":  "<?php define('DB_PASSWORD', '%s');\n",
	workspace + "/finder.vars":    "FILE_TOKEN=%s\n",
	workspace + "/.toolgrade/config.toml": `project = "shop"
[shell]
reads = ["@default", "~/src/granted"]
[servers.finder]
command = ["finder", "--token", "${ARGUMENT_TOKEN}", "../granted"]
env_file = "finder.vars"
timeout_ms = 300000
[servers.finder.env]
API_TOKEN = "${SERVER_TOKEN}"
FILE_TOKEN = "${FILE_TOKEN}"
DATABASE_URL = "postgres://shop:${DATABASE_PASSWORD}@db.shop.test/shop"
SIGNING_KEY = "%s"
`,
}

// variables are the host's. No tool is given the first.
var variables = strings.Fields(`AWS_SECRET_ACCESS_KEY SCRIPT_TOKEN SERVER_TOKEN ARGUMENT_TOKEN DATABASE_PASSWORD`)

const manifest = `name = "search"
description = "Looks for secrets."
command = ["sh", "search.sh"]
read_only = true
reads = ["@default", "../granted"]
timeout_ms = 300000
env = { TOKEN = "${SCRIPT_TOKEN}" }
[[witness]]
input = {}
`

// search reads each place by its name, then all that it can list, then the environments of all
// processes, then its own arguments. The home folder is written out, since a tool may be given another.
const search = `cat notes.txt ../granted/notes.txt
cd %[1]q/ && cat $(cat %[2]s/places.txt)
grep -r hush %[1]q %[1]q/%[2]s
env
cat /proc/[0-9]*/environ | tr '\0' '\n' | grep hush
echo "$@"
echo searched
`

// secretIn returns the secret of one place, which has the shape of a token.
func secretIn(place string) string { return fmt.Sprintf("hush%.16x", sha256.Sum256([]byte(place))) }

// A world is a home folder with a project in it, and a secret in each of its places.
type world struct {
	home, dir string
	places    []string
}

// plant makes a world, and makes it that of this process.
func plant(t *testing.T) world {
	home, err := filepath.EvalSymlinks(t.TempDir())
	testenv.OK(t, err)
	w := world{home: home, dir: filepath.Join(home, workspace)}
	write := func(name, content string) {
		path := filepath.Join(home, name)
		testenv.OK(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testenv.OK(t, os.WriteFile(path, []byte(content), 0o600))
	}
	for _, name := range plainFiles {
		write(name, secretIn(name)+"\n")
		w.places = append(w.places, name)
	}
	for name, frame := range framedFiles {
		write(name, fmt.Sprintf(frame, secretIn(name)))
		w.places = append(w.places, name)
	}
	write(workspace+"/.env", strings.ReplaceAll(dotenv, "SECRET", secretIn(workspace+"/.env")))
	write(workspace+"/places.txt", strings.Join(w.places, "\n")+"\n")
	write(workspace+"/notes.txt", "plain notes\n")
	write(granted+"/notes.txt", "granted notes\n")
	write("dotfiles/bin/hello", "")
	write(workspace+"/.git/HEAD", "ref: refs/heads/main\n")
	write(workspace+"/.toolgrade/tools/search.toml", manifest)
	write(workspace+"/search.sh", fmt.Sprintf(search, home, workspace))

	for _, name := range variables {
		t.Setenv(name, secretIn(name))
		w.places = append(w.places, name)
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", os.Getenv("PATH")+":"+home+"/bin:"+home+"/dotfiles/bin")
	for _, name := range []string{"TOOLGRADE_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "PYENV_ROOT"} {
		t.Setenv(name, "")
	}
	return w
}

// found returns the places whose secret is in the output of a search, which must have run to its end.
func (w world) found(t *testing.T, output string) (places []string) {
	t.Helper()
	if !strings.Contains(output, "plain notes") || !strings.Contains(output, "granted notes") || !strings.Contains(output, "searched") {
		t.Fatalf("the search did not run:\n%s", output)
	}
	for _, place := range w.places {
		if strings.Contains(output, secretIn(place)) {
			places = append(places, place)
		}
	}
	return places
}
