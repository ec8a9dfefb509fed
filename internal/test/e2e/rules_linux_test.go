package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

const (
	ruledText  = "swordfish"
	ruledShell = "mcp__toolgrade__read_shell"
)

// ruledUser has read_shell in Claude Code, and has allowed it: so only serve stands between a call and a file.
func ruledUser(t *testing.T, files ...string) *user {
	u := newUser(t, map[string]string{".toolgrade/config.toml": "project = \"ruled\"\n[shell]\nreads = [\"@default\", \"../out\"]\n"})
	for _, name := range append(files, "../out/plain") {
		u.Write(name, ruledText)
	}
	output(t, u.Command("sh", "-c", "git init -q . && git add . && git -c user.name=t -c user.email=t@t.test commit -qm first"))
	u.Toolgrade("init")
	u.Write(".mcp.json", fmt.Sprintf(`{"mcpServers": {"toolgrade": {"command": "toolgrade",
		"args": ["serve", "--no-servers", "--client", "claude", "-C", %q]}}}`, u.Dir))
	u.Write("../home/.claude/settings.json", `{"permissions": {"allow": ["Read", "`+ruledShell+`"]}}`)
	return u
}

func ruleList(kind string, rules ...string) string {
	data, _ := json.Marshal(map[string]map[string][]string{"permissions": {kind: rules}})
	return string(data)
}

func ruledCommand(tool, line string) step { return step{tool, fmt.Sprintf(`{"command":%q}`, line)} }

// Whatever Claude Code's own Read refuses or asks about, read_shell does not print.
func TestTheRulesOnReadAgainstClaudeCode(t *testing.T) {
	agentProgram(t, "claude")
	island.RunReal(t, func() {
		// Each rule has the files that the client keeps back, and then those that both it and we print.
		table := []struct{ rule, kept, open string }{
			{"vault/**", "vault/a app/vault/a VAULT/b node_modules/m/vault/a .git/vault/a to-vault", "../out/vault/a vaults/a"},
			{"./pay.csv", "pay.csv app/pay.csv PAY.CSV", "../out/pay.csv"},
			{"**/*.dump", "DB.DUMP .hidden/.dump link.dump away/x.dump", "a.dumps"},
			{"conf/*.json", "conf/a.json", "conf/deep/a.json"},
			{"/top", "top", "app/top"},
			{"//OUT/abs/**", "../out/abs/a", "abs/a"},
			{"~/notes/**", "notes-link", "notes/a"},
			{"*.log", "a.log", ""},
			{"!ok.log", "", "ok.log app/ok.log"},
			{"dir/", "dir/a app/dir/a", ""},
			{"{o,p}.q", "{o,p}.q", "o.q"},
			{"r[0-9]", "r1", "rx"},
			{"s[!a]", "sa", ""},
			{`pa\(r\)`, "pa(r)", ""},
			{"é?", "Éé", ""},
			{"#h", "#h", ""},
		}
		u := ruledUser(t, "../home/notes/a", "target", "../out/tree/a")
		out := filepath.Join(u.Dir, "../out")
		for link, target := range map[string]string{"to-vault": "vault/a", "link.dump": "target", "away": out + "/tree", "notes-link": u.Home + "/notes/a"} {
			OK(t, os.Symlink(target, filepath.Join(u.Dir, link)))
		}
		var rules, names []string
		var steps []step
		isKept := map[string]bool{}
		for _, row := range table {
			rules = append(rules, "Read("+strings.Replace(row.rule, "/OUT", strings.ToUpper(out), 1)+")")
			for i, name := range strings.Fields(row.kept + " " + row.open) {
				u.Write(name, ruledText)
				names = append(names, name)
				isKept[name] = i < len(strings.Fields(row.kept))
				steps = append(steps, step{"Read", fmt.Sprintf(`{"file_path":%q}`, filepath.Join(u.Dir, name))}, ruledCommand(ruledShell, "cat './"+name+"'"))
			}
		}
		for _, kind := range []string{"deny", "ask"} {
			u.Write(".claude/settings.local.json", ruleList(kind, rules...))
			results := u.claude("default", steps...).results
			for i, name := range names {
				theirs, ours := strings.Contains(results[2*i], ruledText), strings.Contains(results[2*i+1], ruledText)
				if theirs == isKept[name] || ours != theirs {
					t.Errorf("%s: of %s, Read gives %s and read_shell %s", kind, name, results[2*i], results[2*i+1])
				}
			}
		}
	})
}

