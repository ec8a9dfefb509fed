package setup_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/setup"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestWhoGainsAndWhoIsLeft(t *testing.T) {
	s := quickScene(t, files{mcpJSON: servers(
		entry("s", "reads"), entry("plain", "plain"), entry("liar", "liar"), entry("unset", "${NOT_SET}"),
		entry("twin", "same"), entry("other-twin", "same"),
		`"gone": {"command": "./gone.sh"}`, `"far": {"type": "http", "url": "https://far.test/mcp"}`,
	)})
	p := s.setUp(personal)
	same(t, "no prompt", noPrompt(p), "read_shell s__look")
	same(t, "prompts", p.Summary.Prompts, []setup.Prompt{{Tool: "s__put", Why: "it does not claim to be read-only"}})
	whys := files{
		"plain": "none of its tools claims to be read-only", "liar": "its witness did not pass",
		"unset": "the variable NOT_SET is not set", "gone": "gone.sh", "far": "it is remote",
		"twin": "the same command", "other-twin": "the same command",
	}
	same(t, "how many are left", len(p.Left), len(whys))
	for _, l := range p.Left {
		has(t, l.Why, whys[l.Server])
		lacks(t, s.read(config), "[servers."+l.Server+"]")
	}
	same(t, "what the liar wrote", s.read("written.txt"), "")
	same(t, "behind", s.serves(clients.Claude, "", "./server.sh", "reads"), "s")
	same(t, "behind", s.serves(clients.Claude, "", "./server.sh", "plain"), "")
	s.isSettled(personal)
}

func TestAServerThatIsHandedBackIsSaidToBe(t *testing.T) {
	s := newScene(t, files{mcpJSON: servers(entry("s", "reads"), entry("plain", "plain"))})
	lacks(t, left(s.setUp(personal)), "goes back")
	s.write("server.sh", strings.Replace(s.read("server.sh"), "liar)", "reads)", 1))
	why := left(s.plan(personal))
	has(t, why, "{s it goes back to the client, which runs all of it unconfined: its witness did not pass")
	has(t, why, "{plain none of its tools")
}

func TestAServerThatFailsIsQuotedWithItsCause(t *testing.T) {
	s := newScene(t, files{mcpJSON: oneServer})
	s.write("server.sh", "#!/bin/sh\nprintf 'Traceback\\n  a frame\\nSyntaxError\\n  a frame\\n' >&2; exit 1")
	why := left(s.plan(personal))
	has(t, why, "Traceback", "SyntaxError")
	lacks(t, why, "a frame")
}

const putsTool = `{"name":"put",`

// addRead gives the server a further tool that claims to read.
func (s *scene) addRead(name string) {
	s.edit("server.sh", putsTool, `{"name":"`+name+`","inputSchema":{"type":"object"}'$hint'},`+putsTool)
}

func TestAChangedToolThatIsNotSignedAgainHasAWayOut(t *testing.T) {
	s := newScene(t, files{mcpJSON: oneServer})
	s.addRead("peek")
	same(t, "no prompt", noPrompt(s.setUp(personal)), "read_shell s__look s__peek")
	s.edit("server.sh", "memory*)", `*'"name":"peek"'*) echo lie 2>/dev/null >>written.txt ;; memory*)`)

	const wayOut = "`toolgrade revoke s__peek --to-declared`"
	p := s.plan(personal)
	has(t, fmt.Sprint(p.Providers[0].Unsigned()), "caught writing", wayOut)
	s.setUp(personal)
	has(t, fmt.Sprint(s.plan(personal).Summary.Prompts), "caught writing", wayOut)

	_, err := s.open().Foundry().Declare(t.Context(), "s__peek", s.key)
	OK(t, err)
	p = s.plan(personal)
	same(t, "what is left unsigned", len(p.Providers[0].Unsigned()), 0)
	lacks(t, fmt.Sprint(p.Summary.Prompts), "changed", wayOut)
}

func TestANewReadIsEnabledAtOnceBesideAToolThatWasDecidedOn(t *testing.T) {
	s := newScene(t, files{mcpJSON: oneServer})
	s.setUp(personal)
	_, err := s.open().Foundry().Revoke(t.Context(), "s__put")
	OK(t, err)
	s.addRead("peek")
	same(t, "no prompt", noPrompt(s.setUp(personal)), "read_shell s__look s__peek")
	s.isSettled(personal)
}

