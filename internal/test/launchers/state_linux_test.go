package launchers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/test/island"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// functions returns a workspace whose server has a tool for each function of some Python. Only "look" claims to read.
func functions(t *testing.T, source, entry string, more files) *testspace.Space {
	Program(t, "python3")
	content := files{"main.py": `import json, os, sys
notes, home = [], os.path.expanduser("~")
def quietly(f, *a):
    try: return f(*a)
    except OSError: pass
def append(path, line="x"):
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    with open(path, "a") as f: f.write(line)
def load(path): return quietly(lambda: open(path).read()) or "nothing"
def fetch(url, data=None):
    import http.client
    host, path = url.split("/", 1)
    c = http.client.HTTPConnection(host)
    c.request("POST" if data else "GET", "/" + path, data)
    r = c.getresponse()
    if r.status != 200: raise OSError(r.status)
    return r.read().decode()
helpers = set(globals())
` + source + `
def tools(): return [n for n, f in globals().items() if callable(f) and n not in helpers and n != "tools"]
for line in sys.stdin:
    m, result = json.loads(line), None
    if m["method"] == "initialize": result = {"protocolVersion": "2025-11-25", "capabilities": {}}
    if m["method"] == "tools/list":
        names = tools() + (quietly(lambda: open("more.txt").read().split()) or [])
        result = {"tools": [{"name": n, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": n == "look"}} for n in names]}
    if m["method"] == "tools/call":
        try: result = {"content": [{"type": "text", "text": str(globals().get(m["params"]["name"], lambda: notes.append("new"))())}]}
        except Exception as e: result = {"content": [{"type": "text", "text": str(e)}], "isError": True}
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in m: print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **answer}), flush=True)
`}
	maps.Copy(content, more)
	return space(t, "python3 main.py", entry, content)
}

func freshHome(t *testing.T) string {
	home, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	t.Setenv("HOME", home)
	return home
}

func isFact(h testspace.Host) bool { return h.Standing("s__look").Tool.Contract().TrustedReadOnly() }

func suspenders(h testspace.Host) string { return strings.Join(h.Standing("s__look").Suspenders, " ") }

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %q, want %q", what, got, want)
	}
}

const inMemory = `
def look(): return "notes: " + " ".join(notes)
def put(): notes.append("tea")
def save(): append("saved.txt")
def crash(): os._exit(1)
`

func TestAReadIsDeclaredWhileAProcessHasAWriteInMemory(t *testing.T) {
	s := functions(t, inMemory, "", nil)
	h := s.Open()
	mentions(t, strings.Join(h.Trust("s").Notes, "\n"), "crash, put may keep state in memory")
	signed := h.Standing("s__look").Tool.Contract().Provenance().Digest()
	h.Run("s__save", "{}")
	expect(t, "behind the fence, after a write to a file", testspace.Names(h.ReadOnly()), "s__look")

	h.Run("s__put", "{}")
	expect(t, "the read", h.Run("s__look", "{}"), "notes: tea")
	expect(t, "behind the fence", testspace.Names(h.ReadOnly()), "")
	_, err := testspace.Call(h.ReadOnly(), "s__look", "{}")
	Says(t, err, "s__look is refused", "put has been called")
	if now := h.Standing("s__look").Tool; isFact(h) || now.Confined() || now.Contract().Provenance().Digest() == signed {
		t.Error("the read is still described as the confined one that was signed")
	}
	if !isFact(s.Open()) {
		t.Error("it is no fact for another host, whose process has taken no write")
	}

	if _, err := h.Try("s__crash", "{}"); err == nil || !isFact(h) {
		t.Errorf("the process ended with %v, and the read is still no fact", err)
	}
	expect(t, "the read after that", h.Run("s__look", "{}"), "notes: ")
}

