package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A client in a worktree gets such a server from the main checkout, so each command speaks of that one.
func TestInAWorktreeAServerOfTheMainCheckoutIsUnchanged(t *testing.T) {
	u := shopUser(t, nil)
	u.Write(".mcp.json", strings.Replace(filesOnly, "./shop.sh", filepath.Join(u.Dir, "shop.sh"), 1))
	output(t, u.Command("sh", "-ec", Program(t, "git")+` init -q; git add .mcp.json shop.sh README.md
		git -c user.name=A -c user.email=a@a.test commit -qm first; git worktree add -q ../side`))
	u.Setup()

	const read = `files__read {"path":"README.md"}`
	u.says("-C ../side list", 0, "files__read read-only trusted (confined)", "read_shell")
	u.says("-C ../side list --read-only", 0, "files__read read-only trusted (confined)", "read_shell")
	u.says("-C ../side show files__read", 0, "status enabled")
	u.says("-C ../side explain "+read, 0, "allow files__read", "in claude it runs")
	u.says("-C ../side call "+read, 0, "hello")

	u.Write("shop.sh", u.Read("shop.sh")+"\n# an edit\n")
	u.says("-C ../side show files__read", 0, "status changed")
}
