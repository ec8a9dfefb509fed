package main

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/dispatch"
)

const plainEcho = "name = \"echo\"\ncommand = [\"echo\", \"found\"]\nread_only = true\n"

// fill gives a workspace some folders, a hundred to a parent, each with files of these names.
func fill(dir string, folders int, names ...string) {
	for i := range folders {
		folder := filepath.Join(dir, fmt.Sprint("part", i/100), fmt.Sprint(i))
		check(os.MkdirAll(folder, 0o755))
		for _, name := range names {
			check(os.WriteFile(filepath.Join(folder, name), nil, 0o644))
		}
	}
}

var tenFiles = []string{"a.go", "b.go", "c.ts", "d.ts", "e.py", "f.py", "g.json", "h.yaml", "i.md", "Makefile"}

func git(dir string, args ...string) {
	settings := []string{"-C", dir, "-c", "user.name=bench", "-c", "user.email=bench@bench.test", "-c", "gc.auto=0"}
	must(exec.Command("git", append(settings, args...)...).Output())
}

// project commits ten files in each of some folders, and then adds two secrets.
func project(dir string, folders int) {
	fill(dir, folders, tenFiles...)
	git(dir, "init", "-q")
	git(dir, "add", ".")
	git(dir, "commit", "-qm", "first")
	check(os.WriteFile(filepath.Join(dir, ".env"), nil, 0o644))
	fill(dir, 1, ".env")
}

func secrets() {
	var calls []func()
	for _, folders := range []int{1000, 10_000} {
		s := newSpace(fmt.Sprint("secrets", folders), map[string]string{"tools/echo.toml": plainEcho})
		s.trust("echo")
		fill(s.dir, folders, ".env", ".env.local", "main.go")
		w := s.open()
		defer w.Close()
		calls = append(calls, calling(w.ReadOnly(), dispatch.Call{Name: "echo"}))
		calls = append(calls, func() { must(s.command("call", "echo").Output()) })
	}
	t := measure(calls...)
	report("a call with 20,000 hidden files / with 2,000", t[2], t[0], "about 10")
	report("  the same by toolgrade call, which must find them", t[3], t[1], "at most 10")
}

func largeWorkspace() {
	if lacks("git") {
		return
	}
	s := newSpace("large", map[string]string{"tools/echo.toml": plainEcho})
	s.trust("echo")
	project(s.dir, 20_000)
	quiet := s.open()
	defer quiet.Close()
	busy := s.open()
	defer busy.Close()
	status := func() { git(s.dir, "status") }
	call := calling(quiet.ReadOnly(), dispatch.Call{Name: "echo"})
	t := measure(status, call, func() { must(s.command("call", "echo").Output()) })
	report("a call among 200,000 files / git status", t[1], t[0], "at most 2")
	report("  toolgrade call, which must search them / git status", t[2], t[0], "at most 2")

	made := 0
	t = measure(status, func() {
		made++
		check(os.WriteFile(filepath.Join(s.dir, "part7", fmt.Sprint("new", made)), nil, 0o644))
		calling(busy.ReadOnly(), dispatch.Call{Name: "echo"})()
	})
	report("  a call after each new file / git status", t[1], t[0], "at most 2")
}

// besideRelease has each command enable the same tool, in a workspace of its own, and calls that through serve.
func besideRelease() {
	release := os.Getenv("TOOLGRADE_RELEASE")
	if release == "" {
		fmt.Println("  skipped: TOOLGRADE_RELEASE names no earlier toolgrade command")
		return
	}
	key := filepath.Join(tmp, "key")
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	check(os.WriteFile(key, pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, ""))), 0o600))
	var calls []func()
	for i, program := range []string{release, binary()} {
		dir := filepath.Join(tmp, fmt.Sprint("release", i))
		command := func(args ...string) *exec.Cmd {
			cmd := exec.Command(program, args...)
			cmd.Dir = dir
			cmd.Env = append(os.Environ(), "TOOLGRADE_HOME="+dir+"-state")
			return cmd
		}
		project(dir, 99)
		must(command("init", "--key", key).Output())
		check(os.MkdirAll(filepath.Join(dir, ".toolgrade", "tools"), 0o755))
		check(os.WriteFile(filepath.Join(dir, ".toolgrade", "tools", "echo.toml"), []byte(plainEcho), 0o644))
		digest := regexp.MustCompile(`sha256:[0-9a-f]{64}`).Find(must(command("adopt", "echo", "--json").Output()))
		must(command("enable", "echo", "--key", key, "--digest", string(digest)).Output())

		ctx := context.Background()
		client := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil)
		session := must(client.Connect(ctx, &mcp.CommandTransport{Command: command("serve", "--read-only")}, nil))
		defer session.Close()
		calls = append(calls, func() {
			if must(session.CallTool(ctx, &mcp.CallToolParams{Name: "echo"})).IsError {
				log.Panic("echo failed")
			}
		})
	}
	// The difference is small beside a busy machine's noise, so the two take turns call by call.
	times := make([][]time.Duration, len(calls))
	for range 500 {
		for i, call := range calls {
			start := time.Now()
			call()
			times[i] = append(times[i], time.Since(start))
		}
	}
	compare := func(what string, pick func([]time.Duration) time.Duration) {
		before := pick(times[0])
		now := pick(times[1])
		report(what, now, before, fmt.Sprint((now-before).Round(10*time.Microsecond), " more; at most 1ms"))
	}
	compare("a call among 990 files / the release's", median)
	compare("  the fastest of each", slices.Min)
}
