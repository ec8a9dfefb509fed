package foundry_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestChangedCodeIsListedWithNoNetworkAndNoSecret(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	for _, recorded := range []bool{false, true} {
		l := newLife(t)
		l.Trust("s")
		l.onDisk.version, l.onDisk.network = 2, true
		l.write()
		if recorded {
			l.init(t)
		}
		shown := l.Open().Standing("s__put").Tool.Contract().Spec().Description
		if unconfined, networked := l.starts(); shown != "confined withheld" || unconfined != nil || networked != nil {
			t.Errorf("it was listed as %q; %v ran unconfined, and %v with the network", shown, unconfined, networked)
		}
	}
}

func TestAnEditDoesNotRestartUnconfinedDuringAListing(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	l := newLife(t)
	l.Trust("s")
	l.Write("edit-and-exit", "")
	status := l.Open().Standing("s__put").Tool.Contract().Spec().Description
	if unconfined, _ := l.starts(); fmt.Sprint(unconfined) != "[1]" || status != "confined withheld" {
		t.Errorf("the versions %v ran unconfined, and it was listed as %q", unconfined, status)
	}
}

func TestACallStartsOnlyTheCodeThatItWasDecidedOn(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	l := newLife(t)
	l.Trust("s")
	l.onDisk.version = 2
	l.write()
	tool := l.Standing("s__put").Tool
	l.onDisk.version = 3
	l.write()
	_, err := tool.Run(t.Context(), []byte("{}"))
	Says(t, err, "changed after the call was decided")
	if unconfined, _ := l.starts(); unconfined != nil {
		t.Errorf("the versions %v ran", unconfined)
	}
}

func TestAnOldRecordOfInitGivesOnlyThePowersThatWereSigned(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	l := newLife(t)
	adoptUnderOldRecord := func() error {
		var record map[string]json.RawMessage
		file := state.At(l.Home).Workspace(l.Dir)
		data, err := os.ReadFile(file)
		OK(t, errors.Join(err, json.Unmarshal(data, &record)))
		delete(record, "powers")
		data, err = json.Marshal(record)
		OK(t, errors.Join(err, os.WriteFile(file, data, 0o600)))
		_, err = l.Open().Foundry().Adopt(t.Context(), "s", foundry.AdoptOptions{})
		return err
	}
	l.onDisk.network = true
	l.write()
	Says(t, adoptUnderOldRecord(), "toolgrade init")
	l.Run("s__put", "") // its four keys are admitted, as they were
	l.init(t)
	l.Trust("s")
	OK(t, adoptUnderOldRecord())
}

func TestTheFenceStartsNoRevokedVersion(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	l := newLife(t)
	l.Write(testspace.Config, l.Read(testspace.Config)+"[[servers.s.witness]]\ntool = \"put\"\ninput = {}\n")
	t.Setenv("TEST_SECRET", "no") // too short to be a secret, so that put can be adopted
	trustUnconfined(t, l.Host, "s__look")
	l.Edit("s.sh", "version=1", "version=2")
	trustUnconfined(t, l.Host, "s__put")
	_, err := l.Foundry().Revoke(t.Context(), "s__put")
	OK(t, err)
	fence := l.Open().ReadOnly()
	_, err = testspace.Call(fence, "s__look", "")
	Says(t, err, "withheld")
	listed := testspace.Names(fence)
	if unconfined, _ := l.starts(); listed != "" || unconfined != nil {
		t.Errorf("the fence lists %q, and started %v", listed, unconfined)
	}
}

func TestARevocationDuringAServersStartStopsTheCall(t *testing.T) {
	s := editable(t, "")
	s.Edit("s.sh", "while", "echo >started; until [ -e go ]; do sleep 0.01; done\nwhile")
	s.Write("go", "")
	OK(t, toolgrade.Init(s.Dir, s.Home, s.Key.PublicKey())) // so that a listing starts the edit unconfined
	h := s.Open()
	tool := h.Standing("s__put").Tool
	for _, upstream := range h.Engine().Upstreams() {
		upstream.Running().Kill()
	}
	OK(t, errors.Join(os.Remove(s.Path("go")), os.Remove(s.Path("started"))))
	outcome := make(chan error)
	go func() {
		_, err := tool.Run(t.Context(), []byte("{}"))
		outcome <- err
	}()
	Eventually(t, "the server starts", func() bool { return s.Read("started") != "" })
	_, err := h.Foundry().Ledger().Append(t.Context(), ledger.Entry{Kind: ledger.Revoke, Project: "test", Tools: []ledger.Item{{Name: "s__put"}}}, nil)
	OK(t, err)
	s.Write("go", "")
	Says(t, <-outcome, "revoked")
}

