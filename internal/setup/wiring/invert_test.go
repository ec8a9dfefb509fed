//go:build unix

package wiring

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// An author writes a file as some person might.
type author struct{ *rapid.T }

func (a author) one(of ...string) string { return rapid.SampledFrom(of).Draw(a.T, "") }

func (a author) maybe() bool { return rapid.Bool().Draw(a.T, "") }

func (a author) some(of ...string) (list []string) {
	for _, it := range rapid.Permutation(of).Draw(a.T, "") {
		if a.maybe() {
			list = append(list, it)
		}
	}
	return list
}

func (a author) list(brackets string, gaps []string, items ...string) string {
	text := brackets[:1]
	for i, it := range items {
		text += a.one(gaps...) + it + a.one("", "", "", a.one(gaps...))
		if i < len(items)-1 || (len(gaps) > 2 && a.maybe()) {
			text += ","
		}
	}
	return text + a.one(gaps...) + brackets[1:]
}

func (a author) saved(text string) string {
	return a.one("", byteOrderMark) + strings.ReplaceAll(text+a.one("", "\n", "\n\n"), "\n", a.one("\n", "\r\n"))
}

// json returns a file with some of the servers a and b, which also has settings.
func (a author) json() string {
	if a.one("", "", "", "", "blank") != "" {
		return a.saved(a.one("", " "))
	}
	gaps := rapid.SampledFrom([][]string{
		{""}, {"", "\n  "}, {"", " ", "\n\t", " // a, \"}\n  ", "/* ] */"},
	}).Draw(a.T, "")
	object := func(items ...string) string { return a.list("{}", gaps, items...) }
	entry := func() string {
		members := a.some(`"args": `+a.list("[]", gaps, a.some(`"--"`, `""`, `"\ud83d ]"`)...), `"env": {"a.b": "1"}`)
		command := `"command" : ` + a.one(`"npx"`, `"npx -y s"`, `"\u006epx 'a b'"`, `"./a b/s"`)
		return object(slices.Insert(members, rapid.IntRange(0, len(members)).Draw(a.T, ""), command)...)
	}
	theirs := a.list("[]", gaps, a.some(`{"hooks": [{"command": "x"}]}`)...)
	return a.saved(object(a.some(
		`"mcpServers": `+object(a.some(`"a": `+entry(), `"b":`+entry())...),
		`"env": `+object(a.some(`"A": "1"`)...),
		`"hooks": `+object(a.some(`"PreToolUse": `+theirs, `"Stop": []`)...),
		`"n": 1.0`, `"n": null`,
	)...))
}

// toml returns a file with some of the servers a, b and web.
func (a author) toml() string {
	gaps := []string{"", " ", "\n  ", " # ] \"\n"}
	pairs := func(name string) []string {
		if name == "web" {
			return append(a.some(`http_headers.X = "1"`, `'bearer_token_env_var'="T"`), a.one("url", `"url"`)+` = "https://a.test"`)
		}
		list := a.some("args = "+a.list("[]", gaps, a.some(`'--'`, `"""a"\n"""`, `"#"`)...), `env = { A = "1" }`, "t = 1979-05-27 07:32:00")
		return append(list, a.one("command", `"command"`)+a.one("=", " = ")+a.one(`"npx"`, `'C:\s'`, `"npx -y s"`, "'''s'''"))
	}
	lines := func(prefix string, pairs []string) (text string) {
		for _, pair := range rapid.Permutation(pairs).Draw(a.T, "") {
			text += a.one("", "\t") + prefix + pair + a.one("\n", " # why\n", "\n\n")
		}
		return text
	}
	inline := func(pairs []string) string { return a.list("{}", []string{"", " "}, pairs...) }
	names := a.some("a", "b", "web")
	text := a.one("", "model = 'm'\n", "# mine\n")
	var entries []string
	style := a.one("headers", "dotted", "below", "inline")
	if style == "below" {
		text += "[mcp_servers]\n"
	}
	for _, name := range names {
		switch {
		case style == "headers":
			text += "[ mcp_servers . " + a.one(name, `"`+name+`"`) + "]\n" + lines("", pairs(name))
			text += a.one("", "[mcp_servers."+name+".env_http_headers]\nY = 'Y'\n")
		case style == "dotted":
			text += lines("mcp_servers."+name+".", pairs(name))
		case style == "below" && a.maybe():
			text += lines(name+" . ", pairs(name))
		case style == "below":
			text += name + " = " + inline(pairs(name)) + "\n"
		default:
			entries = append(entries, name+" = "+inline(pairs(name)))
		}
	}
	if style == "inline" {
		text += "mcp_servers = " + inline(entries) + "\n"
	}
	return a.saved(strings.TrimSuffix(text+a.one("", "[[x]]\ny = 1\n[[x]]\ny = 2\n"), "\n"))
}

