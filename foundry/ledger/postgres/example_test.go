package postgres_test

import (
	"context"
	"log"
	"os"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("TOOLGRADE_LEDGER"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	w, err := toolgrade.Open(ctx, ".", toolgrade.WithLedger(store), toolgrade.WithSessions(store.Sessions()))
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()
}
