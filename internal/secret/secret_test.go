package secret_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/secret"
)

func marked(value string, spans []secret.Span) string {
	return secret.Replace(value, spans, func(s secret.Span) string { return "«" + value[s.Start:s.End] + "»" })
}

var unmark = strings.NewReplacer("«", "", "»", "")

// Each case is NAME=VALUE, with its secrets marked.
func TestFind(t *testing.T) {
	for line := range strings.Lines(`PROJECT_KEY=SHOP
USE_AUTH=true
AUTH=none
AWS_REGION=eu-west-1
LOG_LEVEL=debug
MAX_TOKENS=4096
TOKENIZERS_PARALLELISM=fast
GIT_AUTHOR_NAME=Ada Lovelace
PWD=/home/ada/shop
TOKEN_FILE=token
AUTH_URL=https://login.shop.test/oauth/token
GOOGLE_APPLICATION_CREDENTIALS=/home/ada/key.json
GOOGLE_APPLICATION_CREDENTIALS=keys/shop.json
DATA=/tmp/TestX1a2b3c4d5e6f7a8b9c/001
MODEL_CHOICE=claude-3-5-sonnet-20241022
TOOLSETS=repos,issues,pull_requests,secret_protection
QUERY=SELECT key, token FROM sessions WHERE key = 'a' AND token=other ORDER BY created_at_timestamp
SETTINGS={"depth": 3, "sort_key": "name", "auth": "none", "tenantId": "0b9e1c52-7a3f-4d18-9c6e-2f5a8b7d4e10"}
TENANT_ID=0b9e1c52-7a3f-4d18-9c6e-2f5a8b7d4e10
CLASS=AbstractSingletonProxyFactoryBean
API=https://api.shop.test:8443/v2/items?limit=10&key=name
DB=postgres://ada@db.test/shop
TOKEN=${TOKEN}
TOKEN=Bearer ${TOKEN}
GRAFANA_PASSWORD=«admin»
PGPASSWORD=«two words»
DB_PW=«x»
apiKey=«made-up»
STRIPE_KEY=«swordfish»
AWS_SECRET_ACCESS_KEY=«/JalrXUtnFEMI/K7MDENG/bPxRfiCYzEXAMPLEKEY»
H=Bearer «made-up-1234»
X=«ghp_madeupmadeup»
X=«9f8a7b6c5d4e3f2a1b0c9d8e»
X=«0b9e1c52-7a3f-4d18-9c6e-2f5a8b7d4e10»
SESSION_ID=«9f8a7b6c5d4e3f2a1b0c9d8e»
DB=postgres://ada:«p@ss»@db.test/shop?sslmode=require
DB=redis://:«pw»@db.test
DB=ada:«pw»@tcp(db.test:3306)/shop
DB=host=db.test password=«swordfish» user=ada
DB=Server=db.test;Password=«swordfish»;User Id=ada
API=https://api.shop.test/v2?api_key=«made-up»&limit=1
HOOK=https://hooks.shop.test/services/T01/«a1B2c3D4e5F6g7H8i9J0»
HEADERS={"Authorization": "Bearer «made-up»", "Notion-Version": "2022-06-28"}
HEADERS=Accept: text/plain, X-Api-Key: «made-up-1234»
SETTINGS={"db": "postgres://ada:«pw»@db.test", "depth": 3}`) {
		name, want, _ := strings.Cut(strings.TrimSpace(line), "=")
		value := unmark.Replace(want)
		if got := marked(value, secret.Find(name, value)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestFindInWord(t *testing.T) {
	for _, c := range [][2]string{
		{"--token", "«made-up»"},
		{"", "--api-key=«made-up»"},
		{"-e", "DB_PW=«made-up»"},
		{"", "-p«Swordfish»"},
		{"-u", "ada:«swordfish»"},
		{"-H", "Authorization: Bearer «made-up-1234»"},
		{"-c", "curl --token «made-up-1234» https://shop.test"},
		{"-u", "1000:1000"},
		{"--token", "--verbose"},
		{"--no-auth", "serve"},
		{"--key", "2"},
		{"", "-print"},
		{"", "-p8080"},
		{"--commit", "9f8a7b6c5d4e3f2a1b0c9d8e9f8a7b6c5d4e3f2a"},
		{"", "shop@sha256:9f8a7b6c5d4e3f2a1b0c9d8e9f8a7b6c5d4e3f2a"},
		{"-c", `curl -H "Authorization: Bearer $SHOP_TOKEN" "https://shop.test/?token=$T"`},
		{"-c", `print(get(url, token=token, key=lambda x: x, password=os.environ["P"]))`},
		{"-c", `echo "token: missing"; grep password: file`},
	} {
		word := unmark.Replace(c[1])
		if got := marked(word, secret.FindInWord(c[0], word)); got != c[1] {
			t.Errorf("after %q: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestHarmless(t *testing.T) {
	for variable, want := range map[string]bool{
		"PROJECT_KEY=SHOP": true, "USE_AUTH=true": true, "AWS_REGION=us-east-1": true, "PORT=8080": true,
		"PATH=/usr/bin:/home/ada/.local/bin": true, "LANG=en_US.UTF-8": true, "EMPTY=": true,
		"PASSWORD=admin": false, "PIN=1234": false, "X=made-up-1234": false, "X=hunter2": false,
		"X=two words": false, "X=/JalrXUtnFEMI/K7MDENG/bPxRfiCYzEXAMPLEKEY": false,
	} {
		name, value, _ := strings.Cut(variable, "=")
		if secret.Harmless(name, value) != want {
			t.Errorf("%s: want %v", variable, want)
		}
	}
}

func TestInConfig(t *testing.T) {
	for config, want := range map[string]bool{
		``: false,
		`{"mcpServers": {"auth": {"command": "npx", "args": ["-y", "shop@1.2.3", "--token", "${T}"],
			"env": {"TOKEN": "${TOKEN}", "LOG_LEVEL": "debug"}}}} // ours`: false,
		`{"s": {"url": "https://shop.test/mcp", "headers": {"Authorization": "Bearer ${input:t}"}}}`: false,
		"[mcp_servers.a]\nbearer_token_env_var = 'SHOP_TOKEN'":                                       false,
		`{"s": {"env": {"TOKEN": "made-up"}}}`:                                                       true,
		`{"s": {"env": {"A": "${TOKEN:-made-up}"}}}`:                                                 true,
		`{"s": {"headers": {"X-Shop": "made-up-1234"}}}`:                                             true,
		`{"s": {"args": ["--token", "made-up"]}}`:                                                    true,
		`{"s": {"url": "https://shop.test/mcp?token=made-up"}}`:                                      true,
		"{\n// \"TOKEN\": \"made-up\"\n}":                                                            true,
		"[[s]]\nenv = { DB = 'postgres://a:pw@db.test' }":                                            true,
		`{"cut": `: true,
	} {
		if secret.InConfig([]byte(config)) != want {
			t.Errorf("%s: want %v", config, want)
		}
	}
}

func TestASecretIsFoundInAFileThatIsSavedAsUTF16(t *testing.T) {
	for text, want := range map[string]bool{`TOKEN = "made-up-1234"`: true, `name = "scan"`: false} {
		saved := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
		if secret.InText([]byte(saved)) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestInGitConfig(t *testing.T) {
	for config, want := range map[string]bool{
		"[remote \"origin\"]\n\turl = git@shop.test:a/b.git\n\tpushurl = ssh://git@shop.test:22/a\n": false,
		"[user]\n\tsigningKey = 9F8A7B6C5D4E3F2A\n[credential]\n\thelper = store\n":                  false,
		"[branch \"fix-token\"]\n\tmerge = refs/heads/fix-token\n":                                   false,
		"\thelper = \"!f() { echo password=$T; }; f\"\n":                                             false,
		"\thelper = \"!f() { echo password=swordfish; }; f\"\n":                                      true,
		"\turl = https://ada:made-up@shop.test/a.git\n":                                              true,
		"[url \"https://madeupmadeupmadeup@shop.test/\"]\n":                                          true,
		"\textraheader = AUTHORIZATION: basic bWFkZS11cA==\n":                                        true,
		"[github]\n\ttoken = swordfish\n":                                                            true,
	} {
		if secret.InGitConfig([]byte(config)) != want {
			t.Errorf("%q: want %v", config, want)
		}
	}
}

func FuzzSpansAreInOrderAndApart(f *testing.F) {
	f.Add("--token", `a://b:c@d?token=e {"key":"ghp_madeupmadeup"}`)
	f.Fuzz(func(t *testing.T, name, value string) {
		for _, spans := range [][]secret.Span{secret.Find(name, value), secret.FindInWord(name, value)} {
			done := 0
			for _, s := range spans {
				if s.Start < done || s.End <= s.Start || s.End > len(value) {
					t.Fatalf("%v", spans)
				}
				done = s.End
			}
		}
	})
}
