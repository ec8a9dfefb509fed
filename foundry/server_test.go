package foundry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

const (
	allRough = "s__big s__crash s__peek s__pid s__put s__read s__storm s__wait"
	extra    = `{"name":"extra","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`
)

func rough(t *testing.T, more string, quirks ...string) *testspace.Space {
	return testspace.New(t, testspace.Files{testspace.Config: mcptest.Entry("s", quirks...) + more, "notes.txt": "old", "more.jsonl": ""})
}

func logged(s *testspace.Space, event string) int { return strings.Count(s.Read("server.log"), event) }

func TestRoughServers(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for real time to pass")
	}
	for _, quirk := range []string{"banner", "exits", "ignores", "pages", "loops", "nags"} {
		t.Run(quirk, func(t *testing.T) {
			t.Parallel()
			h := rough(t, "", quirk).Open()
			if got := testspace.Names(h.Dispatcher); got != allRough {
				t.Errorf("it lists %q", got)
			}
			if got := h.Run("s__big", ""); len(got) != 3<<20 {
				t.Errorf("%d bytes arrived", len(got))
			}
		})
	}
}

func TestNoiseIsLogged(t *testing.T) {
	s := rough(t, "", "banner")
	file, err := os.Create(s.Path("host.log"))
	OK(t, err)
	defer file.Close()
	s.Open(toolgrade.WithLogger(slog.New(slog.NewTextHandler(file, nil)))).Run("s__pid", "")
	if !strings.Contains(s.Read("host.log"), "about to answer") {
		t.Errorf("the log is %q", s.Read("host.log"))
	}
}

func TestALiarIsCaughtAndItsHonestToolsPass(t *testing.T) {
	testspace.Sandbox(t)
	h := rough(t, "").Open()
	for _, r := range h.Trust("s").Tools {
		if liar := r.Contract.Name() == "s__peek"; r.Passed() == liar || liar && !strings.Contains(r.Reason, "notes.txt") {
			t.Errorf("%s: %s, %s", r.Contract.Name(), r.Verdict, r.Reason)
		}
	}
	verifier := h.Open().ReadOnly()
	text, err := testspace.Call(verifier, "s__read", `{"path":"notes.txt"}`)
	if got := testspace.Names(verifier); err != nil || text != "old" || got != "s__read s__wait" {
		t.Errorf("read %q, %v; the fence has %q", text, err, got)
	}
	for _, name := range []string{"s__peek", "s__put"} {
		_, err = testspace.Call(verifier, name, `{"path":"notes.txt"}`)
		Says(t, err, "fence")
	}
	h.Run("s__wait", `{"path":"notes.txt"}`) // a write that no probe could find
	if h.Read("notes.txt") != "old" || logged(h.Space, "start") != 0 {
		t.Errorf("something ran unconfined: %q, %q", h.Read("notes.txt"), h.Read("server.log"))
	}
}

func TestAReadSeesEveryEarlierWrite(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	for more, want := range map[string]string{"": "new", "stateless = true": "old"} { // the server's read has a cache
		h := rough(t, more).Open()
		h.Trust("s")
		read := dispatch.Call{Name: "s__read", Args: []byte(`{"path":"notes.txt"}`)}
		got := h.Batch(t.Context(), []dispatch.Call{read, {Name: "s__put", Args: []byte(`{"path":"notes.txt","text":"new"}`)}, read})
		if got[0].Result.Text != "old" || got[2].Result.Text != want || h.Read("notes.txt") != "new" {
			t.Errorf("with %q: %+v", more, got)
		}
	}
}

func TestDrift(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	for field, changed := range map[string]string{
		"open_world":    strings.Replace(extra, `true}`, `true,"openWorldHint":false}`, 1),
		"title":         strings.Replace(extra, `{`, `{"title":"New",`, 1),
		"output_schema": strings.Replace(extra, `{`, `{"outputSchema":{"type":"object"},`, 1),
		"":              `{"annotations":{"readOnlyHint":true}, "inputSchema":{"type":"object"}, "name":"extra"}`,
	} {
		h := rough(t, "stateless = true").Open()
		h.Write("more.jsonl", extra)
		h.Trust("s__extra")
		h.Run("s__extra", "")
		h.Write("more.jsonl", strings.Replace(extra, "extra", "fresh", 1)+"\n"+changed)
		h.Run("s__storm", "")
		for _, host := range []testspace.Host{h, h.Open()} {
			if _, err := host.Try("s__extra", ""); field == "" {
				OK(t, err)
			} else {
				Says(t, err, "withheld", field)
			}
			if status := host.Standing("s__fresh").Status; status != foundry.Declared {
				t.Errorf("a new tool is %s", status)
			}
		}
	}
}