func wordsOf(entry rawjson.Object) []string {
	words := []string{entry.TextOf("command")}
	args, _ := rawjson.Items(entry.Get("args"))
	for _, arg := range args {
		words = append(words, rawjson.Unquote(arg))
	}
	return words
}

// Whatever parts come and go, a client reads each as meant, and in the end the file has its bytes again.
func TestEditsAreInvertible(t *testing.T) {
	testenv.Sequential(t)
	cases := 5000
	if testing.Short() {
		cases = 100
	}
	const stub = "/home/u/" + clients.StubInHome
	testenv.Check(t, cases, func(t *rapid.T) {
		a := author{t}
		f := &file{path: "/p/" + localSettingsName, client: a.one("gemini", "cursor", codex)}
		keys := []string{"mcpServers"}
		start := content{exists: true}
		if f.client == codex {
			f.path = "/p/config.toml"
			keys = []string{"mcp_servers"}
			start.text = a.toml()
		} else {
			start.text = a.json()
		}
		start.exists = start.text != "" || a.maybe()
		f.tables = map[string][]string{"": keys}
		before, err := clients.ParseFile(f.path, []byte(start.text))
		testenv.OK(t, err)
		part := func(kind Kind, name string) Part {
			return Part{Kind: kind, Client: f.client, Path: f.path, Keys: keys, Name: name}
		}
		possible := []Part{part(KindAdded, "toolgrade"), part(KindAdded, "far away")}
		for _, m := range before.Object(keys...) {
			possible = append(possible, part(map[bool]Kind{true: KindParked, false: KindFront}[m.Key == "web"], m.Key))
		}
		if f.client != codex {
			possible = append(possible, Part{Kind: KindHook, Path: f.path}, Part{Kind: KindPrefix, Path: f.path})
		}
		n := notes{}
		now := start
		for round := range 4 {
			f.want = slices.DeleteFunc(slices.Clone(possible), func(Part) bool { return round == 3 || a.maybe() })
			now = f.takeOut(now, n, stub, func(Part) bool { return false })
			now, err = f.putIn(now, n, stub, "/p")
			testenv.OK(t, err)
			t.Logf("%s", now.text)
			after, err := clients.ParseFile(f.path, []byte(now.text))
			testenv.OK(t, err)
			if got := f.partsIn(now.text); fmt.Sprint(setOf(got)) != fmt.Sprint(setOf(f.want)) {
				t.Fatalf("it has %v, and not %v", got, f.want)
			}
			for _, p := range f.want {
				was, is := before.Object(p.entry()...), after.Object(p.entry()...)
				own, _ := clients.Unfront(wordsOf(is))
				same := rawjson.Digest("", was.Without("command", "args").JSON()) == rawjson.Digest("", is.Without("command", "args").JSON())
				if p.Kind == KindFront && (!same || !slices.Equal(own, wordsOf(was))) {
					t.Fatalf("%s became %s", was.JSON(), is.JSON())
				}
				if p.Kind == KindParked && slices.ContainsFunc(remoteKeys, is.Has) {
					t.Fatalf("Codex would refuse %s", is.JSON())
				}
			}
		}
		if now != start {
			t.Fatalf("%#v became\n%#v", start, now)
		}
	})
}

func TestWorkIsLinear(t *testing.T) {
	if testing.Short() {
		t.Skip("it measures")
	}
	for path, form := range map[string][3]string{
		"/a.json": {`{"s": {`, `"s%d": {"command": "s"},`, "}}"},
		"/a.toml": {"", "[s.s%d]\ncommand = 's'\n", ""},
	} {
		testenv.Linear(t, 500, func(size int) func() {
			f := &file{path: path, client: codex, tables: map[string][]string{"": {"s"}}}
			var text strings.Builder
			for i := range size {
				fmt.Fprintf(&text, form[1], i)
				f.want = append(f.want, Part{Kind: KindFront, Client: codex, Path: path, Keys: []string{"s"}, Name: fmt.Sprint("s", i)})
			}
			return func() {
				now, err := f.putIn(content{text: form[0] + text.String() + form[2], exists: true}, notes{}, "", "/")
				testenv.OK(t, err)
				(&file{path: path, tables: f.tables}).takeOut(now, notes{}, "", func(Part) bool { return false })
			}
		})
	}
}
