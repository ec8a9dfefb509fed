//go:build unix

package wiring

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// Any file that a client reads is refused, or else takes each part, stays valid, and gets its bytes back.
func FuzzEdits(f *testing.F) {
	f.Add("\uFEFF{ // a\r\n\"s\": {\"a\": {\"command\": \"npx -y s\", \"args\": [/* ] */],},}, \"hooks\": {}}", false)
	f.Add("x = 1979-05-27 07:32:00\n[s.a]\ncommand = '''s''' # a\nargs = [\n]\n[s.'b']\nurl = \"https://a.test\"", true)
	f.Add("s = { a = { command = 's' } }\n[[x]]\ny = 1\n", true)
	f.Fuzz(func(t *testing.T, text string, inTOML bool) {
		const stub = "/home/u/" + clients.StubInHome
		keys := []string{"s"}
		edited := &file{path: "/p/" + localSettingsName, client: "cursor", tables: map[string][]string{"": keys}}
		if inTOML {
			edited.path, edited.client = "/p/config.toml", codex
		}
		before, err := clients.ParseFile(edited.path, []byte(text))
		if err != nil || len(edited.partsIn(text)) > 0 {
			return
		}
		part := func(kind Kind, name string) Part {
			return Part{Kind: kind, Client: edited.client, Path: edited.path, Keys: keys, Name: name}
		}
		edited.want = []Part{part(KindAdded, "toolgrade")}
		for _, m := range before.Object(keys...) {
			if m.Object().TextOf("command") != "" && m.Key != "toolgrade" {
				edited.want = append(edited.want, part(KindFront, m.Key))
			}
		}
		if !inTOML {
			edited.want = append(edited.want, Part{Kind: KindHook, Path: edited.path}, Part{Kind: KindPrefix, Path: edited.path})
		}
		n := notes{}
		start := content{exists: true, text: text}
		now, err := edited.putIn(start, n, stub, "/p")
		if err != nil {
			return
		}
		t.Logf("with the parts it is %q", now.text)
		_, err = clients.ParseFile(edited.path, []byte(now.text))
		testenv.OK(t, err)
		edited.want = nil
		if end := edited.takeOut(now, n, stub, func(Part) bool { return false }); end != start {
			t.Errorf("%q became %q", text, end.text)
		}
	})
}
