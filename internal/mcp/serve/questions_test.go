package serve_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const (
	forms = `{"elicitation":{}}`
	urls  = `{"elicitation":{"form":{},"url":{}}}`
	form  = `{"message":"Sure?","requestedSchema":{"type":"object","properties":{}}}`
	visit = `"mode":"url","message":"Connect.","url":"https://shop.test/connect"`
)

// asking returns a server whose tool asks one question, and then says the answer.
func asking(modern bool, params string) *mcptest.Scripted {
	server := on("tools/call", func(r *mcptest.Request) {
		switch {
		case !modern:
			r.Say(r.Ask("elicitation/create", params))
		case r.Param("inputResponses") == "":
			r.Result(`{"resultType":"input_required","inputRequests":{"q":{"method":"elicitation/create","params":` + params + `}}}`)
		default:
			r.Say(r.Param("inputResponses", "q"))
		}
	})
	server.Modern = modern
	return server
}

func TestAPersonsTimeAndProgressDoNotCount(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	eachRevision(t, func(t *testing.T, revision string) {
		const timeout, longer = "timeout_ms = 2000\n", 2500 * time.Millisecond
		busy := on("tools/call", func(r *mcptest.Request) {
			for i := range 25 {
				r.Send(fmt.Sprintf(`"method":"notifications/progress","params":{"progressToken":%s,"progress":%d}`, r.Param("_meta", "progressToken"), i))
				time.Sleep(longer / 25)
			}
			r.Say("done")
		})
		p := front(t, entry(t, "asks", asking(revision == wire.Legacy, form))+timeout+entry(t, "busy", busy)+timeout+
			entry(t, "mute", on("tools/call", (*mcptest.Request).Hold))+"timeout_ms = 100\n")
		p.connect(revision, forms)
		question, response := p.converse("asks__work", func() string {
			time.Sleep(longer)
			return accept()
		})
		has(t, question, "The server asks asks: Sure?")
		has(t, response, "accept")
		has(t, p.call("busy__work"), "done")
		has(t, p.call("mute__work"), "timed out", "timeout_ms")
	})
}

func TestAVisitIsAskedForInTheClientsRevision(t *testing.T) {
	t.Parallel()
	p := front(t, entry(t, "shop", asking(true, "{"+visit+"}")))
	p.connect(wire.Legacy, urls)
	question, response := p.converse("shop__work", accept)
	has(t, question, `"elicitationId":"`)
	has(t, response, "accept")

	refuses := on("tools/call", func(r *mcptest.Request) {
		if r.Count != 2 {
			r.Fail(200, `{"code":-32042,"message":"connect first","data":{"elicitations":[{"elicitationId":"7",`+visit+`}]}}`)
		}
	})
	p = front(t, entry(t, "asks", asking(false, `{"elicitationId":"7",`+visit+"}"))+entry(t, "refuses", refuses))
	p.connect(wire.Modern, urls)
	for name, want := range map[string]string{"asks__work": "accept", "refuses__work": "done"} {
		question, response = p.converse(name, accept)
		has(t, question, "shop.test/connect")
		lacks(t, question, "elicitationId")
		has(t, response, want)
	}
	_, response = p.converse("refuses__work", func() string { return `{"action":"decline"}` })
	has(t, response, "connect first", "did not open")
	p.capabilities = forms
	has(t, p.call("refuses__work"), "-32021", `"requiredCapabilities":{"elicitation":{"url":{}}}`)
}

func TestOnlyTheVisitorHearsThatAVisitIsOver(t *testing.T) {
	t.Parallel()
	p := front(t, entry(t, "shop", on("tools/call", func(r *mcptest.Request) {
		r.Ask("elicitation/create", `{"elicitationId":"mine",`+visit+"}")
		for _, id := range []string{"theirs", "mine"} {
			r.Send(`"method":"notifications/elicitation/complete","params":{"elicitationId":"` + id + `"}`)
		}
		r.Say("done")
	})))
	p.connect(wire.Legacy, urls)
	p.converse("shop__work", accept)
	has(t, p.out.await(t, "elicitation/complete"), "mine")
}

