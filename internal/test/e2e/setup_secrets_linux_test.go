package e2e_test

import (
	"testing"
)

// shopWithToken is a server that lists nothing unless it is given its own token or, confined, a placeholder.
const shopWithToken = `#!/bin/bash
[[ $TOKEN = "token-of-$1" || $TOKEN = placeholder* ]] || { echo "$1 was given a token that is not its own" >&2; exit 1; }
. ./shop.sh files
`

func TestSetupLendsASecretOnlyToItsOwnServer(t *testing.T) {
	t.Parallel()
	u := shopUser(t, map[string]string{"token.sh": shopWithToken, ".mcp.json": `{"mcpServers": {
		"one": {"command": "./token.sh", "args": ["one"], "env": {"TOKEN": "token-of-one"}},
		"two": {"command": "./token.sh", "args": ["two"], "env": {"TOKEN": "${TOKEN}"}}}}`})
	u.Env = append(u.Env, "TOKEN=token-of-two")
	has(t, u.Setup(), "No prompt: 3 tools")

	u.Edit(".mcp.json", `"one": {`, `"new": {"command": "./token.sh", "args": ["new"], "env": {"TOKEN": "token-of-new"}}, "one": {`)
	has(t, u.Setup(), "No prompt: 4 tools")
}
