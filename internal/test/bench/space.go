package main

import (
	"context"
	"crypto/ed25519"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
)

// A space is a workspace under the starter policy.
type space struct {
	dir, home string
	key       ssh.Signer
}

func newSpace(name string, files map[string]string) space {
	s := space{
		dir:  filepath.Join(tmp, name),
		home: filepath.Join(tmp, name+"-state"),
		key:  must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))),
	}
	check(os.MkdirAll(filepath.Join(s.dir, ".toolgrade", "tools"), 0o755))
	// Declared tools are timed too, and no one is there to ask.
	check(os.WriteFile(filepath.Join(s.dir, ".toolgrade", "policy.toml"), []byte("default = \"allow\"\n"), 0o644))
	for path, content := range files {
		check(os.WriteFile(filepath.Join(s.dir, ".toolgrade", path), []byte(content), 0o644))
	}
	check(toolgrade.Init(s.dir, s.home, s.key.PublicKey()))
	return s
}

func (s space) open(options ...toolgrade.Option) *toolgrade.Workspace {
	return must(toolgrade.Open(context.Background(), s.dir, append(options, toolgrade.WithHome(s.home))...))
}

func (s space) trust(name string) {
	w := s.open()
	defer w.Close()
	review := must(w.Foundry().Adopt(context.Background(), name, foundry.AdoptOptions{}))
	check(w.Foundry().Enable(context.Background(), name, s.key, foundry.Terms{Digest: review.Digest}))
}

// binary builds the command from the checkout.
var binary = sync.OnceValue(func() string {
	path := filepath.Join(tmp, "toolgrade")
	build := exec.Command("go", "build", "-C", "../../..", "-o", path, "./cmd/toolgrade")
	build.Stderr = os.Stderr
	check(build.Run())
	return path
})

func (s space) command(args ...string) *exec.Cmd {
	cmd := exec.Command(binary(), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), "TOOLGRADE_HOME="+s.home), os.Stderr
	return cmd
}
