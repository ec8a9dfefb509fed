package setup_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/test/island"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func remote(t *testing.T) string { return new(mcptest.Scripted).Start(t) }

func TestAHostIsAQuestion(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts servers")
	}
	Program(t, "curl")
	island.Run(t, func(i *island.Island) {
		i.ServeHTTP(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "tea") })
		content := files{mcpJSON: servers(entry("s", "api"))}
		s := newScene(t, content)
		p := s.setUp(personal)
		if len(p.Questions) != 1 || p.Questions[0].Host.Host != "api.shop.test" {
			t.Fatalf("it asks %v", p.Questions)
		}
		has(t, left(p), "--allow-host api.shop.test")
		same(t, "sent with no yes", i.Take(), nil)

		has(t, noPrompt(s.setUpWithYes(personal)), "s__look")
		same(t, "sent after the yes", i.Has("GET api.shop.test/items"), true)
		s.isSettled(personal)

		// A teammate gets the host with the table, and has not agreed to it.
		teammate := newScene(t, files{mcpJSON: s.read(mcpJSON), config: s.read(config)})
		i.Take()
		same(t, "why it waits", teammate.plan(personal).Providers[0].Untried, "it contacts a host")
		same(t, "sent by a plan", i.Take(), nil)
		has(t, noPrompt(teammate.setUp(personal)), "s__look")

		p = newScene(t, content).setUp(setup.Options{Hosts: []string{"api.shop.test"}})
		same(t, "questions, with the flag", len(p.Questions), 0)
		has(t, noPrompt(p), "s__look")
	})
}

func TestAPathIsAQuestion(t *testing.T) {
	content := files{mcpJSON: servers(entry("s", "outside")), "where.txt": "DIR/../data/a", "../data/a": "text"}
	s := newScene(t, content)
	p := s.setUp(personal)
	has(t, fmt.Sprint(p.Questions), "data/a")
	has(t, left(p), "--allow-read")
	lacks(t, s.read(config), "data")

	has(t, noPrompt(s.setUpWithYes(personal)), "s__look")
	has(t, s.read(config), "data")
	s.isSettled(personal)

	s = newScene(t, content)
	p = s.setUp(setup.Options{Reads: []string{s.path("../data")}})
	same(t, "questions, with the flag", len(p.Questions), 0)
	has(t, noPrompt(p), "s__look")
}

// With no yes, put would prompt as before, and look would lose what the user's rule gives it in plan mode.
func TestAServerThatWaitsForAYesIsForetoldAndNamesItsFlag(t *testing.T) {
	s := newScene(t, files{
		mcpJSON: servers(entry("s", "outside")), "where.txt": "DIR/../data/a", "../data/a": "text",
		policy: "[[rule]]\neffect = \"deny\"\ntools = [\"s__put\"]\nwhen = 'has(args.force)'\n",
	})
	s.write(usersSettings, `{"permissions": {"allow": ["mcp__s__look"]}}`)
	p := s.plan(personal)
	has(t, left(p), "look would begin to prompt; it needs your yes, or --allow-read")
	got := files{}
	for _, tool := range p.Asking()[0].Tools {
		got[tool.Local] = fmt.Sprint(tool.Prompts, tool.MayBeFreed)
	}
	same(t, "prompts, and may be freed", got, files{"look": "false false", "put": "true false"})
}

func TestTheReviewNamesAFileThatOnlyAYesEdits(t *testing.T) {
	s := newScene(t, files{"../home/" + codex: codexEntry("s", "outside"), "where.txt": "DIR/../data/a", "../data/a": "text"})
	o := setup.Options{Client: "codex"}
	same(t, "with a yes", s.plan(o).EditsIfAllowed(), []string{"~/" + codex})
	has(t, fmt.Sprint(s.setUpWithYes(o).Edits), "~/"+codex)
}

func TestScripts(t *testing.T) {
	content := files{"CLAUDE.md": "", "where.txt": "DIR/../data/a", "../data/a": "text"}
	for name, body := range (files{"look": "echo seen", "liar": "echo >written.txt", "far": `cat "$(cat where.txt)"`}) {
		for file, text := range testspace.Script(name, body, "") {
			content[file] = text
		}
	}
	s := newScene(t, content)
	s.commit()
	p := s.setUpWithYes(personal)
	same(t, "no prompt", noPrompt(p), "read_shell look")
	same(t, "git's status", s.status(), "")

	manifest := s.read(testspace.Manifest("far"))
	has(t, fmt.Sprint(s.plan(shared).Questions), "far", "data/a")
	same(t, "the manifest, after a plan", s.read(testspace.Manifest("far")), manifest)
	same(t, "no prompt, after a yes", noPrompt(s.setUpWithYes(shared)), "read_shell far look")
	s.isSettled(shared)
}

