//go:build linux

package main

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
)

// The tools. Each answers with [arguments.answer], and a write first adds its word to marksFile.
const (
	scriptRead  = "pour"     // trusted, so confined and concurrent
	scriptWrite = "note"     // Declared
	serverRead  = "a__read"  // trusted
	serverWrite = "b__write" // Declared, as is all of its server
	ownWrite    = "a__write" // it restarts the reader of serverRead

	marksFile = "marks.txt"
)

var tools = []string{scriptWrite, serverWrite, ownWrite, scriptRead, serverRead}

func isScript(tool string) bool { return tool == scriptRead || tool == scriptWrite }

func isWrite(tool string) bool { return tool != scriptRead && tool != serverRead }

// arguments are those of every tool.
type arguments struct {
	Word  string `json:"word"` // no two calls have the same
	Bytes int    `json:"bytes"`
	Slow  bool   `json:"slow"` // it takes slowTime
}

const slowTime = 300 * time.Millisecond

const inputSchema = `{"type":"object","required":["word","bytes","slow"],` +
	`"properties":{"word":{"type":"string","pattern":"^[a-z0-9]+$"},` +
	`"bytes":{"type":"integer","minimum":0,"maximum":1000000},"slow":{"type":"boolean"}}}`

func (a arguments) answer() string {
	return strings.Repeat(a.Word+"\n", a.Bytes/(len(a.Word)+1)+1)[:a.Bytes]
}

const (
	scriptBody = `[ "$TOOLGRADE_INPUT_SLOW" = true ] && sleep 0.3
yes "$TOOLGRADE_INPUT_WORD" | head -c "$TOOLGRADE_INPUT_BYTES"
`
	parameters = `
[input_schema]
type = "object"
properties = { word = { type = "string" }, bytes = { type = "integer" }, slow = { type = "boolean" } }
`
	witnessCase   = "input = { word = \"w\", bytes = 9, slow = false }\n"
	scriptWitness = "[[witness]]\n" + witnessCase
	serverWitness = "[[servers.a.witness]]\ntool = \"read\"\n" + witnessCase
)

// A workspace has the tools, and a state folder of its own.
type workspace struct{ dir, home string }

func newWorkspace(tmp string) (workspace, error) {
	w := workspace{filepath.Join(tmp, "work"), filepath.Join(tmp, "state")}
	self, err := os.Executable()
	if err != nil {
		return w, err
	}
	server := fmt.Sprintf("command = [%q]\nenv = { %s = \"server\" }\ntimeout_ms = 1500\n", self, roleVariable)
	manifest := func(name string) string {
		return fmt.Sprintf("name = %q\ndescription = \"Repeats a word.\"\ncommand = [\"./%[1]s.sh\"]\n", name)
	}
	for path, content := range map[string]string{
		".toolgrade/policy.toml": "default = \"allow\"\n",
		".toolgrade/config.toml": "project = \"soak\"\n[servers.a]\n" + server + serverWitness + "[servers.b]\n" + server,
		".toolgrade/tools/pour.toml": manifest(scriptRead) + "read_only = true\nrisk = \"low\"\n" +
			parameters + scriptWitness,
		".toolgrade/tools/note.toml": manifest(scriptWrite) + parameters,
		"pour.sh":                    "#!/bin/sh\n" + scriptBody,
		"note.sh":                    "#!/bin/sh\necho \"$TOOLGRADE_INPUT_WORD\" >>" + marksFile + "\n" + scriptBody,
	} {
		path = filepath.Join(w.dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return w, err
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			return w, err
		}
	}
	return w, w.trust(scriptRead, serverRead)
}

func (w workspace) trust(names ...string) error {
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return err
	}
	if err := toolgrade.Init(w.dir, w.home, key.PublicKey()); err != nil {
		return err
	}
	ctx := context.Background()
	opened, err := toolgrade.Open(ctx, w.dir, toolgrade.WithHome(w.home))
	if err != nil {
		return err
	}
	defer opened.Close()
	for _, name := range names {
		review, err := opened.Foundry().Adopt(ctx, name, foundry.AdoptOptions{})
		if err != nil {
			return err
		}
		if review.Digest == "" {
			return fmt.Errorf("%s did not pass its witness: %+v", name, review.Tools)
		}
		if err := opened.Foundry().Enable(ctx, name, key, foundry.Terms{Digest: review.Digest}); err != nil {
			return err
		}
	}
	return nil
}

// beServer is an MCP server with the tools read and write. Like many, it ignores a cancellation.
func beServer() {
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		var request struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Name      string
				Arguments arguments
			}
		}
		if json.Unmarshal(line, &request) != nil || request.ID == nil {
			continue
		}
		reply := func(member string) { fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, member) }
		switch request.Method {
		case "initialize":
			reply(`"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},` +
				`"serverInfo":{"name":"soak","version":"1"}}`)
		case "ping":
			reply(`"result":{}`)
		case "tools/list":
			reply(`"result":{"tools":[{"name":"write","inputSchema":` + inputSchema + `},` +
				`{"name":"read","annotations":{"readOnlyHint":true},"inputSchema":` + inputSchema + `}]}`)
		case "tools/call":
			go func() { reply(serveCall(request.Params.Name, request.Params.Arguments)) }()
		default:
			reply(`"error":{"code":-32601,"message":"no such method"}`)
		}
	}
}

func serveCall(name string, args arguments) (member string) {
	if name == "write" {
		marks, err := os.OpenFile(marksFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err == nil {
			_, err = fmt.Fprintln(marks, args.Word)
			err = errors.Join(err, marks.Close())
		}
		if err != nil {
			return `"error":{"code":-32603,"message":"it could not write"}`
		}
	}
	if args.Slow {
		time.Sleep(slowTime)
	}
	text, _ := json.Marshal(args.answer()) // a string always encodes
	return `"result":{"content":[{"type":"text","text":` + string(text) + `}]}`
}
