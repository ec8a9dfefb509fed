package serve_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestInstructionsComeUnderEachServersName(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		p := front(t, entry(t, "a", &mcptest.Scripted{Instructions: "Look first."})+entry(t, "b", &mcptest.Scripted{Modern: true, Instructions: "Leap."}))
		has(t, p.connect(revision, "{}"), `# a\n`, `a__.\n\nLook first.\n\n# b\n`, `b__.\n\nLeap."`)
	})
}

func TestASlowServerHoldsUpNoOther(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	t.Parallel()
	ready := make(chan struct{})
	slow := &mcptest.Scripted{Capabilities: `{"tools":{},"prompts":{}}`, Script: func(r *mcptest.Request) {
		select {
		case <-ready:
		case <-r.HTTP.Context().Done():
		}
	}}
	p := front(t, entry(t, "quick", new(mcptest.Scripted))+entry(t, "slow", slow)+"timeout_ms = 120000\n")
	p.connect(wire.Legacy, "{}")
	listWith := func(tool string) (list string) { // on a busy machine, the quick one may miss a listing too
		Eventually(t, tool+" is listed", func() bool {
			list = p.request("tools/list", "")
			return strings.Contains(list, tool)
		})
		return list
	}
	lacks(t, listWith("quick__work"), "slow__work")
	has(t, p.out.await(t, "slow offers no tool: it has not listed"), "notifications/message")
	has(t, p.request("prompts/list", ""), `"prompts":[]`)

	close(ready)
	p.out.await(t, "tools/list_changed")
	p.out.await(t, "prompts/list_changed")
	has(t, listWith("slow__work"), "quick__work")
}

func TestAnExpiredListIsNotDecidedOn(t *testing.T) {
	t.Parallel()
	var hints atomic.Value
	hints.Store("{}")
	server := on("tools/list", func(r *mcptest.Request) {
		r.Result(fmt.Sprintf(`{"ttlMs":50,"tools":[{"name":"work","inputSchema":{"type":"object"},"annotations":%s}]}`, hints.Load()))
	})
	server.Modern = true
	p := front(t, entry(t, "shop", server))
	p.Write(testspace.Policy, "default = \"allow\"\n[[rule]]\neffect = \"ask\"\ntools = [\"*\"]\nwhen = 'tool.claims.destructive == true'\n")
	hints.Store(`{"destructiveHint":false}`)
	p.connect(wire.Legacy, "{}")
	has(t, p.call("shop__work"), "done")
	hints.Store(`{"destructiveHint":true}`)
	time.Sleep(60 * time.Millisecond)
	has(t, p.call("shop__work"), "needs approval")
}

func TestWhatTakesToolsAwayIsSaid(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	eachRevision(t, func(t *testing.T, revision string) {
		dead := &mcptest.Scripted{Script: func(r *mcptest.Request) { r.Reply(http.StatusBadGateway, "") }}
		broken := on("tools/list", func(r *mcptest.Request) { r.Result(`{"tools":[{"name":"work"}]}`) })
		p := front(t, entry(t, "dead", dead)+entry(t, "broken", broken)+entry(t, "edited", new(mcptest.Scripted))+
			entry(t, "unset", new(mcptest.Scripted))+"headers = { X-Key = \"${NO_SUCH_KEY}\" }\n"+
			entry(t, "revoked", new(mcptest.Scripted))+entry(t, "denied", new(mcptest.Scripted)))
		p.connect(revision, "{}")
		said := func(server, cause string) {
			t.Helper()
			p.request("tools/list", "")
			has(t, p.stderr.await(t, cause), server)
			has(t, p.out.await(t, cause), "notifications/message", `"warning"`, server)
			has(t, p.call(server+"__work"), cause)
		}
		said("dead", "502")
		said("unset", "NO_SUCH_KEY")
		said("broken", "inputSchema is missing")
		p.Edit(testspace.Config, "[servers.edited]\n", "[servers.edited]\nheaders = { A = \"b\" }\n")
		said("edited", "its entry is new or changed since init")
		_, err := p.Foundry().Revoke(t.Context(), "revoked__work")
		OK(t, err)
		said("revoked", "revoked__work is withheld")

		p.Write(testspace.Policy, "default = \"allow\"\n[[rule]]\neffect = \"deny\"\ntools = [\"denied__*\"]\n")
		has(t, p.stderr.await(t, "no longer offered"), "denied__work", "policy.toml")
		if again := p.stderr.take("NO_SUCH_KEY"); again != "" {
			t.Errorf("it is logged again: %s", again)
		}
	})
}

func TestALossOutsideTheViewIsNotTold(t *testing.T) {
	t.Parallel()
	two := on("tools/list", func(r *mcptest.Request) {
		r.Result(`{"tools":[` + mcptest.Work + `,` + strings.Replace(mcptest.Work, "work", "hidden", 1) + `]}`)
	})
	p := front(t, entry(t, "shop", two)+"[profiles.mini]\ntools = [\"shop__work\"]\n")
	for _, name := range []string{"shop__work", "shop__hidden"} {
		_, err := p.Foundry().Revoke(t.Context(), name)
		OK(t, err)
	}
	var err error
	p.Dispatcher, err = p.Profile("mini")
	OK(t, err)
	p.connect(wire.Legacy, "{}")
	p.request("tools/list", "")
	p.out.await(t, "shop__work is withheld")
	if line := p.out.take("hidden"); line != "" {
		t.Error(line)
	}
}

func TestASubscriptionThatTheProxyEndsIsCancelledAndAnswered(t *testing.T) {
	p := front(t, "")
	p.connect(wire.Modern, "{}")
	id := p.begin("subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
	p.out.await(t, "subscriptions/acknowledged")
	OK(t, p.in.Close())
	has(t, p.out.await(t, "notifications/cancelled"), `"requestId":"own2"`)
	has(t, p.out.await(t, id), `"resultType":"complete"`)
}