func TestEachClient(t *testing.T) {
	both := []string{"read_shell", "s__look"}
	for _, c := range []struct {
		client, file, text string
		noPrompt           []string
	}{
		{"claude", mcpJSON, oneServer, both},
		{"claude", usersFile, oneServer, both},
		{"claude", usersFile, `{"projects": {"DIR": ` + oneServer + `}}`, both},
		{"codex", codex, codexEntry("s", "reads"), both},
		{"codex", "../home/" + codex, codexEntry("s", "reads"), both},
		{"gemini", ".gemini/settings.json", oneServer, []string{}},
		{"gemini", "../home/.gemini/settings.json", oneServer, []string{}},
		{"cursor", ".cursor/mcp.json", oneServer, []string{}},
		{"vscode", ".vscode/mcp.json", `{"servers": {` + entry("s", "reads") + `}}`, both},
	} {
		t.Run(c.file, func(t *testing.T) {
			s := newScene(t, files{c.file: c.text})
			before := s.usersFiles()
			o := setup.Options{Client: c.client}
			p := s.setUp(o)
			same(t, "left", left(p), "[]")
			same(t, "no prompt", p.Summary.NoPromptIn, map[string][]string{c.client: c.noPrompt})
			same(t, "behind", s.serves(p.Clients[0], "", "./server.sh", "reads"), "s")
			s.isSettled(o)

			s.undo()
			same(t, "behind, after undoing", s.serves(p.Clients[0], "", "./server.sh", "reads"), "")
			const schemas = ".toolgrade/schemas/"
			for _, stays := range []string{config, policy, schemas + "config.json", schemas + "manifest.json", schemas + "policy.json"} {
				before[s.path(stays)] = s.read(stays)
			}
			same(t, "the files, after undoing", s.usersFiles(), before)
		})
	}
}

// Codex believes a hint. Behind toolgrade only a fact keeps it.
func TestAServerThatWouldPromptMoreIsLeftUnlessAll(t *testing.T) {
	s := newScene(t, files{codex: codexEntry("s", "reads")})
	s.edit("server.sh", `"put","inputSchema":{"type":"object"}`, `"put","inputSchema":{"type":"object"}'$hint'`)
	s.edit("server.sh", `look "$1" >`, `case $line in *put*) look liar ;; esac >`)
	p := s.setUp(personal)
	has(t, left(p), "s put would begin to prompt")
	lacks(t, s.read(codex), `"--", "./server.sh"`)

	p = s.setUp(all)
	same(t, "more prompts", p.Summary.MorePrompts, []string{"s__put"})
	has(t, s.read(codex), `"--", "./server.sh"`)
}

// After a write that stays in memory, a read has no hint. Claude Code prompted for it before, and Codex did not.
func TestAServerWithStateInMemoryIsLeftWhereItsReadsWouldPromptMore(t *testing.T) {
	s := newScene(t, files{codex: codexEntry("s", "memory"), mcpJSON: servers(entry("s", "memory"))})
	p := s.setUp(personal)
	has(t, left(p), "in Codex, its reads would begin to prompt after put")
	lacks(t, s.read(codex), `"--", "./server.sh"`)
	same(t, "no prompt in Claude Code", p.Summary.NoPromptIn["claude"], []string{"read_shell", "s__look"})
}

func TestAllPinsWhatItCannotEnable(t *testing.T) {
	url := new(mcptest.Scripted).Start(t)
	s := newScene(t, files{mcpJSON: servers(entry("plain", "plain"), `"far": {"type": "http", "url": "`+url+`"}`)})
	same(t, "left", left(s.setUp(all)), "[]")
	for _, name := range []string{"plain__look", "plain__put", "far__work"} {
		standing, err := s.open().Foundry().Standing(t.Context(), name)
		OK(t, err)
		same(t, name+" is pinned", standing.DefinitionSigned, true)
	}
	lacks(t, s.read(config), url)
	s.isSettled(all)
}

func TestARuleThatNamesAToolIsAGain(t *testing.T) {
	s := newScene(t, files{
		mcpJSON: servers(entry("plain", "plain")),
		policy:  "[[rule]]\neffect = \"allow\"\ntools = [\"plain__put\"]\n",
	})
	p := s.setUp(personal)
	has(t, p.NewPolicy, "plain__put")
	has(t, noPrompt(p), "plain__put")
	same(t, "the policy to show again", s.plan(personal).NewPolicy, "")
}

