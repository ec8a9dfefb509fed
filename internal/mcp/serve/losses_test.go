package serve

import (
	"testing"

	"github.com/toolgrade/toolgrade/contract"
)

func TestALossIsFoundByItsFieldsAndNotItsWords(t *testing.T) {
	for loss, want := range map[contract.Problem]bool{
		{Tool: "scan"}: true,
		{Tool: "other", Source: "tools/scan.toml"}:     false,
		{Source: "tools/scan.toml"}:                    true,
		{Source: "tools/scan.toml:3"}:                  true,
		{Source: "tools/rescan.toml"}:                  false,
		{Source: "config.toml", Message: "can't scan"}: false,
	} {
		if got := isAbout(loss, "scan"); got != want {
			t.Errorf("%#v: %t", loss, got)
		}
	}
}