func TestADecisionCoversNoRiskierOrOtherwiseConfinedTool(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	enable := func(h testspace.Host, name string, risk contract.Risk) {
		OK(t, h.Foundry().Enable(t.Context(), name, h.Key, foundry.Terms{Digest: h.Adopt(name).Digest, Risk: risk}))
	}
	type step func(h testspace.Host, name string)
	nothing := func(testspace.Host, string) {}
	low := func(h testspace.Host, name string) { enable(h, name, contract.Low) }
	high := func(h testspace.Host, name string) { enable(h, name, contract.High) }
	destructive := func(h testspace.Host, name string) { enable(h, name, contract.Destructive) }
	unconfined := func(h testspace.Host, name string) { trustUnconfined(t, h, name) }
	declared := func(h testspace.Host, name string) {
		_, err := h.Foundry().Declare(t.Context(), name, h.Key)
		OK(t, err)
	}
	otherCode := func(h testspace.Host, name string) {
		h.Write("scan.sh", "#!/bin/sh\necho other\n")
		low(h, name)
	}
	for what, c := range map[string]struct {
		name          string
		before, after step
		runs          bool
	}{
		"a higher risk":           {"scan", low, high, false},
		"a lower risk":            {"scan", high, low, true},
		"a risk above Declared":   {"scan", nothing, destructive, false},
		"an ordinary enablement":  {"scan", nothing, low, true},
		"another version":         {"scan", low, otherCode, false},
		"a return to Declared":    {"scan", low, declared, false},
		"an end of confinement":   {"scan", high, unconfined, false},
		"a start of confinement":  {"scan", unconfined, high, false},
		"a first confined reader": {"s__look", nothing, high, false},
	} {
		h := scanner(t).Open()
		if c.name != "scan" {
			h = editable(t, "").Open()
			h.Adopt(c.name) // so that it is judged by its code from the start
		}
		c.before(h, c.name)
		decided := h.Standing(c.name).Tool
		c.after(h, c.name)
		if _, err := decided.Run(t.Context(), []byte("{}")); c.runs && err != nil || !c.runs && !errors.Is(err, contract.ErrWithheld) {
			t.Errorf("after %s: %v", what, err)
		}
	}
}

func TestARedirectTakesNoHeaderToAnotherHost(t *testing.T) {
	var reached atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer other.Close()
	shown := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer shown.Close()
	h := testspace.New(t, testspace.Files{testspace.Config: fmt.Sprintf("[servers.s]\nurl = %q\nheaders.X-Key = \"sesame\"\n", shown.URL)}).Open()
	if _, err := h.Try("s__any", ""); err == nil || reached.Load() {
		t.Errorf("the other host was reached: %t; %v", reached.Load(), err)
	}
}

func TestADeniedCallStartsNoServer(t *testing.T) {
	s := rough(t, "")
	s.Write(testspace.Policy, "default = \"allow\"\n[[rule]]\neffect = \"deny\"\ntools = [\"s__put\"]\n")
	h := s.Open()
	_, err := h.Try("s__put", `{"path":"x"}`)
	Says(t, err, "deny rule")
	_, err = testspace.Call(h.Only("other__*"), "s__pid", "")
	Says(t, err, "outside the profile")
	if listed := testspace.Names(h.Only("other__*")); listed != "" || logged(s, "start") != 0 {
		t.Errorf("it lists %q, and the server's log is %q", listed, s.Read("server.log"))
	}
}

