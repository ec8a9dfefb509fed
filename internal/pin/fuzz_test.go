package pin_test

import (
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin/node"
	"github.com/toolgrade/toolgrade/internal/pin/npm"
	"github.com/toolgrade/toolgrade/internal/pin/python"
	"github.com/toolgrade/toolgrade/internal/pin/shell"
	"github.com/toolgrade/toolgrade/internal/pin/uv"
)

// A pull can put any command in a config or a script. Each parser must then point at a word that is there.
func FuzzCommands(f *testing.F) {
	for _, seed := range []string{
		"npx -y --registry=https://npm.shop.test -p shop@1.2 shop-tools .", "npm exec shop -- --port 1", "pnpm dlx",
		"uvx --from shop==1 shop", "uv --directory svc run --with extra -m shop", "uv tool run shop@latest",
		"python3 -um shop", "node -r ./hook.js --env-file=.env main.js", `bash -euo pipefail -c 'cd "$(dirname $0)/svc" && A=1 exec ./run'`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := shell.Commands(text, shell.NewScope())
		commands := [][]string{strings.Split(text, " ")}
		for _, c := range parsed {
			commands = append(commands, shell.Plain(c.Words))
		}
		for _, words := range commands {
			if len(words) == 0 {
				t.Fatal("a command has no program")
			}
			entry := max(shell.Parse(words).Entry, python.Parse(words).Entry, node.Parse(words).Entry)
			if entry >= len(words) {
				t.Errorf("the script of %q is word %d", words, entry)
			}
			n, err := npm.Parse(words)
			if n != nil && err == nil && (n.Words < 2 || n.Words > len(words) || len(n.Packages) == 0) {
				t.Errorf("npm reads %q as %+v", words, n)
			}
			if u, err := uv.Parse(words); u != nil && err == nil && (u.Words < 1 || u.Words > len(words)) {
				t.Errorf("uv reads %q as %+v", words, u)
			}
		}
	})
}
