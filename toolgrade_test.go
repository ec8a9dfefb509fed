package toolgrade_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/manifest"
	"github.com/toolgrade/toolgrade/mcpingest"
)

func TestTheSameWordsAreAClaimOrAFact(t *testing.T) {
	m, err := manifest.Decode("scan.toml", []byte("name = \"scan\"\ncommand = [\"x\"]\nread_only = true\nrisk = \"low\"\n"))
	testenv.OK(t, err)
	served, err := mcpingest.DecodeTool("", []byte(`{"name":"scan","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`))
	testenv.OK(t, err)
	builtin := contract.Must(contract.Func("scan", contract.Spec{Claims: m.Contract.Claims()}, func(context.Context, struct{}) (string, error) { return "", nil }))

	for _, c := range []struct {
		tool  contract.Tool
		shown string
		fact  bool
	}{
		{contract.Bind(m.Contract, builtin.Run), "scan: claims read-only, declared, risk high", false},
		{contract.Bind(served, builtin.Run), "scan: claims read-only, declared, risk high", false},
		{contract.Bind(builtin.Contract(), builtin.Run), "scan: claims read-only, declared, risk high", false},
		{builtin, "scan: trusted read-only, risk low", true},
	} {
		d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.Destructive), Tools: []contract.Tool{c.tool}})
		testenv.OK(t, err)
		if got := c.tool.Contract().String(); got != c.shown {
			t.Errorf("it is shown as %q, want %q", got, c.shown)
		}
		for name, view := range map[string]*dispatch.Dispatcher{"a Medium ceiling": d.Within(gate.Limits{Ceiling: contract.Medium}), "the fence": d.ReadOnly()} {
			_, err := view.Call(t.Context(), dispatch.Call{Name: "scan"})
			if listed := len(view.Tools(t.Context())) == 1; listed != c.fact || errors.Is(err, dispatch.ErrRefused) == c.fact {
				t.Errorf("%s under %s: listed %t, error %v", c.shown, name, listed, err)
			}
		}
	}
}

func TestOpenWiresTheApproverAndTheAuditLog(t *testing.T) {
	s := testspace.New(t, testspace.Script("scan", "echo found", "requires_approval = true"))
	var asked []string
	h := s.Open(toolgrade.WithAuditedArgs(), toolgrade.WithApprover(dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		asked = append(asked, string(q.Request.Args))
		return dispatch.Once, nil
	})))
	h.Run("scan", `{"a":1}`)
	for e, err := range audit.Read(filepath.Join(s.Home, "audit.jsonl")) {
		testenv.OK(t, err)
		asked = append(asked, e.Project, string(e.Args))
	}
	if got := strings.Join(asked, " "); got != `{"a":1} test {"a":1}` {
		t.Errorf("asked and logged: %s", got)
	}
}
