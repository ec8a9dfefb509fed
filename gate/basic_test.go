package gate_test

import (
	"fmt"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/provenance"
)

func TestACeilingRefusesEachRiskAboveItByName(t *testing.T) {
	for ceiling := contract.Low; ceiling <= contract.Destructive; ceiling++ {
		for risk := contract.Low; risk <= contract.Destructive; risk++ {
			want := ""
			if risk > ceiling {
				want = fmt.Sprintf("its risk is %s, above the ceiling %s", risk, ceiling)
			}
			tool := gate.Tool{Provenance: provenance.Trusted, Risk: risk}
			if got := (gate.Limits{Ceiling: ceiling}).Refuses(&tool); got != want {
				t.Errorf("%s under %s: got %q, want %q", risk, ceiling, got, want)
			}
		}
	}
}
