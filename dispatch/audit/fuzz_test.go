package audit

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Damage costs no line but its own, and each entry that is read can be written again.
func FuzzRead(f *testing.F) {
	path := filepath.Join(f.TempDir(), "audit.jsonl")
	f.Add("a\n\"b\xff", []byte(`{"version":1,"mode":"plan","args":{"a":1.0},"wanted":{"hosts":["a"]},"prompt":{"remedy":"grant"}}`))
	f.Add("", []byte("{\"tool\":\"cut\x00\x00\r\n"))
	f.Fuzz(func(t *testing.T, tool string, damage []byte) {
		line, err := (&Entry{Version: 1, Tool: tool}).encode()
		testenv.OK(t, err)
		testenv.OK(t, os.WriteFile(path, slices.Concat(line, damage, []byte("\n"), line), 0o600))
		var tools []string
		for e, err := range Read(path) {
			if err != nil {
				testenv.Says(t, err, path+":")
				continue
			}
			tools = append(tools, e.Tool)
			_, err = e.encode()
			testenv.OK(t, err)
		}
		want := string([]rune(tool)) // with U+FFFD for each invalid byte
		if len(tools) < 2 || tools[0] != want || tools[len(tools)-1] != want {
			t.Errorf("it read %q", tools)
		}
	})
}
