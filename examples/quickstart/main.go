// Quickstart plays the whole story in a temporary folder: a script claims to be
// read-only, is refused, is adopted and enabled, runs side by side, and is withheld
// when one byte of it changes. It needs a POSIX shell.
package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
)

const script = "#!/bin/sh\nsleep 0.2\ngrep -r TODO src\n"

const manifest = `name = "todo_scan"
description = "List TODO markers."
command = ["./todo-scan.sh"]
read_only = true
risk = "low"

[[witness]]
input = {}
expect = "TODO"
`

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	tmp, err := os.MkdirTemp("", "quickstart-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	dir, home := filepath.Join(tmp, "project"), filepath.Join(tmp, "state")
	approver, err := setUp(dir, home)
	if err != nil {
		return err
	}
	w, err := toolgrade.Open(ctx, dir, toolgrade.WithHome(home))
	if err != nil {
		return err
	}
	defer w.Close()
	verifier, scan := w.ReadOnly(), dispatch.Call{Name: "todo_scan"}

	fmt.Fprintln(out, "claim     ", w.Tools(ctx)[0])
	if _, err = verifier.Call(ctx, scan); !errors.Is(err, dispatch.ErrRefused) {
		return fmt.Errorf("a claim passed the fence: %w", err)
	}
	fmt.Fprintln(out, "refusal   ", err)

	review, err := w.Foundry().Adopt(ctx, scan.Name, foundry.AdoptOptions{})
	if errors.Is(err, foundry.ErrRefused) { // this system has no sandbox
		review, err = w.Foundry().Adopt(ctx, scan.Name, foundry.AdoptOptions{Unconfined: true})
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "witness    %s (confined by the kernel: %t)\n", review.Tools[0].Verdict, review.Tools[0].Confined)
	if err := w.Foundry().Enable(ctx, scan.Name, approver, foundry.Terms{Digest: review.Digest}); err != nil {
		return err
	}
	fmt.Fprintln(out, "fact      ", w.Tools(ctx)[0])

	start := time.Now()
	for _, outcome := range verifier.Batch(ctx, slices.Repeat([]dispatch.Call{scan}, 8)) {
		if outcome.Err != nil {
			return outcome.Err
		}
	}
	fmt.Fprintf(out, "concurrent 8 calls of 0.2 s each passed the fence, in %.1f s\n", time.Since(start).Seconds())

	if err := os.WriteFile(filepath.Join(dir, "todo-scan.sh"), []byte(script+"\n"), 0o755); err != nil {
		return err
	}
	if _, err = w.Call(ctx, scan); !errors.Is(err, dispatch.ErrRefused) {
		return fmt.Errorf("a changed tool was not withheld: %w", err)
	}
	fmt.Fprintln(out, "one byte  ", err)
	return nil
}

// setUp writes a project, and returns its approver's key. A real approver is a person,
// whose key the agent can't use.
func setUp(dir, home string) (ssh.Signer, error) {
	files := map[string]string{
		"src/main.c":                      "// TODO: start\n",
		"todo-scan.sh":                    script,
		".toolgrade/tools/todo-scan.toml": manifest,
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			return nil, err
		}
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, err
	}
	return signer, toolgrade.Init(dir, home, signer.PublicKey())
}
