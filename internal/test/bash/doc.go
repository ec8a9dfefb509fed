// Package bash tests Claude Code's own Bash after setup: with the real client, and with the stub alone.
package bash
