package toolgrade_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	config "github.com/toolgrade/toolgrade/internal/workspace"
)

func TestAHostTestsItsPolicyOnItsRealTools(t *testing.T) {
	run := func(context.Context, struct{}) (string, error) { return "ran", nil }
	look, err := contract.Func("look", contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes}}, run)
	testenv.OK(t, err)
	drop, err := contract.Func("drop", contract.Spec{Claims: contract.Claims{Risk: contract.Destructive}}, run)
	testenv.OK(t, err)
	files := testspace.Script("scan", "echo found", "")
	files[testspace.Policy] = `default = "ask"
		rule = [{ effect = "deny", tools = ["*"], min_risk = "destructive" }]
		test = [
			{ tool = "look", expect = "ask" },
			{ tool = "drop", expect = "ask", builtin = true, risk = "low" },
			{ tool = "scan", expect = "ask" },
			{ tool = "scan", expect = "deny", risk = "destructive" },
			{ tool = "look", expect = "allow", session = [{ tool = "absent" }] },
		]`
	h := testspace.New(t, files).Open(toolgrade.WithTools(look, drop)) // the policy keeps drop out of a listing
	results, err := h.TestPolicy(t.Context())
	testenv.OK(t, err)
	var got []string
	for _, r := range results {
		line := fmt.Sprint(r.Got.Decision.Effect, " ", r.Passed())
		for _, tool := range r.Supposed {
			line += " " + tool.Name
		}
		got = append(got, line)
	}
	want := []string{"allow false", "deny false", "ask true", "deny true scan", "allow true absent"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if out := h.Run("look", "{}"); out != "ran" {
		t.Errorf("look returned %q", out)
	}
}

func TestTheShellsAreDescribedAsTheyAre(t *testing.T) {
	testspace.Sandbox(t)
	for _, table := range []string{"[shell]", "[shell]\nwrites = []", "[shell]\nwrites = ['.']\negress = [{ host = 'a.test' }]"} {
		s := testspace.New(t, testspace.Files{testspace.Config: table})
		loaded, err := config.Load(s.Dir)
		testenv.OK(t, err)
		var real []gate.Tool
		for _, standing := range s.Open().Engine().Shells() {
			real = append(real, gate.Describe(standing.Tool))
		}
		if diff := cmp.Diff(real, engine.DescribeShells(loaded.Shell)); diff != "" || real == nil {
			t.Errorf("%s: %s", table, diff)
		}
	}
}
