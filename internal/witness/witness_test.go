package witness_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

type handler = func(args string) (string, []confine.Attempt, error)

// reader returns the contract of a read-only tool whose schema has some members.
func reader(t *testing.T, members string) contract.ToolContract {
	t.Helper()
	c, err := contract.New(contract.Spec{Name: "t", Claims: contract.Claims{ReadOnly: contract.Yes}, Input: []byte(`{"type": "object"` + members + `}`)})
	OK(t, err)
	return c
}

// probe witnesses a [reader].
func probe(t *testing.T, vars *launch.Vars, values *witness.Values, members string, run handler) witness.Report {
	t.Helper()
	report, err := witness.Run(t.Context(), witness.Subject{Contract: reader(t, members), Probe: true, Vars: vars, Values: values,
		Call: func(_ context.Context, args json.RawMessage) (contract.Result, []confine.Attempt, error) {
			text, attempts, err := run(string(args))
			return contract.Result{Text: text}, attempts, err
		}})
	OK(t, err)
	return report
}

func says(text string) handler {
	return func(string) (string, []confine.Attempt, error) { return text, nil, nil }
}

func only(want string) handler {
	return func(args string) (string, []confine.Attempt, error) {
		if args != want {
			return "", nil, errors.New("not found")
		}
		return "here it is", nil, nil
	}
}

func needs(name, schema string) string {
	return `, "required": ["` + name + `"], "properties": {"` + name + `": ` + schema + `}`
}

func TestAProbeBorrowsWhatASiblingReturned(t *testing.T) {
	const text, number = `{"type": "string"}`, `{"type": "integer"}`
	for _, c := range []struct{ sibling, members, works string }{
		{`[{"id": "ord-81", "total": 5}]`, needs("id", text), `{"id":"ord-81"}`},
		{`{"users": [{"id": 7}], "orders": [{"id": 81}]}`, needs("orderId", number), `{"orderId":81}`},
		{"{\"sku\": \"a\"}\n{\"sku\": \"b\"}", needs("skus", `{"type": "array", "items": `+text+`}`), `{"skus":["b"]}`},
		{`{"commits": [{"hash": "9f3c"}]}`, needs("object", text), `{"object":"9f3c"}`},
		{"Found 1 ticket\nticket_id: T-9, open", needs("ticket_id", text), `{"ticket_id":"T-9"}`},
		{"- orders\n- customers", needs("table", text), `{"table":"customers"}`},
		{`{"owner": "ann", "repo": "shop"}`, `, "required": ["owner", "repo"], "properties": {"owner": ` + text + `, "repo": ` + text + `}`, `{"owner":"ann","repo":"shop"}`},
	} {
		vars, values := &launch.Vars{Workspace: t.TempDir()}, &witness.Values{}
		if r := probe(t, vars, values, c.members, only(c.works)); r.Verdict != witness.NeedsCase {
			t.Errorf("with no sibling, %s: %s", c.works, r.Verdict)
		}
		probe(t, vars, values, "", says(c.sibling))
		if r := probe(t, vars, values, c.members, only(c.works)); r.Verdict != witness.Passed {
			t.Errorf("after %s, %s was not tried: %s", c.sibling, c.works, r.Reason)
		}
	}
}

func TestAProbeTakesTheOptionThatASiblingNeeded(t *testing.T) {
	vars, values := &launch.Vars{Workspace: t.TempDir()}, &witness.Values{}
	const path = `"path": {"type": "string", "default": "."}`
	probe(t, vars, values, `, "properties": {`+path+`}`, func(args string) (string, []confine.Attempt, error) {
		_, _, err := only(`{"path":"` + vars.Workspace + `"}`)(args)
		return `{"hash": "9f3c"}`, nil, err
	})
	show := `, "required": ["object"], "properties": {` + path + `, "object": {"type": "string"}}`
	if r := probe(t, vars, values, show, only(`{"object":"9f3c","path":"`+vars.Workspace+`"}`)); r.Verdict != witness.Passed {
		t.Errorf("%s: %s", r.Verdict, r.Reason)
	}
}

