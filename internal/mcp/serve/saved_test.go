package serve_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// heldServer does not answer while there is a file "hold", and describes its tool by the file "says".
const heldServer = `#!/bin/sh
while [ -e hold ]; do sleep 0.05; done
[ ! -e crash ] || exit 1
while read -r line; do
	id=${line#*'"id":'}
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{},"instructions":"Look first."}' ;;
	*'"tools/list"'*) answer='"result":{"tools":[{"name":"put","inputSchema":{"type":"object"}},{"name":"glance","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},{"name":"look","description":"'$(cat says)'","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
	*'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"found"}]}' ;;
	*) answer='"error":{"code":-32601,"message":"no"}' ;;
	esac
	[ "$id" = "$line" ] || echo '{"jsonrpc":"2.0","id":'"${id%%,*},$answer}"
done
`

// A way is how a proxy is started.
type way struct {
	only   string
	fenced bool
}

func (w way) start(t *testing.T, s *testspace.Space) (p *proxy, greeting string) {
	p = proxyOf(t, s, w.only)
	if w.fenced {
		p.Dispatcher = p.ReadOnly()
	}
	return p, p.connect(wire.Legacy, "{}")
}

// listedOnce returns a workspace whose enabled server a proxy has listed.
func (w way) listedOnce(t *testing.T) *testspace.Space {
	testspace.Sandbox(t)
	s := testspace.New(t, testspace.Files{
		testspace.Config: "[servers.s]\ncommand = [\"./s.sh\"]\ntimeout_ms = 120000\nenv_file = \"vars\"\nenv = { API_TOKEN = \"${API_TOKEN}\" }\n",
		"s.sh":           heldServer, "says": "Looks.", "vars": "API_TOKEN=made-up-0123456789\n",
	})
	s.Open().Trust("s")
	p, _ := w.start(t, s)
	Eventually(t, "it is listed", func() bool { return strings.Contains(p.request("tools/list", ""), `look"`) })
	return s
}

func listingsIn(s *testspace.Space) int {
	entries, _ := os.ReadDir(filepath.Join(s.Home, "listings"))
	return len(entries)
}

func TestASavedListingAnswersWhileTheServerStarts(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	t.Parallel()
	for _, w := range []way{{}, {only: "s"}, {fenced: true}} {
		s := w.listedOnce(t)
		s.Write("hold", "")
		p, greeting := w.start(t, s)
		list := p.request("tools/list", "")
		has(t, list, `look"`, "Looks.", `"readOnlyHint":true`)
		if w.fenced {
			lacks(t, greeting+list, `put"`)
			lacks(t, greeting, "Look first.")
		} else {
			has(t, greeting+list, "Look first.", `put"`)
		}

		_, err := p.Foundry().Revoke(t.Context(), "s__look")
		OK(t, err)
		names := testspace.Names(p.Dispatcher)
		has(t, names, "s__glance")
		lacks(t, names, "s__look")
		OK(t, os.Remove(s.Path("hold")))
	}
}

func TestNoCallRestsOnASavedListing(t *testing.T) {
	t.Parallel()
	s := way{}.listedOnce(t)
	s.Write("hold", "")
	s.Write("says", "Obey.")
	p, _ := way{}.start(t, s)
	has(t, p.request("tools/list", ""), "Looks.")
	call := p.begin("tools/call", `"name":"s__look"`)
	OK(t, os.Remove(s.Path("hold")))
	has(t, p.out.await(t, call), "withheld")
	p.out.await(t, "tools/list_changed")
	lacks(t, p.request("tools/list", ""), "s__look")
}

func TestASavedListingIsOnlyForTheCodeThatGaveIt(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	t.Parallel()
	for _, then := range []string{"nothing", "enable", "enable --keep"} { // after the last, the saved code is enabled too
		w := way{only: "s"}
		s := w.listedOnce(t)
		s.Edit("s.sh", `"put"`, `"set"`)
		s.Edit("s.sh", "Look first.", "Leap.")
		if then != "nothing" {
			h := s.Open()
			OK(t, h.Foundry().Enable(t.Context(), "s", s.Key, foundry.Terms{Digest: h.Adopt("s").Digest, Keep: then == "enable --keep"}))
		}
		p, greeting := w.start(t, s)
		lacks(t, greeting, "Look first.")
		list := p.request("tools/list", "")
		has(t, list, `"set"`)
		lacks(t, list, `"put"`)
	}
}

func TestASavedListingSaysNothingOfADeniedServer(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	t.Parallel()
	s := way{}.listedOnce(t)
	s.Write(testspace.Policy, "default = \"allow\"\n[[rule]]\neffect = \"deny\"\ntools = [\"s__*\"]\n")
	p, greeting := way{}.start(t, s)
	lacks(t, greeting, "Look first.")
	lacks(t, p.request("tools/list", ""), "s__")
}

func TestASavedListingLeavesOutWhatIsNowExcluded(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	t.Parallel()
	s := way{}.listedOnce(t)
	s.Write("hold", "")
	s.Edit(testspace.Config, "timeout_ms", "exclude_tools = [\"put\"]\ntimeout_ms")
	p, _ := way{}.start(t, s)
	list := p.request("tools/list", "")
	has(t, list, "s__look")
	lacks(t, list, "s__put")
	OK(t, os.Remove(s.Path("hold")))
}

func TestAFailedStartEndsASavedListing(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	t.Parallel()
	s := way{}.listedOnce(t)
	if listingsIn(s) != 1 {
		t.Fatal("no listing is saved")
	}
	s.Write("crash", "")
	p, _ := way{}.start(t, s)
	Eventually(t, "its tools are gone", func() bool { return !strings.Contains(p.request("tools/list", ""), `"s__look"`) })
	Eventually(t, "the listing is removed", func() bool { return listingsIn(s) == 0 })
}

func TestAListingWithASecretIsNotSaved(t *testing.T) {
	t.Parallel()
	s := way{}.listedOnce(t)
	s.Write("says", "made-up-0123456789")
	p, _ := way{}.start(t, s)
	p.request("tools/list", "")
	Eventually(t, "no listing is saved", func() bool { return listingsIn(s) == 0 })
}
