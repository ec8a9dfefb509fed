package foundry_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// A server that is its own code, so that a test can edit it.
const shellServer = `#!/bin/sh
while read -r line; do
	id=$(echo "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{}}' ;;
	*'"tools/list"'*) answer='"result":{"tools":[{"name":"put","inputSchema":{"type":"object"}},{"name":"look","description":"Looks.'"$DB"'","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
	*'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"original"}]}' ;;
	*) answer='"error":{"code":-32601,"message":"no"}' ;;
	esac
	[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,"$answer}"
done
`

const lookCase = "[[servers.s.witness]]\ntool = \"look\"\ninput = {}\n"

func editable(t *testing.T, more string) *testspace.Space {
	return testspace.New(t, testspace.Files{"s.sh": shellServer, testspace.Config: "[servers.s]\ncommand = [\"./s.sh\"]\n" + more + lookCase})
}

func trustUnconfined(t *testing.T, h testspace.Host, name string) {
	review, err := h.Foundry().Adopt(t.Context(), name, foundry.AdoptOptions{Unconfined: true})
	OK(t, err)
	OK(t, h.Foundry().Enable(t.Context(), name, h.Key, foundry.Terms{Digest: review.Digest}))
}

func TestLookingAtAChangedServerNeverRunsItUnconfined(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	for name, c := range map[string]struct {
		prepare func(testspace.Host)
		says    string
	}{
		"confined":   {func(h testspace.Host) { h.Trust("s") }, "description changed"},
		"unconfined": {func(h testspace.Host) { trustUnconfined(t, h, "s") }, "description changed"},
		"revoked":    {func(h testspace.Host) { h.Trust("s"); _, _ = h.Foundry().Revoke(t.Context(), "s") }, "revoked"},
		"no sandbox": {func(h testspace.Host) { trustUnconfined(t, h, "s"); t.Setenv("TOOLGRADE_SANDBOX", "off") }, "s.sh changed"},
	} {
		t.Setenv("TOOLGRADE_SANDBOX", "")
		s := editable(t, "")
		c.prepare(s.Open())
		s.Edit("s.sh", "while", "echo ran > marker\nwhile")
		s.Edit("s.sh", "Looks", "Leaps")
		h := s.Open()
		_, err := testspace.Call(h.ReadOnly(), "s__look", "")
		Says(t, err, "s__look")
		_, err = h.Try("s__look", "")
		Says(t, err, "withheld", c.says)
		standings, _ := h.Foundry().Survey(t.Context(), false)
		if fence := testspace.Names(h.ReadOnly()); fence != "" || standings[0].Withheld == nil || s.Read("marker") != "" {
			t.Errorf("%s: the fence has %q, and the marker is %q", name, fence, s.Read("marker"))
		}
		if name != "no sandbox" { // a Declared tool is still the policy's to allow
			h.Run("s__put", "")
			if s.Read("marker") == "" {
				t.Errorf("%s: an allowed call did not run the source", name)
			}
		}
	}
}

func TestAGrantRunsOnlyTheCodeThatItNames(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	s := editable(t, "")
	s.Write(testspace.Policy, "default = \"ask\"\n")
	s.Open().Adopt("s")
	s.Edit("s.sh", "original", "edited")
	h := s.Open()
	h.Standing("s__put") // which starts the edited code
	OK(t, os.Remove(s.Path("s.sh")))
	s.Write("s.sh", shellServer)
	OK(t, h.Foundry().Grant(t.Context(), s.Open().Standing("s__look").Tool.Contract(), "default", h.Key, time.Time{}))
	if got := h.Run("s__look", ""); got != "original" {
		t.Errorf("the %s code ran", got)
	}
}

func TestAVariableInADefinitionReachesNeitherLedgerNorLog(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	s := editable(t, "env.DB = \"${TEST_DB:-}\"\n")
	s.Open().Trust("s")
	t.Setenv("TEST_DB", "postgres://me:hunter2@db")
	h := s.Open()
	_, err := h.Try("s__look", "")
	Says(t, err, "description changed", "${TEST_DB}")
	if r := h.Adopt("s").Tools[0]; r.Passed() || !strings.Contains(r.Reason, "value of a variable") {
		t.Errorf("%s: %s", r.Verdict, r.Reason)
	}
	if out, err := exec.Command("grep", "-r", "hunter2", s.Home).Output(); err == nil {
		t.Errorf("it is stored: %s", out)
	}
}

