package e2e_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/island"
)

// setupAtATerminal returns all that setup prints, given the answers to its questions.
func (u *user) setupAtATerminal(answers ...string) string {
	u.T.Helper()
	cmd := u.Command("toolgrade", "setup")
	cmd.Stdin = terminal(u.T, strings.Join(answers, "\n")+strings.Repeat("\n", 9)) // any further question gets a no
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.T.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestSetupAsksAgainWhereNoOneAgreed(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		serveShop(t, i)
		const client = `{"mcpServers": {"shop": {"command": "./shop.sh", "args": ["shop"], "env": {"SHOP_TOKEN": "` + shopToken + `"}}}}`
		const question = "May shop read from api.shop.test?"

		u := shopUser(t, map[string]string{".mcp.json": client})
		has(t, u.Setup(), "No prompt: 1 tool\n", "--allow-host api.shop.test")
		has(t, u.Toolgrade("setup"), "nothing has changed")
		has(t, u.setupAtATerminal("n", "y"), question, "No prompt: 1 tool\n")
		if arrived := i.Take(); len(arrived) > 0 {
			t.Errorf("with no yes, these arrived: %q", arrived)
		}
		has(t, u.setupAtATerminal("y", "y"), question, "That host gets SHOP_TOKEN", "No prompt: 2 tools")
		if out := u.setupAtATerminal(); strings.Contains(out, "[y/N]") {
			t.Errorf("with all settled, it asks:\n%s", out)
		}
	})
}

func TestTheReviewSaysWhatAYesBrings(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		serveShop(t, i)
		u := shopUser(t, map[string]string{".mcp.json": `{"mcpServers": {"files": {"command": "./other.sh", "args": ["files"]},
			"shop": {"command": "./shop.sh", "args": ["shop"], "env": {"SHOP_TOKEN": "` + shopToken + `"}}}}`})
		u.Write("other.sh", u.Read("shop.sh"))
		review := func(answers ...string) (all, ofShop string) {
			all = u.setupAtATerminal(answers...)
			_, ofShop, _ = strings.Cut(all, "Review of shop")
			ofShop, _, _ = strings.Cut(ofShop, "Review of")
			if strings.Contains(ofShop, "no secret") || strings.Contains(ofShop, "  no prompt  ") {
				t.Errorf("it promises too much:%s", ofShop)
			}
			return all, strings.Join(strings.Fields(ofShop), " ")
		}
		const freed = " no prompt for each that passes confined, of 1 tool:"
		_, shop := review("y", "y")
		has(t, shop, "if allowed"+freed, "contacts if allowed, api.shop.test, which gets SHOP_TOKEN")

		u.Write("shop.sh", u.Read("shop.sh")+"# changed\n")
		all, shop := review("y")
		has(t, shop, "so it is tried after you sign", "after that"+freed)
		has(t, all, "unchanged    files\n")
		if strings.Contains(all, "Review of files") {
			t.Errorf("it repeats a server:\n%s", all)
		}
		u.says("setup --undo", 0, "removed .claude/settings.local.json")
	})
}

func TestEveryQuestionComesTogether(t *testing.T) {
	island.Run(t, func(i *island.Island) {
		serveShop(t, i)
		u := shopUser(t, map[string]string{".mcp.json": `{"mcpServers": {"files": {"command": "./shop.sh", "args": ["files"]},
			"one": {"command": "./shop.sh", "args": ["one"], "env": {"SHOP_TOKEN": "` + shopToken + `"}},
			"two": {"command": "./shop.sh", "args": ["two"], "env": {"SHOP_TOKEN": "` + shopToken + `"}}}}`})
		out := u.setupAtATerminal("y", "n", "y", "")
		const last = "(empty for none):"
		has(t, out, "May one", last, "No prompt: 3 tools", "two: it needs your yes")
		dialogue := out[strings.Index(out, "May one") : strings.Index(out, last)+len(last)]
		const host = `May \w+ read from api.shop.test\? [^?]*[Ww]hat the agent has read can be sent there[^?]*\[y/N\]\s*`
		if !regexp.MustCompile(`^(` + host + `){2}Sign this\? \[y/N\]\s*Passphrase[^\n]*$`).MatchString(dialogue) {
			t.Errorf("the questions are\n%s", dialogue)
		}
		if strings.Count(out, "[y/N]") != 3 {
			t.Errorf("it asks elsewhere too:\n%s", out)
		}
	})
}
