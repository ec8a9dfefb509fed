package toolgrade_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	config "github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// shopServer is an MCP server with the read look and the writer put, which adds a line to the file $PUTS.
// Both answer with $TOKEN. It holds the pipe $ALIVE open, if it is given one.
const shopServer = `#!/bin/sh
[ -n "$ALIVE" ] && exec 3>"$ALIVE"
while read -r line; do
	id=$(echo "$line" | sed -n 's/.*"id":\([^,}]*\).*/\1/p')
	case $line in
	*'"initialize"'*) r='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"shop","version":"1"}}' ;;
	*'"tools/list"'*) r='"result":{"tools":[{"name":"look","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},{"name":"put","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*)
		case $line in *'"put"'*) [ -n "$PUTS" ] && echo put >>"$PUTS" ;; esac
		r='"result":{"content":[{"type":"text","text":"in stock '$TOKEN'"}]}' ;;
	*) r='"error":{"code":-32601,"message":"no"}' ;;
	esac
	[ -n "$id" ] && echo '{"jsonrpc":"2.0","id":'"$id,$r}"
done
`

func shop() toolgrade.Server {
	return toolgrade.Server{Name: "shop", Process: manifest.Process{Command: []string{"./shop.sh"}}}
}

// readingScript returns a script NAME.sh that claims to be read-only, with one case.
func readingScript(t *testing.T, name string) manifest.Manifest {
	c, err := contract.New(contract.Spec{Name: name, Claims: contract.Claims{ReadOnly: contract.Yes}})
	testenv.OK(t, err)
	return manifest.Manifest{Contract: c, Process: manifest.Process{Command: []string{"./" + name + ".sh"}}, Witness: []manifest.Case{{}}}
}

// A database is where a host keeps its definitions.
type database struct {
	toolgrade.Sources
	err error
}

func (db *database) read() (toolgrade.Sources, error) { return db.Sources, db.err }

// A replica is a service with folders of its own.
type replica struct {
	*toolgrade.Workspace
	t   *testing.T
	dir string
	key ssh.Signer
}

