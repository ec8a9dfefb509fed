package foundry_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/confine"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func scanner(t *testing.T) *testspace.Space {
	return testspace.New(t, testspace.Script("scan", "echo found", "speculation_safe = true"))
}

func trusted(h testspace.Host) bool { return testspace.Names(h.ReadOnly()) == "scan" }

// The enablements here are signed straight into the ledger, past the checks of Enable.
func TestOnlyOneOfEightRoadsLeadsToTrust(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	elsewhere := scanner(t).Open()
	elsewhere.Trust("scan")
	genuine := elsewhere.Standing("scan")
	for road := range 8 {
		witnessed, enabled, matching := road&1 != 0, road&2 != 0, road&4 != 0
		h := scanner(t).Open()
		signed := ledger.Item{Name: "scan", Digest: genuine.Digest, Confined: genuine.Confined, Risk: "low", Witness: genuine.Tool.Contract().Provenance().Evidence().Witness}
		if witnessed {
			h.Adopt("scan")
		}
		if enabled {
			_, err := h.Foundry().Ledger().Append(t.Context(), ledger.Entry{Kind: ledger.Enable, Project: "test", Tools: []ledger.Item{signed}}, h.Key)
			OK(t, err)
		}
		if !matching {
			h.Edit("scan.sh", "found", "fount")
		}
		if trusted(h) != (road == 7) {
			t.Errorf("witnessed %t, enabled %t, matching %t: trusted is %t", witnessed, enabled, matching, trusted(h))
		}
	}
}

func TestARunningProcessWithholdsWhatChanges(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	manifest := testspace.Manifest("scan")
	for says, change := range map[string]func(testspace.Host){
		"scan.sh changed": func(h testspace.Host) { h.Edit("scan.sh", "found", "fount") },
		"line ends":       func(h testspace.Host) { h.Edit("scan.sh", "found\n", "found\r\n") },
		"executable":      func(h testspace.Host) { OK(t, os.Chmod(h.Path("scan.sh"), 0o644)) },
		"risk":            func(h testspace.Host) { h.Edit(manifest, `"low"`, `"medium"`) },
		"description":     func(h testspace.Host) { h.Edit(manifest, "A tool", "A fool") },
		"network":         func(h testspace.Host) { h.Edit(manifest, "read_only", "network = true\nread_only") },
		"tolerate":        func(h testspace.Host) { h.Edit(manifest, "read_only", "tolerate = [\"x\"]\nread_only") },
		"env":             func(h testspace.Host) { h.Edit(manifest, "read_only", "env.A = \"b\"\nread_only") },
		"project":         func(h testspace.Host) { h.Edit(testspace.Config, "test", "other") },
		"revoked": func(h testspace.Host) {
			_, err := h.Open().Foundry().Revoke(t.Context(), "scan")
			OK(t, err)
		},
		"copy": func(h testspace.Host) {
			copies, _ := filepath.Glob(filepath.Join(h.Home, "code", "*", "scan.sh"))
			if len(copies) != 1 {
				t.Fatalf("the copies are %q", copies)
			}
			OK(t, errors.Join(os.Chmod(copies[0], 0o700), os.WriteFile(copies[0], []byte("#!/bin/sh\necho swapped\n"), 0o700)))
		},
		"ledger": func(h testspace.Host) {
			OK(t, os.WriteFile(filepath.Join(h.Home, "ledger.jsonl"), []byte("junk\n"), 0o600))
		},
	} {
		h := scanner(t).Open()
		h.Trust("scan")
		time.Sleep(25 * time.Millisecond) // past the age at which a file's stat is believed
		h.Run("scan", "")
		change(h)
		_, err := h.Try("scan", "")
		Says(t, err, "withheld", says)
		if !errors.Is(err, dispatch.ErrRefused) || testspace.Names(h.Dispatcher) != "" {
			t.Errorf("%s: it is still listed, or the error is no refusal: %v", says, err)
		}
	}
}

