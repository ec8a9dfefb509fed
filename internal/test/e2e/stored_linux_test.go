package e2e_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
	"github.com/toolgrade/toolgrade/internal/test/pgtest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// stored returns a copy of what a release wrote. Only the workspace's path is filled in:
// for ROOT in the files whose names have HASH, and its hash for that.
func stored(t *testing.T, name string) *testspace.Space {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, errors.Join(err, os.CopyFS(dir, os.DirFS(testdata(t, name)))))
	s := &testspace.Space{Dir: filepath.Join(dir, "work"), Home: filepath.Join(dir, "state")}
	templates, err := fs.Glob(os.DirFS(s.Home), "*/HASH.*")
	OK(t, err)
	for _, template := range templates {
		record := strings.ReplaceAll(s.Read("../state/"+template), "ROOT", s.Dir)
		file := strings.Replace(template, "HASH", fmt.Sprintf("%x", sha256.Sum256([]byte(s.Dir))), 1)
		OK(t, os.WriteFile(filepath.Join(s.Home, file), []byte(record), 0o600))
	}
	return s
}

func TestTheFirstReleasesStateOpensWhole(t *testing.T) {
	testspace.Sandbox(t)
	s := stored(t, "state-v1")
	for args, wants := range map[string][]string{
		"list": {
			"declared read-only declared high", "enabled read-only trusted (confined) low", "revoked read-only declared (revoked)",
			"s__look read-only trusted (confined) medium", "s__put - declared", "witnessed read-only declared (witnessed)",
		},
		"ledger verify":            {"entries: 15"},
		"approver list":            {"SHA256:YAAoP3lA0pTNXLiwPKziB+k7HvtP7p8MqpD9zLRPDTs"},
		"call enabled --read-only": {"enabled"},
		"call s__look --read-only": {"original"},
		"call granted":             {"granted"},
		"explain witnessed":        {"ask witnessed"},
		"audit --json":             {`"tool":"revoked"`},
	} {
		has(t, strings.Join(strings.Fields(output(t, command(s, strings.Fields(args)...))), " "), wants...)
	}
	review, _ := command(s, "enable", "witnessed").Output()
	has(t, string(review), "gave witnessed", "has to be adopted again")

	first, _, _ := strings.Cut(s.Read("../state/ledger.jsonl"), "\n")
	OK(t, os.WriteFile(filepath.Join(s.Home, "ledger.jsonl"), []byte(first), 0o600))
	out, _ := command(s, "ledger", "verify").CombinedOutput()
	has(t, string(out), "rolled back")
}

// secondRelease returns a user who has state-v2. The command made it by setup, and then by
// enable, enable --keep and grant --when. Its approver's private key is left out.
func secondRelease(t *testing.T) *user {
	testspace.Sandbox(t)
	s := stored(t, "state-v2")
	u := newUser(t, nil)
	u.Dir, u.Env = s.Dir, append(u.Env, "TOOLGRADE_HOME="+s.Home)
	return u
}

// says runs the command, and checks its exit code and what it prints, whatever the spacing.
func (u *user) says(args string, code int, wants ...string) {
	u.T.Helper()
	cmd := u.Command("toolgrade", strings.Fields(args)...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		u.T.Fatalf("toolgrade %s ended with %v, not %d:\n%s", args, err, code, out)
	}
	has(u.T, strings.Join(strings.Fields(string(out)), " "), wants...)
}

