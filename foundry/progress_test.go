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

func TestAServersProgressIsHeardLessItsSecrets(t *testing.T) {
	t.Setenv("API_TOKEN", "ghp_aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5")
	config := mcptest.Entry("fs") + `env = { T = "${API_TOKEN}" }`
	h := testspace.New(t, testspace.Files{testspace.Config: config}).Open()
	var heard string
	_, err := h.Call(dispatch.WithProgress(t.Context(), func(r dispatch.Record, p contract.Progress) {
		heard += fmt.Sprintf("%s %s: %v, %s", r.Call.Name, r.Call.ID, p.Done, p.Message)
	}), dispatch.Call{ID: "7", Name: "fs__wait", Args: []byte(`{"text":"using $T"}`)})
	testenv.OK(t, err)
	if heard != "fs__wait 7: 1, using ${API_TOKEN}" {
		t.Errorf("heard %q", heard)
	}
}
