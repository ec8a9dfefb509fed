package foundry_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	// This stands in for a folder in which a person has run `toolgrade init`.
	tmp, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(tmp)
	dir, home := filepath.Join(tmp, "project"), filepath.Join(tmp, "state")
	check(os.Mkdir(dir, 0o755))
	_, key, err := ed25519.GenerateKey(nil)
	check(err)
	approver, err := ssh.NewSignerFromKey(key)
	check(err)
	check(toolgrade.Init(dir, home, approver.PublicKey()))
	hello := "name = 'hello'\ncommand = ['echo', 'hello']\nread_only = true\n[[witness]]\ninput = {}\n"
	check(os.WriteFile(filepath.Join(dir, ".toolgrade", "tools", "hello.toml"), []byte(hello), 0o644))

	ctx := context.Background()
	w, err := toolgrade.Open(ctx, dir, toolgrade.WithHome(home))
	check(err)
	defer w.Close()
	fmt.Println(w.Tools(ctx))

	// Leave Unconfined out wherever there is a sandbox.
	review, err := w.Foundry().Adopt(ctx, "hello", foundry.AdoptOptions{Unconfined: true})
	check(err)
	// A person reads the review here.
	check(w.Foundry().Enable(ctx, "hello", approver, foundry.Terms{Digest: review.Digest}))
	fmt.Println(w.Tools(ctx))

	_, err = w.Foundry().Revoke(ctx, "hello")
	check(err)
	fmt.Println(w.Tools(ctx))
	// Output:
	// [hello: claims read-only, declared, risk high]
	// [hello: trusted read-only, risk high]
	// []
}
