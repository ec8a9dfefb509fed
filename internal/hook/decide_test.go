package hook_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hook"
)

func TestAFactIsReadOnlyConfinedAndOffTheOpenNetwork(t *testing.T) {
	none, open := contract.Reach{Network: contract.NetworkNone}, contract.Reach{Network: contract.NetworkOpen}
	for _, c := range []struct {
		tool gate.Tool
		want bool
	}{
		{gate.Tool{TrustedReadOnly: true, Confined: true, Reach: none}, true},
		{gate.Tool{TrustedReadOnly: true, Confined: true, Reach: open}, false},
		{gate.Tool{TrustedReadOnly: true, Reach: none}, false},
		{gate.Tool{Confined: true, Reach: none}, false},
	} {
		if got := hook.IsFact(c.tool); got != c.want {
			t.Errorf("%+v: %t", c.tool, got)
		}
	}
}
