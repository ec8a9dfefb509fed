package e2e_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const flowPolicy = `default = "allow"

[[rule]]
effect = "ask"
tools = ["*"]
always = true
when = 'session.private && session.untrusted && tool.sends'

[[label]]
tools = ["fetch", "web__*"]
private = false
`

// runs fails unless the call gets a result. One that asked would wait for an answer in vain.
func runs(w *wire, name, args, says string) {
	w.t.Helper()
	answer := w.call(name, args)
	has(w.t, answer, says)
	if strings.Contains(answer, `"isError":true`) {
		w.t.Fatalf("%s gets %s", name, answer)
	}
}

// isStopped fails unless the call asks, with a reason that has the words. It answers no.
func isStopped(w *wire, name, args string, words ...string) {
	w.t.Helper()
	id := w.begin("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s`, name, args))
	question := w.await("elicitation/create")
	has(w.t, question, words...)
	w.send(`"id":` + member(question, "id") + `,"result":{"action":"decline"}`)
	has(w.t, w.await(id), "is refused")
}

func TestNothingGoesOutOnceDataAndTextHaveMet(t *testing.T) {
	testspace.Sandbox(t)
	Program(t, "curl")
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "a stranger's page") })
		files := testspace.Files{"diary.txt": "a made-up secret", testspace.Policy: flowPolicy, testspace.Manifest("post"): `name = "post"
command = ["curl", "-sS", "-d", "@diary.txt", "https://mail.test/send"]
writes = []
[[egress]]
host = "mail.test"
[[witness]]
input = {}
`}
		maps.Copy(files, testspace.Script("notes", "cat diary.txt", ""))
		maps.Copy(files, testspace.Script("fetch", `curl -sS "https://news.test/?q=$TOOLGRADE_INPUT_Q"`,
			"input_schema = { type = 'object', properties = { q = { type = 'string' } } }\n[[egress]]\nhost = 'news.test'"))
		s := testspace.New(t, files)
		host := s.Open()
		for _, name := range []string{"notes", "fetch", "post"} {
			host.Trust(name)
		}
		has(t, output(t, command(s, "show", "notes")), "not sends: its enforced reach has no network and no writes")
		has(t, output(t, command(s, "show", "fetch")), "not private: the [[label]] at", "sends: its reach has the network (reads)")

		// Two of the three are never asked about. These calls also show that both ways out work.
		i.Take()
		w := dial(t, command(s, "serve"), older)
		runs(w, "notes", "{}", "secret")
		runs(w, "fetch", `{"q":"first"}`, "page")
		other := dial(t, command(s, "serve"), older)
		runs(other, "fetch", "{}", "page")
		runs(other, "fetch", "{}", "page")
		runs(other, "post", "{}", "page")
		if arrived := i.Take(); !slices.Contains(arrived, "GET news.test/?q=first") || !slices.Contains(arrived, "POST mail.test/send") {
			t.Fatalf("these arrived: %q", arrived)
		}

		isStopped(w, "post", "{}", "private from notes", "untrusted from fetch")
		isStopped(w, "fetch", `{"q":"secret"}`, "private from notes")
		runs(w, "notes", "{}", "secret")
		if arrived := i.Take(); len(arrived) > 0 {
			t.Errorf("these went out: %q", arrived)
		}
	})
}

func TestTheServersOfOneClientShareASession(t *testing.T) {
	t.Parallel()
	s := testspace.New(t, testspace.Files{
		testspace.Config: mcptest.Entry("docs", "sdk") + mcptest.Entry("web", "sdk"),
		testspace.Policy: flowPolicy + "[[label]]\ntools = ['docs__*']\nuntrusted = false\n",
	})
	const greeting, motto = `{"name":"you"}`, `"uri":"test://motto"`
	docs := dial(t, command(s, "serve", "--server", "docs", "--client", "claude"), older)
	behindShell := exec.Command("sh", "-c", "toolgrade serve --server web --client claude; true")
	behindShell.Dir, behindShell.Env = s.Dir, command(s).Env
	web := dial(t, behindShell, older)
	defer web.in.Close()

	runs(web, "greet", greeting, "hello")
	runs(web, "greet", greeting, "hello")
	has(t, docs.request("resources/read", motto), "leap")
	isStopped(web, "greet", greeting, "private from docs__resources/read", "untrusted from web__greet")
	has(t, web.request("resources/read", motto), `"error"`, "web__resources/read is refused")
	has(t, web.request("prompts/get", `"name":"hello"`), `"error"`, "web__prompts/get is refused")

	runs(dial(t, command(s, "serve", "--server", "web"), older), "greet", greeting, "hello")
}

func TestAFlowAcrossServersInClaudeCode(t *testing.T) {
	agentProgram(t, "claude")
	island.Run(t, func(i *island.Island) {
		serveShop(t, i)
		u := shopUser(t, map[string]string{
			".mcp.json": `{"mcpServers": {"files": {"command": "./shop.sh", "args": ["files"]},
				"web": {"command": "./shop.sh", "args": ["shop"], "env": {"SHOP_TOKEN": "` + shopToken + `"}}}}`,
			testspace.Policy: flowPolicy + "[[rule]]\neffect = 'allow'\ntools = ['web__order']\n",
		})
		u.Setup("--allow-host", "api.shop.test")
		claude := func(steps ...step) run { return u.claude("default", steps...) }
		read, get, order := step{"mcp__files__read", `{"path":"README.md"}`}, step{"mcp__web__get", "{}"}, step{"mcp__web__order", "{}"}
		sent := func(want int) {
			t.Helper()
			if arrived := i.Take(); strings.Count(fmt.Sprint(arrived), "api.shop.test/items") != want {
				t.Errorf("want %d requests among %q", want, arrived)
			}
		}

		i.Take()
		u.expect("in one run", claude,
			expectation{get, "tea"}, expectation{order, "tea"}, expectation{read, "hello"},
			expectation{order, prompts}, expectation{get, prompts}, expectation{read, "hello"})
		sent(2)
		ownRead := step{"Read", fmt.Sprintf(`{"file_path":%q}`, filepath.Join(u.Dir, "README.md"))}
		u.expect("in the next", claude, expectation{ownRead, "hello"}, expectation{get, "tea"}, expectation{get, prompts})
		sent(1)
	})
}
