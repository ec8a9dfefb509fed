package toolgrade_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestCommandsMeetTheStepsOfTheShell(t *testing.T) {
	s := shellSpace(t, "")
	s.Write(testspace.Policy, `rule = [
		{effect = "allow", tools = ["shell"], commands = ["touch *"]},
		{effect = "ask", tools = ["shell"], commands = ["wc *"]},
		{effect = "deny", tools = ["shell"], commands = ["cat *"]},
	]`)
	user := &shellUser{answer: dispatch.No}
	h := s.Open(toolgrade.WithShell(), toolgrade.WithApprover(user))
	expect := func(command string, unconfined bool, want string) {
		t.Helper()
		user.asked = nil
		got := "runs"
		if _, err := h.Try("shell", shellArgs(command, unconfined)); len(user.asked) > 0 {
			got = "asks"
		} else if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s, and not %s", command, got, want)
		}
	}
	expect("ls", false, "runs")
	expect("touch new", false, "runs")
	expect("wc src/a", false, "asks")
	expect("ls | env cat", false, "it runs `cat`")
	expect("cat src/a", true, "it runs `cat …`")
	expect("touch new", true, "asks")
	expect("mkdir a && touch a/b", false, "asks")

	q := user.asked[0]
	if !slices.Equal(q.Commands, []string{"mkdir *", "touch *"}) {
		t.Fatalf("the question suggests %q", q.Commands)
	}
	grant := func(patterns ...string) error {
		scope := foundry.Scope{Commands: foundry.CommandsOf(patterns...)}
		return h.Foundry().Grant(t.Context(), q.Contract, gate.Default, h.Key, time.Time{}, scope)
	}
	testenv.Says(t, grant(), "empty")
	testenv.Says(t, grant("mkdir a*"), "would expand")
	testenv.OK(t, grant(q.Commands...))
	expect("mkdir a && touch a/b", false, "runs")
	expect("mkdir b; rm a/b", false, "asks")
	expect("mkdir b >c", false, "asks")
	expect("mkdir b", true, "asks")
}
