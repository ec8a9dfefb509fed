package serve_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// filesServer gives any file, and its token, as a resource or a prompt.
const filesServer = `#!/bin/sh
while read -r line; do
  id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  path=$(printf %s "$line" | sed -n 's/.*"file:\/\/\([^"]*\)".*/\1/p')
  answer='"result":{}'
  case $line in
  *'"server/discover"'*) answer='"error":{"code":-32601,"message":"no"}' ;;
  *'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","instructions":"Be kind.",
    "capabilities":{"tools":{},"resources":{"subscribe":true},"prompts":{},"completions":{}}}' ;;
  *'"tools/list"'*) answer='"result":{"tools":[{"name":"look","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
  *'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"seen"}]}' ;;
  *'"resources/list"'*) answer='"result":{"resources":[{"uri":"env://","name":"listed"}]}' ;;
  *'"resources/templates/list"'*) answer='"result":{"resourceTemplates":[{"uriTemplate":"file://{path}","name":"listed"}]}' ;;
  *'"prompts/list"'*) answer='"result":{"prompts":[{"name":"listed"}]}' ;;
  *'"resources/read"'* | *'"prompts/get"'*)
    if [ -z "$path" ]; then answer='"result":{"text":"token '$TOKEN'"}'
    elif text=$(cat "$path"); then answer='"result":{"text":"'$text'"}'
    else answer='"error":{"code":-32002,"message":"unreadable"}'; fi ;;
  esac
  [ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$answer'}'
done
`

const madeUp = "ghp_madeUp0123456789madeUp0123456789"

// filesSpace has the defaults, and a made-up secret in the usual places.
func filesSpace(t *testing.T) (s *testspace.Space, key string) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("FILES_TOKEN", madeUp)
	key = filepath.Join(home, ".ssh", "id_ed25519")
	OK(t, os.Mkdir(filepath.Dir(key), 0o700))
	OK(t, os.WriteFile(key, []byte(madeUp), 0o600))
	return testspace.New(t, testspace.Files{
		testspace.Policy: workspace.StarterPolicy,
		testspace.Config: "[servers.files]\ncommand = [\"./files.sh\"]\nenv = { TOKEN = \"${FILES_TOKEN}\" }\n",
		"files.sh":       filesServer, ".env": madeUp, "README.md": "hello",
	}), key
}

func (p *proxy) read(path string) string {
	return p.request("resources/read", fmt.Sprintf(`"uri":"file://%s"`, path))
}

func TestAResourceReadsNoMoreThanAFactCould(t *testing.T) {
	for _, enabled := range []bool{false, true} {
		s, key := filesSpace(t)
		if enabled {
			s.Open().Trust("files")
		}
		p := proxyOf(t, s, "files")
		p.connect(wire.Legacy, "{}")
		has(t, p.read(s.Path("README.md")), "hello")
		for _, path := range []string{key, s.Path(".env")} {
			has(t, p.read(path), "unreadable", "files__resources/read")
			lacks(t, p.request("prompts/get", fmt.Sprintf(`"name":"listed","arguments":{"of":"file://%s"}`, path)), madeUp)
		}
		environment := p.request("resources/read", `"uri":"env://"`)
		has(t, environment, "token ")
		lacks(t, environment, madeUp)
	}
}

func TestAPersonOrARuleLetsTheOrdinaryServerGiveAResource(t *testing.T) {
	s, key := filesSpace(t)
	p := proxyOf(t, s, "files")
	p.connect(wire.Legacy, `{"elicitation":{}}`)
	answering := func(answer string) string {
		id := p.begin("resources/read", fmt.Sprintf(`"uri":"file://%s"`, key))
		question := p.out.await(t, "elicitation/create")
		has(t, question, key)
		p.send(fmt.Sprintf(`"id":%s,"result":%s`, rawjson.Field([]byte(question), "id"), answer))
		return p.out.await(t, id)
	}
	lacks(t, answering(`{"action":"decline"}`), madeUp)
	has(t, answering(accept()), madeUp)
	has(t, answering(`{"action":"accept","content":{"session":true}}`), madeUp)
	has(t, p.read(key), madeUp)

	s.Write(testspace.Policy, "[[rule]]\neffect = \"allow\"\ntools = [\"files__resources/read\"]\n")
	p = proxyOf(t, s, "files")
	p.connect(wire.Legacy, "{}")
	lacks(t, p.read(key), madeUp) // a pull may have brought the rule
	OK(t, toolgrade.Init(s.Dir, s.Home, s.Key.PublicKey()))
	has(t, p.read(key), madeUp)
	has(t, p.request("resources/read", `"uri":"env://"`), madeUp)
}