func TestRootsAskedAtTheStartReachAModernClient(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	t.Parallel()
	for name, blocks := range map[string]bool{"while it goes on": false, "before it lists anything": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var roots atomic.Value
			answered, changed := make(chan struct{}), make(chan struct{})
			server := &mcptest.Scripted{Script: func(r *mcptest.Request) {
				switch r.Method {
				case "GET":
					roots.Store(r.Ask("roots/list", "{}"))
					close(answered)
					select {
					case <-changed:
						roots.Store(r.Ask("roots/list", "{}"))
					case <-r.HTTP.Context().Done():
					}
					r.Hold()
				case "notifications/roots/list_changed":
					close(changed)
				case "tools/list":
					if blocks {
						<-answered
					}
				case "tools/call":
					Eventually(t, "it has roots", func() bool { return strings.Contains(fmt.Sprint(roots.Load()), "file:") })
					r.Say(roots.Load().(string))
				}
			}}
			p := front(t, entry(t, "files", server))
			p.connect(wire.Modern, `{"roots":{}}`)
			question, response := p.converse("files__work", func() string { return `{"roots":[{"uri":"file:///work"}]}` })
			has(t, question, "roots/list")
			has(t, response, "file:///work")
		})
	}
}

func TestWhatIsNotServedIsNotDeclared(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		server := on("tools/call", func(r *mcptest.Request) { r.Say(r.Param("_meta", wire.MetaCapabilities)) })
		server.Modern = true
		p := front(t, entry(t, "shop", server))
		p.connect(revision, `{"sampling":{},"tasks":{"list":{}},"extensions":{"io.modelcontextprotocol/tasks":{},"io.modelcontextprotocol/ui":{}}}`)
		declared := p.call("shop__work")
		has(t, declared, "sampling", "modelcontextprotocol/ui")
		lacks(t, declared, "tasks")
	})
}

func TestAnAnswerMayLastForTheSession(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		p := front(t, entry(t, "shop", new(mcptest.Scripted)))
		p.Write(testspace.Policy, "default = \"ask\"\n")
		p.connect(revision, forms)
		for _, ticked := range []string{"false", "true"} {
			question, response := p.converse("shop__work", func() string { return `{"action":"accept","content":{"session":` + ticked + `}}` })
			has(t, question, "rest of this session")
			has(t, response, "done")
		}
		has(t, p.call("shop__work"), "done")
	})
}

func TestCancellingACallThatAwaitsAnAnswerFreesTheBarrier(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		p := front(t, entry(t, "asks", asking(true, form))+entry(t, "shop", new(mcptest.Scripted)))
		p.connect(revision, forms)
		id := p.begin("tools/call", `"name":"asks__work"`)
		p.out.await(t, "Sure?")
		p.send(`"method":"notifications/cancelled","params":{"requestId":` + strings.TrimPrefix(id, `"id":`) + `}`)
		has(t, p.call("shop__work"), "done")
	})
}

func TestCancellingAnotherRequestLeavesAQuestionOpen(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		p := front(t, entry(t, "asks", asking(true, form)))
		p.connect(revision, forms)
		_, response := p.converse("asks__work", func() string {
			p.send(`"method":"notifications/cancelled","params":{"requestId":"own1"}`)
			return accept()
		})
		has(t, response, "accept")
	})
}

func TestTheShellsQuestionSaysWhatItWantedAndWhatAYesAllows(t *testing.T) {
	testspace.Sandbox(t)
	p := front(t, "[shell]\nwrites = [\"out\"]\n")
	p.Write(testspace.Policy, "default = \"ask\"\n")
	p.connect(wire.Legacy, forms)
	p.begin("tools/call", `"name":"shell","arguments":{"command":"mkdir out"}`)
	has(t, p.out.await(t, `/create"`), "it wanted to write out", "read and change anything in out")
}
