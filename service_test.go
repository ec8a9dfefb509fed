package toolgrade_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// homeless takes away every folder that a process may count on, and returns one for the test.
func homeless(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.OK(t, err)
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "TOOLGRADE_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("TMPDIR", os.DevNull)
	testenv.OK(t, os.Mkdir(filepath.Join(dir, "work"), 0o755))
	t.Chdir(filepath.Join(dir, "work"))
	return dir
}

func file(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(text)} }

func openService(t *testing.T, s toolgrade.Service, options ...toolgrade.Option) *toolgrade.Workspace {
	t.Helper()
	w, err := toolgrade.Open(t.Context(), ".", append(options, toolgrade.AsService(s))...)
	testenv.OK(t, err)
	t.Cleanup(func() { w.Close() })
	return w
}

var note = contract.Must(contract.Func("note", contract.Spec{}, func(context.Context, struct{}) (string, error) { return "noted", nil }))

func TestAServiceWithNoFolderWritesNothing(t *testing.T) {
	dir, key := homeless(t), testspace.Key(t)
	var log strings.Builder
	w := openService(t, toolgrade.Service{
		Files: fstest.MapFS{"policy.toml": file(`default = "ask"`)}, Approvers: []ssh.PublicKey{key.PublicKey()}, Audit: &log,
	}, toolgrade.WithTools(note))
	_, err := testspace.Call(w.Dispatcher, "note", "")
	testenv.Says(t, err, "needs approval")
	testenv.Says(t, w.Foundry().Grant(t.Context(), note.Contract(), "default", testspace.Key(t), time.Time{}), "approver")
	testenv.OK(t, w.Foundry().Grant(t.Context(), note.Contract(), "default", key, time.Time{}))
	_, err = testspace.Call(w.Dispatcher, "note", "")
	testenv.OK(t, err)
	if strings.Count(log.String(), `"tool":"note"`) != 2 {
		t.Errorf("the audit lines: %s", &log)
	}
	if written, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(written) > 0 {
		t.Errorf("it wrote %q", written)
	}
}

func TestAServicesScriptsComeAndGo(t *testing.T) {
	testspace.Sandbox(t)
	dir, key := homeless(t), testspace.Key(t)
	testenv.OK(t, os.WriteFile("scan.sh", []byte("#!/bin/sh\necho found > \"$TMPDIR/x\" && cat \"$TMPDIR/x\"\n"), 0o755))
	scripts := testspace.Script("scan", "", "")
	testenv.OK(t, os.MkdirAll(".toolgrade/tools", 0o755))
	testenv.OK(t, os.WriteFile(testspace.Manifest("planted"), []byte("name = 'planted'\ncommand = ['true']"), 0o644))
	files := fstest.MapFS{}
	w := openService(t, toolgrade.Service{Files: files, Gate: gate.Ceiling(contract.High), Approvers: []ssh.PublicKey{key.PublicKey()}, Folder: filepath.Join(dir, "own")})

	files["tools/scan.toml"] = file(scripts[testspace.Manifest("scan")])
	testenv.OK(t, w.ReloadTools())
	review, err := w.Foundry().Adopt(t.Context(), "scan", foundry.AdoptOptions{})
	testenv.OK(t, err)
	testenv.OK(t, w.Foundry().Enable(t.Context(), "scan", key, foundry.Terms{Digest: review.Digest}))
	if text, err := testspace.Call(w.ReadOnly(), "scan", ""); text != "found\n" || testspace.Names(w.Dispatcher) != "scan" {
		t.Fatalf("behind the fence: %q, %v; listed: %s", text, err, testspace.Names(w.Dispatcher))
	}
	held, err := w.Foundry().Lookup(t.Context(), "scan", true)
	testenv.OK(t, err)

	files["tools/scan.toml"] = file("network = true\n" + scripts[testspace.Manifest("scan")])
	testenv.OK(t, w.ReloadTools())
	standing, err := w.Foundry().Standing(t.Context(), "scan")
	testenv.OK(t, err)
	for value, wants := range map[any][]string{
		&standing: {`"status":"changed"`, `"withheld":"scan is withheld`, `"next":"adopt it"`, `{"name":"scan"`},
		&review:   {`"contract":{"name":"scan"`, `"scan.sh"`},
	} {
		data, err := json.Marshal(value)
		testenv.OK(t, err)
		for _, want := range wants {
			if !strings.Contains(string(data), want) {
				t.Errorf("%s lacks %s", data, want)
			}
		}
	}

	delete(files, "tools/scan.toml")
	testenv.OK(t, w.ReloadTools())
	if _, err := held.Run(t.Context(), []byte("{}")); !errors.Is(err, contract.ErrWithheld) || testspace.Names(w.Dispatcher) != "" {
		t.Errorf("once removed: %v", err)
	}
}