// newReplica fills in what s lacks. Its gate allows all.
func newReplica(t *testing.T, key ssh.Signer, code testspace.Files, s toolgrade.Service, options ...toolgrade.Option) replica {
	t.Helper()
	testspace.Sandbox(t)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.OK(t, err)
	for name, text := range code {
		testenv.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	s.Folder = t.TempDir()
	s.Approvers = []ssh.PublicKey{key.PublicKey()}
	if s.Gate == nil {
		s.Gate = gate.Basic{Default: gate.Allow}
	}
	w, err := toolgrade.Open(t.Context(), dir, append(options, toolgrade.AsService(s))...)
	testenv.OK(t, err)
	t.Cleanup(func() { w.Close() })
	return replica{Workspace: w, t: t, dir: dir, key: key}
}

func (r replica) adopt(name string) foundry.Review {
	r.t.Helper()
	review, err := r.Foundry().Adopt(r.t.Context(), name, foundry.AdoptOptions{})
	testenv.OK(r.t, err)
	if review.Digest == "" {
		r.t.Fatalf("%s did not pass: %+v", name, review.Tools)
	}
	return review
}

func (r replica) enable(review foundry.Review) error {
	return r.Foundry().Enable(r.t.Context(), review.Name, r.key, foundry.Terms{Digest: review.Digest})
}

func (r replica) reload() {
	r.t.Helper()
	testenv.OK(r.t, r.ReloadTools())
}

func (r replica) facts() string { return testspace.Names(r.ReadOnly()) }

func (r replica) problems() (lines []string) {
	_, problems := r.Foundry().Survey(r.t.Context(), true)
	for _, p := range problems {
		lines = append(lines, p.Source+": "+p.Message+"; "+p.Hint)
	}
	return lines
}

func slow(t *testing.T) {
	if testing.Short() {
		t.Skip("runs several witnesses")
	}
}

var shopCode = testspace.Files{"shop.sh": shopServer, "scan.sh": "#!/bin/sh\necho found\n"}

func TestValuesAreDeclaredUntilEnabledAndHaveTheDigestsOfFiles(t *testing.T) {
	slow(t)
	key, db := testspace.Key(t), new(database)
	r := newReplica(t, key, shopCode, toolgrade.Service{Sources: db.read})
	scan, server := readingScript(t, "scan"), shop()
	spec := scan.Contract.Spec()
	spec.Input = json.RawMessage(`{"type": "object", "properties": {"z": {"type": "string"}, "a": {"maximum": 9}}}`)
	spec.Timeout = 90 * time.Second
	var err error
	scan.Contract, err = contract.New(spec)
	testenv.OK(t, err)
	scan.Process.Reads = []string{}
	server.Timeout = 90 * time.Second
	server.Stateless = true
	db.Scripts = append(db.Scripts, scan)
	db.Servers = append(db.Servers, server)
	r.reload()
	if all := testspace.Names(r.Dispatcher); all != "scan shop__look shop__put" || r.facts() != "" {
		t.Fatalf("it lists %q, and as facts %q", all, r.facts())
	}

	inFiles := newReplica(t, key, shopCode, toolgrade.Service{Files: fstest.MapFS{
		"config.toml": file("[servers.shop]\ncommand = ['./shop.sh']\ntimeout_ms = 90000\nstateless = true"),
		"tools/scan.toml": file("name = 'scan'\ncommand = ['./scan.sh']\nread_only = true\nreads = []\ntimeout_ms = 90000\n" +
			"input_schema = { type = 'object', properties = { z = { type = 'string' }, a = { maximum = 9 } } }"),
	}})
	for _, name := range []string{"scan", "shop"} {
		review := r.adopt(name)
		if want := inFiles.adopt(name).Digest; review.Digest != want {
			t.Errorf("%s has the digest %s, and in a file %s", name, review.Digest, want)
		}
		testenv.OK(t, r.enable(review))
	}
	if r.facts() != "scan shop__look" {
		t.Errorf("the facts are %q", r.facts())
	}

	db.Scripts[0].Process.Command[0] = "./other.sh"
	db.Servers[0].Process.Command[0] = "./other.sh"
	db.err = errors.New("the database is down")
	if r.facts() != "scan shop__look" || !errors.Is(r.ReloadTools(), db.err) || r.facts() != "scan shop__look" {
		t.Errorf("with no new reading, the facts are %q", r.facts())
	}
}

func TestEveryFieldOfAServerArrives(t *testing.T) {
	local := toolgrade.Server{
		Name: "local",
		Process: manifest.Process{
			Command: []string{"./x", "a \"b\"\r\n"}, Env: map[string]string{"A": "${A}", "B.b": "é"}, Files: []string{},
			Reads: []string{}, Tolerate: []string{"t"}, Cwd: "sub", Hide: []string{"h"}, Writes: []string{},
			Limits: manifest.Limits{Processes: 3}, Egress: []manifest.Egress{{Host: "a.test", Paths: []string{"/a"}}}, Holds: []string{"A"},
		},
		Vars: map[string]string{"A": "a"}, ReadOnly: []string{"r"}, Stateless: true, Timeout: time.Second,
		IncludeTools: []string{}, ExcludeTools: []string{"e"},
		Witness: map[string][]manifest.Case{"r": {{Input: json.RawMessage(`{"a":null}`), Expect: "x"}, {}}},
	}
	networked := toolgrade.Server{Name: "net", Process: manifest.Process{Command: []string{"./x"}, Network: true}}
	remote := toolgrade.Server{Name: "remote", URL: "https://a.test", Headers: map[string]string{"X-A": "a"}}
	given := []toolgrade.Server{local, networked, remote}
	for field := range reflect.TypeFor[manifest.Process]().Fields() {
		isZero := func(s toolgrade.Server) bool { return reflect.ValueOf(s.Process).FieldByName(field.Name).IsZero() }
		if isZero(local) && isZero(networked) {
			t.Errorf("no case has %s", field.Name)
		}
	}
	stored, err := json.Marshal(given)
	testenv.OK(t, err)
	db := new(database)
	testenv.OK(t, json.Unmarshal(stored, &db.Servers))

	r := newReplica(t, testspace.Key(t), nil, toolgrade.Service{Sources: db.read})
	var got []config.Server
	for _, s := range (*engine.Engine)(r.Foundry()).Sources().Servers {
		got = append(got, s.Entry)
	}
	want := []config.Server{
		{
			Name: "local", Source: `the definition of "local"`, Process: local.Process, Values: local.Vars, ReadOnly: local.ReadOnly,
			Stateless: true, Timeout: time.Second, Tools: config.ToolFilter{Include: []string{}, Exclude: []string{"e"}},
			Witness: []config.Case{{Tool: "r", Input: json.RawMessage(`{"a":null}`), Expect: "x"}, {Tool: "r"}},
		},
		{Name: "net", Source: `the definition of "net"`, Process: networked.Process},
		{Name: "remote", Source: `the definition of "remote"`, URL: remote.URL, Headers: remote.Headers},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff, r.problems())
	}
}

