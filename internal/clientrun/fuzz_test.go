//go:build linux || darwin

package clientrun

import (
	"os"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// No call is lost in silence: each whole line of a record counts, or else the session is unknown.
func FuzzRecord(f *testing.F) {
	folder := state.At(f.TempDir())
	testenv.OK(f, os.MkdirAll(folder.Sessions(), 0o700))
	const call = `{"version":1,"tool":"a","private":true,"time":"2026-01-01T00:00:00Z"}` + "\n"
	f.Add(call+`{"version":2,"words":"AAAAAAAAAAAAAAAA"}`+"\n"+call+`{"vers`, []byte{})
	f.Add(strings.Repeat(call, 4), []byte("\x00\x00\x00\x00\x10\x01\x00\x00\x00\x00\x00\x00\x01"))
	f.Fuzz(func(t *testing.T, record string, summary []byte) {
		testenv.OK(t, os.WriteFile(folder.Session("run"), []byte(record), 0o600))
		testenv.OK(t, os.WriteFile(folder.SessionSummary("run"), summary, 0o600))
		s := open(folder, "run")
		defer s.Close()
		switch n := calls(s.Load()); {
		case n < 0:
			testenv.Says(t, s.Fault(), folder.Session("run"))
		case n < strings.Count(record, call) || n > strings.Count(record, "\n"):
			t.Errorf("it counts %d calls", n)
		}
	})
}
