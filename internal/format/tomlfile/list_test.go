package tomlfile

import "testing"

func TestAddToListKeepsTheRest(t *testing.T) {
	server := []string{"servers", "fs"}
	for name, c := range map[string]struct {
		table        []string
		before, want string
	}{
		"absent":   {nil, "a = 1 # one\n\n[t]\nreads = []\n", "a = 1 # one\nreads = [\"x\"]\n\n[t]\nreads = []\n"},
		"no end":   {nil, "a = 1", "a = 1\nreads = [\"x\"]\n"},
		"CRLF":     {nil, "a = 1\r\n", "a = 1\r\nreads = [\"x\"]\r\n"},
		"empty":    {nil, "reads = []\n", "reads = [\"x\"]\n"},
		"one line": {nil, "reads = ['a]'] # [b]\nc = 1\n", "reads = ['a]', \"x\"] # [b]\nc = 1\n"},
		"a comma":  {nil, "reads = [\n  'a', # why]\n]\n", "reads = [\n  'a', # why]\n\"x\"]\n"},
		"no comma": {nil, "reads = [\n  'a' # why,\n]\n", "reads = [\n  'a' # why,\n, \"x\"]\n"},
		"a table": {
			server,
			"[servers.fs]\nc = 1\n[servers.fs.env]\nA = 'b'\n[servers.git]\nreads = []\n",
			"[servers.fs]\nc = 1\nreads = [\"x\"]\n[servers.fs.env]\nA = 'b'\n[servers.git]\nreads = []\n",
		},
		"inline": {server, "[servers]\nfs = { c = 1 }\n", "[servers]\nfs = { c = 1 }\n"},
	} {
		if got := AddToList(c.before, c.table, "reads", []string{"x"}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
