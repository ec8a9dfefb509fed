package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"testing/fstest"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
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
