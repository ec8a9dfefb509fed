package lint_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestWarnings(t *testing.T) {
	known := []gate.Tool{{Name: "fs__write", Server: "fs"}, {Name: "fs__move", Server: "fs"}}
	const guard = `tools = ["fs__write"], when = 'within(args.path, "keys/ssh")'`
	for _, c := range []struct{ rule, want string }{
		{`effect = "deny", tools = ["fs__*"]`, ""},
		{`effect = "deny", tools = ["fs__wrote"]`, `the nearest name is "fs__write"`},
		{`effect = "deny", tools = ["fs__{a,b}"]`, "only * is special"},
		{`effect = "deny", tools = ["*"], principals = ["ci"]`, "not a declared principal"},
		{`effect = "deny", tools = ["*"], provenance = "declared", max_risk = "low"`, "no tool fits"},
		{`effect = "allow", tools = ["*"], when = "tool.claims.read_only"`, "rests on tool.claims.read_only"},
		{`effect = "deny", ` + guard, "does not name fs__move"},
		{`effect = "deny", ` + guard, `lets the parent folder "keys" through`},
	} {
		p, err := policy.Parse(t.TempDir(), "policy.toml", []byte("default = 'allow'\nrule = [{"+c.rule+"}]"))
		testenv.OK(t, err)
		var got string
		for _, warning := range p.Lint(known) {
			got += warning.Message + "; " + warning.Hint + "\n"
		}
		if (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.rule, got, c.want)
		}
		if strings.Contains(got, "toolgrade ") || strings.Contains(got, " --") {
			t.Errorf("%s: a warning names a command or a flag: %s", c.rule, got)
		}
	}
}