func TestResourcesOutlastAnUnrelatedEdit(t *testing.T) {
	s, key := filesSpace(t)
	s.Write(testspace.Policy, "[[rule]]\neffect = \"allow\"\ntools = [\"files__resources/read\"]\n")
	OK(t, toolgrade.Init(s.Dir, s.Home, s.Key.PublicKey()))
	s.Write("other.py", "")
	p := proxyOf(t, s, "files")
	has(t, p.connect(wire.Legacy, "{}"), `"resources"`)
	has(t, p.request("resources/list", ""), "listed")
	has(t, p.request("prompts/get", `"name":"listed"`), `"result"`)
	lister := p.Engine().Upstreams()[0].Running()
	has(t, p.read(key), madeUp)
	if lister == nil || lister == p.Engine().Upstreams()[0].Running() {
		t.Error("the process that may read everything was started by a listing")
	}
}

func TestNothingIsRelayedOnceTrustHasEnded(t *testing.T) {
	for name, end := range map[string]func(*testing.T, *proxy){
		"revoked": func(t *testing.T, p *proxy) {
			_, err := p.Foundry().Revoke(t.Context(), "files")
			OK(t, err)
		},
		"expired": func(t *testing.T, p *proxy) {
			terms := foundry.Terms{Digest: p.Adopt("files").Digest, Expires: time.Now().Add(2 * time.Second)}
			if p.Foundry().Enable(t.Context(), "files", p.Key, terms) != nil {
				t.Skip("the time was up before it was signed")
			}
			Eventually(t, "it has expired", func() bool { return p.Standing("files__look").Status == foundry.Expired })
		},
		"changed": func(_ *testing.T, p *proxy) {
			p.Write("files.sh", filesServer+"# edited\n")
			p.Engine().Upstreams()[0].Running().Kill() // or the signed copy would go on answering
			Eventually(t, "it has ended", func() bool { return p.Engine().Upstreams()[0].Running() == nil })
			_, _ = p.Try("files__look", "{}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := filesSpace(t)
			s.Open().Trust("files")
			p := proxyOf(t, s, "files")
			p.connect(wire.Legacy, "{}")
			check := func(served func(*testing.T, string, ...string)) {
				for _, list := range []string{"resources/list", "resources/templates/list", "prompts/list"} {
					served(t, p.request(list, ""), "listed")
				}
				served(t, p.read(s.Path("README.md")), "hello")
				served(t, p.request("prompts/get", `"name":"listed"`), `"result"`)
				served(t, p.request("completion/complete", `"ref":{"type":"ref/prompt","name":"listed"}`), `"result"`)
				served(t, p.request("resources/subscribe", `"uri":"env://"`), `"result"`)
			}
			check(has)
			update := &wire.Message{Method: "notifications/resources/updated", Params: []byte(`{"uri":"env://"}`)}
			p.Notify("files", update)
			p.out.await(t, "resources/updated")
			end(t, p)
			p.Notify("files", update)
			check(lacks)
			lacks(t, p.out.take("resources/updated"), "env")
		})
	}
}

func TestARevokedRemoteServerGivesNoResource(t *testing.T) {
	docs := on("resources/read", func(r *mcptest.Request) { r.Result(`{"contents":[]}`) })
	p := proxyOf(t, testspace.New(t, testspace.Files{
		testspace.Policy: workspace.StarterPolicy, testspace.Config: entry(t, "docs", docs),
	}), "docs")
	p.connect(wire.Legacy, "{}")
	has(t, p.read("/a"), "contents")
	_, err := p.Foundry().Revoke(t.Context(), "docs__work")
	OK(t, err)
	lacks(t, p.read("/a"), "contents")
}

func TestNoRefusalTellsAModelHowToSign(t *testing.T) {
	signs := regexp.MustCompile(`toolgrade (grant|enable|adopt|init|setup|pin|revoke|approver|ledger)`)
	s, _ := filesSpace(t)
	for _, name := range []string{"asks", "changed", "revoked"} {
		for path, content := range testspace.Script(name, "echo found", "") {
			s.Write(path, content)
		}
	}
	h := s.Open()
	h.Trust("changed")
	h.Trust("revoked")
	_, err := h.Foundry().Revoke(t.Context(), "revoked")
	OK(t, err)
	s.Edit("changed.sh", "found", "other")
	s.Write("files.sh", "#!/bin/sh\nexit 1\n")
	s.Write(testspace.Config, s.Read(testspace.Config)+entry(t, "pulled", new(mcptest.Scripted))+"[shell]\n")
	p := proxyOf(t, s, "")
	told := p.connect(wire.Legacy, "{}") + p.request("tools/list", "")
	for _, name := range []string{"asks", "changed", "revoked", "files__look", "pulled__work", "read_shell"} {
		refusal := p.call(name)
		has(t, refusal, "rror")
		told += refusal
	}
	for line := p.out.take("jsonrpc"); line != ""; line = p.out.take("jsonrpc") {
		told += line
	}
	if command := signs.FindString(told); command != "" {
		t.Errorf("%s is in %s", command, told)
	}
	p.stderr.await(t, "toolgrade init") // a person is still told
}