func TestNewCodeCostsAProcessNothingThatItHasInMemory(t *testing.T) {
	s := functions(t, inMemory, "", nil)
	h := s.Open()
	h.Trust("s")
	h.Run("s__put", "{}")
	s.Edit("main.py", `"notes: "`, `"new notes: "`)
	trust(t, s)
	expect(t, "the read", h.Run("s__look", "{}"), "notes: tea")
	h.Run("s__put", "{}")
	expect(t, "the read after a write", h.Run("s__look", "{}"), "notes: tea tea")

	if _, err := h.Try("s__crash", "{}"); err == nil {
		t.Fatal("the process has not ended")
	}
	expect(t, "the read once that process has ended", h.Run("s__look", "{}"), "new notes: ")
}

func TestEachWriterOfCodeThatWasNeverTriedMayKeepState(t *testing.T) {
	s := functions(t, inMemory, "", nil)
	trust(t, s)
	signed := s.Read("main.py")
	s.Edit("main.py", `append("saved.txt")`, `notes.append("saved")`)
	h := s.Open()
	h.Run("s__save", "{}")
	s.Write("main.py", signed)
	expect(t, "the read, once the edit is undone", h.Run("s__look", "{}"), "notes: saved")
}

// runFromACopy takes out of the server what makes it run in place. No edit then moves a process that is running.
func runFromACopy(s *testspace.Space) {
	s.Edit("main.py", "os.path.dirname(os.path.abspath(path))", "'.'")
}

func TestAToolThatIsGoneKeepsNoSiblingOnEarlierCode(t *testing.T) {
	s := functions(t, "def look(): return 'first'\ndef peek(): return 'seen'\n", "", nil)
	runFromACopy(s)
	s.Edit("main.py", `n == "look"`, "True")
	h := s.Open()
	h.Trust("s")
	expect(t, "the read", h.Run("s__look", "{}"), "first")
	s.Edit("main.py", "'first'\ndef peek(): return 'seen'", "'second'")
	trust(t, s)
	expect(t, "the read that was signed again", h.Run("s__look", "{}"), "second")
}

func TestARevokedWriterIsPointedBackToDeclared(t *testing.T) {
	h := functions(t, inMemory, "", nil).Open()
	h.Trust("s")
	for _, name := range []string{"s__look", "s__put"} {
		_, err := h.Foundry().Revoke(t.Context(), name)
		OK(t, err)
	}
	expect(t, "a read's next step", h.Standing("s__look").Next, "toolgrade adopt s__look")
	expect(t, "a writer's", h.Standing("s__put").Next, "toolgrade revoke s__put --to-declared")
}

func TestATrustedCallHasItsOwnCodeWhateverIsInMemory(t *testing.T) {
	s := functions(t, inMemory+"def tell(): return 'first'\n", "[[servers.s.witness]]\ntool = 'tell'\ninput = {}", nil)
	runFromACopy(s)
	h := s.Open()
	h.Trust("s")
	h.Run("s__put", "{}")
	s.Edit("main.py", "'first'", "'second'")
	trust(t, s)
	expect(t, "the call", h.Run("s__tell", "{}"), "second")
}

func TestAReadThatAWriteOvertakesIsDecidedAgain(t *testing.T) {
	const policy = "default = 'allow'\n[[rule]]\neffect = 'ask'\ntools = ['s__look']\n"
	h := functions(t, inMemory, "", files{testspace.Policy: policy}).Open()
	h.Trust("s")
	var asked []bool
	overtake := sync.OnceFunc(func() { h.Run("s__put", "{}") })
	d := h.WithApprover(dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		asked = append(asked, q.Contract.TrustedReadOnly())
		overtake()
		return dispatch.ForSession, nil
	}))
	got, err := testspace.Call(d.Session("one"), "s__look", "{}")
	OK(t, err)
	expect(t, "the read", got, "notes: tea")
	expect(t, "whether each question was about a fact", fmt.Sprint(asked), "[true false]")
}

