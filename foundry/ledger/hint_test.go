package ledger_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestOnlyATerminalIsToldACommand(t *testing.T) {
	root, stranger := testspace.Key(t), testspace.Key(t)
	h := newHost(t, root, nil)
	enable := ledger.Entry{Kind: ledger.Enable, Project: "p", Tools: []ledger.Item{{Name: "scan"}}}
	_, notApprover := h.Append(t.Context(), enable, stranger)
	_, lastApprover := h.Append(t.Context(), ledger.Entry{Kind: ledger.RemoveApprover, Key: root.PublicKey()}, root)
	_, emptyExport := h.Import(t.Context(), strings.NewReader(""))
	for _, err := range []error{notApprover, lastApprover, emptyExport} {
		step := hint.Of(err)
		if step.Host == "" || strings.Contains(step.Host, "toolgrade") || !strings.Contains(step.Terminal, "`toolgrade ") {
			t.Errorf("%v: %+v", err, step)
		}
	}
}
