package workspace

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A record of init's is refused by its file's name, or else says the same once it is saved again.
func FuzzRecord(f *testing.F) {
	p, err := Locate(f.TempDir(), f.TempDir())
	testenv.OK(f, err)
	testenv.OK(f, os.MkdirAll(filepath.Dir(p.RecordFile()), 0o700))
	c, err := Parse([]byte("project = 'p'\nhide = ['a']\n[shell]\nwrites = ['.']\n[servers.a]\ncommand = ['a']\nreads = []\n" +
		"include_tools = ['b']\negress = [{host = 'a.test', paths = ['/v1/*']}]\nlimits.processes = 2"))
	testenv.OK(f, err)
	const root = "ROOT" // so that an input means the same in each run
	seed := p.accepting(c, Code{Source: "a"})
	seed.Root = root
	f.Add(seed.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.Replace(data, []byte(root), []byte(p.recordRoot()), 1)
		testenv.OK(t, os.WriteFile(p.RecordFile(), data, 0o600))
		first, err := p.readRecord()
		if err != nil {
			testenv.Says(t, err, p.RecordFile())
			return
		}
		p.Recorded(c, Code{})
		testenv.OK(t, os.WriteFile(p.RecordFile(), first.encode(), 0o600))
		second, err := p.readRecord()
		testenv.OK(t, err)
		if !bytes.Equal(first.encode(), second.encode()) {
			t.Errorf("%s became %s", first.encode(), second.encode())
		}
	})
}
