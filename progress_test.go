package toolgrade_test

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestAScriptIsHeardAsItPrintsLessItsSecrets(t *testing.T) {
	testspace.Sandbox(t)
	const token = "ghp_aB3dE5fG7hJ9kL1mN3pQ5rS7tU9vW1xY3zA5"
	t.Setenv("API_TOKEN", token)
	// It ends only once the host has heard its first line.
	s := testspace.New(t, testspace.Script("tool",
		`echo "first WORD"; until [ -e heard ]; do sleep 0.01; done; echo "$T"`, `env = { T = "${API_TOKEN}" }`))
	s.Edit(testspace.Manifest("tool"), "read_only = true", `writes = ["out"]`)
	s.Write("out/keep", "")
	s.Configure("")
	redact := func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
		out.Result.Text = strings.ReplaceAll(out.Result.Text, "WORD", "***")
		return out, nil
	}
	h := s.Open(toolgrade.WithFilter(redact), toolgrade.WithProgressFilter(redact))
	var heard string
	result, err := h.Call(dispatch.WithProgress(t.Context(), func(_ dispatch.Record, p contract.Progress) {
		heard += p.Output
		s.Write("heard", "")
	}), dispatch.Call{Name: "tool"})
	testenv.OK(t, err)
	if heard != result.Text || !strings.HasPrefix(heard, "first ***\n") || strings.Contains(heard, token) {
		t.Errorf("heard %q, and got %q", heard, result.Text)
	}
}

func TestOnlyTheStepOfACommandThatCountsIsHeard(t *testing.T) {
	h, _ := wholeShell(t, "", toolgrade.WithShell())
	calls := []dispatch.Call{
		{ID: "1", Name: "shell", Args: []byte(shellArgs("echo read", false))},
		{ID: "2", Name: "shell", Args: []byte(shellArgs("echo once; echo new > made", false))},
		{ID: "3", Name: "shell", Args: []byte(shellArgs("cat made", false))},
		{ID: "4", Name: "read_shell", Args: []byte(`{"command":"echo direct"}`)},
		{ID: "5", Name: "shell", Args: []byte(shellArgs("echo free", true))},
	}
	heard := map[string]string{}
	ctx := dispatch.WithProgress(t.Context(), func(r dispatch.Record, p contract.Progress) {
		heard[r.Call.Name+" "+r.Call.ID] += p.Output
	})
	for _, outcome := range h.Batch(ctx, calls) {
		testenv.OK(t, outcome.Err)
	}
	h.Batch(ctx, calls[:1]) // alone, it does not start ahead
	want := map[string]string{
		"shell 1": "read\nread\n", "shell 2": "once\n", "shell 3": "new\n", "read_shell 4": "direct\n", "shell 5": "free\n",
	}
	if diff := cmp.Diff(want, heard); diff != "" {
		t.Error(diff)
	}
}