func TestAValueIsRefusedAsAFileIsAndTheOthersAreServed(t *testing.T) {
	db := new(database)
	files := fstest.MapFS{"config.toml": file("[servers.filed]\ncommand = ['./shop.sh']")}
	r := newReplica(t, testspace.Key(t), shopCode, toolgrade.Service{Sources: db.read, Files: files})
	command := []string{"./shop.sh"}
	check := func(name, says string) {
		t.Helper()
		db.Scripts = append(db.Scripts, readingScript(t, "scan"))
		r.reload()
		_, err := r.Foundry().Adopt(t.Context(), name, foundry.AdoptOptions{})
		testenv.Says(t, err, says)
		if all := strings.Join(r.problems(), "\n"); !strings.Contains(all, fmt.Sprintf("the definition of %q: %s", name, says)) {
			t.Errorf("the problems lack %q: %s", says, all)
		}
		_, err = r.Foundry().Lookup(t.Context(), "scan", false)
		testenv.OK(t, err)
		db.Sources = toolgrade.Sources{}
	}
	for says, p := range map[string]manifest.Process{
		"command is missing":        {},
		"command names no program":  {Command: []string{}},
		"a value holds a NUL":       {Command: []string{"a\x00"}},
		"egress and network = true": {Command: command, Network: true, Egress: []manifest.Egress{{Host: "a.test"}}},
		"paths is empty":            {Command: command, Egress: []manifest.Egress{{Host: "a.test", Paths: []string{}}}},
		"memory_mb can't be -1":     {Command: command, Limits: manifest.Limits{MemoryMB: -1}},
		`writes can't have "*"`:     {Command: command, Writes: []string{"*"}},
	} {
		db.Servers = []toolgrade.Server{{Name: "bad", Process: p}}
		check("bad", says)
		script := readingScript(t, "bad")
		script.Process = p
		db.Scripts = []manifest.Manifest{script}
		check("bad", says)
	}
	for says, s := range map[string]toolgrade.Server{
		`"a.b" can't be the name of a server`: {Name: "a.b", URL: "https://a.test"},
		"url does not begin with http":        {Name: "bad", URL: "a.test"},
		"command does not apply":              {Name: "bad", URL: "https://a.test", Process: manifest.Process{Command: command}},
		"timeout_ms can't be -1000":           {Name: "bad", URL: "https://a.test", Timeout: -time.Second},
		"the timeout is not in whole":         {Name: "bad", URL: "https://a.test", Timeout: 5},
		`the name "filed" is taken`:           {Name: "filed", Process: manifest.Process{Command: command}},
	} {
		db.Servers = []toolgrade.Server{s}
		check(s.Name, says)
	}
}

func TestALocalValueNeedsAFolder(t *testing.T) {
	homeless(t)
	db := &database{Sources: toolgrade.Sources{Scripts: []manifest.Manifest{readingScript(t, "scan")}, Servers: []toolgrade.Server{shop()}}}
	w := openService(t, toolgrade.Service{Gate: gate.Basic{}, Sources: db.read})
	for _, name := range []string{"scan", "shop"} {
		_, err := w.Foundry().Adopt(t.Context(), name, foundry.AdoptOptions{})
		testenv.Says(t, err, name, "needs a writable folder")
	}
}

