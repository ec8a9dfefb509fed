package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/foundry/ledger"
)

// manyTools is a server with 200 tools, all of which claim read-only.
const manyTools = `#!/bin/sh
while read -r line; do
	id=${line#*'"id":'}
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-11-25","capabilities":{}}' ;;
	*'"tools/list"'*) answer='"result":{"tools":[%s]}' ;;
	*'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"found"}]}' ;;
	*) answer='"error":{"code":-32601,"message":"no"}' ;;
	esac
	[ "$id" = "$line" ] || echo '{"jsonrpc":"2.0","id":'"${id%%%%,*},$answer}"
done
`

func hook() {
	s := newSpace("hook", nil)
	var tools []string
	for i := range 200 {
		const tool = `{"name":"look%d","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`
		tools = append(tools, fmt.Sprintf(tool, i))
	}
	check(os.WriteFile(filepath.Join(s.dir, "s.sh"), fmt.Appendf(nil, manyTools, strings.Join(tools, ",")), 0o755))
	check(os.WriteFile(filepath.Join(s.dir, ".mcp.json"), []byte(`{"mcpServers":{"s":{"command":"./s.sh"}}}`), 0o644))
	s.home = filepath.Join(tmp, "hook-own-state") // in which setup makes its own key
	run := func(input string, args ...string) []byte {
		cmd := s.command(args...)
		cmd.Env = append(cmd.Env, "HOME="+tmp+"/hook-home", "CLAUDE_PROJECT_DIR=")
		cmd.Stdin = strings.NewReader(input)
		cmd.Stderr = nil
		return must(cmd.Output())
	}
	var plan struct{ Digest string }
	check(json.Unmarshal(run("", "setup", "--json"), &plan))
	run("", "setup", "--digest", plan.Digest)
	s.growLedger(10_000)
	const event = `{"session_id":"s","hook_event_name":"PreToolUse","permission_mode":"default",` +
		`"tool_name":"mcp__s__look7","tool_input":{}}`
	times := measure(func() {
		if answer := run(event, "hook"); !bytes.Contains(answer, []byte(`"allow"`)) {
			log.Panicf("the hook says %q", answer)
		}
	}, func() { run("", "version") })
	report("hook, 200 tools and 10,000 entries / version", times[0], times[1], "at most 2x")
}

// growLedger adds entries about another project. It makes them in memory, where no sync costs time.
func (s space) growLedger(entries int) {
	file := filepath.Join(s.home, "ledger.jsonl")
	memory := must(os.MkdirTemp("/dev/shm", "bench-"))
	defer os.RemoveAll(memory)
	check(ledger.AddRoot(memory, s.key.PublicKey()))
	store := &tape{&ledger.Snapshot{Lines: bytes.Split(bytes.TrimSpace(must(os.ReadFile(file))), []byte("\n"))}}
	writer := must(ledger.Open(context.Background(), memory, store))
	for i := range entries {
		entry := ledger.Entry{Kind: ledger.Revoke, Project: "other", Tools: []ledger.Item{{Name: toolName(i)}}}
		must(writer.Append(context.Background(), entry, nil))
	}
	check(os.WriteFile(file, append(bytes.Join(store.snapshot.Lines, []byte("\n")), '\n'), 0o600))
}