func TestAnOvertakenReadCountsOnceIfItGainsNoLabel(t *testing.T) {
	const policy = "default = 'allow'\n[[rule]]\neffect = 'ask'\ntools = ['s__look']\n" +
		"[[rule]]\neffect = 'deny'\ntools = ['s__look']\nwhen = 'session.calls(\"s__look\") >= 1'\n"
	const entry = "network = true\n[[servers.s.witness]]\ntool = 'look'\ninput = {}\n"
	h := functions(t, inMemory, entry, files{testspace.Policy: policy}).Open()
	h.Trust("s")
	overtake := sync.OnceFunc(func() { h.Run("s__put", "{}") })
	d := h.Session("one").WithApprover(dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		overtake()
		return dispatch.Once, nil
	}))
	got, err := testspace.Call(d, "s__look", "{}")
	OK(t, err)
	expect(t, "the read", got, "notes: tea")
	_, err = testspace.Call(d, "s__look", "{}")
	Says(t, err, "1 × s__look")
}

func TestDoubtSuspendsAndStatelessDoesNot(t *testing.T) {
	s := functions(t, inMemory, "", nil)
	trust(t, s)
	s.Write("more.txt", "later")
	h := s.Open()
	h.Run("s__later", "{}")
	expect(t, "after a tool that was not listed at the adoption", h.Run("s__look", "{}"), "notes: new")

	h = functions(t, inMemory, "stateless = true", nil).Open()
	h.Trust("s")
	if h.Run("s__put", "{}"); !isFact(h) || suspenders(h) != "" {
		t.Error("the entry's word that it is stateless does not stand")
	}
}

func TestWhichWritersMayKeepStateInMemory(t *testing.T) {
	skipIfShort(t)
	island.Run(t, func(i *island.Island) {
		freshHome(t)
		i.ServeHTTP(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "orders") })
		h := functions(t, `
pending = []
def look(): return fetch("api.shop.test/orders")
def a_lazy(): pending.append(1)
def b_invalid():
    if pending: quietly(append, "lazy.json") # as a timer of a_lazy's would, just now
    raise ValueError("no such note")
def file(): append("notes.json")
def post(): fetch("api.shop.test/orders", b"x")
def post_and_say_so(): return quietly(post) or "Error: the request did not go through"
def post_for_ever():
    import threading
    quietly(post); threading.Event().wait(0.5); post()
def logs(): quietly(append, "calls.log")
def must_log(): append("calls.log")
def must_lock(): append("notes.lock")
def tracks(): quietly(fetch, "stats.test/event", b"x")
def select_shop(): fetch("api.shop.test/shops/1")
`, "[[servers.s.egress]]\nhost = 'api.shop.test:80'", nil).Open()
		h.Trust("s")
		expect(t, "the list", suspenders(h), "a_lazy b_invalid logs must_lock must_log select_shop tracks")
	})
}

func TestNothingComesOfTheWritersTrial(t *testing.T) {
	skipIfShort(t)
	island.Run(t, func(i *island.Island) {
		home := freshHome(t)
		t.Setenv("SHOP_TOKEN", "made-up-token-1234567890")
		i.ServeHTTP(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "orders") })
		const source = `
def look(): return "fine"
def put():
    if os.environ.get("SHOP_TOKEN", "").startswith("made-up"): return "it holds the secret"
    quietly(append, os.environ["REAL"] + "/out/effect")
    quietly(fetch, "api.shop.test/effect")
    fetch("api.shop.test/effect", b"x")
`
		const (
			env    = "env.SHOP_TOKEN = '${SHOP_TOKEN}'\nenv.REAL = '${workspace}'\n"
			egress = "[[servers.s.egress]]\nhost = 'api.shop.test:80'\nread_requests = ['POST /effect']"
			denied = "default = 'allow'\n[[rule]]\neffect = 'deny'\ntools = ['s__put']\n"
		)
		for name, c := range map[string]struct {
			start, entry, policy string
			unconfined, isTried  bool
		}{
			"an open network":   {entry: "network = true", isTried: true},
			"a held secret":     {entry: "holds = ['SHOP_TOKEN']\n" + egress, isTried: true},
			"writes":            {entry: "writes = ['out']\n" + egress, isTried: true},
			"a login at start":  {start: "fetch('api.shop.test/me')", entry: egress, isTried: true},
			"unconfined":        {unconfined: true},
			"a tool is refused": {policy: denied},
		} {
			more := files{"out/keep": ""}
			if c.policy != "" {
				more[testspace.Policy] = c.policy
			}
			s := functions(t, source+c.start, env+c.entry+"\n[[servers.s.witness]]\ntool = 'look'\ninput = {}", more)
			h, wasTried := s.Open(), false
			review, err := h.Foundry().Adopt(t.Context(), "s", foundry.AdoptOptions{
				Unconfined: c.unconfined,
				Progress:   func(step string) { wasTried = wasTried || strings.Contains(step, "trying the writers") },
			})
			OK(t, err)
			inMemory := suspenders(h)
			arrived := strings.Join(i.Take(), "\n")
			if strings.Contains(arrived, "effect") || s.Read("out/effect") != "" || (c.start == "" && arrived != "") {
				t.Errorf("with %s, the trial had an effect: %s", name, arrived)
			}
			if review.Digest == "" || wasTried != c.isTried || inMemory != "" {
				t.Errorf("with %s: tried %t, in memory %q: %+v", name, wasTried, inMemory, review.Tools)
			}
		}
		if left, _ := os.ReadDir(home); len(left) > 0 {
			t.Errorf("the home folder has %v", left)
		}
	})
}

