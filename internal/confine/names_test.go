package confine

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWhichNamesAreThoseOfSecrets(t *testing.T) {
	const secrets = `.env .ENV .env.local .env.production.local .env.example.local .env-prod prod.env prod.env.bak .env~ .envrc
		.dev.vars .dev.vars.staging id_rsa id_ed25519_work github_rsa deploy.pem example.com.key example.key release.jks cert.p12
		.ssh/work .npmrc .netrc .pypirc credentials.json gcp-credentials.json service-account.json my-service-account-1.json
		app-firebase-adminsdk-x1.json client_secret_1.json .aws/credentials .docker/config.json kubeconfig .kube/config
		prod.kubeconfig terraform.tfstate terraform.tfstate.backup prod.auto.tfvars x.tfvars.json .streamlit/secrets.toml
		.mcp.json .mcp.json.bak .cursor/mcp.json .vscode/mcp.json .claude/settings.local.json .codex/config.toml
		.env+copy .env+copy+2 secrets+(1).json #.env# ..env.swp .env.swp .prod.env.swo .id_rsa.swp prod.env.txt
		.secrets/api_token .secrets/env.py secrets/db_password.txt a/secrets/prod/db .envs/.production/.django .kamal/secrets
		secrets.prod.yaml secret.yaml db-secret.yaml .secret vault_password.txt cypress.env.json
		http-client.private.env.json playwright/.auth/user.json`
	const others = `.env.example .env.sample .env.template .env.local.example .env.dist example.env .example.env .envrc.sample
		credentials.example.json secrets.sample.yaml terraform.tfvars.example example.tfvars id_rsa.pub .ssh/work.pub
		env.go vite-env.d.ts environment credentials.go keys.go main.tf config config.json settings.json en/auth.json ~ .bak
		secret.go secrets.py secrets/store.go secrets/__init__.py secrets/package.json secrets/README.md .secrets/.gitignore
		secrets/db.example .envs/py/pyvenv.cfg .env.example+copy .env.example.txt .main.go.swp #main.go# # .swp notes.txt`
	for list, isSecret := range map[string]bool{secrets: true, others: false} {
		for path := range strings.FieldsSeq(list) {
			dir := filepath.Join("/secrets", filepath.Dir(path)) // the name of a root itself does not count
			name := strings.ReplaceAll(filepath.Base(path), "+", " ")
			if got := kindIn(secretFolderOf(filepath.Clean("/secrets"), dir), dir, name) != ordinary; got != isSecret {
				t.Errorf("%s: got %t", path, got)
			}
		}
	}
}