func TestARefusedWriteLeavesATraceThoughTheCallSucceeds(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	files := testspace.Script("scan", "[ -e armed ] && { echo >notes.txt; } 2>/dev/null; echo found", "")
	files[testspace.Config] = mcptest.Entry("s")
	s := testspace.New(t, files)
	s.Open().Trust("scan")
	s.Open().Trust("s__wait")
	s.Write("armed", "")
	log, err := os.Create(s.Path("host.log"))
	OK(t, err)
	defer log.Close()
	h := s.Open(toolgrade.WithLogger(slog.New(slog.NewTextHandler(log, nil))))
	calls := []dispatch.Call{{ID: "notes.txt", Name: "scan"}}
	for i := range 16 { // at once, in one process
		path := fmt.Sprintf("file%d.txt", i)
		calls = append(calls, dispatch.Call{ID: path, Name: "s__wait", Args: fmt.Appendf(nil, `{"path":%q}`, path)})
	}
	h.Batch(t.Context(), calls)
	lines := 0
	for e, err := range audit.Read(filepath.Join(s.Home, "audit.jsonl")) {
		OK(t, err)
		lines++
		if e.Outcome != "ok" || !strings.Contains(fmt.Sprint(e.Refused), e.ID) || !strings.Contains(s.Read("host.log"), e.ID) {
			t.Errorf("the write of %s: %s, refused %q; the log is %s", e.ID, e.Outcome, e.Refused, s.Read("host.log"))
		}
	}
	if lines != len(calls) {
		t.Errorf("%d lines", lines)
	}
}

func TestOnlyItsOwnServersWriteRestartsAReader(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	h := rough(t, "read_only = [\"pid\"]\n"+mcptest.Entry("other")).Open()
	h.Trust("s__pid")
	first := h.Run("s__pid", "")
	h.Run("other__put", `{"path":"a"}`)
	second := h.Run("s__pid", "")
	h.Run("s__put", `{"path":"a"}`)
	if third := h.Run("s__pid", ""); second != first || third == first {
		t.Errorf("the readers were %s, %s and %s", first, second, third)
	}
}

func TestAnEmptyListOfReadsIsNotEverything(t *testing.T) {
	testspace.Sandbox(t)
	h := testspace.New(t, testspace.Script("scan", "cat private.txt 2>/dev/null; echo found", "reads = []")).Open()
	h.Write("private.txt", "private")
	h.Trust("scan")
	if got := h.Run("scan", ""); got != "found\n" {
		t.Errorf("it printed %q", got)
	}
}

func TestRevokeRefusesWhatItCannotWithhold(t *testing.T) {
	s := scanner(t)
	clock := contract.Must(contract.Func("clock", contract.Spec{}, func(context.Context, struct{}) (string, error) { return "noon", nil }))
	h := s.Open(toolgrade.WithTools(clock))
	OK(t, h.Foundry().Grant(t.Context(), clock.Contract(), "default", h.Key, time.Time{}))
	for _, host := range []testspace.Host{h, s.Open()} { // the second, like the command, is not told of it
		_, err := host.Foundry().Revoke(t.Context(), "clock")
		Says(t, err, "can't withhold", "deny it with a rule")
	}
	_, err := s.Open().Foundry().Ungrant(t.Context(), "clock")
	OK(t, err)
}

// The clock can't be set back in a test, so the note of a deadline in the future stands for that.
func TestAnExpiryThatWasSeenStays(t *testing.T) {
	notes := func(h testspace.Host) []string {
		found, _ := filepath.Glob(filepath.Join(h.Home, "expired", "*"))
		return found
	}
	h := scanner(t).Open()
	deadline := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	OK(t, h.Foundry().Enable(t.Context(), "scan", h.Key, foundry.Terms{Digest: h.Adopt("scan").Digest, Expires: deadline}))
	OK(t, h.Foundry().Grant(t.Context(), h.Standing("scan").Tool.Contract(), "default", h.Key, deadline))
	h.Run("scan", "")
	clock := state.Clock{Folder: state.At(h.Home)}
	past := deadline.Add(-2 * time.Hour)
	clock.Now(past)
	if len(notes(h)) != 1 {
		t.Fatalf("the notes are %q", notes(h))
	}
	const layout = "20060102T150405"
	OK(t, os.Rename(notes(h)[0], strings.Replace(notes(h)[0], past.Format(layout), deadline.Format(layout), 1)))
	for _, host := range []testspace.Host{h, h.Open()} {
		_, err := host.Try("scan", "")
		Says(t, err, "expired")
		if grants, _ := host.Foundry().Grants(); grants != nil {
			t.Errorf("the grants are %v", grants)
		}
	}
}
