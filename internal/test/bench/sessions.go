package main

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"testing/fstest"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/trips"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func sessions() {
	tools := toolgrade.WithTools(contract.Must(contract.Builtin("search", reads, answer)))
	s := newSpace("sessions", nil)
	w := s.open(tools)
	defer w.Close()
	files := fstest.MapFS{"policy.toml": {Data: []byte(workspace.StarterPolicy)}}
	service := toolgrade.AsService(toolgrade.Service{Files: files})
	var kept *dispatch.Dispatcher
	t := measure(
		func() { kept = w.Session("") },
		func() { check(s.open(tools).Close()) },
		func() { check(must(toolgrade.Open(context.Background(), s.dir, tools, service)).Close()) },
	)
	report("an Open / a session", t[1], t[0], "at least 100")
	report("an Open of a service with no folder / a session", t[2], t[0], "at least 100")

	calling(kept, search)()
	before := held()
	idle := make([]*dispatch.Dispatcher, 10_000)
	for i := range idle {
		idle[i] = w.Isolated().Session("")
		calling(idle[i], search)()
	}
	after := held()
	fmt.Printf("  10,000 idle sessions, each isolated and after one call, "+
		"add %v, %d goroutines, %d threads and %d descriptors; the target is 50 MB and none\n",
		after.heap-before.heap, after.goroutines-before.goroutines,
		after.threads-before.threads, after.descriptors-before.descriptors)
	runtime.KeepAlive(idle)

	manySessions()
	storedSessions()
}

// manySessions measures sessions that are only in the default store, as between requests.
func manySessions() {
	names := []string{"search", "fetch", "mail"}
	d := dispatcher(
		contract.Must(contract.Builtin("search", contract.Spec{}, answer)),
		contract.Must(contract.Builtin("fetch", contract.Spec{}, answer)),
		contract.Must(contract.Builtin("mail", contract.Spec{}, answer)),
	)
	before := held()
	for i := range 100_000 {
		for call := range 5 {
			calling(d.Session(fmt.Sprint("conv-", i)), dispatch.Call{Name: names[call%len(names)]})()
		}
	}
	report("100,000 idle sessions, of 5 calls of 3 tools / 100 MB", held().heap-before.heap, 100, "under 1")
	if must(d.Session("conv-0").Preview(context.Background(), search)).Request.Session == nil {
		log.Panic("the first session has been forgotten")
	}
}

func storedSessions() {
	server := os.Getenv("TOOLGRADE_TEST_POSTGRES")
	if server == "" {
		fmt.Println("  skipped: what needs TOOLGRADE_TEST_POSTGRES, which `.ci/postgres start` prints")
		return
	}
	ctx := context.Background()
	admin := must(pgx.Connect(ctx, server))
	defer admin.Close(ctx)
	name := fmt.Sprint("toolgrade_bench_", os.Getpid())
	must(admin.Exec(ctx, "CREATE DATABASE "+name))
	defer func() { must(admin.Exec(ctx, "DROP DATABASE "+name+" WITH (FORCE)")) }()
	database := must(url.Parse(server))
	database.Path = "/" + name

	result := must(trips.Count(ctx, database.String(), filepath.Join(tmp, "trips")))
	fmt.Println("  round trips to PostgreSQL / calls")
	for _, row := range result.Rows {
		each := (row.Took / time.Duration(row.Calls)).Round(10 * time.Microsecond)
		report(row.What, row.Trips, row.Calls, fmt.Sprintf("at most %d; %v for each", row.Target, each))
	}
	fmt.Printf("  meanwhile the two replicas read the ledger %d times\n", result.LedgerTrips)
}

// holdings are what this process holds.
type holdings struct {
	heap                             megabytes
	goroutines, threads, descriptors int
}

func held() holdings {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return holdings{
		heap: megabytes(stats.HeapAlloc) / 1e6, goroutines: runtime.NumGoroutine(),
		threads: len(must(os.ReadDir("/proc/self/task"))), descriptors: len(must(os.ReadDir("/proc/self/fd"))),
	}
}