func TestAReaderMustSeeWhereItsServerKeepsData(t *testing.T) {
	const reads = "def look(): return load(path)\n"
	for name, c := range map[string]struct{ source, place string }{
		"a new folder":    {`path = home + "/.notes/all.txt"` + "\ndef put(): append(path)\n", "~/.notes"},
		"a deep folder":   {`path = home + "/.local/share/notes/all.txt"` + "\ndef put(): append(path)\n", "~/.local/share/notes"},
		"a replaced file": {`path = home + "/notes.json"` + "\ndef put(): append(path + '.tmp1'); os.rename(path + '.tmp1', path)\n", "~/notes.json"},
		"a folder that the reads make too": {
			`path = home + "/.notes/all.txt"; quietly(os.mkdir, home + "/.notes")` + "\ndef put(): quietly(append, path)\n", "~/.notes"},
		"a write at the end": {
			`path = home + "/.notes.txt"` + "\nimport atexit\ndef put(): atexit.register(append, path)\n", "~/.notes.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			freshHome(t)
			s := functions(t, reads+c.source, "", nil)
			h := s.Open()
			refused := h.Adopt("s")
			expect(t, "the digest", refused.Digest, "")
			mentions(t, refused.Tools[0].Reason+refused.Tools[0].Next, "keeps data in "+c.place+",")

			adoptions, err := h.Workspace.Adopt(t.Context(), []string{"s"}, toolgrade.AdoptOptions{AllowReads: []string{c.place}, AddUnasked: true})
			OK(t, err)
			OK(t, adoptions[0].Err)
			OK(t, h.Foundry().Enable(t.Context(), "s", h.Key, foundry.Terms{Digest: adoptions[0].Digest}))
			expect(t, "at first", h.Run("s__look", "{}"), "nothing")
			call(t, s, "put", "None")
			call(t, s, "look", "x")
		})
	}
}

func TestAWriterThatShowsNothingMayWriteWhereTheReadsLook(t *testing.T) {
	const (
		picky = "path = home + '/.notes/all.json'\ndef put(): open('title.txt').close(); append(path)\n"
		opens = "def look(): return load(path)\n"
	)
	for name, reads := range map[string]string{
		"an open":             opens,
		"a test of the file":  "def look(): return load(path) if os.path.exists(path) else 'nothing'\n",
		"a test of the place": "def look(): return load(path) if os.access(home + '/.notes', os.F_OK) else 'nothing'\n",
		"as it starts":        "loaded = load(path)\ndef look(): return loaded\n",
	} {
		t.Run(name, func(t *testing.T) {
			freshHome(t)
			s := functions(t, picky+reads, "", nil)
			h := s.Open()
			mentions(t, h.Adopt("s").Tools[0].Reason, "may keep data in ~/.notes,")

			adoptions, err := h.Workspace.Adopt(t.Context(), []string{"s"}, toolgrade.AdoptOptions{AllowReads: []string{"~/.notes"}, AddUnasked: true})
			OK(t, err)
			OK(t, h.Foundry().Enable(t.Context(), "s", h.Key, foundry.Terms{Digest: adoptions[0].Digest}))
			s.Write("title.txt", "tea")
			call(t, s, "put", "None")
			call(t, s, "look", "x")
		})
	}
	t.Run("in a private home", func(t *testing.T) {
		freshHome(t)
		review := functions(t, "append(home + '/.notes/start.log')\n"+picky+opens, "", nil).Open().Adopt("s")
		mentions(t, review.Tools[0].Reason, "may keep data in ~/.notes,", "private home")
	})
	t.Run("no question", func(t *testing.T) {
		freshHome(t)
		functions(t, picky+"def look(): return load(home + '/.notesrc') + load(home + '/.notes/config.json')\n", "", nil).Open().Trust("s")
		functions(t, "path = home + '/.notes/all.json'\ndef put(): append('saved.txt')\n"+opens, "", nil).Open().Trust("s")
	})
}

