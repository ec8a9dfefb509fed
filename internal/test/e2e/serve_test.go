package e2e_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// served is a workspace with the script scan and the servers rough and sdk.
func served(t *testing.T) *testspace.Space {
	files := testspace.Script("scan", "echo found", "idempotent = true")
	files[testspace.Config] = mcptest.Entry("rough", "banner", "stubborn") + mcptest.Entry("sdk", "sdk") + "[profiles.mini]\ntools = [\"scan\", \"rough__pi*\"]\n"
	return testspace.New(t, files)
}

func eachRevision(t *testing.T, test func(t *testing.T, revision string)) {
	for _, revision := range []string{older, modern} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			test(t, revision)
		})
	}
}

func TestAClientSeesAClaimBecomeAFact(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		s := served(t)
		w, h := dial(t, command(s, "serve", "--profile", "mini"), revision), s.Open()
		if revision == modern {
			w.begin("subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
			w.await("acknowledged")
		}
		claimed := w.tools()["scan"]
		if strings.Contains(member(claimed, "annotations"), "true") {
			t.Errorf("a claim is advertised: %s", claimed)
		}
		has(t, member(claimed, "_meta"), "declared", `"read_only":true`)

		h.Trust("scan")
		w.await("tools/list_changed")
		has(t, member(w.tools()["scan"], "annotations"), `"readOnlyHint":true`, `"idempotentHint":true`)

		_, err := h.Foundry().Revoke(t.Context(), "scan")
		OK(t, err)
		w.await("tools/list_changed")
		if got := w.tools()["scan"]; got != "" {
			t.Errorf("a revoked tool is advertised: %s", got)
		}
		has(t, w.call("scan", "{}"), `"isError":true`, "revoked")
	})
}

func TestViewsOfOneList(t *testing.T) {
	s := served(t)
	s.Open().Trust("scan")
	all := dial(t, command(s, "serve"), older).tools()
	for flags, want := range map[string]string{"--profile mini": "rough__pid scan", "--read-only": "scan", "--server sdk": "greet grow quiz"} {
		w := dial(t, command(s, append([]string{"serve"}, strings.Fields(flags)...)...), older)
		refusal := w.call("rough__put", `{"path":"out"}`) // before any listing
		if !strings.Contains(refusal, `"isError":true`) || strings.Contains(s.Read("server.log"), "call") {
			t.Errorf("%s: %s", flags, refusal)
		}
		tools := w.tools()
		if got := strings.Join(slices.Sorted(maps.Keys(tools)), " "); got != want || tools["scan"] != "" && tools["scan"] != all["scan"] {
			t.Errorf("%s lists %q, with %s", flags, got, tools["scan"])
		}
	}
}

func TestCancellationAndProgressKeepTheirIDs(t *testing.T) {
	testspace.Sandbox(t)
	s := served(t)
	s.Open().Trust("rough__wait")
	w := dial(t, command(s, "serve", "--server", "rough"), older)
	w.send(`"id":7,"method":"tools/call","params":{"name":"wait","arguments":{"ms":60000},"_meta":{"progressToken":0}}`)
	w.send(`"id":"7","method":"tools/call","params":{"name":"wait","arguments":{"ms":300},"_meta":{"progressToken":"0"}}`)
	w.await(`"progressToken":0`)
	w.await(`"progressToken":"0"`)
	w.send(`"method":"notifications/cancelled","params":{"requestId":7}`)
	has(t, w.await(`"id":"7"`), "this is wait")
	has(t, w.call("pid", "{}"), `"isError":false`) // which waits for the barrier
	if len(w.skipped) > 0 {
		t.Errorf("it also sent %q", w.skipped)
	}
}

func TestBadMessagesEndNothing(t *testing.T) {
	w := dial(t, command(served(t), "serve"), older)
	w.send(`"id":`)
	w.await("-32700")
	w.send(`"id":1,"method":"ping","params":{"pad":"` + strings.Repeat("x", 33<<20) + `"}`)
	w.await("32 MiB")
	has(t, w.request("no/such", ""), "-32601")
	has(t, w.call("nope", "{}"), "-32602")
	has(t, w.call("scan", `{"dir":"a","dir":"b"}`), "rror")
	has(t, w.call("scan", "{}"), "found")
}

func TestNoServerOutlivesTheCommand(t *testing.T) {
	for _, killed := range []bool{false, true} {
		w := dial(t, command(served(t), "serve"), older)
		pid := strings.Trim(member(strings.Trim(member(w.call("rough__pid", "{}"), "result", "content"), "[]"), "text"), `"`)
		if !Alive(pid) {
			t.Fatalf("there is no process %q", pid)
		}
		if killed {
			OK(t, w.cmd.Process.Kill())
		} else {
			w.in.Close()
			OK(t, w.cmd.Wait())
		}
		Eventually(t, "the server is gone", func() bool { return !Alive(pid) })
	}
}

func TestTheOfficialGoClient(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		s := served(t)
		s.Write(testspace.Policy, "default = \"allow\"\n[[rule]]\neffect = \"ask\"\ntools = [\"scan\"]\n")
		url := serveHTTP(t, s)
		connect := func(transport mcp.Transport, options *mcp.ClientOptions) (*mcp.ClientSession, func(string) string) {
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
			OK(t, err)
			t.Cleanup(func() { session.Close() })
			return session, func(name string) string {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name})
				OK(t, err)
				return result.Content[0].(*mcp.TextContent).Text
			}
		}
		for _, transport := range []mcp.Transport{&mcp.CommandTransport{Command: command(s, "serve")}, &mcp.StreamableClientTransport{Endpoint: url}} {
			action := "accept"
			session, call := connect(transport, &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: action, Content: map[string]any{"name": "a test"}}, nil
			}})
			prompt, err := session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "sdk__hello"})
			OK(t, err)
			resource, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "test://motto"})
			OK(t, err)
			got := []string{session.InitializeResult().ProtocolVersion, call("scan"), call("sdk__quiz"), prompt.Messages[0].Content.(*mcp.TextContent).Text, resource.Contents[0].Text}
			if diff := cmp.Diff([]string{revision, "found\n", "you are a test", "Say hello.", "Look, then leap."}, got); diff != "" {
				t.Error(diff)
			}
			action = "decline"
			has(t, call("scan"), "said no")
		}
		_, call := connect(&mcp.StreamableClientTransport{Endpoint: url}, nil)
		has(t, call("scan"), "an approver can allow it from now on with a grant")
	})
}

func TestAnAnswerCountsForOneCall(t *testing.T) {
	s := served(t)
	s.Write(testspace.Policy, "default = \"ask\"\n")
	w := dial(t, command(s, "serve"), modern)
	answer := `"name":"scan","inputResponses":{"question":{"action":"accept"}},"requestState":` + member(w.call("scan", `{"a":1}`), "result", "requestState")
	has(t, w.request("tools/call", answer+`,"arguments":{"a":2}`), "-32602")
	has(t, w.request("tools/call", answer+`,"arguments":{"a":1}`), "found")
	has(t, w.request("tools/call", answer+`,"arguments":{"a":1}`), "-32602")
}