func TestTenantsOfOneStoreAreKeptApartByProject(t *testing.T) {
	dir, key := homeless(t), testspace.Key(t)
	tenant := func(project string) *toolgrade.Workspace {
		store, err := ledger.OpenFile(filepath.Join(dir, "shared.jsonl"))
		testenv.OK(t, err)
		t.Cleanup(func() { store.Close() })
		return openService(t, toolgrade.Service{Gate: gate.Basic{Default: gate.Ask}, Project: project, Approvers: []ssh.PublicKey{key.PublicKey()}},
			toolgrade.WithLedger(store), toolgrade.WithTools(note))
	}
	testenv.OK(t, tenant("ann").Foundry().Grant(t.Context(), note.Contract(), "default", key, time.Time{}))
	_, err := testspace.Call(tenant("ann").Dispatcher, "note", "")
	testenv.OK(t, err)
	_, err = testspace.Call(tenant("bob").Dispatcher, "note", "")
	testenv.Says(t, err, "needs approval")
}

type grantAll struct{}

func (grantAll) Granted(contract.ToolContract, gate.Request) bool { return true }

func TestAServicesOwnGrantsAndFilter(t *testing.T) {
	homeless(t)
	w := openService(t, toolgrade.Service{Gate: gate.Basic{Default: gate.Ask}, Grants: grantAll{}}, toolgrade.WithTools(note),
		toolgrade.WithFilter(func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
			out.Result.Text = out.Result.Text[:4]
			return out, nil
		}))
	if text, err := testspace.Call(w.Dispatcher, "note", ""); text != "note" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestWhatAServiceIsRefused(t *testing.T) {
	dir, open := homeless(t), gate.Ceiling(contract.High)
	store, err := ledger.OpenFile(filepath.Join(dir, "ledger.jsonl"))
	testenv.OK(t, err)
	for says, c := range map[string]struct {
		toolgrade.Service
		option toolgrade.Option
	}{
		"has no policy":               {},
		"both a Gate and":             {Service: toolgrade.Service{Gate: open, Files: fstest.MapFS{"policy.toml": file("")}}},
		"policy.toml:1":               {Service: toolgrade.Service{Files: fstest.MapFS{"policy.toml": file("defolt = 1")}}},
		"tools/a.toml: a script":      {Service: toolgrade.Service{Gate: open, Files: fstest.MapFS{"tools/a.toml": file("")}}},
		"a local server needs":        {Service: toolgrade.Service{Gate: open, Files: fstest.MapFS{"config.toml": file("[servers.a]\ncommand = ['x']")}}},
		"one inside the other":        {Service: toolgrade.Service{Gate: open, Folder: "state"}},
		"a folder that this user can": {Service: toolgrade.Service{Gate: open, Folder: os.DevNull}},
		"approver 1: the key is nil":  {Service: toolgrade.Service{Gate: open, Approvers: []ssh.PublicKey{nil}}},
		"project can't be":            {Service: toolgrade.Service{Gate: open, Project: "a/b"}},
		"a store has no project":      {toolgrade.Service{Gate: open}, toolgrade.WithLedger(store)},
		"with a store has no project": {toolgrade.Service{Gate: open}, toolgrade.WithSessions(new(sessions.Memory))},
		"needs an approver's key":     {toolgrade.Service{Gate: open, Project: "a"}, toolgrade.WithLedger(store)},
		"WithHome does not apply":     {toolgrade.Service{Gate: open}, toolgrade.WithHome(dir)},
	} {
		options := []toolgrade.Option{toolgrade.AsService(c.Service)}
		if c.option != nil {
			options = append(options, c.option)
		}
		_, err := toolgrade.Open(t.Context(), ".", options...)
		testenv.Says(t, err, says)
	}
}

func TestAShellNeedsAServicesFolder(t *testing.T) {
	testspace.Sandbox(t)
	homeless(t)
	service := toolgrade.Service{Gate: gate.Ceiling(contract.High)}
	_, err := toolgrade.Open(t.Context(), ".", toolgrade.AsService(service), toolgrade.WithShell())
	testenv.Says(t, err, "needs a writable folder", "set Service.Folder")

	// A workspace with read_shell alone opens, for the sake of its other tools.
	w := openService(t, service, toolgrade.WithReadShell())
	_, err = testspace.Call(w.Dispatcher, "read_shell", `{"command": "true"}`)
	testenv.Says(t, err, "needs a writable folder", "set Service.Folder")
}

func TestMistakesNameTheirCause(t *testing.T) {
	files := testspace.Script("scan", "echo found", "")
	files[testspace.Manifest("typo")] = "name = 'typo'\ncommand = ['true']\nreed_only = true\n"
	s := testspace.New(t, files)
	testenv.Says(t, toolgrade.Init(s.Dir, s.Home, nil), "key is nil")

	h := s.Open()
	if _, err := h.Foundry().Adopt(t.Context(), "typo", foundry.AdoptOptions{}); err == nil || !strings.Contains(err.Error(), "reed_only") {
		t.Errorf("a manifest with a typo: %v", err)
	}
	past := time.Now().Add(-time.Hour)
	testenv.Says(t, h.Foundry().Enable(t.Context(), "scan", s.Key, foundry.Terms{Digest: h.Adopt("scan").Digest, Expires: past}), "has passed")
	testenv.Says(t, h.Foundry().Grant(t.Context(), note.Contract(), "default", s.Key, past), "has passed")

	t.Setenv("TMPDIR", os.DevNull)
	_, err := s.Open().Foundry().Adopt(t.Context(), "scan", foundry.AdoptOptions{})
	testenv.Says(t, err, "no scratch folder", "TMPDIR")
}

