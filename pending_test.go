package toolgrade_test

import (
	"context"
	"errors"
	"testing"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// waitingReplicas returns the options of workspaces that share their sessions, and leave each question pending.
func waitingReplicas() []toolgrade.Option {
	later := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		return dispatch.Later, nil
	})
	return []toolgrade.Option{toolgrade.WithApprover(later), toolgrade.WithSessions(new(sessions.Memory))}
}

func TestAYesDoesNotOutliveTheToolThatItWasFor(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(testspace.Host)
		want      error
	}{
		"nothing changes": {func(testspace.Host) {}, nil},
		"it is edited":    {func(h testspace.Host) { h.Edit(testspace.Manifest("git"), "done", "other") }, dispatch.ErrPending},
		"it is revoked": {func(h testspace.Host) {
			_, err := h.Foundry().Revoke(t.Context(), "git")
			testenv.OK(t, err)
		}, dispatch.ErrRefused},
	} {
		h, _ := asking(t)
		options := waitingReplicas()
		p := dispatch.PendingOf(h.Open(options...).Session("s").Batch(t.Context(), []dispatch.Call{{Name: "git"}})...)
		c.meanwhile(h)
		outcomes, err := h.Open(options...).Session("s").Resume(t.Context(), p, dispatch.Once, "ann")
		testenv.OK(t, err)
		if !errors.Is(outcomes[0].Err, c.want) {
			t.Errorf("%s: %v", name, outcomes[0].Err)
		}
	}
}

func TestACommandIsResumedByAReplicaInAnotherFolder(t *testing.T) {
	options := waitingReplicas()
	var replicas []testspace.Host
	for range 2 {
		s := shellSpace(t, "[shell]\nwrites = [\"src\"]")
		s.Write(testspace.Policy, `default = "ask"`)
		replicas = append(replicas, s.Open(options...))
	}
	calls := []dispatch.Call{
		{Name: "shell", Args: []byte(shellArgs("echo x >> src/new", false))},
		{Name: "shell", Args: []byte(shellArgs("cat src/new", false))},
	}
	p := dispatch.PendingOf(replicas[0].Session("s").Batch(t.Context(), calls)...)
	outcomes, err := replicas[1].Session("s").Resume(t.Context(), p, dispatch.Once, "ann")
	testenv.OK(t, err)
	if got := outcomes[1].Text(); got != "x\n" || p.Question().Wanted.String() != "to write src/new" {
		t.Errorf("it wanted %v, and then the file had %q", p.Question().Wanted, got)
	}
}
