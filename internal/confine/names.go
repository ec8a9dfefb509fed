package confine

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// This file says which names in a workspace are those of secrets.
// Case is ignored, * stands for any text, and a pattern may name the file's own folder.
var (
	envFiles = strings.Fields(`
	.env .env.* .env-* .env_* *.env .envrc .envrc.* .dev.vars .dev.vars.* .flaskenv env.local *.env.json .envs/*`)
	keyFiles = strings.Fields(`
	id_rsa* id_dsa* id_ecdsa* id_ed25519* *_rsa *_dsa *_ecdsa *_ed25519 deploy_key .ssh/*
	*.pem *.key *.p8 *.ppk *.p12 *.pfx *.jks *.keystore *.kdbx *.keytab *.ovpn secring.gpg`)
	credentialFiles = strings.Fields(`
	.npmrc .yarnrc.yml .pypirc pip.conf .netrc _netrc .git-credentials .pgpass .my.cnf .htpasswd .s3cfg .boto rclone.conf
	.vault-token .vault_pass* .vault-pass* .sentryclirc .dockercfg .dockerconfigjson .docker/config.json
	credentials .credentials *credentials*.json credentials.toml credentials.yaml credentials.yml credentials.ini
	*credentials.csv *accesskeys.csv *service-account*.json *service_account*.json *serviceaccount*.json
	*-adminsdk-*.json client_secret*.json *-key.json token.json local.settings.json key.properties keystore.properties
	*.secret *.secrets .secret.* .secrets.* .kamal/secrets* .auth/*.json token.pickle secrets_*.yaml secrets_*.yml
	*secret.json *secret.yaml *secret.yml *secret.toml *secrets.json *secrets.yaml *secrets.yml *secrets.toml
	secret.*.json secret.*.yaml secret.*.yml secrets.*.json secrets.*.yaml secrets.*.yml secrets.*.toml
	*secret.txt *secrets.txt *password.txt *passwords.txt *token.txt *api_key.txt *api-key.txt *apikey.txt
	kubeconfig *.kubeconfig kubeconfig*.yaml kubeconfig*.yml kubeconfig.json .kube/config`)
	terraformFiles = strings.Fields(`
	*.tfstate *.tfstate.* *.tfvars *.tfvars.json *.tfplan tfplan .terraformrc terraform.rc *.tfrc.json`)
	clientConfigs = strings.Fields(`
	.mcp.json mcp.json mcp_config.json claude_desktop_config.json .claude/settings.json .claude/settings.local.json
	.codex/config.toml .gemini/settings.json .zed/settings.json opencode.json opencode.jsonc`)
	settingsFiles = strings.Fields(`
	mise.local.toml .mise.local.toml mise.*.local.toml .mise.*.local.toml .bundle/config .yarnrc bunfig.toml .bunfig.toml
	local_settings.py settings_local.py settings/local.py wp-config.php wp-config-local.php config/database.yml
	gradle.properties local.properties application-local.* appsettings.*.json
	sentry.properties acme.json admin.conf *-sa.json
	config/application.yml instance/config.py backend.hcl .aws/config *compose.override.yml *compose.override.yaml`)

	// Each file below a folder with one of these names is a secret, but for the files of a project.
	secretFolders = strings.Fields(`secrets .secrets .secret .envs`)
	projectFiles  = strings.Fields(`
	.gitignore .gitattributes .gitkeep .keep readme readme.md license makefile dockerfile build build.bazel
	go.mod go.sum package.json tsconfig.json cargo.toml pyproject.toml py.typed pom.xml cmakelists.txt kustomization.yaml`)
	// A plain "secrets" may be a package, so there the files with these extensions are none either.
	codeExtensions = strings.Fields(`
	.go .py .pyi .pyc .rb .rs .js .jsx .mjs .cjs .ts .tsx .mts .cts .map .vue .svelte .java .kt .scala .class .cs .fs .php
	.c .h .cc .cpp .hpp .o .a .so .swift .m .dart .ex .exs .erl .hs .ml .clj .lua .pl .pm .zig .nix .tf .proto .sql
	.html .erb .css .scss .svg .png .md .mdx .rst .snap`)

	// A secret's name is still one with any of these after it.
	copyEndings = strings.Fields(`~ .bak .backup .old .orig .save .local .tmp .txt`)
	// A name that ends in one of these words, before or after an extension of settings, is a template's.
	templateWords = strings.Fields(`example sample template tmpl tpl dist`)
	// dependencyFolders are not searched: their keys are other people's test data, which programs may need.
	dependencyFolders = strings.Fields(`
	node_modules bower_components jspm_packages .pnpm-store site-packages dist-packages __pycache__ Pods
	go/pkg/mod .cargo/registry`)
)

// A kind is what a file's name says that it is.
type kind int

const (
	ordinary     kind = iota
	secretFile        // a secret, unless git has committed it
	envFile           // the same, unless git tracks it and what was added is harmless
	keyFile           // the same, unless it holds only certificates
	clientConfig      // the same, unless git tracks it and it holds no credential
	settingsFile      // a secret only if it holds a credential that git has not committed
)

// isOftenPlain reports whether the name alone does not make a file a secret.
func (k kind) isOftenPlain() bool { return k == ordinary || k == settingsFile }

// A pattern is one entry of the lists, taken apart.
type pattern struct {
	kind   kind
	folder string   // or "" for any
	parts  []string // the text around each *
}

