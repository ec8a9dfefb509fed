package setup_test

import (
	"os"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/setup"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestAPersonalSetupShowsNothingToGit(t *testing.T) {
	for name, content := range map[string]files{
		"no config":        {mcpJSON: oneServer},
		"a tracked config": {mcpJSON: oneServer, config: "project = \"p\"\n"},
		"tracked Codex":    {mcpJSON: oneServer, codex: codexEntry("c", "codex")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, content)
			s.commit()
			p := s.setUp(personal)
			has(t, noPrompt(p), "s__look")
			same(t, "git's status", s.status(), "")
			same(t, "local.toml has the table", strings.Contains(s.read(local), "[servers.s]"), content[config] != "")
			if content[codex] != "" {
				has(t, left(p), "git tracks .codex/config.toml, which only `setup --share` edits")
			}
			s.isSettled(personal)
			s.undo()
			same(t, "git's status, after undoing", s.status(), "")
		})
	}
}

var schemas = []string{".toolgrade/schemas/config.json", ".toolgrade/schemas/manifest.json", ".toolgrade/schemas/policy.json"}

func TestOnlyASharedSetupRenewsTrackedSchemas(t *testing.T) {
	s := quickScene(t, files{config: "project = \"p\"\n", schemas[0]: "{}"})
	s.git("init", "-q")
	s.commit()
	s.setUp(personal)
	has(t, s.read(schemas[2]), "A toolgrade policy")
	same(t, "git's status", s.status(), "")
	s.isSettled(personal)
	s.setUp(shared)
	has(t, s.status(), " M "+schemas[0], "?? "+schemas[2])
}

func TestShareAndATeammatesClone(t *testing.T) {
	for _, wasPersonal := range []bool{false, true} {
		s := newScene(t, files{
			mcpJSON: oneServer, codex: codexEntry("s", "reads"),
			usersFile: `{"projects": {"DIR": ` + servers(entry("mine", "private")) + `}}`,
		})
		s.commit()
		if wasPersonal {
			s.setUp(personal)
		}
		same(t, "left", left(s.setUp(shared)), "[]")
		same(t, "git's status", s.status(), " M .codex/config.toml\n?? .toolgrade/config.toml\n?? .toolgrade/policy.toml\n"+
			"?? "+strings.Join(schemas, "\n?? ")+"\n")
		lacks(t, s.read(config)+s.read(codex), "mine", s.dir, os.Getenv("HOME"))
		has(t, s.read(local), "[servers.mine]")
		s.commit()
		s.isSettled(shared)
		s.isSettled(personal)

		teammate := newScene(t, nil)
		OK(t, os.Remove(teammate.path("server.sh")))
		teammate.git("clone", "-q", s.dir, ".")
		same(t, "behind, before their setup", teammate.serves(clients.Claude, "", "./server.sh", "reads"), "")
		both := []string{"read_shell", "s__look"}
		same(t, "no prompt", teammate.setUp(personal).Summary.NoPromptIn, map[string][]string{"claude": both, "codex": both})
		same(t, "the clone's status", teammate.status(), "")
		teammate.isSettled(personal)
		teammate.undo()
		same(t, "the clone's status, after undoing", teammate.status(), "")
	}
}

// `claude mcp add` keeps a server under the repository's root, wherever it is run.
func TestFromASubfolder(t *testing.T) {
	s := newScene(t, files{
		"app/README": "",
		usersFile:    `{"projects": {"DIR": {"mcpServers": {"s": {"command": "DIR/server.sh"}}}}}`,
	})
	s.commit()
	has(t, noPrompt(s.setUp(setup.Options{Dir: "app"})), "s__look")
	same(t, "the subfolder's files", len(s.tree("app")), 1)
	for _, dir := range []string{"", "app"} {
		same(t, "behind in "+dir, s.serves(clients.Claude, dir, s.path("server.sh")), "s")
		s.isSettled(setup.Options{Dir: dir})
	}
}

func TestFromAWorktree(t *testing.T) {
	s := newScene(t, files{mcpJSON: oneServer})
	s.commit()
	s.git("worktree", "add", "-q", "../side")
	has(t, noPrompt(s.setUp(setup.Options{Dir: "../side"})), "s__look")
	same(t, "git's status", s.status()+s.git("-C", "../side", "status", "--porcelain"), "")
	for _, dir := range []string{"", "../side"} {
		same(t, "behind in "+dir, s.serves(clients.Claude, dir, "./server.sh", "reads"), "s")
		s.isSettled(setup.Options{Dir: dir})
	}
}

func TestWithNoClientOnlyTheWorkspaceIsMade(t *testing.T) {
	s := quickScene(t, nil)
	p := s.setUp(personal)
	has(t, strings.Join(p.Notes, "\n"), "no client's config")
	same(t, "edits", p.Edits, nil)
	same(t, "wrote", p.Wrote, append([]string{config, policy}, schemas...))
}

func TestNoValueIsCopied(t *testing.T) {
	const text = `{"projects": {"DIR": {"mcpServers": {
		"s": {"command": "./server.sh",
			"args": ["reads", "--token", "madeup01", "--key=madeup02", "madeup03", "postgres://me:madeup04@db.test/a",
				"https://hooks.test/services/madeup05", "-pmadeup06", "{\"secret\": \"madeup07\"}", "Authorization: Bearer madeup08"],
			"env": {"API_TOKEN": "madeup09", "REGION": "madeup10", "DSN": "user=me password=madeup11", "FROM": "${OUTER}"}},
		"far": {"type": "http", "url": "URL?key=madeup13", "headers": {"X-Shop": "madeup14"}}}}}}`
	for _, o := range []setup.Options{personal, shared, all} {
		s := newScene(t, files{usersFile: strings.Replace(text, "URL", remote(t), 1)})
		t.Setenv("OUTER", "madeup12")
		s.commit()
		has(t, noPrompt(s.setUp(o)), "s__look")
		found := s.tree("..")
		has(t, found[s.path(stateFolder+"/ledger.jsonl")], "s__look")
		delete(found, s.path(usersFile))
		for path, content := range found {
			if at := strings.Index(content, "madeup"); at >= 0 {
				t.Errorf("%s has %.8s", path, content[at:])
			}
		}
	}
}
