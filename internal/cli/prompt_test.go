package cli

import (
	"testing"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
)

func TestANarrowGrantSpellsOutNoSecret(t *testing.T) {
	for args, when := range map[string]string{
		`{"n": 2, "command": "pull"}`:        `args == {"command": "pull", "n": 2}`,
		`{"password": "admin"}`:              "",
		`{"command": "mysql -pswordfish"}`:   "",
		`{"login": {"word": "swordfish"}}`:   "",
		`{"to": "https://ann:pw@shop.test"}`: "",
	} {
		r := gate.Request{Args: []byte(args), Principals: []string{"ann"}}
		want := foundry.Scope{When: when, Principal: "ann"}
		if when == "" {
			want.ArgsHash = r.ArgsHash()
		}
		if got := narrowScopes(r); len(got) != 1 || got[0] != want {
			t.Errorf("%s: %+v", args, got)
		}
	}
}