func TestAlwaysIsAGrantForOnePrincipal(t *testing.T) {
	homeless(t)
	key, asked := testspace.Key(t), ""
	w := openService(t, toolgrade.Service{Files: fstest.MapFS{"policy.toml": file(`[principals."tenant-*"]`)}, Approvers: []ssh.PublicKey{key.PublicKey()}},
		toolgrade.WithTools(note), toolgrade.WithGrantKey(key),
		toolgrade.WithApprover(dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
			asked += q.Request.Principals[0] + " "
			return dispatch.Always, nil
		})))
	for _, tenant := range []string{"tenant-a", "tenant-a", "tenant-b"} {
		_, err := testspace.Call(w.As(tenant).Session(""), "note", "")
		testenv.OK(t, err)
	}
	if asked != "tenant-a tenant-b " {
		t.Errorf("asked: %s", asked)
	}
}

func TestAServiceWithNoApproverCanStillWitness(t *testing.T) {
	testspace.Sandbox(t)
	files := fstest.MapFS{"tools/hello.toml": file("name = 'hello'\ncommand = ['echo', 'hello']\nread_only = true\n[[witness]]\ninput = {}")}
	w := openService(t, toolgrade.Service{Files: files, Gate: gate.Ceiling(contract.High), Folder: filepath.Join(homeless(t), "own")})
	review, err := w.Foundry().Adopt(t.Context(), "hello", foundry.AdoptOptions{})
	testenv.OK(t, err)
	testenv.Says(t, w.Foundry().Enable(t.Context(), "hello", testspace.Key(t), foundry.Terms{Digest: review.Digest}), "approver")
	_, err = testspace.Call(w.Dispatcher, "hello", "")
	testenv.OK(t, err)
}

func TestAServicesUserIsToldOfNoCommand(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	files := join(
		testspace.Script("scan", "echo found", ""),
		asks("remote", "a.shop.test", ""),
		testspace.Files{"needy.sh": "#!/bin/sh\nexit 1\n", testspace.Manifest("needy"): "name = 'needy'\ncommand = ['./needy.sh']\nread_only = true"},
	)
	s := testspace.New(t, files)
	given := fstest.MapFS{
		"policy.toml":    file("default = 'ask'\n[[rule]]\neffect = 'deny'\ntools = ['needy']"),
		"config.toml":    file("tool_dirs = ['.toolgrade/tools']\n[servers.far]\nurl = 'http://127.0.0.1:1'"),
		"tools/bad.toml": file("name = 'bad'"),
	}
	service := toolgrade.Service{Files: given, Folder: t.TempDir(), Approvers: []ssh.PublicKey{s.Key.PublicKey()}}
	w, err := toolgrade.Open(t.Context(), s.Dir, toolgrade.AsService(service))
	testenv.OK(t, err)
	defer w.Close()

	var told []string
	hear := func(err error, values ...any) {
		data, unencoded := json.Marshal(append(values, dispatch.FailureOf(err)))
		testenv.OK(t, unencoded)
		told = append(told, string(data))
	}
	everyStep := func() {
		for _, name := range []string{"scan", "needy", "scam", "far__look"} {
			for _, d := range []*dispatch.Dispatcher{w.Dispatcher, w.ReadOnly()} {
				_, err := testspace.Call(d, name, "{}")
				hear(err)
			}
			hear(w.Foundry().Enable(t.Context(), name, testspace.Key(t), foundry.Terms{}))
		}
		standings, problems := w.Foundry().Survey(t.Context(), false)
		hear(nil, standings, problems)
	}
	everyStep()
	adoptions, err := w.Adopt(t.Context(), []string{"scan", "remote", "needy", "far", "bad"}, toolgrade.AdoptOptions{})
	testenv.OK(t, err)
	for _, a := range adoptions {
		hear(a.Err, a.Review)
	}
	everyStep()
	terms := foundry.Terms{Digest: adoptions[0].Digest}
	hear(w.Foundry().Enable(t.Context(), "scan", testspace.Key(t), terms))
	testenv.OK(t, w.Foundry().Enable(t.Context(), "scan", s.Key, terms))
	s.Edit("scan.sh", "found", "lost")
	everyStep()
	_, err = w.Foundry().Revoke(t.Context(), "scan")
	testenv.OK(t, err)
	everyStep()

	all := strings.Join(told, "\n")
	for _, line := range told {
		if namesACommand.MatchString(line) || strings.Contains(line, "toolgrade init") {
			t.Errorf("it is told: %s", line)
		}
	}
	for _, step := range []string{"with a grant", "enable it", "read the change", "add a case", "review it again"} {
		if !strings.Contains(all, step) {
			t.Errorf("it is never told to %q", step)
		}
	}
}
