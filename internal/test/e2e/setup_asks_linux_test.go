package e2e_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
)

// apiUser has the shop's server with no hints, and with other commands for its tool get.
func apiUser(t *testing.T, get string) *user {
	u := shopUser(t, map[string]string{".mcp.json": `{"mcpServers": {
		"shop": {"command": "./shop.sh", "args": ["shop"], "env": {"SHOP_TOKEN": "` + shopToken + `"}}}}`})
	server := strings.Replace(u.Read("shop.sh"), `'"annotations":{"readOnlyHint":true}'`, `'"title":"A tool"'`, 1)
	server = strings.Replace(server, "https://api.shop.test/items", `"https://${2-api.shop.test/items}"`, 1)
	u.Write("shop.sh", strings.Replace(server, "api GET 2>&1", get, 1))
	return u
}

func TestAPrivateAddressAndASearchAreAskedWithTheirHost(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		serveShop(t, i)
		u := apiUser(t, "api POST private.shop.test/search")
		has(t, u.Toolgrade("setup", "--json"), `"flag": "--allow-request 'POST private.shop.test/search'"`)
		if out := u.setupAtATerminal("n", "y"); strings.Count(out, "[y/N]") != 2 || len(i.Take()) > 0 {
			t.Errorf("after a no to the host, more was asked or sent:\n%s", out)
		}
		has(t, u.setupAtATerminal("y", "y", "n", "y"), "No prompt: 1 tool\n")
		if i.Has("POST") {
			t.Error("the search was sent on no one's word")
		}

		out := u.setupAtATerminal("y", "y", "y", "y")
		const together = `May shop read from private.shop.test\?[^?]*will be tried there[^?]*: get\. \[y/N\]\s*` +
			`private.shop.test has a loopback or private address[^?]*\? \[y/N\]\s*` +
			`shop, in get, sends POST private.shop.test/search[^?]*\? \[y/N\]\s*Sign this\?`
		if !regexp.MustCompile(together).MatchString(out) {
			t.Errorf("the questions are not together:\n%s", out)
		}
		has(t, out, "No prompt: 2 tools", "your claim")
		has(t, u.Toolgrade("call", "shop__get", "--read-only"), "tea and coffee")
		has(t, u.setupAtATerminal(), "nothing has changed")
	})
}

func TestAQuestionThatAYesLeadsToIsAskedInTheSameRun(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		serveShop(t, i)
		u := apiUser(t, "api GET >/dev/null && api GET files.shop.test/items")
		out := u.setupAtATerminal("y", "y", "", "y", "y")
		has(t, out, "one more review", "May shop read from files.shop.test?", "No prompt: 2 tools")
		if n := strings.Count(out, "May shop read from api.shop.test?"); n != 1 {
			t.Errorf("the first host was asked about %d times:\n%s", n, out)
		}
	})
}

func TestSetupLeavesAToolThatWasReturnedToDeclared(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		serveShop(t, i)
		u := apiUser(t, "api GET")
		has(t, u.setupAtATerminal("y", "y"), "No prompt: 2 tools")
		u.Toolgrade("revoke", "shop__get", "--to-declared", "--key", u.Key())
		has(t, u.setupAtATerminal("y"), "No prompt: 1 tool\n")
	})
}

func TestSetupSaysWhyADatabaseIsLeftAlone(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		i.ServeRaw(5432)
		u := apiUser(t, `exec 3<>/dev/tcp/db.shop.test/5432 && printf '\0\0\0\b' >&3 && cat <&3`)
		out := u.setupAtATerminal("y")
		has(t, out, "shop: it connects to db.shop.test as to a database")
		if arrived := fmt.Sprint(i.Take()); strings.Contains(out, "May shop") || arrived != "[]" {
			t.Errorf("there arrived %s\n%s", arrived, out)
		}
	})
}
