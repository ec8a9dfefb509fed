package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/internal/test/mcptest"
)

var groups = []struct {
	name string
	run  func()
}{
	{"decide", decide},
	{"builtin", builtin},
	{"batch", batch},
	{"sessions", sessions},
	{"confined", confined},
	{"shell", readShell},
	{"sandboxes", besideSandboxes},
	{"secrets", secrets},
	{"large", largeWorkspace},
	{"egress", egressGroup},
	{"serve", throughServe},
	{"proxies", proxies},
	{"inspect", inspect},
	{"ledger", openLedger},
	{"growth", growth},
	{"pinned", pinnedFiles},
	{"hook", hook},
	{"servers", realServers},
	{"setup", setupGroup},
}

// tmp holds all that a run makes.
var tmp string

func main() {
	if mcptest.Main(); slices.Contains(os.Args, "relay") {
		relay()
		return
	}
	tmp = must(os.MkdirTemp("", "bench-"))
	defer os.RemoveAll(tmp)
	fmt.Printf("%s, %s/%s, %d cores\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, g := range groups {
		if len(os.Args) == 1 || slices.Contains(os.Args[1:], g.name) {
			runGroup(g.name, g.run)
		}
	}
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// The contenders take turns, so that a slow spell of the machine falls on all of them.
var (
	rounds = 21
	turn   = 30 * time.Millisecond
)

// fewRounds is for work that takes long. It returns the function that undoes it.
func fewRounds() func() {
	usual := rounds
	rounds = 5
	return func() { rounds = usual }
}

// measure returns the median time of one run of each function.
func measure(contenders ...func()) []time.Duration {
	timed := func(f func(), n int) time.Duration {
		start := time.Now()
		for range n {
			f()
		}
		return time.Since(start)
	}
	counts, samples := make([]int, len(contenders)), make([][]time.Duration, len(contenders))
	for i, f := range contenders {
		f()
		for counts[i] = 1; timed(f, counts[i]) < turn; {
			counts[i] *= 2
		}
	}
	for range rounds {
		for i, f := range contenders {
			samples[i] = append(samples[i], timed(f, counts[i])/time.Duration(counts[i]))
		}
	}
	medians := make([]time.Duration, len(contenders))
	for i := range samples {
		medians[i] = median(samples[i])
	}
	return medians
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

// lacks reports whether one of some programs is missing, and says that their rows are skipped.
func lacks(programs ...string) bool {
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			fmt.Printf("  skipped: what needs %s, which is not on PATH\n", name)
			return true
		}
	}
	return false
}

// longestGroup is far more than any group takes. The group shell begins with a cold build of this project.
const longestGroup = 15 * time.Minute

// runGroup shows where each goroutine is if a group stalls.
func runGroup(name string, run func()) {
	fmt.Printf("\n%s\n", name)
	start := time.Now()
	stalled := time.AfterFunc(longestGroup, func() {
		debug.SetTraceback("all")
		log.Panicf("the group %s has stalled", name)
	})
	defer stalled.Stop()
	run()
	fmt.Printf("  (%v)\n", time.Since(start).Round(time.Second))
}

type megabytes float64

func (m megabytes) String() string { return fmt.Sprintf("%.1f MB", float64(m)) }

// report prints a over b.
func report[T time.Duration | megabytes | int](what string, a, b T, target string) {
	fmt.Printf("  %-54s %12v / %-12v = %7.2fx  %s\n", what, a, b, float64(a)/float64(b), target)
}
