package run

import (
	"slices"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

func TestAStoredEnablementStillSendsWhatItHeld(t *testing.T) {
	for watched, want := range map[bool][]string{false: {"TOKEN"}, true: nil} {
		p := Placement{Build: new(judge.Build), Power: Confined, Signed: true}
		p.SecretsWatched = watched
		p.Process = launch.Process{
			Env:    map[string]string{"TOKEN": "made-up-1", "OTHER_TOKEN": "made-up-2"},
			Egress: []allow.Entry{{Host: "a.test"}, {Host: "b.test", Secrets: []string{"OTHER_TOKEN"}}},
		}
		vars := new(launch.Vars)
		values, err := expand(p.Process, vars)
		testenv.OK(t, err)
		var profile confine.Profile
		p.setNetwork(&profile, p.mask(values, vars))
		if got := profile.Egress.Entries[0].Secrets; !slices.Equal(got, want) || values[1].text == "made-up-1" {
			t.Errorf("watched is %v: a.test gets %q, and the tool has %q", watched, got, values[1].text)
		}
	}
}
