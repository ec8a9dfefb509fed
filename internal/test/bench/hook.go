package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/clients"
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

// budget makes the hook read the session at each call that is measured.
const budget = `
[[rule]]
effect = "deny"
tools = ["client__Bash", "s__look7"]
when = 'session.calls("mail", "1h") > 20'
`

// A hooked space is set up for Claude Code, whose part this process plays.
type hooked struct {
	space
	userHome string
}

func (h hooked) command(args ...string) *exec.Cmd {
	cmd := h.space.command(args...)
	cmd.Env = append(cmd.Env, "HOME="+h.userHome, "CLAUDE_PROJECT_DIR=")
	cmd.Stderr = nil
	return cmd
}

func (h hooked) run(input string, args ...string) []byte {
	cmd := h.command(args...)
	cmd.Stdin = strings.NewReader(input)
	return must(cmd.Output())
}

func newHooked(name string) hooked {
	h := hooked{space: newSpace(name, nil), userHome: filepath.Join(tmp, name+"-home")}
	h.home = filepath.Join(tmp, name+"-own-state") // in which setup makes its own key
	check(os.MkdirAll(h.userHome, 0o700))
	var tools []string
	for i := range 200 {
		const tool = `{"name":"look%d","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`
		tools = append(tools, fmt.Sprintf(tool, i))
	}
	check(os.WriteFile(filepath.Join(h.dir, "s.sh"), fmt.Appendf(nil, manyTools, strings.Join(tools, ",")), 0o755))
	check(os.WriteFile(filepath.Join(h.dir, ".mcp.json"), []byte(`{"mcpServers":{"s":{"command":"./s.sh"}}}`), 0o644))
	var plan struct{ Digest string }
	check(json.Unmarshal(h.run("", "setup", "--json"), &plan))
	h.run("", "setup", "--digest", plan.Digest)
	appendTo(filepath.Join(h.dir, ".toolgrade", "policy.toml"), []byte(budget))
	return h
}

// serve starts the server, and waits until it answers.
func (h hooked) serve() (stop func()) {
	cmd := h.command("start", "--client", "claude", "--", "./s.sh")
	in := must(cmd.StdinPipe())
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	must(fmt.Fprintln(in, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`))
	must(out.ReadString('\n'))
	return func() {
		check(in.Close())
		check(cmd.Wait())
	}
}

// hook returns a call of the hook that must give an answer.
func (h hooked) hook(tool, args, want string) func() {
	return answering(func() *exec.Cmd { return h.command("hook") }, tool, args, want)
}

// throughStub is [hooked.hook] as Claude Code starts it: sh runs the prefix, with the hook's command as one word.
func (h hooked) throughStub(tool, args, want string) func() {
	stub := filepath.Join(h.userHome, clients.StubInHome)
	start := func() *exec.Cmd {
		cmd := exec.Command("/bin/sh", "-c", stub+" '"+stub+" --hook'")
		cmd.Dir = h.dir
		cmd.Env = append(h.command().Env,
			"CLAUDE_PROJECT_DIR="+h.dir, "CLAUDE_CODE_SHELL_PREFIX="+stub, fmt.Sprint("CLAUDE_PID=", os.Getpid()))
		return cmd
	}
	return answering(start, tool, args, want)
}

func answering(start func() *exec.Cmd, tool, args, want string) func() {
	const event = `{"hook_event_name":"PreToolUse","permission_mode":"default","tool_name":%q,"tool_input":%s}`
	return func() {
		cmd := start()
		cmd.Stdin = strings.NewReader(fmt.Sprintf(event, tool, args))
		answer := must(cmd.Output())
		if !bytes.Contains(answer, []byte(want)) || (want == "") != (len(answer) == 0) {
			log.Panicf("the hook says %q", answer)
		}
	}
}

// emptyProgram builds a Go program that does nothing, with the toolchain and the settings that [binary] has.
func emptyProgram() string {
	path := filepath.Join(tmp, "empty")
	check(os.WriteFile(path+".go", []byte("package main\n\nfunc main() {}\n"), 0o644))
	check(exec.Command("go", "build", "-C", "../../..", "-o", path, path+".go").Run())
	return path
}

// age gives the client's run 100,000 calls of 20 tools, and the client a file of 20 MB.
func (h hooked) age() {
	const calls = 100_000
	h.hook("Bash", `{"command":"ls"}`, "")()
	session := must(filepath.Glob(filepath.Join(h.home, "sessions", "*.jsonl")))[0]
	call := must(os.ReadFile(session))
	var lines []byte
	for i := range calls {
		lines = append(lines, bytes.Replace(call, []byte("Bash"), fmt.Appendf(nil, "Tool%d", i%20), 1)...)
	}
	appendTo(session, lines)
	audit := filepath.Join(h.home, "audit.jsonl")
	appendTo(audit, bytes.Repeat(must(os.ReadFile(audit)), calls))
	own := `{"history":[` + strings.Repeat(`{"display":"an earlier prompt of a user"},`, 500_000) + `{}]}`
	check(os.WriteFile(filepath.Join(h.userHome, ".claude.json"), []byte(own), 0o600))
}

func appendTo(file string, data []byte) {
	check(os.WriteFile(file, append(must(os.ReadFile(file)), data...), 0o600))
}

func hook() {
	fresh, aged := newHooked("hook"), newHooked("hook-aged")
	fresh.growLedger(10_000)
	aged.growLedger(10_000)
	aged.age()
	defer fresh.serve()()
	defer aged.serve()()
	const command = `{"command":"cat s.sh | wc -l"}`
	empty := emptyProgram()
	t := measure(
		answering(func() *exec.Cmd { return exec.Command(empty) }, "Bash", command, ""),
		fresh.hook("mcp__s__look7", "{}", `"allow"`),
		aged.hook("mcp__s__look7", "{}", `"allow"`),
		fresh.hook("Bash", command, ""),
		aged.hook("Bash", command, ""),
	)
	report("hook, 200 tools and 10,000 entries / an empty program", t[1], t[0], "at most 6")
	report("hook for Bash / an empty program", t[3], t[0], "at most 6")
	report("hook, after 100,000 calls and 20 MB / fresh", t[2], t[1], "at most 1.5")
	report("hook for Bash, after the same / fresh", t[4], t[3], "at most 1.5")

	// The client starts any hook through sh.
	t = measure(
		answering(func() *exec.Cmd { return exec.Command("/bin/sh", "-c", empty) }, "Bash", command, ""),
		fresh.throughStub("mcp__s__look7", "{}", `"allow"`),
		fresh.throughStub("Bash", command, ""),
		fresh.throughStub("Bash", `{"command":"sort s.sh | wc -l"}`, `"allow"`),
	)
	report("hook through the stub / an empty program through sh", t[1], t[0], "at most 6")
	report("the same for Bash", t[2], t[0], "at most 6")
	report("the same for a command that it runs as a read", t[3], t[0], "")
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