func TestTheBoundHoldsAScriptThatIsAValue(t *testing.T) {
	db := new(database)
	r := newReplica(t, testspace.Key(t), shopCode, toolgrade.Service{Sources: db.read}, toolgrade.WithBound(toolgrade.Bound{Reads: []string{"."}}))
	for says, widen := range map[string]func(*manifest.Process){
		"network = true":     func(p *manifest.Process) { p.Network = true },
		"it takes HOME":      func(p *manifest.Process) { p.Env = map[string]string{"H": "${HOME}"} },
		"it contacts a.test": func(p *manifest.Process) { p.Egress = []manifest.Egress{{Host: "a.test"}} },
		"it reads":           func(p *manifest.Process) { p.Reads = []string{t.TempDir()} },
	} {
		db.Scripts = []manifest.Manifest{readingScript(t, "scan")}
		widen(&db.Scripts[0].Process)
		r.reload()
		_, err := r.Foundry().Adopt(t.Context(), "scan", foundry.AdoptOptions{})
		testenv.Says(t, err, says)
		_, err = testspace.Call(r.Dispatcher, "scan", "")
		testenv.Says(t, err, says)
	}
}

func TestAServersVarsAreNotExpandedSignedOrRecorded(t *testing.T) {
	slow(t)
	const first = "tok-8f3k2j9d7s6a5q4w"
	t.Setenv("HOSTS_OWN", "leaked")
	server := shop()
	server.Process.Env = map[string]string{"TOKEN": "${SHOP_TOKEN}"}
	server.Vars = map[string]string{"SHOP_TOKEN": first}
	db := &database{Sources: toolgrade.Sources{Servers: []toolgrade.Server{server}}}
	r := newReplica(t, testspace.Key(t), shopCode, toolgrade.Service{Sources: db.read})
	review := r.adopt("shop")
	testenv.OK(t, r.enable(review))

	var kept strings.Builder
	_, err := r.Foundry().Ledger().Export(t.Context(), &kept)
	testenv.OK(t, err)
	testenv.OK(t, json.NewEncoder(&kept).Encode(review))
	read, err := testspace.Call(r.ReadOnly(), "shop__look", "")
	testenv.OK(t, err)
	if strings.Contains(kept.String()+read, first) || len(review.Tools[0].Placeholders) != 1 {
		t.Errorf("the read gave %q, and this is kept: %s", read, &kept)
	}

	var heard sync.Map
	remote := mcptest.Scripted{Script: func(r *mcptest.Request) { heard.Store(r.HTTP.Header.Get("X-Token"), true) }}
	db.Servers[0].Vars = map[string]string{"SHOP_TOKEN": "tok-1a2b3c4d5e6f7g8h"}
	db.Servers = append(db.Servers, toolgrade.Server{
		Name: "far", URL: remote.Start(t), Headers: map[string]string{"X-Token": "${T}"}, Vars: map[string]string{"T": "${HOSTS_OWN}"},
	})
	r.reload()
	_, err = testspace.Call(r.Dispatcher, "far__work", "")
	testenv.OK(t, err)
	if _, asGiven := heard.Load("${HOSTS_OWN}"); !asGiven || r.facts() != "shop__look" {
		t.Errorf("sent as given: %t; with a renewed token, the facts are %q", asGiven, r.facts())
	}
}

func TestAWaitingCallOfAValueThatChangesOrGoesIsRefused(t *testing.T) {
	for what, change := range map[string]func(*database){
		"changes": func(db *database) {
			db.Scripts[0].Process.Env = map[string]string{"A": "b"}
			db.Servers[0].Process.Env = map[string]string{"A": "b"}
		},
		"goes": func(db *database) { db.Sources = toolgrade.Sources{} },
	} {
		db := new(database)
		r := newReplica(t, testspace.Key(t), shopCode, toolgrade.Service{Sources: db.read, Gate: gate.Basic{Default: gate.Ask}})
		meanwhile := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
			change(db)
			return dispatch.Once, r.ReloadTools()
		})
		for _, name := range []string{"scan", "shop__put"} {
			db.Sources = toolgrade.Sources{Scripts: []manifest.Manifest{readingScript(t, "scan")}, Servers: []toolgrade.Server{shop()}}
			r.reload()
			if text, err := testspace.Call(r.WithApprover(meanwhile), name, ""); !errors.Is(err, contract.ErrWithheld) {
				t.Errorf("%s %s: %q, %v", name, what, text, err)
			}
		}
	}
}