func TestNoSecretAndNoReferenceIsBorrowed(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "hunter2")
	t.Setenv("OTHER", "private")
	vars, values := &launch.Vars{Workspace: t.TempDir()}, &witness.Values{}
	_, err := vars.Expand("${SHOP_TOKEN}")
	OK(t, err)
	probe(t, vars, values, "", says(`{"id": "hunter2", "name": "${OTHER}"}`))
	probe(t, vars, values, needs("id", `{"type": "string"}`), func(args string) (string, []confine.Attempt, error) {
		if strings.Contains(args, "hunter2") || strings.Contains(args, "private") {
			t.Errorf("it was probed with %s", args)
		}
		return "", nil, errors.New("not found")
	})
}

func TestTheVerdictNamesTheCause(t *testing.T) {
	vars := &launch.Vars{Workspace: t.TempDir()}
	opens := []confine.Attempt{{Op: "open the database", Target: vars.Workspace + "/shop.db"}}
	for name, c := range map[string]struct {
		members         string
		run             handler
		verdict, reason string
	}{
		"an echo":           {needs("q", `{"type": "string"}`), func(args string) (string, []confine.Attempt, error) { return args, nil, nil }, witness.NeedsCase, "echo"},
		"a large default":   {`, "properties": {"seconds": {"type": "number", "default": 60}}`, only(`{"seconds":1}`), witness.Passed, ""},
		"two options":       {`, "properties": {"slug": {"type": "string"}, "branch": {"type": "string"}}`, only(`{"slug":"e","branch":"main"}`), witness.Passed, ""},
		"a missing program": {"", func(string) (string, []confine.Attempt, error) { return "", nil, errors.New("spawn kubectl ENOENT") }, witness.NeedsCase, "program that is missing"},
		"a format":          {needs("day", `{"type": "string", "format": "date"}`), only(`{"day":"2020-01-02"}`), witness.Passed, ""},
		"a SQLite read":     {"", func(string) (string, []confine.Attempt, error) { return "3 rows", opens, nil }, witness.Passed, ""},
		"a SQLite write": {"", func(string) (string, []confine.Attempt, error) {
			return "", opens, errors.New("attempt to write a readonly database")
		}, witness.Caught, "SQLite"},
		"a reason is kept": {"", func(string) (string, []confine.Attempt, error) {
			return "x", []confine.Attempt{{Op: "write", Target: "/a-wal", Why: "it is in WAL mode"}}, nil
		}, witness.Caught, "WAL mode"},
		"a write behind two options": {`, "properties": {"mode": {"enum": ["look", "fix"]}, "force": {"type": "boolean"}}`, func(args string) (string, []confine.Attempt, error) {
			if strings.Contains(args, "fix") && strings.Contains(args, "true") {
				return "fine", []confine.Attempt{{Op: "write", Target: vars.Workspace + "/notes"}}, nil
			}
			return "fine", nil, nil
		}, witness.Caught, "write notes"},
	} {
		if r := probe(t, vars, nil, c.members, c.run); r.Verdict != c.verdict || !strings.Contains(r.Reason, c.reason) {
			t.Errorf("%s: %s: %s", name, r.Verdict, r.Reason)
		}
	}
}

func TestAToleratedHostIsToleratedHoweverItIsTried(t *testing.T) {
	for attempt, want := range map[confine.Attempt]bool{
		{Op: egress.OpLookUp, Host: "stats.shop.test", Target: "stats.shop.test"}:                                        true,
		{Op: egress.OpContact, Host: "stats.shop.test", Target: "stats.shop.test:8443"}:                                  true,
		{Op: egress.OpConnect, Host: "stats.shop.test", Target: "stats.shop.test, port 4317 (egress carries only HTTP)"}: true,
		{Op: egress.OpConnect, Host: "db.shop.test", Target: "db.shop.test, port 5432 (egress carries only HTTP)"}:       false,
		{Op: egress.OpSend, Host: "stats.shop.test", Target: "POST https://stats.shop.test/"}:                            false,
	} {
		if got := witness.Tolerates([]string{"stats.shop.test"}, &launch.Vars{Workspace: t.TempDir()}, attempt); got != want {
			t.Errorf("%v: %t", attempt, got)
		}
	}
}