func TestTrustIsCheckedWhenItIsUsed(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	scan := dispatch.Call{Name: "scan"}
	for name, use := range map[string]func(h testspace.Host, revoke func()) error{
		"after an approval": func(h testspace.Host, revoke func()) error {
			h.Write(testspace.Policy, "[[rule]]\neffect = \"ask\"\ntools = [\"*\"]\n")
			_, err := h.Open().WithApprover(dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) { revoke(); return dispatch.Once, nil })).Call(t.Context(), scan)
			return err
		},
		"after the barrier": func(h testspace.Host, revoke func()) error {
			entered := make(chan bool)
			host := h.Open(toolgrade.WithTools(contract.Must(contract.Func("hold", contract.Spec{}, func(context.Context, struct{}) (string, error) {
				entered <- true
				time.Sleep(100 * time.Millisecond)
				revoke()
				return "", nil
			}))))
			go host.Try("hold", "") //nolint:errcheck // it only holds the barrier
			<-entered
			_, err := host.Call(t.Context(), scan)
			return err
		},
		"when a speculation commits": func(h testspace.Host, revoke func()) error {
			turn := h.Turn(t.Context())
			if !turn.Offer(scan) {
				t.Error("it did not start early")
			}
			time.AfterFunc(100*time.Millisecond, revoke) // while Commit waits for it
			return turn.Commit([]dispatch.Call{scan})[0].Err
		},
	} {
		h := testspace.New(t, testspace.Script("scan", "while [ -e slow ]; do sleep 0.02; done; echo found", "speculation_safe = true")).Open()
		h.Trust("scan")
		h.Write("slow", "")
		err := use(h, func() {
			_, _ = h.Foundry().Revoke(t.Context(), "scan")
			_ = os.Remove(h.Path("slow")) // only now can a run end
		})
		if !errors.Is(err, contract.ErrWithheld) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEnableRefuses(t *testing.T) {
	h := testspace.New(t, testspace.Script("scan", "[ -e broken ] && exit 1; echo found", "")).Open()
	enable := func(digest string) error {
		return h.Foundry().Enable(t.Context(), "scan", h.Key, foundry.Terms{Digest: digest})
	}
	Says(t, enable(h.Standing("scan").Digest), "no passed witness")
	review := h.Adopt("scan")
	Says(t, enable(""), "not what was reviewed")
	if err := h.Foundry().Enable(t.Context(), "scan", testspace.Key(t), foundry.Terms{Digest: review.Digest}); !errors.Is(err, ledger.ErrNotApprover) {
		t.Errorf("a stranger's key: %v", err)
	}
	h.Edit("scan.sh", "found", "fount")
	Says(t, enable(review.Digest), "changed after it was witnessed")
	h.Edit("scan.sh", "fount", "found")
	OK(t, os.RemoveAll(filepath.Join(h.Home, "witness")))
	_, err := h.Foundry().Review(t.Context(), "scan")
	Says(t, err, "not witnessed on this host")
	h.Write("broken", "") // so that it fails the witness which Enable then runs
	Says(t, enable(review.Digest), "not witnessed on this host")
	if trusted(h) {
		t.Error("it is trusted")
	}
}

func TestClonesShareAnAdoptionAndProjectsDoNot(t *testing.T) {
	h := scanner(t).Open()
	h.Trust("scan")
	for project, want := range map[string]bool{"test": true, "other": false} {
		clone := scanner(t)
		clone.Home = h.Home
		clone.Edit(testspace.Manifest("scan"), "read_only = true\nrisk = \"low\"", "# reordered\nrisk='Low'\r\n\nread_only=true")
		clone.Write(testspace.Config, fmt.Sprintf("project = %q\n", project))
		OK(t, toolgrade.Init(clone.Dir, clone.Home, h.Key.PublicKey()))
		if got := trusted(clone.Open()); got != want {
			t.Errorf("in the project %q trusted is %t", project, got)
		}
	}
}

func TestWhatWasEnabledConfinedNeverRunsUnconfined(t *testing.T) {
	testspace.Sandbox(t)
	h := scanner(t).Open()
	h.Trust("scan")
	t.Setenv("TOOLGRADE_SANDBOX", "off")
	for _, host := range []testspace.Host{h, h.Open()} {
		_, err := host.Try("scan", "")
		Says(t, err, "no sandbox")
	}
	if trusted(h.Open()) {
		t.Error("a host that can't run it lists it behind the fence")
	}
	_, err := h.Foundry().Adopt(t.Context(), "scan", foundry.AdoptOptions{})
	Says(t, err, "--unconfined")
}

func TestTheRiskThatIsOffered(t *testing.T) {
	if testing.Short() {
		t.Skip("starts many processes")
	}
	testspace.Sandbox(t)
	for _, c := range []struct {
		claims     string
		unconfined bool
		want       contract.Risk
	}{
		{`risk = "low"`, false, contract.Low},
		{``, false, contract.Medium},
		{`risk = "low"`, true, contract.High},
		{"risk = \"low\"\nnetwork = true", false, contract.High},
		{`risk = "destructive"`, false, contract.Destructive},
	} {
		h := scanner(t).Open()
		h.Edit(testspace.Manifest("scan"), `risk = "low"`, c.claims)
		review, err := h.Foundry().Adopt(t.Context(), "scan", foundry.AdoptOptions{Unconfined: c.unconfined})
		OK(t, err)
		OK(t, h.Foundry().Enable(t.Context(), "scan", h.Key, foundry.Terms{Digest: review.Digest}))
		if tool := h.Standing("scan").Tool; tool.Contract().Risk() != c.want || tool.Confined() == c.unconfined {
			t.Errorf("%+v: it is %v, confined %t", c, tool.Contract(), tool.Confined())
		}
	}
}

func TestAGrantFollowsTheDigestAndLiftsNothing(t *testing.T) {
	s := scanner(t)
	s.Write(testspace.Policy, "default = \"ask\"\n")
	h := s.Open()
	OK(t, h.Foundry().Grant(t.Context(), h.Standing("scan").Tool.Contract(), "default", h.Key, time.Time{}))
	s.Open().Run("scan", `{"other":"arguments"}`)
	_, err := testspace.Call(h.ReadOnly(), "scan", "")
	Says(t, err, "fence")

	s.Write(testspace.Policy, "default = \"ask\"\nceiling = \"medium\"\n")
	_, err = s.Open().Try("scan", "")
	Says(t, err, "ceiling")

	s.Write(testspace.Policy, "default = \"ask\"\n")
	s.Edit("scan.sh", "found", "fount")
	_, err = s.Open().Try("scan", "")
	Says(t, err, "toolgrade grant scan")
}

// A model is what a person would keep in mind about one tool. A version is 1 or 2; 0 is none.
type model struct {
	onDisk, witnessed, enabled int
	lapsed                     foundry.Status
}

func (m model) status() foundry.Status {
	switch {
	case m.lapsed != "":
		return m.lapsed
	case m.enabled == m.onDisk:
		return foundry.Enabled
	case m.enabled != 0:
		return foundry.Changed
	case m.witnessed == m.onDisk:
		return foundry.Witnessed
	}
	return foundry.Declared
}

// expire signs a tool's last enablement again with an expiry that has passed, which Enable would refuse.
func expire(t *rapid.T, h testspace.Host, name string) {
	view, err := h.Foundry().Ledger().View()
	OK(t, err)
	last := slices.Collect(view.History("test", name, ledger.Enable))[0]
	_, err = h.Foundry().Ledger().Append(t.Context(), ledger.Entry{Kind: ledger.Enable, Project: "test", Tools: []ledger.Item{last.Tool}, Expires: time.Now().Add(-time.Second)}, h.Key)
	OK(t, err)
}

func TestTheFoundryAgreesWithAModel(t *testing.T) {
	outer := t
	Check(t, 12, func(t *rapid.T) {
		h, m := scanner(outer).Open(), model{onDisk: 1}
		defer h.Close()
		watcher := h.Open()
		defer watcher.Close()
		write := func() { h.Write("scan.sh", fmt.Sprintf("#!/bin/sh\necho version %d\n", m.onDisk)) }
		enable := func(t *rapid.T) bool {
			review, _ := h.Foundry().Review(t.Context(), "scan")
			err := h.Foundry().Enable(t.Context(), "scan", h.Key, foundry.Terms{Digest: review.Digest})
			if (err == nil) != (m.witnessed == m.onDisk) {
				t.Fatalf("enable in %+v: %v", m, err)
			} else if err == nil {
				m.enabled, m.lapsed = m.onDisk, ""
			}
			return err == nil
		}
		write()
		t.Repeat(map[string]func(*rapid.T){
			"adopt": func(t *rapid.T) {
				_, err := h.Foundry().Adopt(t.Context(), "scan", foundry.AdoptOptions{Unconfined: confine.Available() != nil})
				OK(t, err)
				m.witnessed = m.onDisk
			},
			"enable": func(t *rapid.T) { enable(t) },
			"expire": func(t *rapid.T) {
				if enable(t) {
					expire(t, h, "scan")
					m.lapsed, m.witnessed = foundry.Expired, 0
				}
			},
			"edit": func(*rapid.T) { m.onDisk = 3 - m.onDisk; write() },
			"revoke": func(t *rapid.T) {
				_, err := h.Foundry().Revoke(t.Context(), "scan")
				OK(t, err)
				m.lapsed, m.witnessed = foundry.Revoked, 0
			},
			"declare": func(t *rapid.T) {
				_, err := h.Foundry().Declare(t.Context(), "scan", h.Key)
				OK(t, err)
				m = model{onDisk: m.onDisk}
			},
			"": func(t *rapid.T) {
				want := m.status()
				text, err := watcher.Try("scan", "")
				runs := want == foundry.Enabled || want == foundry.Witnessed || want == foundry.Declared
				if got := watcher.Standing("scan").Status; got != want || trusted(watcher) != (want == foundry.Enabled) || strings.Contains(text, fmt.Sprint(m.onDisk)) != runs {
					t.Fatalf("%+v: it is %s, want %s; a call gave %q, %v", m, got, want, text, err)
				}
			},
		})
	})
}