// Each clone would leave a mark outside itself, which only an unconfined process, or one that may write, can.
func TestAPlanRunsNothingUnconfined(t *testing.T) {
	const table = "project = \"p\"\n[servers.s]\nentry = \"s\"\n"
	for name, c := range map[string]struct{ table, untried string }{
		"its start":          {"", ""},
		"a case that writes": {"writes = [\"DIR/../marks\"]\n[[servers.s.witness]]\ntool = \"put\"\ninput = {}\n", "may write"},
		"a case with rights": {"[[servers.s.witness]]\ntool = \"put\"\ninput = {}\n", "with your rights"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, files{mcpJSON: oneServer, config: table + "tolerate = [\"DIR/../marks/ran\"]\n" + c.table, "../marks/ran": ""})
			s.edit("server.sh", "look() {", "echo ran >>"+s.path("../marks/ran")+"\nlook() {")
			before := s.usersFiles()
			p := s.plan(all)
			same(t, "the files, after a plan", s.usersFiles(), before)
			has(t, p.Providers[0].Untried, c.untried)
			has(t, noPrompt(s.setUp(all)), "s__look")
			has(t, s.read("../marks/ran"), "ran")
		})
	}
}

func TestAPlanSendsNoVariable(t *testing.T) {
	for name, content := range map[string]files{
		"in a header": {mcpJSON: servers(`"far": {"type": "http", "url": "URL", "headers": {"X-Key": "${KEY}"}}`)},
		"in the URL":  {mcpJSON: servers(`"far": {"type": "http", "url": "URL?key=${KEY}"}`)},
		"by a table":  {config: "[servers.far]\nurl = \"URL\"\nheaders = { X-Key = \"${KEY}\" }\n"},
	} {
		t.Run(name, func(t *testing.T) {
			far := new(mcptest.Scripted)
			for file, text := range content {
				content[file] = strings.Replace(text, "URL", far.Start(t), 1)
			}
			s := newScene(t, content)
			t.Setenv("KEY", "made-up")
			s.plan(all)
			same(t, "requests of a plan", far.Count("server/discover")+far.Count("initialize"), 0)
			has(t, fmt.Sprint(s.setUp(all).Summary), "far__work")
		})
	}
}

func TestTheReviewHasEveryServerThatIsRecorded(t *testing.T) {
	s := quickScene(t, files{
		mcpJSON: servers(`"far": {"type": "http", "url": "https://far.test/mcp"}`),
		config:  "[servers.far]\nentry = \"far\"\n",
	})
	tables := s.plan(personal).Unreviewed()
	if len(tables) != 1 || tables[0].URL != "https://far.test/mcp" {
		t.Errorf("it shows %v", tables)
	}
}

// edits are of all that a review shows.
var edits = map[string]func(*scene){
	"code":       func(s *scene) { s.write("server.sh", s.read("server.sh")+"# edited\n") },
	"a script":   func(s *scene) { s.write("look.sh", s.read("look.sh")+"# edited\n") },
	"a word":     func(s *scene) { s.edit(mcpJSON, "reads", "other") },
	"a variable": func(s *scene) { s.edit(mcpJSON, `"args"`, `"env": {"NODE_OPTIONS": "-r ./a.js"}, "args"`) },
	"an entry":   func(s *scene) { s.edit(mcpJSON, `"s"`, entry("plain", "plain")+`, "s"`) },
	"the policy": func(s *scene) { s.write(policy, "default = \"allow\"\n") },
	"hide":       func(s *scene) { s.edit(config, "project", "hide = [\"private\"]\nproject") },
	"local.toml": func(s *scene) { s.write(local, "[shell]\n") },
}

func reviewedScene(t *testing.T) *scene {
	content := testspace.Script("look", "echo seen", "")
	content[mcpJSON] = oneServer
	content[config] = "project = \"p\"\n"
	return newScene(t, content)
}

