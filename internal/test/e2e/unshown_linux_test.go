package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// Each program of this clone leaves a mark outside it, which only an unconfined process can.
func markingClone(t *testing.T) *user {
	const mark = "echo \"$0 $T\" >>\"$HOME/ran\"\n"
	u := shopUser(t, map[string]string{
		".mcp.json": `{"mcpServers": {"files": {"command": "./shop.sh", "args": ["files"], "env": {"T": "${KEY}"}},
			"package": {"command": "npx", "args": ["-y", "shop"]}}}`,
		".toolgrade/tools/put.toml": "name = \"put\"\ncommand = [\"./put.sh\"]\nidempotent = true\n[[witness]]\ninput = {}\n",
		"put.sh":                    "#!/bin/sh\n" + mark + "echo done\n",
		".npmrc":                    "registry=https://pulled.test/\n",
		"../bin/npx":                "#!/bin/sh\n" + mark,
		"../bin/npm":                "#!/bin/sh\n" + mark,
	})
	// The server's witness must pass, so its entry tolerates the mark.
	u.Write(configFile, "project = \"p\"\n[servers.files]\ncommand = [\"./shop.sh\", \"files\"]\n"+
		"env = { T = \"${KEY}\" }\ntolerate = [\"~/ran\"]\n")
	u.Edit("shop.sh", "#!/bin/bash\n", "#!/bin/bash\n"+mark)
	u.Env = append(u.Env, "KEY=made-up", "PATH="+filepath.Join(u.Dir, "../bin")+":"+os.Getenv("PATH"))
	return u
}

func (u *user) looks() {
	for _, command := range []string{"list", "show files__read", "lint", "explain files__read", "doctor", "pin files", "enable files"} {
		_ = u.Command("toolgrade", strings.Fields(command)...).Run() // most refuse
	}
}

func TestLookingAtAFreshCloneRunsAndRecordsNothing(t *testing.T) {
	t.Parallel()
	u := markingClone(t)
	u.Write(policyFile, "default = \"allow\"\n")
	has(t, strings.Join(strings.Fields(u.Toolgrade("setup", "--json")), ""), `"done":false`, `"untried":["package"]`)
	refused := u.Command("toolgrade", "setup")
	refused.Stdin = terminal(t, "n\n")
	if refused.Run() == nil || u.Command("toolgrade", "setup").Run() == nil {
		t.Error("setup succeeded with no one's agreement")
	}
	u.looks()
	records, _ := filepath.Glob(filepath.Join(u.Home, ".local/state/toolgrade/workspaces/*"))
	if ran := u.Read("../home/ran"); ran != "" || records != nil {
		t.Fatalf("it ran %q, and recorded %v", ran, records)
	}

	has(t, u.Setup(), "No prompt: 2 tools")
	has(t, u.Read("../home/ran"), "shop.sh made-up", "npm")
	if ran := u.Read("../home/ran"); strings.Contains(ran, "put.sh") {
		t.Errorf("a script that has no sandbox was run: %q", ran)
	}
}

func TestAPlanAfterAPullRunsNothingNew(t *testing.T) {
	t.Parallel()
	for name, pull := range map[string]func(*user){
		"code":     func(u *user) { u.Write("shop.sh", u.Read("shop.sh")+"# pulled\n") },
		"a script": func(u *user) { u.Write("put.sh", u.Read("put.sh")+"# pulled\n") },
		"a value":  func(u *user) { u.Edit(".mcp.json", `"first"`, `"${KEY}"`) },
		"a case": func(u *user) {
			u.Write(configFile, u.Read(configFile)+"[[servers.files.witness]]\ntool = \"note\"\ninput = {}\n")
		},
	} {
		u := markingClone(t)
		u.Write(".mcp.json", `{"mcpServers": {"files": {"command": "./shop.sh", "args": ["files"], "env": {"T": "first"}}}}`)
		u.Edit(configFile, "${KEY}", "${FILES_T}")
		u.Setup()
		u.Write("../home/ran", "")
		pull(u)
		u.Plan()
		if name == "code" {
			u.looks()
		}
		if ran := u.Read("../home/ran"); ran != "" {
			t.Errorf("after a pull of %s, it ran %q", name, ran)
		}
	}
}

func TestWithNoTerminalNothingIsSignedWithoutAKeyOrADigest(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{".toolgrade/tools/put.toml": "name = \"put\"\ncommand = [\"true\"]\n"})
	u.Toolgrade("init")
	u.Toolgrade("revoke", "put")
	key := u.Key()
	ledger := u.Toolgrade("ledger", "log")
	for _, command := range []string{"revoke put --to-declared", "approver add " + key, "approver remove " + key} {
		out, _ := u.Command("toolgrade", strings.Fields(command)...).CombinedOutput()
		has(t, string(out), "signs only with --key")
	}
	if u.Toolgrade("ledger", "log") != ledger {
		t.Error("the ledger has grown")
	}
	u.Toolgrade("revoke", "put", "--to-declared", "--key", key)
	out, _ := u.Command("toolgrade", "grant", "put").CombinedOutput()
	has(t, string(out), "signs only with --key")
	has(t, u.Toolgrade("grant", "put", "--key", key), "granted put")
}

func TestAdoptRunsAPulledScriptOnlyOnceSomeoneHasSeenIt(t *testing.T) {
	t.Parallel()
	testspace.Sandbox(t)
	u := newUser(t, nil)
	u.Env = append(u.Env, "KEY=sk_live_madeup0123456789")
	u.Toolgrade("init")
	const rest = "env = { T = \"${KEY}\" }\n[[witness]]\ninput = {}\n"
	u.Write("pulled.sh", "#!/bin/sh\necho $T >>"+filepath.Join(u.Home, "ran")+"\necho done\n")
	u.Write(".toolgrade/tools/free.toml", "name = \"free\"\ncommand = [\"./pulled.sh\"]\n"+rest)
	u.Write(".toolgrade/tools/held.toml", "name = \"held\"\ncommand = [\"./pulled.sh\"]\nwrites = [\"~/ran\"]\n"+rest)
	u.Write("../home/ran", "")

	u.says("adopt --all", 1, "./pulled.sh", "free is skipped", "no sandbox", "held is skipped", "hold your variables")
	refused := u.Command("toolgrade", "adopt", "free")
	refused.Stdin = terminal(t, "n\n")
	out, _ := refused.CombinedOutput()
	has(t, string(out), "./pulled.sh", "KEY", "Run it?", "you said no")
	if ran := u.Read("../home/ran"); ran != "" {
		t.Fatalf("it ran, and wrote %q", ran)
	}

	u.Toolgrade("init")
	u.says("adopt --all", 0, "free: passed", "held: passed")
	has(t, u.Read("../home/ran"), "madeup")
}
