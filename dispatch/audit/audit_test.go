package audit_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func logged(t *testing.T, path string, options audit.Options) *dispatch.Dispatcher {
	log, err := audit.Open(path, options)
	OK(t, err)
	t.Cleanup(func() { log.Close() })
	return dispatcher(t, log)
}

func dispatcher(t *testing.T, log *audit.Log) *dispatch.Dispatcher {
	put := contract.Must(contract.Func("put", contract.Spec{}, func(context.Context, map[string]string) (string, error) { return "", nil }))
	d, err := dispatch.New(dispatch.Config{
		Gate: gate.Basic{Default: gate.Allow, Principals: map[string]gate.Limits{"verifier": {ReadOnly: true}}}, Tools: []contract.Tool{put}, Observers: []dispatch.Observer{log},
	})
	OK(t, err)
	return d
}

func TestOneLineForEachCall(t *testing.T) {
	for _, withArgs := range []bool{false, true} {
		path := filepath.Join(t.TempDir(), "audit.jsonl")
		OK(t, os.WriteFile(path, []byte(`{"cut off`), 0o600))
		d, calls := logged(t, path, audit.Options{Args: withArgs}), []dispatch.Call{{Name: "put", Args: []byte("{\"key\":\n\"hunter2\"}")}}
		d.As("verifier").Batch(t.Context(), calls)
		d.Batch(t.Context(), append(calls, dispatch.Call{Name: "no\n\"such\xff"}))
		var got []string
		for e, err := range audit.Read(path) {
			got = append(got, fmt.Sprintf("%q %s %s %s %t %t", e.Tool, e.Principal, e.Effect, e.Outcome, e.ArgsHash != "" && !e.Time.IsZero(), err != nil))
		}
		want := `""    false true; "put" verifier deny refused true false; "put"  allow ok true false; "no\n\"such` + "\ufffd" + `"  deny invalid true false`
		if data, _ := os.ReadFile(path); strings.Join(got, "; ") != want || strings.Contains(string(data), "hunter2") != withArgs {
			t.Errorf("read %s from:\n%s", strings.Join(got, "; "), data)
		}
	}
}

func TestWritersShareARotatingLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	var writers sync.WaitGroup
	for w := range 8 {
		d := logged(t, path, audit.Options{MaxBytes: 100_000})
		writers.Go(func() {
			for n := range 100 {
				d.Batch(t.Context(), []dispatch.Call{{ID: fmt.Sprint(w, n), Name: "put"}})
			}
		})
	}
	writers.Wait()
	seen := map[string]bool{}
	for e, err := range audit.Read(path) {
		if err != nil || seen[e.ID] {
			t.Fatalf("%+v, %v", e, err)
		}
		seen[e.ID] = true
	}
	if _, err := os.Stat(path + ".2"); err != nil || len(seen) != 800 {
		t.Errorf("%d entries; %v", len(seen), err)
	}
}

func TestALineSaysWhoAnsweredAndWhoseCallItIs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.jsonl")
	const old = `{"version":1,"time":"2026-01-02T03:04:05Z","principal":"","mode":"default","tool":"old","outcome":"ok"}`
	OK(t, os.WriteFile(path, []byte(old+"\n"), 0o600))
	d := logged(t, path, audit.Options{})
	spec := contract.Spec{Claims: contract.Claims{RequiresApproval: true}}
	OK(t, d.Add(contract.Must(contract.Func("outer", spec, func(ctx context.Context, _ struct{}) (contract.Result, error) {
		return dispatch.From(ctx).Call(ctx, dispatch.Call{Name: "put"})
	}))))
	d = d.Session("s").WithApprover(dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		return dispatch.Later, nil
	}))
	const name = "ann\n{\"tool\":\"forged\"}"
	_, err := d.Resume(t.Context(), dispatch.PendingOf(d.Batch(t.Context(), []dispatch.Call{{Name: "outer"}})...), dispatch.Once, name)
	OK(t, err)

	var lines []audit.Entry
	var got []string
	for e, err := range audit.Read(path) {
		OK(t, err)
		lines = append(lines, e)
		got = append(got, e.Tool+" "+e.Outcome+" "+e.AnsweredBy)
	}
	if want := "old ok ; outer pending ; put ok ; outer ok " + name; strings.Join(got, "; ") != want {
		t.Fatalf("the lines are %q", got)
	}
	if ref := lines[1].Ref; ref == "" || lines[2].Parent != ref || lines[3].Ref != ref {
		t.Errorf("they are not tied together: %+v", lines[1:])
	}
}