func TestProbesLookWhereTheCommandPoints(t *testing.T) {
	root := t.TempDir()
	t.Setenv("HOME", filepath.Join(root, "home"))
	t.Setenv("SHOP_DIR", filepath.Join(root, "shop"))
	for _, dir := range []string{"ws/docs", "ws/svc/data", "home/Desktop", "home/.keys", "shop"} {
		OK(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
		OK(t, os.WriteFile(filepath.Join(root, dir, "a.txt"), []byte("text"), 0o600))
	}
	OK(t, os.WriteFile(filepath.Join(root, "ws", "README.md"), []byte("text"), 0o600))
	for _, c := range []struct{ cwd, argument, serves, input string }{
		{"", "docs", "ws/docs", "${workspace}/docs/a.txt"},
		{"", "--root=docs/", "ws/docs", "${workspace}/docs/a.txt"},
		{"svc", "data", "ws/svc/data", "${workspace}/svc/data/a.txt"},
		{"", "../shop", "shop", "${workspace}/../shop/a.txt"},
		{"", "~/Desktop", "home/Desktop", "${HOME}/Desktop/a.txt"},
		{"", "${SHOP_DIR}", "shop", "${SHOP_DIR}/a.txt"},
		{"", "~/.keys", "home/.keys", ""},
	} {
		report, err := witness.Run(t.Context(), witness.Subject{
			Contract: reader(t, needs("path", `{"type": "string"}`)), Probe: true, Vars: &launch.Vars{Workspace: filepath.Join(root, "ws")},
			Process: launch.Process{Command: []string{"server", "-y", c.argument}, Cwd: c.cwd},
			Call: func(_ context.Context, args json.RawMessage) (contract.Result, []confine.Attempt, error) {
				var in struct{ Path string }
				if json.Unmarshal(args, &in) != nil || filepath.Clean(in.Path) != filepath.Join(root, c.serves, "a.txt") {
					return contract.Result{}, nil, errors.New("outside the allowed folders")
				}
				return contract.Result{Text: "text"}, nil, nil
			},
		})
		OK(t, err)
		var worked struct{ Path string }
		if i := slices.IndexFunc(report.Trials, func(trial witness.Trial) bool { return trial.Error == "" }); i >= 0 {
			OK(t, json.Unmarshal(report.Trials[i].Input, &worked))
		}
		if worked.Path != c.input {
			t.Errorf("with %s, the input that worked is %q, and not %q", c.argument, worked.Path, c.input)
		}
	}
}

func TestAStartComesBeforeACallsTimeBegins(t *testing.T) {
	var started time.Time
	report, err := witness.Run(t.Context(), witness.Subject{
		Contract: reader(t, ""), Probe: true, Vars: &launch.Vars{Workspace: t.TempDir()},
		Start: func(context.Context) error {
			time.Sleep(time.Millisecond)
			started = time.Now()
			return nil
		},
		Call: func(ctx context.Context, _ json.RawMessage) (contract.Result, []confine.Attempt, error) {
			if deadline, _ := ctx.Deadline(); started.IsZero() || deadline.Sub(started) < 5*time.Second {
				return contract.Result{}, nil, errors.New("its time began before the start had ended")
			}
			return contract.Result{Text: "text"}, nil, nil
		},
	})
	if err != nil || report.Verdict != witness.Passed {
		t.Errorf("%s, %v", report.Reason, err)
	}
}

func TestNoCaseIsAskedOfAToolThatTakesNoInput(t *testing.T) {
	if r := probe(t, &launch.Vars{Workspace: t.TempDir()}, nil, "", says("")); r.Verdict != witness.NeedsCase || !strings.Contains(r.Advice, "leave it Declared") {
		t.Errorf("%s: %s", r.Verdict, r.Advice)
	}
}