func TestADefinitionThatDriftsDuringAQuestionIsNotCalled(t *testing.T) {
	s := rough(t, "")
	s.Write("more.jsonl", extra)
	s.Write(testspace.Policy, "default = \"allow\"\n[[rule]]\neffect = \"ask\"\ntools = [\"s__extra\"]\n")
	h := s.Open()
	_, err := testspace.Call(h.WithApprover(dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		s.Edit("more.jsonl", "readOnlyHint", "destructiveHint")
		_, err := h.Try("s__storm", "")
		return dispatch.Once, err
	})), "s__extra", "")
	Says(t, err, "changed after the call was decided")
}

func TestNoticesAreCoalesced(t *testing.T) {
	h := rough(t, "").Open()
	h.Run("s__storm", "")
	h.Run("s__pid", "")
	h.Run("s__pid", "")
	if n := logged(h.Space, "list"); n != 2 {
		t.Errorf("it was listed %d times", n)
	}
}

func TestTheOperatorsClaimTakesTheSameRoad(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	h := rough(t, `read_only = ["pid", "put"]`).Open()
	if c := h.Standing("s__pid").Tool.Contract(); c.Claims().ReadOnly != contract.Yes || c.TrustedReadOnly() {
		t.Errorf("it is %v", c)
	}
	h.Trust("s")
	if got := testspace.Names(h.ReadOnly()); got != "s__pid s__read s__wait" {
		t.Errorf("the fence has %q", got)
	}
}

func TestACrashIsNotRetriedAndTheServerComesBack(t *testing.T) {
	h := rough(t, "").Open()
	if _, err := h.Try("s__crash", ""); !errors.Is(err, dispatch.ErrOutcomeUnknown) {
		t.Error(err)
	}
	h.Run("s__pid", "")
	if h.Read("crash.txt") != "once\n" {
		t.Errorf("it ran as %q", h.Read("crash.txt"))
	}
}

func TestATimedOutWriteHoldsTheBarrierUntilItsServerIsDead(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	s := rough(t, "")
	pid := s.Open().Run("s__pid", "")
	h := s.Open(toolgrade.WithTools(contract.Must(contract.Func("alive", contract.Spec{}, func(context.Context, struct{}) (string, error) { return fmt.Sprint(Alive(pid)), nil }))))
	pid = h.Run("s__pid", "")
	var err error
	// On a busy machine the time may be up before the call is sent.
	for wait := 100 * time.Millisecond; wait < 10*time.Second && !errors.Is(err, dispatch.ErrOutcomeUnknown); wait *= 4 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		_, err = h.Call(ctx, dispatch.Call{Name: "s__wait", Args: []byte(`{"ms":20000}`)})
		cancel()
	}
	Says(t, err, "outcome unknown")
	if h.Run("alive", "") != "false" {
		t.Error("the next call ran while the server lived")
	}
}

func TestABrokenServerIsANamedProblem(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	t.Parallel()
	h := rough(t, mcptest.Entry("hangs", "mute")+"timeout_ms = 100\n[servers.gone]\ncommand = [\"sh\", \"-c\", \"echo no luck >&2\"]\n").Open()
	standings, problems := h.Foundry().Survey(t.Context(), false)
	if all := fmt.Sprint(problems); len(standings) != 8 || len(problems) != 2 || !strings.Contains(all, "hangs: it did not answer") || !strings.Contains(all, "no luck") {
		t.Errorf("%d tools; problems: %v", len(standings), all)
	}
}