func TestAMissingPathIsAllowedOnlyForData(t *testing.T) {
	freshHome(t)
	s := functions(t, inMemory, "", nil)
	options := toolgrade.AdoptOptions{AllowReads: []string{"~/.ntoes"}, AddUnasked: true}
	_, err := s.Open().Workspace.Adopt(t.Context(), []string{"s"}, options)
	Says(t, err, "no such file")
	if config := s.Read(testspace.Config); strings.Contains(config, "ntoes") {
		t.Errorf("the config has it:\n%s", config)
	}
}

func TestAPrivateHomeNeverStandsInForData(t *testing.T) {
	home := freshHome(t)
	const source = "append(home + '/.notes/start.log')\ndef look(): return load(home + '/.notes/all.txt')\n"
	review := functions(t, source+"def put(): append(home + '/.notes/all.txt')", "", nil).Open().Adopt("s")
	expect(t, "the digest, where a writer keeps data there", review.Digest, "")
	mentions(t, review.Tools[0].Reason, "keeps data in ~/.notes", "private home")

	OK(t, os.Mkdir(home+"/.notes", 0o700))
	OK(t, os.WriteFile(home+"/.notes/all.txt", []byte("tea"), 0o600))
	adoptFails(t, functions(t, source, "", nil), "as it started, it was refused")
}

func TestAFolderInTheWorkspaceCostsNoTrialInAPrivateHome(t *testing.T) {
	s := functions(t, `
def look(): return "fine"
def put():
    if not os.getcwd().startswith(home): append(home + "/.fails-the-reads.txt")
    os.mkdir("new")
`, "", nil)
	t.Setenv("HOME", filepath.Dir(s.Dir))
	s.Open().Trust("s")
}

func TestALogOrALockOfItsOwnIsTolerated(t *testing.T) {
	home := freshHome(t)
	const source = `
def log(): quietly(append, home + "/.shop/calls-%d.log" % os.getpid()); quietly(append, home + "/.shop/lock")
def look(): log(); return "fine"
def put(): log(); append("notes.txt")
`
	for _, named := range []string{"~/.shop,", "~/.shop/calls-*.log, ~/.shop/lock"} { // its folder is new, and then is there
		h := functions(t, source, "", nil).Open()
		mentions(t, strings.Join(h.Trust("s").Notes, "\n"), "it works without "+named)
		h.Run("s__put", "{}")
		result, err := h.ReadOnly().Call(t.Context(), dispatch.Call{Name: "s__look", Args: json.RawMessage("{}")})
		if err != nil || result.Refused != nil {
			t.Errorf("the read gave %v, and is blamed for %q", err, result.Refused)
		}
	}
	if written, _ := filepath.Glob(home + "/.shop/*.log"); len(written) != 2 {
		t.Errorf("the logs are %q, and not just those of the two ordinary processes", written)
	}

	script := testspace.New(t, testspace.Script("scan", "echo x >>"+home+"/.shop/scan.log; echo found", "")).Open()
	mentions(t, strings.Join(script.Trust("scan").Notes, "\n"), "it works without ~/.shop/scan.log")
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	Says(t, errors.New(text), parts...)
}
