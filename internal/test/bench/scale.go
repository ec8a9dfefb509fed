package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/foundry/ledger"
)

// definition is as large as the average real one, and no two have the same schema.
func definition(i int) string {
	var properties []string
	for p := range 5 {
		description := strings.Repeat("A parameter. ", 8)
		properties = append(properties, fmt.Sprintf(`"p%d_%d":{"type":"string","description":%q}`, i, p, description))
	}
	return fmt.Sprintf(`{"name":"tool_%d","description":%q,"annotations":{"readOnlyHint":true},`+
		`"inputSchema":{"type":"object","properties":{%s,`+
		`"limit":{"type":"integer","minimum":1},"mode":{"enum":["a","b"]}}}}`,
		i, strings.Repeat("It does a thing. ", 25), strings.Join(properties, ","))
}

func inspect() {
	s := newSpace("inspect", nil)
	of := func(n int, peak *megabytes) func() {
		var tools []string
		for i := range n {
			tools = append(tools, definition(i))
		}
		file := filepath.Join(tmp, fmt.Sprint(n, ".json"))
		check(os.WriteFile(file, []byte(`{"tools":[`+strings.Join(tools, ",")+"]}"), 0o644))
		return func() {
			cmd := s.command("inspect", file, "--json")
			out := must(cmd.StdoutPipe())
			check(cmd.Start())
			// It prints when its work is done, and then waits for the pipe to be read.
			var printed bytes.Buffer
			must(out.Read(make([]byte, 1)))
			*peak = max(*peak, highWater(cmd.Process.Pid))
			must(printed.ReadFrom(out))
			if check(cmd.Wait()); bytes.Count(printed.Bytes(), []byte(`"digest"`)) != n {
				log.Panic("inspect left tools out")
			}
		}
	}
	defer fewRounds()()
	var smallPeak, largePeak megabytes
	t := measure(of(500, &smallPeak), of(5000, &largePeak))
	report("5,000 tools / 500: time", t[1], t[0], "at most 11")
	report("peak memory", largePeak, smallPeak, "at most 11, and 200 MB")
}

// highWater is a process's own peak. Its rusage would count this process's memory too.
func highWater(pid int) megabytes {
	var kB int
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	must(fmt.Sscan(rest, &kB))
	return megabytes(kB) / 1000
}

// A tape is a store in memory, to make a long ledger with no sync for each entry.
type tape struct{ snapshot *ledger.Snapshot }

func (t *tape) Name() string                                   { return "tape" }
func (t *tape) Close() error                                   { return nil }
func (t *tape) Current() (*ledger.Snapshot, error)             { return t.snapshot, nil }
func (t *tape) Read(context.Context) (*ledger.Snapshot, error) { return t.snapshot, nil }

func (t *tape) Append(_ context.Context, after *ledger.Snapshot, lines ...[]byte) error {
	t.snapshot = &ledger.Snapshot{Lines: append(after.Lines, lines...)}
	return nil
}

func openLedger() {
	ctx, s := context.Background(), newSpace("ledger", nil)
	memory := must(os.MkdirTemp("/dev/shm", "bench-")) // the writer syncs its record of each entry
	defer os.RemoveAll(memory)
	check(ledger.AddRoot(memory, s.key.PublicKey()))
	store := &tape{&ledger.Snapshot{}}
	writer := must(ledger.Open(ctx, memory, store))
	for i := range 100_000 {
		tool := ledger.Item{
			Name:    toolName(i / 2 % 1000),
			Digest:  "sha256:" + strings.Repeat("a", 64),
			Witness: "sha256:" + strings.Repeat("b", 64),
			Risk:    "low",
		}
		kind := []ledger.Kind{ledger.Adopt, ledger.Enable}[i%2]
		entry := ledger.Entry{Kind: kind, Project: "p", Tools: []ledger.Item{tool}, Expires: time.Now()}
		must(writer.Append(ctx, entry, s.key))
	}
	of := func(n int) func() {
		home := filepath.Join(tmp, fmt.Sprint("ledger", n))
		check(ledger.AddRoot(home, s.key.PublicKey()))
		check(os.WriteFile(filepath.Join(home, "ledger.jsonl"), bytes.Join(store.snapshot.Lines[:n], []byte("\n")), 0o600))
		return func() {
			l := must(ledger.Open(ctx, home, nil))
			defer l.Close()
			for range must(l.View()).History("p", toolName(0), ledger.Enable) {
				return
			}
			log.Panic("the ledger has no enablement")
		}
	}
	small, large := of(10_000), of(100_000)
	store.snapshot = nil
	defer fewRounds()()
	t := measure(small, large)
	report("opening 100,000 entries / 10,000", t[1], t[0], "about 10")
}
