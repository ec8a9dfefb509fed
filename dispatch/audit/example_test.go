package audit_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
)

func ExampleOpen() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "audit.jsonl")
	trail, err := audit.Open(path, audit.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer trail.Close()
	d, _ := dispatch.New(dispatch.Config{Observers: []dispatch.Observer{trail}})
	d.Batch(context.Background(), []dispatch.Call{{Name: "made_up"}})

	for e, err := range audit.Read(path) {
		fmt.Println(e.Tool, e.Effect, e.Outcome, err)
	}
	// Output: made_up deny invalid <nil>
}
