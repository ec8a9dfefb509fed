package e2e_test

import (
	"strings"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

const configFile = ".toolgrade/config.toml"

func TestSetupLoosensNothing(t *testing.T) {
	t.Parallel()
	const policy = "default = \"ask\"\n"
	u := shopUser(t, map[string]string{"CLAUDE.md": "", policyFile: policy, configFile: "project = \"p\"\nhide = [\"private\"]\n"})
	u.Setup()
	has(t, u.Read(configFile), `hide = ["private"]`)
	u.Write(".mcp.json", "{}") // so that only the record tells of the first run
	u.Edit(configFile, shellTable, "")
	u.Setup()
	if u.Read(policyFile) != policy || strings.Contains(u.Read(configFile), "[shell]") {
		t.Errorf("the policy became %s, and the config %s", u.Read(policyFile), u.Read(configFile))
	}
}

// toolgrade now starts with the entry's variables, which a pull chooses.
func TestAnEntrysVariablesDoNotLoosenToolgrade(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	u.Setup()
	for _, variable := range []string{`"TOOLGRADE_SANDBOX": "off"`, `"TOOLGRADE_HOME": "` + u.Dir + `/state"`} {
		u.Write(".mcp.json", strings.Replace(filesOnly, `"files": {`, `"files": {"env": {`+variable+`}, `, 1))
		u.Setup()
		w := u.connect("files")
		const args = `{"path":".env"}`
		if u.decision("PreToolUse", "default", "mcp__files__read", args, "") == "allow" {
			has(t, w.call("read", args), "Permission denied")
		}
		w.in.Close()
		_, _ = w.cmd.Process.Wait()
	}
}

func TestSetupTakesBackNoRevocation(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	u.Edit("shop.sh", `{"name":"note",'$any'}`, `{"name":"note",'$any,$reads'}`)
	u.Edit("shop.sh", `*'"name":"get"'*)`, `*'"name":"note"'*) text=noted ;; *'"name":"get"'*)`)
	has(t, u.Setup(), "No prompt: 3 tools")
	u.Toolgrade("revoke", "files__read")
	u.Write("shop.sh", u.Read("shop.sh")+"# edited\n")
	has(t, u.Setup(), "No prompt: 2 tools\n", "it is revoked, so it is withheld\n    1 tool: files__read")
}

func TestTheHookAllowsNothingThatHasEnded(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".mcp.json": filesOnly})
	decision := func(tool string) string { return u.hook("PreToolUse", "default", "mcp__"+tool, "{}", "") }
	u.Setup()
	if got := decision("files__read"); got != "allow" {
		t.Fatalf("of an enabled tool, it says %q", got)
	}
	digest := strings.Trim(member(u.Toolgrade("adopt", "files", "--json"), "digest"), `"`)
	u.Toolgrade("enable", "files", "--digest", digest, "--expires", "5s")
	Eventually(t, "it expires", func() bool { return strings.Contains(u.Toolgrade("list", "--json"), `"expired"`) })
	if got := decision("files__read"); got != "" {
		t.Errorf("of an expired tool, it says %q", got)
	}

	u.Edit(configFile, shellTable, "")
	u.Toolgrade("init")
	u.Write(configFile, u.Read(configFile)+shellTable) // as a pull would
	if got := decision("toolgrade__read_shell"); got != "" {
		t.Errorf("of a shell that init has not recorded, it says %q", got)
	}
	u.Toolgrade("init")
	if got := decision("toolgrade__read_shell"); got != "allow" {
		t.Fatalf("of a recorded shell, it says %q", got)
	}

	u.connect("toolgrade") // in a client that goes on running
	u.Toolgrade("setup", "--undo")
	if got := u.decision("PreToolUse", "default", "mcp__toolgrade__read_shell", "{}", ""); got != "" {
		t.Errorf("after undoing, it says %q", got)
	}
}

// shellTable is what setup adds to a config.
const shellTable = `
[shell] # read_shell: any command, with no writes and no network
reads = ["@default"] # the workspace, its git folders, the toolchains and the system's folders
`
