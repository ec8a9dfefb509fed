package foundry_test

import (
	"fmt"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/mcptest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestAServersProgressIsHeard(t *testing.T) {
	h := testspace.New(t, testspace.Files{testspace.Config: mcptest.Entry("fs")}).Open()
	var heard string
	_, err := h.Call(dispatch.WithProgress(t.Context(), func(r dispatch.Record, p contract.Progress) {
		heard += fmt.Sprintf("%s %s: %v", r.Call.Name, r.Call.ID, p.Done)
	}), dispatch.Call{ID: "7", Name: "fs__wait"})
	testenv.OK(t, err)
	if heard != "fs__wait 7: 1" {
		t.Errorf("heard %q", heard)
	}
}
