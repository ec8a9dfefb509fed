//go:build linux

package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// What the host may keep. The Go runtime never ends an idle thread, and keeps the records
// of goroutines for later ones.
const (
	spareThreads = 12
	spareHeapKB  = 1024
)

// checkUsage holds the host to what it used before the load.
func (r *run) checkUsage(before usage) error {
	var after usage
	err := r.eventually(func() (err error) {
		after, err = r.rest()
		leaked := after.Descriptors > before.Descriptors ||
			after.Goroutines > before.Goroutines ||
			after.Children > before.Children
		grown := after.Threads > before.Threads+spareThreads || after.HeapKB > before.HeapKB+spareHeapKB
		if err == nil && (leaked || grown) {
			return fmt.Errorf("the host began with %v (%v), and ends with %v (%v)", before, before.Open, after, after.Open)
		}
		return err
	})
	fmt.Printf("before: %v\nafter:  %v\n", before, after)
	return err
}

var numbers = regexp.MustCompile(`\d[\d.]*`)

// checkAnswers sees that no fault spread. The client has already seen each answer come once,
// and each success be right.
func (r *run) checkAnswers() error {
	var succeeded, cancelled, failed int
	failures := map[string]int{}
	for _, c := range r.client.calls {
		switch {
		case c.succeeded():
			succeeded++
		case c.cancelAfter > 0:
			cancelled++
		case isScript(c.tool):
			return fmt.Errorf("a script failed, though no fault touched it: %s", c.failure)
		default:
			failed++
			failures[numbers.ReplaceAllString(c.failure, "N")]++
		}
	}
	fmt.Printf("%d succeeded, %d were cancelled, %d failed\n", succeeded, cancelled, failed)
	for _, failure := range slices.Sorted(maps.Keys(failures)) {
		fmt.Printf("%7d %.160q\n", failures[failure], failure)
	}
	if failed > succeeded/4 {
		return fmt.Errorf("%d calls failed, which is more than the faults explain", failed)
	}
	return nil
}

func (r *run) marks() (string, error) {
	data, err := os.ReadFile(filepath.Join(r.dir, marksFile))
	return string(data), err
}

// checkAudit holds the log to the calls, and to the marks that the writes have left.
func (r *run) checkAudit() error {
	outcomes := map[string][]string{} // by the hash of the arguments
	for e, err := range audit.Read(filepath.Join(r.home, "audit.jsonl")) {
		if err != nil {
			return err
		}
		outcomes[e.ArgsHash] = append(outcomes[e.ArgsHash], e.Outcome)
	}
	marks, err := r.marks()
	if err != nil {
		return err
	}
	effects := map[string]int{}
	for word := range strings.FieldsSeq(marks) {
		effects[word]++
	}
	for _, c := range r.client.calls {
		lines, effect := outcomes[rawjson.Digest("toolgrade arguments v1", c.encodedArgs())], effects[c.args.Word]
		var lawful bool
		switch {
		case effect > 1 || len(lines) > 1:
		case c.succeeded():
			lawful = slices.Contains(lines, "ok") && isWrite(c.tool) == (effect == 1)
		case effect == 1:
			lawful = slices.Contains(lines, "ok") || slices.Contains(lines, "unknown")
		default:
			lawful = true
		}
		if !lawful {
			return fmt.Errorf("%s %+v took effect %d times, and has the audit lines %q; it succeeded: %t",
				c.tool, c.args, effect, lines, c.succeeded())
		}
	}
	fmt.Printf("%d writes took effect, each once, and each has one audit line\n", len(effects))
	return nil
}
