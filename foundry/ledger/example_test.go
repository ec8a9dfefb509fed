package ledger_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"os"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry/ledger"
)

func Example() {
	ctx := context.Background()
	home, _ := os.MkdirTemp("", "ledger")
	defer os.RemoveAll(home)
	_, private, _ := ed25519.GenerateKey(nil)
	approver, _ := ssh.NewSignerFromKey(private)

	if err := ledger.AddRoot(home, approver.PublicKey()); err != nil {
		log.Fatal(err)
	}
	l, err := ledger.Open(ctx, home, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	tools := []ledger.Item{{Name: "todo_scan", Risk: "low"}}
	if _, err := l.Append(ctx, ledger.Entry{Kind: ledger.Enable, Project: "shop", Tools: tools}, approver); err != nil {
		log.Fatal(err)
	}
	if _, err := l.Append(ctx, ledger.Entry{Kind: ledger.Revoke, Project: "shop", Tools: tools}, nil); err != nil {
		log.Fatal(err)
	}

	view, err := l.View()
	if err != nil {
		log.Fatal(err)
	}
	for event := range view.History("shop", "todo_scan") {
		fmt.Println(event.Seq, event.Kind, "signed:", event.Approver != "")
	}
	// Output:
	// 2 revoke signed: false
	// 1 enable signed: true
}
