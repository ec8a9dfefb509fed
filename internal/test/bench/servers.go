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
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/dispatch"
)

// npxServers are real ones, each with a tool to enable. None of them uses the network.
var npxServers = []struct {
	name, tool string
	command    []string
}{
	{"fs", "read_text_file", npx("filesystem", ".")},
	{"notes", "read_text_file", npx("filesystem", "notes", ".")},
	{"memory", "read_graph", npx("memory")},
	{"thinking", "sequentialthinking", npx("sequential-thinking")},
	{"everything", "echo", npx("everything")},
}

func npx(server string, args ...string) []string {
	return append([]string{"npx", "-y", "@modelcontextprotocol/server-" + server + "@2026.8.31"}, args...)
}

func realServers() {
	if lacks("node", "npm", "npx") {
		return
	}
	var config strings.Builder
	for _, server := range npxServers {
		fmt.Fprintf(&config, "[servers.%s]\ncommand = %s\n", server.name, must(json.Marshal(server.command)))
	}
	s := newSpace("servers", map[string]string{"config.toml": config.String()})
	check(os.Mkdir(filepath.Join(s.dir, "notes"), 0o755))
	check(os.WriteFile(filepath.Join(s.dir, "a.txt"), []byte("text"), 0o644))
	for _, server := range npxServers {
		s.trust(server.name + "__" + server.tool)
	}
	writeThenRead(s)
	firstListing(s)
}

func writeThenRead(s space) {
	w := s.open()
	defer w.Close()
	call := func(d *dispatch.Dispatcher, name, args string) func() {
		return func() { must(d.Call(context.Background(), dispatch.Call{Name: name, Args: json.RawMessage(args)})) }
	}
	write := call(w.Dispatcher, "fs__write_file", `{"path":"a.txt","content":"text"}`)
	read := call(w.ReadOnly(), "fs__read_text_file", `{"path":"a.txt"}`)
	t := measure(write, read, func() { write(); read() })
	report("a filesystem write and then a read / each alone", t[2], t[0]+t[1], "at most 3.8")
}

// firstListing leaves out the time that the processes take to end.
func firstListing(s space) {
	var direct, each, one []time.Duration
	for round := range 4 {
		var servers, proxies []*exec.Cmd
		for _, server := range npxServers {
			cmd := exec.Command(server.command[0], server.command[1:]...)
			cmd.Dir = s.dir
			if round > 0 { // npx at its best
				cmd.Env = append(os.Environ(), "npm_config_offline=true")
			}
			servers, proxies = append(servers, cmd), append(proxies, s.command("serve", "--server", server.name))
		}
		direct = append(direct, untilListed(`"inputSchema"`, 1, servers...))
		if round == 0 { // which fills npx's cache, and saves the listings
			untilListed(`"inputSchema"`, 1, proxies...)
			direct = nil
			continue
		}
		each = append(each, untilListed(`"provenance":"trusted`, 1, proxies...))
		one = append(one, untilListed(`"provenance":"trusted`, len(npxServers), s.command("serve")))
	}
	report("first tools/list of serve / five npx servers", median(one), median(direct), "at most 0.5")
	report("  with a serve --server for each", median(each), median(direct), "at most 0.5")
}

// untilListed starts servers at once, and times them until each has listed tools, with a text n times or more.
func untilListed(text string, n int, servers ...*exec.Cmd) time.Duration {
	var listed, ended sync.WaitGroup
	defer ended.Wait()
	listed.Add(len(servers))
	start := time.Now()
	for _, cmd := range servers {
		ended.Go(func() {
			in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
			check(cmd.Start())
			ask := func(id, method, params string) []byte {
				must(fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%q,"method":%q,"params":%s}`+"\n", id, method, params))
				for {
					if line := must(out.ReadBytes('\n')); bytes.Contains(line, fmt.Appendf(nil, `"id":%q`, id)) {
						return line
					}
				}
			}
			ask("hello", "initialize",
				`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
			must(fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`))
			if list := ask("list", "tools/list", "{}"); bytes.Count(list, []byte(text)) < n {
				log.Panicf("%v listed %.300s", cmd.Args, list)
			}
			listed.Done()
			listed.Wait()
			in.Close()
			_ = cmd.Wait() // how it ends is no part of the figure
		})
	}
	listed.Wait()
	return time.Since(start)
}
