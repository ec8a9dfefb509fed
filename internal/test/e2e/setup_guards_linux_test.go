package e2e_test

import (
	"strings"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

const configFile = ".toolgrade/config.toml"

func TestSetupsDigestCoversAllThatItShows(t *testing.T) {
	t.Parallel()
	// Its second server has nothing to enable, so only the pin covers its definitions.
	const client = `{"mcpServers": {"files": {"command": "./shop.sh", "args": ["files"], "env": {"TOKEN": "first"}}, "plain": {"command": "./plain.sh"}}}`
	const config = "project = \"p\"\n" + shellTable +
		"[servers.files]\ncommand = [\"./shop.sh\", \"files\"]\nenv = { TOKEN = \"${TOKEN}\" }\n[servers.plain]\ncommand = [\"./plain.sh\"]\n"
	for _, c := range []struct{ what, file, old, new string }{
		{"code", "shop.sh", "# An MCP server", "# A server"},
		{"a definition", "plain.sh", `"name":"order",`, `"name":"order","description":"new",`},
		{"an entry's value", ".mcp.json", "first", "second"},
		{"hide", configFile, "project =", "hide = [\"private\"]\nproject ="},
	} {
		// The digest is of the start or, once a person has agreed to that, of the review.
		for _, initialized := range []bool{false, true} {
			u := shopUser(t, map[string]string{".mcp.json": client, configFile: config})
			u.write("plain.sh", strings.Replace(u.read("shop.sh"), `"readOnlyHint":true`, "", 1))
			show := func(answers string) {
				if initialized {
					agrees := u.command("toolgrade", "setup")
					agrees.Stdin = terminal(t, answers+strings.Repeat("\n", 9)) // so it signs nothing
					_ = agrees.Run()
				}
			}
			show("y\n\ny") // to the start, the passphrase and the witness
			shown := u.plan()
			u.edit(c.file, c.old, c.new)
			if c.file == "shop.sh" { // which is witnessed again
				show("y\ny")
			} else {
				show("y")
			}
			out, _ := u.command("toolgrade", "setup", "--digest", shown).CombinedOutput()
			if !strings.Contains(string(out), "not what was reviewed") || strings.Contains(u.read(".mcp.json"), "toolgrade") {
				t.Fatalf("after a change to %s, the old digest gave\n%s", c.what, out)
			}
			if strings.Contains(string(out), "Review of the workspace") != initialized {
				t.Fatalf("the digest is not of the step that is meant:\n%s", out)
			}
		}
	}
}

func TestSetupLoosensNothing(t *testing.T) {
	t.Parallel()
	const policy = "default = \"ask\"\n"
	u := shopUser(t, map[string]string{"CLAUDE.md": "", policyFile: policy, configFile: "project = \"p\"\nhide = [\"private\"]\n"})
	u.setup()
	has(t, u.read(configFile), `hide = ["private"]`)
	u.write(".mcp.json", "{}") // so that only the record tells of the first run
	u.edit(configFile, shellTable, "")
	u.setup()
	if u.read(policyFile) != policy || strings.Contains(u.read(configFile), "[shell]") {
		t.Errorf("the policy became %s, and the config %s", u.read(policyFile), u.read(configFile))
	}
}

func TestSetupKeepsOnlyTheVariablesThatAServerUses(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	u.setup()
	u.edit(".mcp.json", `"files": {`, `"files": {"env": {"TOOLGRADE_SANDBOX": "off"}, `)
	u.setup()
	if strings.Contains(u.read(".mcp.json"), "TOOLGRADE_SANDBOX") {
		t.Errorf("the entry became %s", u.read(".mcp.json"))
	}
}

func TestSetupTakesBackNoRevocation(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	u.edit("shop.sh", `{"name":"note",'$any'}`, `{"name":"note",'$any,$reads'}`)
	u.edit("shop.sh", `*'"name":"get"'*)`, `*'"name":"note"'*) text=noted ;; *'"name":"get"'*)`)
	has(t, u.setup(), "No prompt: 3 tools")
	u.toolgrade("revoke", "files__read")
	u.write("shop.sh", u.read("shop.sh")+"# edited\n")
	has(t, u.setup(), "No prompt: 2 tools\n  read_shell files__note\n", "it is revoked")
}

func TestTheHookAllowsNothingThatHasEnded(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	decision := func(tool string) string { return u.hook("PreToolUse", "default", "mcp__"+tool, "{}", "") }
	u.setup()
	wired := u.read(".mcp.json")
	digest := strings.Trim(member(u.toolgrade("adopt", "files", "--json"), "digest"), `"`)
	u.toolgrade("enable", "files", "--digest", digest, "--expires", "5s")
	Eventually(t, "the hook allows no expired tool", func() bool { return decision("files__read") == "" })

	u.edit(configFile, shellTable, "")
	u.toolgrade("init")
	u.write(configFile, u.read(configFile)+shellTable) // as a pull would
	if got := decision("toolgrade__read_shell"); got != "" {
		t.Errorf("of a shell that init has not recorded, it says %q", got)
	}
	u.toolgrade("init")
	if got := decision("toolgrade__read_shell"); got != "allow" {
		t.Fatalf("of a recorded shell, it says %q", got)
	}

	u.toolgrade("setup", "--undo")
	u.write(".mcp.json", wired) // as a checkout would
	if got := decision("toolgrade__read_shell"); got != "" {
		t.Errorf("after undoing, it says %q", got)
	}
}

// shellTable is what setup adds to a config.
const shellTable = `
[shell] # read_shell: any command, with no writes and no network
reads = ["@default"] # the workspace, its git folders, the toolchains and the system's folders
`