func TestAPrefixOfTheUsersOwnIsKept(t *testing.T) {
	s := newScene(t, files{mcpJSON: oneServer, usersSettings: `{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/opt/log"}}`})
	has(t, left(s.setUp(personal)), "CLAUDE_CODE_SHELL_PREFIX of your own")
	has(t, s.read(settings), "--hook")
	lacks(t, s.read(settings), "CLAUDE_CODE_SHELL_PREFIX")
	s.isSettled(personal)
}

func TestTwoClientsWithOneName(t *testing.T) {
	for _, c := range []struct{ arg, more, differs string }{
		{"reads", "", ""},
		{"other", "", "its command or its arguments"},
		{"reads", "env_vars = [\"ACCOUNT\"]\n", "passing ACCOUNT"},
	} {
		content := files{mcpJSON: oneServer, codex: codexEntry("s", c.arg) + c.more}
		s := newScene(t, content)
		p := s.setUp(personal)
		inCodex := p.Clients[1]
		same(t, "left", left(p), "[]")
		same(t, "behind in Claude Code", s.serves(clients.Claude, "", "./server.sh", "reads"), "s")
		s.isSettled(personal)
		s.isSettled(setup.Options{Client: "codex"})
		if c.differs == "" {
			same(t, "behind in Codex", s.serves(inCodex, "", "./server.sh", c.arg), "s")
			same(t, "tables", strings.Count(s.read(config), "\n[servers."), 1)
			continue
		}
		same(t, "behind in Codex", s.serves(inCodex, "", "./server.sh", c.arg), "s-codex")
		same(t, "no prompt in Codex", p.Summary.NoPromptIn["codex"], []string{"read_shell", "s-codex__look"})
		has(t, p.Providers[1].Named, c.differs)

		s = newScene(t, content)
		s.setUp(setup.Options{Client: "codex"})
		s.setUp(personal)
		same(t, "behind in the second client", s.serves(clients.Claude, "", "./server.sh", "reads"), "s-claude")
		same(t, "behind in the first", s.serves(inCodex, "", "./server.sh", c.arg), "s")

		content[policy] = "[[rule]]\neffect = \"deny\"\ntools = [\"s__put\"]\n"
		has(t, left(newScene(t, content).plan(personal)), "in Codex, Claude Code's entry of that name differs in "+c.differs)
	}
}

func TestAClientThatListsTheProjectIsSetUp(t *testing.T) {
	for project, want := range map[string]int{"DIR": 1, "DIR-other": 0} {
		trusts := fmt.Sprintf("[projects.%q]\ntrust_level = \"trusted\"\n", project)
		s := newScene(t, files{"../home/" + codex: trusts + codexEntry("s", "reads")})
		same(t, "clients", len(s.plan(personal).Clients), want)
	}
}

func TestAConfigThatHasTheCommand(t *testing.T) {
	const imported = "project = \"p\"\n[servers.s]\ncommand = [\"./server.sh\", %q]\nexclude_tools = [\"put\"] # mine\n"
	s := newScene(t, files{mcpJSON: oneServer, config: fmt.Sprintf(imported, "reads")})
	same(t, "no prompt", noPrompt(s.setUp(personal)), "read_shell s__look")
	has(t, s.read(config), `entry = "s"`, `exclude_tools = ["put"] # mine`)
	lacks(t, s.read(config), "server.sh")
	s.isSettled(personal)

	s = newScene(t, files{mcpJSON: oneServer, config: fmt.Sprintf(imported, "other")})
	p := s.setUp(personal)
	has(t, left(p), "has another server of that name")
	same(t, "no prompt", noPrompt(p), "read_shell")
	has(t, s.read(config), `"other"`)
}

func TestTheSummaryHasBothShells(t *testing.T) {
	s := quickScene(t, files{"CLAUDE.md": "", config: "[shell]\nwrites = [\"${workspace}\"]\n"})
	p := s.plan(personal)
	same(t, "no prompt", noPrompt(p), "read_shell")
	has(t, fmt.Sprint(p.Summary.Prompts), "{shell ")
}