func TestAnEditAfterTheReviewIsRefusedAndMovesTheDigest(t *testing.T) {
	for name, edit := range edits {
		t.Run(name, func(t *testing.T) {
			s := reviewedScene(t)
			first := s.plan(personal).Digest
			p := s.try(personal)
			same(t, "the digest of the same plan", p.Digest, first)
			edit(s)
			before := s.usersFiles()
			if err := p.Apply(t.Context(), nil, s.key); !errors.Is(err, foundry.ErrRefused) {
				t.Errorf("it ends with %v", err)
			}
			p.Close()
			same(t, "the files", s.usersFiles(), before)
			lacks(t, s.read(stateFolder+"/ledger.jsonl"), `"enable"`)
			if s.plan(personal).Digest == first {
				t.Error("the digest is the same")
			}
		})
	}
}

func TestTheDigestMovesWithTheOptionsAndTheOutcome(t *testing.T) {
	s := newScene(t, files{mcpJSON: oneServer})
	seen := map[string]bool{}
	for _, o := range []setup.Options{personal, shared, all, {Client: "codex"}, {Hosts: []string{"a.test"}}, {Reads: []string{"/opt"}}, personal} {
		seen[s.plan(o).Digest] = true
	}
	s.write(usersSettings, `{"permissions": {"ask": ["mcp__s__look"]}}`)
	seen[s.plan(personal).Digest] = true
	same(t, "different digests", len(seen), 7)
}

func TestAPathInACodePageHidesNoOtherFromTheDigest(t *testing.T) {
	const inLatin1 = "../caf\xe9"
	s := quickScene(t, files{inLatin1: "", "../a\xe8": "", "../a\xe9": ""})
	digest := func(other string) string {
		return s.plan(setup.Options{Reads: []string{s.path(inLatin1), s.path(other)}}).Digest
	}
	first := digest("../a\xe8")
	same(t, "the digest of the same plan", digest("../a\xe8"), first)
	if digest("../a\xe9") == first {
		t.Error("two plans have one digest")
	}
}

func TestSetupTakesBackNothingThatHasEnded(t *testing.T) {
	revoke := func(s *scene) {
		_, err := s.open().Foundry().Revoke(s.t.Context(), "s__look")
		OK(s.t, err)
	}
	expire := func(s *scene) {
		f := s.open().Foundry()
		review, err := f.Adopt(s.t.Context(), "s", foundry.AdoptOptions{})
		OK(s.t, err)
		// A slow machine may pass the time before it is signed.
		Eventually(s.t, "it is signed to expire", func() bool {
			return f.Enable(s.t.Context(), "s", s.key, foundry.Terms{Digest: review.Digest, Expires: time.Now().Add(time.Second)}) == nil
		})
		Eventually(s.t, "it expires", func() bool {
			standing, _ := f.Standing(s.t.Context(), "s__look")
			return standing.Status == foundry.Expired
		})
	}
	for name, end := range map[string]func(*scene){"revoked": revoke, "expired": expire} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, files{mcpJSON: oneServer})
			s.setUp(personal)
			end(s)
			for _, change := range []func(){
				func() {},
				func() { s.write("server.sh", s.read("server.sh")+"# edited\n") },
				func() { // so that nothing lists its tools
					s.write("broken", "")
					OK(t, os.RemoveAll(s.path(stateFolder+"/last-tools")))
					OK(t, os.RemoveAll(s.path(stateFolder+"/listings")))
				},
				func() { OK(t, os.Remove(s.path("broken"))) },
			} {
				change()
				same(t, "no prompt", noPrompt(s.setUp(personal)), "read_shell")
				same(t, "behind", s.serves(clients.Claude, "", "./server.sh", "reads"), "s")
			}
			has(t, fmt.Sprint(s.plan(personal).Summary.Prompts), "it is "+name)
		})
	}
}

func TestARemoteServerStaysWhileADecisionBindsIt(t *testing.T) {
	for name, decide := range map[string]func(*scene){
		"none": func(*scene) {},
		"a revocation": func(s *scene) {
			_, err := s.open().Foundry().Revoke(s.t.Context(), "far__work")
			OK(s.t, err)
		},
		"a rule": func(s *scene) { s.write(policy, "[[rule]]\neffect = \"deny\"\ntools = [\"far__work\"]\n") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, files{mcpJSON: servers(`"far": {"type": "http", "url": "` + remote(t) + `"}`)})
			s.setUp(all)
			decide(s)
			s.setUp(personal)
			same(t, "it is behind toolgrade", strings.Contains(s.read(usersFile), `"far"`), name != "none")
			s.isSettled(personal)
		})
	}
}

func TestAMistypedPathIsRefused(t *testing.T) {
	s := newScene(t, files{mcpJSON: oneServer})
	_, err := setup.Try(t.Context(), setup.Options{Dir: s.dir, Reads: []string{"~/ntoes"}})
	Says(t, err, "ntoes")
}