func TestARevocationBindsAValueThatComesBack(t *testing.T) {
	slow(t)
	both := toolgrade.Sources{Scripts: []manifest.Manifest{readingScript(t, "scan")}, Servers: []toolgrade.Server{shop()}}
	db := &database{Sources: both}
	r := newReplica(t, testspace.Key(t), shopCode, toolgrade.Service{Sources: db.read})
	testenv.OK(t, r.enable(r.adopt("scan")))
	testenv.OK(t, r.enable(r.adopt("shop")))
	db.Sources = toolgrade.Sources{}
	r.reload()
	for _, name := range []string{"scan", "shop"} {
		_, err := r.Foundry().Revoke(t.Context(), name)
		testenv.OK(t, err)
	}
	db.Sources = both
	r.reload()
	for _, name := range []string{"scan", "shop__look"} {
		_, err := testspace.Call(r.Dispatcher, name, "")
		testenv.Says(t, err, "revoked")
	}
}

func TestARemovedServersRunningCallEnds(t *testing.T) {
	taken := make(chan struct{})
	remote := mcptest.Scripted{Script: func(r *mcptest.Request) {
		if r.Method == "tools/call" {
			close(taken)
			r.Hold()
		}
	}}
	db := &database{Sources: toolgrade.Sources{Servers: []toolgrade.Server{{Name: "far", URL: remote.Start(t), Timeout: 10 * time.Minute}}}}
	r := newReplica(t, testspace.Key(t), nil, toolgrade.Service{Sources: db.read})
	ended := make(chan error)
	go func() {
		_, err := testspace.Call(r.Dispatcher, "far__work", "")
		ended <- err
	}()
	<-taken
	db.Servers = nil
	r.reload()
	if err := <-ended; !errors.Is(err, dispatch.ErrOutcomeUnknown) {
		t.Errorf("the call ended with %v", err)
	}
}

func TestACallOutlastsTheRenewalOfItsServersToken(t *testing.T) {
	slow(t)
	server := shop()
	server.Process.Env = map[string]string{"TOKEN": "${T}"}
	server.Vars = map[string]string{"T": "first"}
	db := &database{Sources: toolgrade.Sources{Servers: []toolgrade.Server{server}}}
	r := newReplica(t, testspace.Key(t), shopCode, toolgrade.Service{Sources: db.read, Gate: gate.Basic{Default: gate.Ask}})
	testenv.OK(t, r.enable(r.adopt("shop")))
	renew := func(token string) error {
		db.Servers[0].Vars = map[string]string{"T": token}
		return r.ReloadTools()
	}
	always := r.Under(gate.Func(func(gate.Request) gate.Decision { return gate.Decision{Effect: gate.Ask} }))
	meanwhile := dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		return dispatch.Once, renew("for " + q.Contract.Name())
	})
	for _, name := range []string{"shop__look", "shop__put"} {
		text, err := testspace.Call(always.WithApprover(meanwhile), name, "")
		if err != nil || (name == "shop__put" && text != "in stock for shop__put") { // a reader has a placeholder
			t.Errorf("a call of %s that waited: %q, %v", name, text, err)
		}
	}

	testenv.OK(t, renew("last")) // which ends the process that has written
	var callers sync.WaitGroup
	var renewed atomic.Bool
	for range 3 {
		callers.Go(func() {
			for !renewed.Load() {
				_, err := testspace.Call(r.Dispatcher, "shop__look", "")
				kinds := []error{nil, dispatch.ErrRefused, dispatch.ErrNotStarted, dispatch.ErrOutcomeUnknown}
				if !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
					t.Errorf("there is no telling whether this ran: %v", err)
				}
			}
		})
	}
	for i := range 10 {
		if err := renew(fmt.Sprint("t", i)); err != nil {
			t.Error(err)
		}
		_, _ = testspace.Call(r.Dispatcher, "shop__look", "") // so that each has started before it goes
	}
	renewed.Store(true)
	callers.Wait()
}
