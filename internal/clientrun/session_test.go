//go:build linux || darwin

package clientrun

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/state"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
)

// TestMain lets the test binary stand in for a hook, and for a client that starts one.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "as-hook":
		s := Join(state.At(os.Getenv("STATE")))
		fmt.Print(calls(s.Load()))
		if _, err := s.Add(nil, "Read", gate.Labels{Private: true}); err != nil {
			panic(err)
		}
	case "as-client":
		out, _ := exec.Command(os.Args[0], "as-hook").Output()
		fmt.Print(string(out))
	default:
		os.Exit(m.Run())
	}
}

// calls counts a history, or is -1 if it is unknown.
func calls(h *gate.History) (n int) {
	if h == nil {
		return -1
	}
	for use := range h.Uses() {
		n += use.Calls
	}
	return n
}

func TestProcessesFindTheSameRun(t *testing.T) {
	folder := state.At(t.TempDir())
	script := filepath.Join(t.TempDir(), "wrapper")
	OK(t, os.WriteFile(script, []byte("#!/bin/sh\n\"$1\" as-hook\ntrue\n"), 0o755))
	for _, step := range []struct {
		command []string
		want    string
		records int
	}{
		{[]string{os.Args[0], "as-hook"}, "0", 1},
		{[]string{"sh", "-c", `"$0" as-hook; true`, os.Args[0]}, "1", 1},
		{[]string{"sh", "-c", `"$0" "$1"; true`, script, os.Args[0]}, "2", 1},
		{[]string{os.Args[0], "as-client"}, "0", 2},
		{[]string{os.Args[0], "as-client"}, "0", 2}, // the last one's record is gone, and the live one's is not
		{[]string{os.Args[0], "as-hook"}, "3", 2},
	} {
		cmd := exec.Command(step.command[0], step.command[1:]...)
		cmd.Env = append(os.Environ(), "STATE="+folder.Dir())
		out, err := cmd.Output()
		OK(t, err)
		records, err := os.ReadDir(folder.Sessions())
		OK(t, err)
		if string(out) != step.want || len(records) != step.records {
			t.Errorf("%q sees %s calls, and leaves %d records", step.command, out, len(records))
		}
	}
}

func TestTwoProcessesCannotBothTakeTheLastCall(t *testing.T) {
	folder := state.At(t.TempDir())
	var taken atomic.Int32
	var processes sync.WaitGroup
	for range 8 {
		s := open(folder, "run")
		defer s.Close()
		processes.Go(func() {
			for seen := s.Load(); seen != nil && calls(seen) < 200; seen = s.Load() {
				if added, err := s.Add(seen, "mail", gate.Labels{}); added && err == nil {
					taken.Add(1)
				}
			}
		})
	}
	processes.Wait()
	if taken.Load() != 200 {
		t.Errorf("%d calls were taken", taken.Load())
	}
}

func TestAFaultLeavesTheSessionUnknown(t *testing.T) {
	for name, spoil := range map[string]func(other *Session) error{
		"removed":   func(other *Session) error { return os.Remove(other.path) },
		"cut short": func(other *Session) error { return os.Truncate(other.path, 0) },
		"garbled":   func(other *Session) error { _, err := other.file.WriteString("{\"version\":2}\n"); return err },
		"another process can't write": func(other *Session) (err error) {
			other.file.Close()
			other.file, _ = os.Open(other.path)
			_, err = other.Add(nil, "web", gate.Labels{Untrusted: true})
			return err
		},
	} {
		folder := state.At(t.TempDir())
		s, other := open(folder, "run"), open(folder, "run")
		_, err := s.Add(nil, "notes", gate.Labels{Private: true})
		OK(t, err)
		seen := s.Load()
		OK(t, spoil(other))
		if added, _ := s.Add(seen, "mail", gate.Labels{}); added || s.Load() != nil || !strings.Contains(fmt.Sprint(s.Fault()), "run.jsonl") {
			t.Errorf("%s: added %t, with %d calls and the fault %v", name, added, calls(s.Load()), s.Fault())
		}
		if added, err := s.Add(nil, "notes", gate.Labels{}); !added || err != nil {
			t.Errorf("%s: calls do not go on: %v", name, err)
		}
		s.Close()
		other.Close()
	}
}

func TestANewProcessStartsFromTheSummary(t *testing.T) {
	folder := state.At(t.TempDir())
	writer := open(folder, "run")
	defer writer.Close()
	for _, name := range []string{"notes", "mail"} {
		_, err := writer.Add(nil, name, gate.Labels{Sends: name == "mail"})
		OK(t, err)
	}
	line, err := os.ReadFile(writer.path)
	OK(t, err)
	_, err = writer.file.Write(bytes.Repeat(line, 2499))
	OK(t, err)
	describe := func() (text string, replayed int64) {
		s := open(folder, "run")
		defer s.Close()
		s.resume()
		before := s.read
		for use := range s.Load().Uses() {
			text += fmt.Sprint(use.Name, use.Labels, use.Calls, use.After(time.Time{}), use.After(time.Now()), ";")
		}
		return text, s.read - before
	}
	whole, _ := describe()
	if got, replayed := describe(); got != whole || replayed != 0 || !strings.Contains(got, "2500 2500 0") {
		t.Errorf("after %d bytes of the record it has %s, want %s", replayed, got, whole)
	}

	summary, err := os.ReadFile(writer.summary)
	OK(t, err)
	summary[lengthEnd+9]++ // the count of a tool's calls
	OK(t, os.WriteFile(writer.summary, summary, 0o600))
	if got, _ := describe(); got != whole {
		t.Errorf("with a damaged summary it has %s, want %s", got, whole)
	}
	OK(t, os.WriteFile(writer.path, bytes.Repeat(bytes.ReplaceAll(line, []byte("mail"), []byte("post")), 2500), 0o600))
	if got, _ := describe(); strings.Contains(got, "mail") {
		t.Errorf("with the summary of another record it has %s", got)
	}
}

func TestASocketOutlastsTheListenerThatItReplaces(t *testing.T) {
	folder := state.At(filepath.Join(t.TempDir(), strings.Repeat("long", 30)))
	if _, err := Dial(folder, "fs"); !errors.Is(err, ErrNoListener) {
		t.Errorf("before any: %v", err)
	}
	listen := func(name string) net.Listener {
		listener, err := Listen(folder, name)
		OK(t, err)
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	old := listen("fs")
	listen("fs")
	old.Close()
	listen("ended").Close()
	if _, err := Dial(folder, "ended"); !errors.Is(err, ErrNoListener) {
		t.Errorf("of one that has ended: %v", err)
	}
	listen("db")
	conn, err := Dial(folder, "fs")
	OK(t, err)
	conn.Close()
	if left, _ := filepath.Glob(filepath.Join(folder.Desks(), "*.sock")); len(left) != 2 {
		t.Errorf("the sweep left %q", left)
	}
}