func TestTheSecondReleasesStateOpensWhole(t *testing.T) {
	t.Run("digests and standings", func(t *testing.T) {
		u := secondRelease(t)
		u.says("list", 0,
			"kept read-only trusted (confined) low", "reader read-only trusted (confined, network reads) low",
			"s__look read-only trusted (confined) medium", "s__put - declared (pinned)", "scoped - declared high", "writer - trusted (confined) medium")
		for name, digest := range map[string]string{
			"kept":    "326ea79c57811adbeee5752d57293b6c1d3b42f5e9474c087336720958016894",
			"reader":  "ad46b10d5ae4ebbedb595176c1ce3faa6db7839ed08768f19824adb10b68405c",
			"s__look": "c80e3026c4baf99408806d248f0e478abb0a0db013c3674ec4ba354fd3aca266",
			"scoped":  "2ec208139ff04e8b86cafc1b61a2a3c418c2de673dfaf1ac4e627facffbf9a20",
			"writer":  "398e99982e02631ac015892a7a214207c0cd7b0aa1d5afc7b1bf6586d69b5bbc",
		} {
			u.says("show --json "+name, 0, "sha256:"+digest)
		}
		u.says("ledger verify", 0, "entries: 12")
		u.says("audit --json", 0, `"tool":"scoped"`)
		u.says("audit --witness", 0, "s__look")
	})
	t.Run("a reach", func(t *testing.T) {
		u := secondRelease(t)
		u.says("call reader --read-only", 0, "hidden")
		u.Write(policyFile, `default = "allow"`)
		u.says("call writer", 0, "noted")
		u.Edit(".toolgrade/tools/reader.toml", `hide = ["private"]`, "")
		u.says("call reader", 3, "withheld")
	})
	t.Run("no reads", func(t *testing.T) {
		u := secondRelease(t)
		u.says("doctor", 0, "reader was enabled with no reads", "toolgrade adopt reader", "toolgrade adopt s",
			"its reads are Declared after a call of any of its writers")
		u.says("show reader", 0, "every file that you can read", "no secret", "secrets too, where it reads all of")
		u.says("adopt s__look", 3, "adopt the whole server")
	})
	t.Run("a server's code and its pin", func(t *testing.T) {
		u := secondRelease(t)
		u.Write("put.txt", "Another.") // data, from which the server takes a description
		u.says("call s__look --read-only", 0, "original")
		u.says("call s__put", 3, "withheld")
		u.Write("answer.sh", "text=edited") // code that only the present rules find
		u.says("call s__look", 3, "withheld", "answer.sh")
	})
	t.Run("a scoped grant", func(t *testing.T) {
		u := secondRelease(t)
		u.says(`call scoped {"verb":"status"}`, 0, "ran status")
		u.says(`call scoped {"verb":"push"}`, 3, "needs approval")
	})
	t.Run("a kept version", func(t *testing.T) {
		u := secondRelease(t)
		u.says("call kept --read-only", 0, "second")
		u.Edit("kept.sh", "second", "first")
		u.says("call kept --read-only", 0, "first")
		u.Edit("kept.sh", "first", "third")
		u.says("call kept", 3, "withheld")
	})
	t.Run("setup's record", func(t *testing.T) {
		u := secondRelease(t)
		for tool, want := range map[string]string{"mcp__s__look": "allow", "mcp__s__put": ""} {
			if got := u.hook("PreToolUse", "default", tool, "{}", ""); got != want {
				t.Errorf("for %s the hook answers %q, not %q", tool, got, want)
			}
		}
		u.says("setup --undo", 0, "restored .mcp.json")
		has(t, u.Read(".mcp.json"), `{"mcpServers": {"s": {"command": "./server.sh", "args": ["put.txt"]}}}`)
	})
}

func TestBothReleasesLedgersOpenInPostgreSQLBesideSessions(t *testing.T) {
	testspace.Sandbox(t)
	schema, err := os.ReadFile(testdata(t, "released-schema.sql"))
	OK(t, err)
	for name, want := range map[string]struct{ entries, tool, text string }{
		"state-v1": {"entries: 15", "enabled", "enabled"},
		"state-v2": {"entries: 12", "kept", "second"},
	} {
		s, url := stored(t, name), pgtest.Database(t)
		pgtest.Exec(t, url, string(schema))
		for i, line := range strings.Split(strings.TrimSpace(s.Read("../state/ledger.jsonl")), "\n") {
			pgtest.Exec(t, url, "INSERT INTO toolgrade.entries VALUES ($1, $2)", i+1, line)
		}
		OK(t, os.Remove(filepath.Join(s.Home, "ledger.jsonl")))
		store, err := postgres.Open(t.Context(), url)
		OK(t, err)
		OK(t, errors.Join(store.Sessions().End(t.Context(), sessions.ID{}), store.Close()))

		t.Setenv("TOOLGRADE_LEDGER", url)
		has(t, output(t, command(s, "ledger", "verify")), want.entries)
		has(t, output(t, command(s, "call", want.tool, "--read-only")), want.text)
		// A released host refuses any later version, and may still be in the fleet.
		pgtest.Exec(t, url, "ALTER TABLE toolgrade.meta ADD CHECK (version = 1)")
	}
}

func TestOpenSSHVerifiesAnEntry(t *testing.T) {
	s := stored(t, "state-v1")
	first, _, _ := strings.Cut(s.Read("../state/ledger.jsonl"), "\n")
	armoured := "-----BEGIN SSH SIGNATURE-----\n" + strings.Trim(member(first, "signature"), `"`) + "\n-----END SSH SIGNATURE-----\n"
	OK(t, os.WriteFile(s.Path("signature"), []byte(armoured), 0o600))
	cmd := exec.Command(Program(t, "ssh-keygen"), "-Y", "check-novalidate", "-n", "toolgrade-ledger", "-s", s.Path("signature"))
	cmd.Stdin = strings.NewReader(member(first, "entry"))
	has(t, output(t, cmd), strings.Trim(member(first, "entry", "signer"), `"`))
}
