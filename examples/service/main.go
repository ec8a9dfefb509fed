// Service hosts agents for many tenants, with no home folder and one writable one.
//
//	go run ./examples/service DATA_FOLDER
//
// It prints its address and the operator's token, and then the audit log. Each request is a
// POST with a bearer token, which says who calls and for which tenant:
//
//	operator  /tenants/NAME        makes a tenant, and returns the other three tokens
//	worker    /turn                [{"Name": …, "Args": …}, …] runs a model's calls
//	worker    /conversations/ID    the same, in a session of that name, where a question can wait
//	verifier  either               the same, behind the read-only fence
//	person    /answer              {"Pending": …, "Answer": "once"} answers one, and runs the rest of its turn
//	person    /tools/NAME/adopt    witnesses a script, and returns the review
//	person    /tools/NAME/enable   {"Digest": …} signs that review
//	person    /tools/NAME/grant    {"Digest": …} lets the tool run unasked, as it was reviewed
//
// Its key, its tokens, its ledgers and its sessions last as long as it runs. To keep them, and to
// run replicas of which any can take the next request, share DATA_FOLDER and set these:
//
//	DATABASE_URL    the same PostgreSQL for each
//	SERVICE_SECRET  the same long random text for each, from which the key and the tokens come
//	REPLICA         another name for each
package main

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: service DATA_FOLDER")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(data string) error {
	s := &service{
		data:    data,
		replica: os.Getenv("REPLICA"),
		secret:  os.Getenv("SERVICE_SECRET"),
		audit:   os.Stdout,
		tenants: map[string]*toolgrade.Workspace{},
	}
	if url := os.Getenv("DATABASE_URL"); url != "" {
		if s.secret == "" {
			return errors.New("DATABASE_URL needs SERVICE_SECRET, so that the key lasts as long as the ledger")
		}
		store, err := postgres.Open(context.Background(), url) // one pool, for every tenant
		if err != nil {
			return err
		}
		defer store.Close()
		s.stores = []toolgrade.Option{toolgrade.WithLedger(store), toolgrade.WithSessions(store.Sessions())}
	}
	defer s.close()
	s.secret = cmp.Or(s.secret, rand.Text())
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(s.derive("key")))
	if err != nil {
		return err
	}
	s.key = key
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s %s\n", listener.Addr(), s.token("operator", ""))

	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: time.Minute}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