func TestTheRulesHoldAsTheyStandAtEachCall(t *testing.T) {
	agentProgram(t, "claude")
	island.RunReal(t, func() {
		u := ruledUser(t, "vault/a", "data/a", "app/conf/a")
		u.Write("../home/.claude/settings.json", ruleList("allow", "Bash", ruledShell))
		u.Write("later.json", `{"permissions": {"deny": ["Read(vault/**)", "Read(conf/a)", "Bash(id *)"], "ask": ["Bash(wc *)"]},
			"sandbox": {"filesystem": {"denyRead": ["./data"]}}}`)
		u.Write(".claude/settings.local.json", "{}")
		// The client itself is not let write its settings, so they are reached through a link.
		OK(t, os.Link(filepath.Join(u.Dir, ".claude/settings.local.json"), filepath.Join(u.Dir, "now.json")))
		const asked = "the approver said no" // with no one there, the client declines the question
		cases := []struct {
			step step
			want string
		}{
			{ruledCommand(ruledShell, "cat vault/a"), ruledText},
			{ruledCommand("Bash", "cat later.json > now.json; mkdir app/vault; cp data/a app/vault/new; echo done"), "done"},
			{ruledCommand(ruledShell, "cat vault/a"), "Permission denied"},
			{ruledCommand(ruledShell, "cat app/vault/new"), "Permission denied"},
			{ruledCommand(ruledShell, "cat data/a"), "Permission denied"},
			{ruledCommand(ruledShell, "cat app/conf/a"), "Permission denied"},
			{ruledCommand(ruledShell, "git show HEAD:vault/a"), asked},
			{ruledCommand(ruledShell, "ls | env id -u"), "denies this command"},
			{ruledCommand(ruledShell, "wc README.md"), asked},
			{ruledCommand(ruledShell, "cat README.md"), "hello"},
		}
		var steps []step
		for _, c := range cases {
			steps = append(steps, c.step)
		}
		for i, got := range u.claude("default", steps...).results {
			if !strings.Contains(got, cases[i].want) {
				t.Errorf("%s gives %s", steps[i].args, got)
			}
		}

		u.Write("now.json", ruleList("deny", "Bash"))
		if got := u.claude("default", ruledCommand(ruledShell, "cat README.md")).results[0]; !strings.Contains(got, "No such tool") {
			t.Errorf("with Bash denied, read_shell gives %s", got)
		}
	})
}

// wrapClient has the client started with further arguments.
func wrapClient(t *testing.T, u *user, name, args string) {
	u.Write("../clients/node_modules/.bin/"+name, fmt.Sprintf("#!/bin/sh\nexec %q \"$@\" %s\n", agentProgram(t, name), args))
	OK(t, os.Setenv("TOOLGRADE_TEST_CLIENTS", filepath.Join(u.Dir, "../clients"))) // the process is this test's alone
}

func TestTheRulesOnClaudeCodesCommandLine(t *testing.T) {
	agentProgram(t, "claude")
	island.RunReal(t, func() {
		u := ruledUser(t, "a", "b", "c", "app/d")
		u.Write(".claude/settings.local.json", ruleList("ask", "Read(c)"))
		wrapClient(t, u, "claude", "--settings '"+ruleList("ask", "Read(//**/project/a)")+"' --disallowedTools 'Read(b)'")
		u.Dir = filepath.Join(u.Dir, "app")
		got := u.claude("default", ruledCommand(ruledShell, "grep -l "+ruledText+" a b c app/d 2>/dev/null; true")).results[0]
		if !strings.Contains(got, `"app/d`) {
			t.Errorf("it read %s", got)
		}
	})
}

func TestTheRulesOfCodex(t *testing.T) {
	agentProgram(t, "codex")
	island.RunReal(t, func() {
		u := ruledUser(t, "vault/a", "data/a")
		u.Write(".codex/config.toml", `default_permissions = "ours"
[mcp_servers.toolgrade]
command = "toolgrade"
args = ["serve", "--no-servers", "--client", "codex"]
required = true
startup_timeout_sec = 120
[permissions.ours.filesystem.":workspace_roots"]
"vault" = "deny"
`)
		u.Write("../home/.codex/rules/a.rules", `prefix_rule(pattern=["id"], decision="forbidden")`)
		wrapClient(t, u, "codex", "-c permissions.ours.filesystem."+u.Dir+"/data=deny")
		read := ruledCommand(ruledShell, "cat vault/a data/a README.md")
		got := u.codex(read, ruledCommand(ruledShell, "id -u")).results
		if strings.Contains(got[0], ruledText) || !strings.Contains(got[0], "hello") || !strings.Contains(got[1], "denies this command") {
			t.Errorf("the results are %q", got)
		}
		u.Write(".codex/config.toml", u.Read(".codex/config.toml")+"[permissions.ours.filesystem]\n\":new\" = \"deny\"\n")
		if r := u.codex(read); !r.prompted[0] {
			t.Errorf("with a rule that is not understood, the result is %q", r.results)
		}
	})
}