func TestServersStartOnlyWhenNeededAndRecorded(t *testing.T) {
	s := testspace.New(t, testspace.Script("scan", "echo found", ""))
	s.Write(testspace.Config, s.Read(testspace.Config)+mcptest.Entry("s"))
	h := s.Open()
	_, err := h.Try("s__pid", "")
	Says(t, err, "toolgrade init")
	if _, problems := h.Foundry().Survey(t.Context(), false); len(problems) != 1 {
		t.Errorf("problems: %v", problems)
	}
	s.Configure(mcptest.Entry("s"))
	h.Run("scan", "")
	if logged(s, "start") != 0 {
		t.Fatal("the server was started")
	}
	h.Run("s__pid", "")
	s.Write(testspace.Config, s.Read(testspace.Config)+`env.LD_PRELOAD = "x"`)
	_, err = h.Try("s__pid", "")
	Says(t, err, "toolgrade init")
}

func TestNamesAreRoutedByTable(t *testing.T) {
	s := testspace.New(t, testspace.Files{
		testspace.Config: mcptest.Entry("shop") + mcptest.Entry("shop__eu"),
		"more.jsonl":     `{"name":"eu__pid","inputSchema":{"type":"object"}}` + "\n" + `{"name":"cart.add","inputSchema":{"type":"object"}}`,
		testspace.Policy: "default = \"allow\"\n[[rule]]\neffect = \"deny\"\ntools = [\"shop__cart.add\"]\n",
	})
	h := s.Open()
	_, err := h.Try("shop__eu__pid", "")
	Says(t, err, "more than once")
	_, err = h.Try(h.Standing("shop__cart.add").Tool.Contract().Alias(), "")
	Says(t, err, "is refused", "a deny rule")
	if logged(s, "call") != 0 {
		t.Error("a server saw a refused call")
	}
	if got := h.Run(h.Standing("shop__eu__cart.add").Tool.Contract().Alias(), ""); got != "this is cart.add" {
		t.Error(got)
	}
}

func TestTheOfficialSDKOnEachTransport(t *testing.T) {
	t.Setenv("TEST_TOKEN", "sesame")
	var revision atomic.Value
	remote := func(stateless bool) string {
		server := mcptest.SDK()
		handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless})
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			revision.Store(r.Header.Get("Mcp-Protocol-Version"))
			if r.Header.Get("Authorization") == "Bearer sesame" {
				handler.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(web.Close)
		return fmt.Sprintf("[servers.s]\nurl = %q\nheaders.Authorization = \"Bearer ${TEST_TOKEN}\"\n", web.URL)
	}
	for _, c := range []struct{ entry, revision string }{{remote(false), "2025-11-25"}, {remote(true), "2026-07-28"}, {mcptest.Entry("s", "sdk"), ""}} {
		h := testspace.New(t, testspace.Files{testspace.Config: c.entry}).Open()
		if got := h.Run("s__greet", `{"name":"you"}`); got != `{"name":"hello you"}` || c.revision != "" && revision.Load() != c.revision {
			t.Errorf("got %s in the revision %v, want %s", got, revision.Load(), c.revision)
		}
		h.Run("s__grow", "")
		Eventually(t, "the new tool is listed", func() bool { return strings.Contains(testspace.Names(h.Dispatcher), "s__grown") })
		if c.revision != "" {
			_, err := h.Foundry().Adopt(t.Context(), "s", foundry.AdoptOptions{})
			Says(t, err, "remote")
		}
		OK(t, h.Close())
	}
}

func TestAToolThatRunsOnlyAsATaskIsLeftOutWithANote(t *testing.T) {
	const tool = `{"name":%q,"inputSchema":{"type":"object"},"execution":{"taskSupport":%[1]q}}` + "\n"
	s := rough(t, "")
	s.Write("more.jsonl", fmt.Sprintf(tool, "required")+fmt.Sprintf(tool, "optional"))
	h := s.Open()
	if names := testspace.Names(h.Dispatcher); strings.Contains(names, "s__required") || !strings.Contains(names, "s__optional") {
		t.Errorf("it lists %s", names)
	}
	_, problems := h.Engine().Survey(t.Context(), false, func(string) bool { return true })
	if len(problems) != 1 || problems[0].Severity != contract.SeverityWarning || problems[0].Tool != "s__required" {
		t.Errorf("the problems are %+v", problems)
	}
}
