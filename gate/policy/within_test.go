package policy_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestAPathThatMayStartElsewhereIsReadAgainstTheCall(t *testing.T) {
	root := t.TempDir()
	t.Setenv("HOME", root)
	const when = `when = 'within(args.path, "data/private")'`
	denying, err := policy.Parse(root, "policy.toml", []byte("default = 'allow'\n"+ruleFor("deny", "*", when)))
	OK(t, err)
	allowing, err := policy.Parse(root, "policy.toml", []byte(ruleFor("allow", "*", when)))
	OK(t, err)
	server := func(starts ...string) gate.Tool { return gate.Tool{Name: "fs__read", Server: "fs", Starts: starts} }
	script := gate.Tool{Name: "read"}
	for _, c := range []struct {
		tool gate.Tool
		path any
		want string
	}{
		{server(".", "data"), "private/pay.csv", "maybe"},
		{server(".", "data"), "data/private/pay.csv", "maybe"},
		{server(".", "data"), []string{"public/a", "private/pay.csv"}, "maybe"},
		{server(".", "data"), "/private/pay.csv", "maybe"},
		{server(".", "data"), "public/a", "no"},
		{server(".", "data"), filepath.Join(root, "data/private/pay.csv"), "yes"},
		{server(".", "data/private"), "pay.csv", "maybe"},
		{server(".", "data/public"), "../private/pay.csv", "maybe"},
		{server("."), "data/private/pay.csv", "yes"},
		{server("."), "private/pay.csv", "maybe"},
		{server("."), "src/a", "no"},
		{server(), "pay.csv", "maybe"},
		{server(), filepath.Join(root, "src/a"), "no"},
		{script, "private/pay.csv", "no"},
		{script, "data/private/pay.csv", "yes"},
		{script, "~/data/private/pay.csv", "maybe"},
		{script, "~/../data/private/pay.csv", "maybe"},
		{script, "~/src/a", "no"},
		{script, "~ann/work/data/private/pay.csv", "maybe"},
		{script, "$PWD/data/private/pay.csv", "maybe"},
		{script, "file://" + filepath.Join(root, "data/private/pay.csv"), "maybe"},
		{gate.Tool{Name: "read", Starts: []string{"data"}}, "private/pay.csv", "yes"},
	} {
		args, err := json.Marshal(map[string]any{"path": c.path})
		OK(t, err)
		r := gate.Request{Tool: c.tool, Args: args}
		denied := denying.Explain(r).Decision.Effect == gate.Deny
		allowed := allowing.Decide(r).Effect == gate.Allow
		if denied != (c.want != "no") || allowed != (c.want == "yes") {
			t.Errorf("%s from %q, with %s: a deny rule matches: %t; an allow rule: %t", c.tool.Name, c.tool.Starts, args, denied, allowed)
		}
	}
}

// A hard link stands in for a name in another case, which not every file system has.
func TestWithinKnowsAFileByAnotherName(t *testing.T) {
	root := t.TempDir()
	OK(t, os.WriteFile(filepath.Join(root, "key"), nil, 0o600))
	OK(t, os.Link(filepath.Join(root, "key"), filepath.Join(root, "KEY2")))
	p := parseIn(t, root, "default = 'allow'\n"+when("deny", "x", `within(args.p, "key")`))
	for path, want := range map[string]gate.Effect{"KEY2": gate.Deny, "KEY2/x": gate.Deny, "key3": gate.Allow} {
		if got := p.Decide(request("x", `{"p":"`+path+`"}`)); got.Effect != want {
			t.Errorf("%s gets %s", path, got)
		}
	}
}