// patterns holds them by the extension that they need, or under "*". Each name in a workspace
// is looked up, so it is compared with few.
var patterns = func() map[string][]pattern {
	byExtension := map[string][]pattern{}
	add := func(k kind, list []string) {
		for _, written := range list {
			p := pattern{kind: k}
			name := written
			if folder, rest, found := strings.Cut(written, "/"); found {
				p.folder = folder
				name = rest
			}
			p.parts = strings.Split(name, "*")
			extension := filepath.Ext(name)
			if strings.HasSuffix(name, "*") {
				extension = "*"
			}
			byExtension[extension] = append(byExtension[extension], p)
		}
	}
	add(secretFile, slices.Concat(credentialFiles, terraformFiles))
	add(envFile, envFiles)
	add(keyFile, keyFiles)
	add(clientConfig, clientConfigs)
	add(settingsFile, settingsFiles)
	return byExtension
}()

func (p pattern) matches(dir, name string) bool {
	rest, found := strings.CutPrefix(name, p.parts[0])
	if !found || (p.folder != "" && !strings.EqualFold(filepath.Base(dir), p.folder)) {
		return false
	}
	if len(p.parts) == 1 {
		return rest == ""
	}
	last := len(p.parts) - 1
	for _, part := range p.parts[1:last] {
		_, rest, found = strings.Cut(rest, part)
		if !found {
			return false
		}
	}
	return strings.HasSuffix(rest, p.parts[last])
}

// secretFolderOf returns the name of the outermost of secretFolders on the way from a root down to dir, or "".
func secretFolderOf(root, dir string) string {
	below, _ := strings.CutPrefix(dir, root)
	for name := range strings.SplitSeq(strings.ToLower(below), string(filepath.Separator)) {
		if slices.Contains(secretFolders, name) {
			return name
		}
	}
	return ""
}

// kindIn is [kindOf] for a file that may lie below one of secretFolders.
func kindIn(secretFolder, dir, name string) kind {
	k := kindOf(dir, name)
	if k != ordinary || secretFolder == "" {
		return k
	}
	name = strings.ToLower(name)
	extension := filepath.Ext(name)
	switch {
	case slices.Contains(projectFiles, name) || isTemplate(name) || extension == ".pub":
		return ordinary
	case secretFolder == ".envs" && !strings.HasPrefix(name, "."): // it may hold virtual environments
		return ordinary
	case secretFolder == "secrets" && slices.Contains(codeExtensions, extension):
		return ordinary
	case secretFolder == "secrets" && extension == ".sh":
		return settingsFile
	}
	return envFile
}

// copyMark is what a file manager or a browser puts in the name of a copy.
var copyMark = lazy.Regexp(`( -)? copy( \d+)?| \((copy|\d+)\)| \d+$`)

// originalOf returns the name of the file that an editor or a file manager has copied.
func originalOf(name string) string {
	switch extension := filepath.Ext(name); {
	case strings.HasPrefix(name, "#"): // Emacs
		return strings.Trim(name, "#")
	case extension == ".swp" || extension == ".swo" || extension == ".swn": // Vim, which may add a dot
		name = strings.TrimSuffix(name, extension)
		if undotted := strings.TrimPrefix(name, "."); kindOf("", undotted) != ordinary {
			return undotted
		}
	case strings.Contains(name, " "):
		return copyMark.ReplaceAllString(name, "")
	}
	return name
}

// kindOf judges the name of a file in a folder.
func kindOf(dir, name string) kind {
	name = originalOf(strings.ToLower(name))
	switch {
	case name == "auth.json" && disk.Exists(filepath.Join(dir, "composer.json")): // elsewhere it is often a translation
		return secretFile
	case name == "go.env" && disk.Exists(filepath.Join(dir, "VERSION")): // Go's own defaults
		return ordinary
	}
	extension := filepath.Ext(name)
	for _, key := range []string{extension, "*"} {
		for _, p := range patterns[key] {
			switch {
			case !p.matches(dir, name) || extension == ".pub" || isTemplate(name):
			case p.kind == secretFile && filepath.Base(dir) == "templates": // such as a Helm chart's secret.yaml
				return settingsFile
			default:
				return p.kind
			}
		}
	}
	for _, ending := range copyEndings {
		if original, found := strings.CutSuffix(name, ending); found {
			return kindOf(dir, original)
		}
	}
	return ordinary
}

// isTemplate goes by the end of a name alone, since example.com.key is no template.
func isTemplate(name string) bool {
	name = strings.ToLower(name)
	switch extension := filepath.Ext(name); extension {
	case ".env", ".json", ".yaml", ".yml", ".toml", ".tfvars", ".txt":
		name = strings.TrimSuffix(name, extension)
	}
	lastWord := name[strings.LastIndexAny(name, ".-_")+1:]
	return slices.Contains(templateWords, lastWord)
}

func holdsDependencies(dir string) bool {
	if filepath.Base(dir) == "vendor" { // Go's, Composer's or Bundler's. Any other may be the user's own code
		isThere := func(mark string) bool { return disk.Exists(filepath.Join(dir, mark)) }
		return slices.ContainsFunc([]string{"modules.txt", "autoload.php", "bundle"}, isThere)
	}
	dir = filepath.ToSlash(dir)
	return slices.ContainsFunc(dependencyFolders, func(name string) bool {
		above, found := strings.CutSuffix(dir, name)
		return found && strings.HasSuffix(above, "/")
	})
}