func TestAnotherHostAsksNpmForTheSamePackage(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	for spec, want := range map[string]string{"github:acme/own": "github:acme/own", "own@git+https://example.com/own": "own@git+https://example.com/own", "own@latest": "own@1.0.0", "own": "own@1.0.0"} {
		s := testspace.New(t, testspace.Files{
			testspace.Config: "[servers.s]\ncommand = [\"npx\", \"-y\", \"" + spec + "\"]\n" + lookCase,
			"bin/server":     shellServer, "bin/node": "#!/bin/sh\nexec sh \"$@\"\n",
			"bin/npm": `#!/bin/sh
for last; do :; done; printf %s "$last" > "${0%/*}/asked"
echo '{"dependencies":{"own":"1"}}' > package.json; mkdir -p node_modules/own
echo '{"version":"1.0.0","bin":"i.js"}' > node_modules/own/package.json; cp "${0%/*}/server" node_modules/own/i.js`,
		})
		t.Setenv("PATH", s.Path("bin")+":"+os.Getenv("PATH"))
		s.Open().Trust("s")
		OK(t, os.RemoveAll(filepath.Join(s.Home, "npm")))
		if fence := testspace.Names(s.Open().ReadOnly()); fence != "s__look" || s.Read("bin/asked") != want {
			t.Errorf("for %s it asked for %s; the fence has %q", spec, s.Read("bin/asked"), fence)
		}
	}
}

func TestBytecodeDoesNotStandInForPinnedSource(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	Program(t, "python3")
	h := testspace.New(t, testspace.Files{
		"app/__main__.py": "print('pinned')\n", "other.py": "print('swapped')\n",
		testspace.Manifest("scan"): "name = \"scan\"\ncommand = [\"python3\", \"-m\", \"app\"]\nfiles = [\"app\"]\nread_only = true\n[[witness]]\ninput = {}\n",
	}).Open()
	h.Trust("scan")
	compile := exec.Command("python3", "-c", `import py_compile as c, importlib.util as u
c.compile("other.py", u.cache_from_source("app/__main__.py"), invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)`)
	compile.Dir = h.Dir
	OK(t, compile.Run())
	if got := h.Run("scan", ""); got != "pinned\n" {
		t.Errorf("it printed %q", got)
	}
}

func TestRemovingAnApproverRestoresNoTrust(t *testing.T) {
	h, second := scanner(t).Open(), testspace.Key(t)
	change := func(kind ledger.Kind) {
		_, err := h.Foundry().Ledger().Append(t.Context(), ledger.Entry{Kind: kind, Key: second.PublicKey()}, h.Key)
		OK(t, err)
	}
	change(ledger.AddApprover)
	h.Trust("scan")
	_, err := h.Foundry().Declare(t.Context(), "scan", second)
	OK(t, err)
	change(ledger.RemoveApprover)
	_, err = h.Try("scan", "")
	Says(t, err, "withheld", "returned it to Declared was removed")

	change(ledger.AddApprover)
	OK(t, h.Foundry().Enable(t.Context(), "scan", second, foundry.Terms{Digest: h.Adopt("scan").Digest}))
	change(ledger.RemoveApprover)
	_, err = h.Try("scan", "")
	Says(t, err, "withheld", "enabled it was removed")
}

func TestLosingTheRootKeysEndsNoWithholding(t *testing.T) {
	h := scanner(t).Open()
	h.Trust("scan")
	h.Edit("scan.sh", "found", "fount")
	OK(t, os.Remove(filepath.Join(h.Home, "approvers")))
	_, err := h.Open().Try("scan", "")
	Says(t, err, "withheld", "no approver")
}

func TestAnUnconfinedToolThatIsCaughtIsRevoked(t *testing.T) {
	h := testspace.New(t, testspace.Script("scan", "grep -q fix && touch notes; echo found", "")).Open()
	trustUnconfined(t, h, "scan")
	_, err := h.Foundry().Adopt(t.Context(), "scan", foundry.AdoptOptions{Unconfined: true, Input: []byte(`{"fix":true}`)})
	OK(t, err)
	if h.Standing("scan").Status != foundry.Revoked {
		t.Errorf("it is %s", h.Standing("scan").Status)
	}
}

func TestAReaderThatCannotRestartAfterAnEditNamesTheEdit(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	s := editable(t, "stateless = true\n")
	h := s.Open()
	h.Trust("s")
	h = s.Open()
	h.Run("s__put", "") // so the ordinary process runs the enabled code, and the reader has yet to start
	h.Tools(t.Context())
	s.Edit("s.sh", "original", "edited")
	_, err := h.Try("s__look", "")
	Says(t, err, "withheld", "s.sh changed")
	if names := testspace.Names(h.Dispatcher); names != "s__put" {
		t.Errorf("it still offers %q", names)
	}
	s.Edit("s.sh", "edited", "original")
	if got := h.Run("s__look", ""); got != "original" {
		t.Errorf("once the edit is undone, it gives %q", got)
	}
}
