package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func filesUser(t *testing.T, more string) *user {
	u := shopUser(t, map[string]string{".toolgrade/config.toml": "project = \"p\"\n[servers.files]\ncommand = [\"./shop.sh\", \"files\"]\n" + more})
	u.Toolgrade("init")
	return u
}

func TestRevokingAServerSaysWhatStaysCallable(t *testing.T) {
	t.Parallel()
	const remedy = `to stop those too, deny "files__*" with a rule in .toolgrade/policy.toml, or remove the server from .toolgrade/config.toml` + "\n"
	for _, c := range []struct {
		what, more, name string
		broken           bool
		want             string
	}{
		{"a server", "", "files", false, "these stay callable, as Declared: files__put, files__note, files__wipe\n" + remedy},
		{"one that does not start", "", "files", true, "any other tool of files stays callable, as Declared\n" + remedy},
		{"one with no other tool", `include_tools = ["read"]`, "files", false, ""},
		{"a tool", "", "files__read", false, ""},
	} {
		u := filesUser(t, c.more)
		u.Toolgrade("enable", "files", "--digest", strings.Trim(member(u.Toolgrade("adopt", "files", "--json"), "digest"), `"`))
		if c.broken {
			u.Write("shop.sh", "#!/bin/sh\nexit 1\n")
		}
		if diff := cmp.Diff("revoked files__read\n"+c.want, u.Toolgrade("revoke", c.name)); diff != "" {
			t.Errorf("revoking %s: %s", c.what, diff)
		}
	}
}

func TestWhatPinPrints(t *testing.T) {
	t.Parallel()
	type tool struct{ Name, Description string }
	type pinJSON struct {
		Name, Digest string
		Signed       bool
		Changes      []string
		Tools        []tool
	}
	u := filesUser(t, `include_tools = ["put", "read"]`)
	u.Edit("shop.sh", `"name":"put",`, `"name":"put","description":"Stores it.\nAnd \u001b[2Jmore",`)
	u.Toolgrade("init") // code that no one has been shown is listed only confined, and so can't be pinned
	pin := func(flags ...string) (got pinJSON) {
		OK(t, json.Unmarshal([]byte(u.Toolgrade(append([]string{"pin", "files", "--json"}, flags...)...)), &got))
		return got
	}
	ledger := u.Toolgrade("ledger", "log")
	plan := pin()
	want := pinJSON{Name: "files", Digest: plan.Digest, Changes: []string{}, Tools: []tool{{"files__put", "Stores it.\nAnd \x1b[2Jmore"}, {"files__read", ""}}}
	if diff := cmp.Diff(want, plan); diff != "" {
		t.Error(diff)
	}
	for digest, says := range map[string]string{"": "--digest " + plan.Digest, "sha256:0": "not what was reviewed"} {
		out, err := u.Command("toolgrade", "pin", "files", "--digest", digest).CombinedOutput()
		has(t, string(out), says)
		if err == nil || u.Toolgrade("ledger", "log") != ledger {
			t.Fatalf("with the digest %q it signed: %s", digest, out)
		}
	}
	has(t, u.Toolgrade("pin", "files", "--digest", plan.Digest),
		"Definitions of files\n", "what the tools do: they stay Declared",
		"\nfiles__put\n  description  Stores it.\n               And \\x1b[2Jmore\n", "files__read\n  claims       read_only true,", `"required":["path"]`,
		"\ndigest "+plan.Digest+"\npinned files__put\npinned files__read\n")

	u.Edit("shop.sh", "Stores it.", "Sends it.")
	u.Toolgrade("init")
	changed := pin()
	has(t, strings.Join(changed.Changes, "\n"), "files__put")
	signed := pin("--digest", changed.Digest)
	if changed.Digest == plan.Digest || changed.Signed || !signed.Signed || signed.Digest != changed.Digest {
		t.Errorf("after a change it printed %+v, and then %+v", changed, signed)
	}
}
