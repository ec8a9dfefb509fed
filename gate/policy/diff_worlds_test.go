package policy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/gate"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/provenance"
)

// spelt draws one of the forms, with a draw from each of the parts in place of its %[n]s.
func spelt(forms []string, parts ...*rapid.Generator[string]) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		var drawn []any
		for _, part := range parts {
			drawn = append(drawn, part.Draw(t, "part"))
		}
		return fmt.Sprintf(oneOf(forms...).Draw(t, "form"), drawn...)
	})
}

func listOf(items *rapid.Generator[string], least int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(items, least, 3), func(list []string) string { return "[" + strings.Join(list, ", ") + "]" })
}

// withArgument returns each call with each JSON value as the argument, and without it.
func withArgument(calls []gate.Request, name string, values ...string) []gate.Request {
	return vary(calls, len(values)+1, func(r *gate.Request, i int) {
		r.Args = []byte("{}")
		if i < len(values) {
			r.Args = fmt.Appendf(nil, "{%q:%s}", name, values[i])
		}
	})
}

func quoted(texts ...string) (values []string) {
	for _, text := range texts {
		data, _ := json.Marshal(text)
		values = append(values, string(data))
	}
	return values
}

// worldsOfImplications has a world for each family of conditions that diff reasons about.
func worldsOfImplications(t *testing.T) map[string]world {
	defaults := oneOf("default = 'allow'", "default = 'ask'", "default = 'deny'")
	of := func(atoms *rapid.Generator[string], calls []gate.Request) world {
		forms := []string{"%[1]s", "%[1]s", "%[1]s", "!(%[1]s)", "!(%[1]s)", "%[1]s && %[2]s", "%[1]s || %[2]s"}
		return world{keys: spelt([]string{"when = '%s'"}, spelt(forms, atoms, atoms)), heads: defaults, calls: calls, rewords: true}
	}
	orders := oneOf("<", "<=", ">", ">=", "==", "!=")
	otherTypes := []string{`null`, `true`, `false`, `"x"`, `[]`, `["a"]`, `["x","x"]`, `{"a":1}`, `1`, `1e999`}

	bounds := oneOf("1", "2", "2.0", "1.5", "2u", "0")
	numbers := spelt([]string{"args.n %[1]s %[2]s", "args.n %[1]s %[2]s", `%[2]s %[1]s args["n"]`, "args.n in %[3]s", "%[4]s"},
		orders, bounds, listOf(bounds, 0), oneOf("has(args.n)", `"n" in args`, "args.n == null", "args.n == true", "(args.n || false)"))
	amounts := append(strings.Fields("-1 -0.0 0 0.5 1.0 1.25 1.5 1.75 2 2.0 2.5 3 1e300 -1e999 9223372036854775807 18446744073709551615"), otherTypes...)

	huge := oneOf("0", "9007199254740989", "9007199254740992", "9007199254740993", "9007199254740992.0", "9007199254740990")
	bigNumbers := spelt([]string{"args.n %[1]s %[2]s"}, orders, huge)
	bigAmounts := strings.Fields("0 9007199254740990 9007199254740991 9007199254740992 9007199254740993 9007199254740994 9007199254740992.0")

	words := oneOf(`"a"`, `"b"`, `"ab"`, `"ba"`, `""`)
	tests := oneOf("startsWith", "startsWith", "endsWith", "contains")
	strs := spelt([]string{
		"args.s.%[1]s(%[2]s)", "args.s.%[1]s(%[2]s)", "args.s == %[2]s", "args.s in %[3]s", "size(args.s) %[4]s %[5]s", "%[5]s %[4]s args.s.size()",
		"%[3]s.exists(w, args.s.%[1]s(w))", `%[3]s.all(w, !args.s.%[1]s(w + "a"))`, `%[2]s in args.s`,
	}, tests, words, listOf(words, 1), orders, oneOf("1", "2"))
	texts := []string{""}
	for i := 0; len(texts[i]) < 3; i++ {
		texts = append(texts, texts[i]+"a", texts[i]+"b", texts[i]+"x")
	}
	texts = append(texts, "abba", "baab", "é", "abxba", "baxab")

	names := oneOf(`"a.test"`, `"b.a.test"`, `"ba.test"`)
	hosts := spelt([]string{"host(args.u) == %[1]s", "host(args.u) in %[2]s", "host(args.u).endsWith(%[1]s)",
		`%[2]s.exists(d, host(args.u) == d || host(args.u).endsWith("." + d))`}, names, listOf(names, 1))
	urls := quoted("https://a.test", "https://b.a.test", "https://BA.test./", "https://x.a.test", "https://x.b.a.test", "https://xb.a.test",
		"https://x.ba.test", "https://xba.test", "https://xa.test", "https://x.test", "https://u@a.test", "a.test")

	counts := spelt([]string{`session.calls(%[1]s%[2]s) %[3]s %[4]s`, `session.calls(%[1]s%[2]s) >= %[4]s`, `%[4]s > session.calls(%[1]s%[2]s)`},
		oneOf(`"a"`, `"a*"`, `"*"`), oneOf("", `, "1h"`, `, duration("2h")`), orders, oneOf("1", "2"))
	now := time.Now()
	sessions := []*gate.History{nil}
	var grow func(h *gate.History, from, room int)
	grow = func(h *gate.History, from, room int) {
		sessions = append(sessions, h)
		for i := from; i < 9 && room > 0; i++ {
			ago := []time.Duration{0, 90 * time.Minute, 3 * time.Hour}[i%3]
			grow(h.With([]string{"a", "ab", "b"}[i/3], gate.Labels{}, now.Add(-ago)), i, room-1)
		}
	}
	grow(new(gate.History), 0, 3)
	counted := vary(named("a"), len(sessions), func(r *gate.Request, i int) { r.Session, r.Now = sessions[i], now })

	bodies := spelt([]string{"r == %[1]s", "r in %[2]s", "r.endsWith(%[1]s)", "!r.startsWith(%[1]s)", "%[2]s.exists(w, r.endsWith(w))"},
		oneOf(`"a"`, `"b"`, `"ab"`), listOf(oneOf(`"a"`, `"b"`, `"ab"`), 1))
	loops := spelt([]string{"args.to.all(r, %s)", "args.to.exists(r, %s)"}, bodies)
	lists := otherTypes
	items := append(quoted("a", "b", "ab", "xa", "xb", "ax", "x"), "1", "1e999")
	for i, first := range items {
		for _, second := range items[i:] {
			lists = append(lists, "["+first+","+second+"]")
		}
	}

	typed := oneOf("typed(args.to)", "typed(args.to)", `args.to == "a"`, `args.to in ["a", "b"]`, "session.untrusted", "session.private")
	histories := []*gate.History{nil}
	for _, message := range []string{"", "a", "b", "x", "a b x"} {
		h := new(gate.History).WithWords(gate.WordsOf(message))
		histories = append(histories, h, h.With("web", allLabels, now), h.With("web", gate.Labels{Untrusted: true}, now))
	}
	told := vary(named("a"), len(histories), func(r *gate.Request, i int) { r.Session = histories[i] })

	payments := oneOf("args.n <= 1", "args.n <= 2", "has(args.n)", `args.c == "a"`, `args.c in ["a", "b"]`, "has(args.c)")
	var paid []gate.Request
	for _, n := range []string{`"x":0`, `"n":1`, `"n":2`, `"n":3`, `"n":"x"`} {
		for _, c := range []string{`"y":0`, `"c":"a"`, `"c":"b"`, `"c":"x"`} {
			paid = append(paid, request("a", "{"+n+","+c+"}"))
		}
	}

	paid = vary(paid, 2, func(r *gate.Request, i int) {
		r.Tool.Provenance, r.Tool.TrustedReadOnly = provenance.Level(i), provenance.Level(i) == provenance.Trusted
	})

	// To look for the piece in the huge string is past the limit on cost.
	piece := strings.Repeat("a", 2000)
	costly := oneOf(`args.s.contains("`+piece+`")`, `tool.name == "a"`, `args.s.startsWith("a")`)
	sizes := quoted("a", "b", piece, "b"+piece, strings.Repeat("a", 60_000), strings.Repeat("b", 60_000))

	return map[string]world{
		"two arguments": of(payments, paid),
		"huge":          of(costly, withArgument(named("a", "b"), "s", sizes...)).partly(),
		"numbers":       of(numbers, withArgument(named("a"), "n", amounts...)),
		"big numbers":   of(bigNumbers, withArgument(named("a"), "n", bigAmounts...)).partly(),
		"strings":       of(strs, withArgument(named("a"), "s", append(quoted(texts...), otherTypes...)...)),
		"hosts":         of(hosts, withArgument(named("a"), "u", append(urls, otherTypes...)...)),
		"counts":        of(counts, counted),
		"loops":         of(loops, withArgument(named("a"), "to", lists...)).partly(),
		"typed":         of(typed, withArgument(told, "to", `"a"`, `"b"`, `"x"`, `["a","x"]`, `[]`, `true`)),
		"folders":       worldOfFolders(t, of),
		"commands":      worldOfCommands(defaults),
	}
}

// partly lets a verdict be unknown though a call widens.
func (w world) partly() world {
	w.guesses = true
	return w
}

// linkedWorkspace has src/out, which lies in src by its name and leads to docs.
func linkedWorkspace(t *testing.T) string {
	root := filepath.Join(t.TempDir(), "work")
	OK(t, os.MkdirAll(filepath.Join(root, "src"), 0o700))
	if os.Symlink("../docs", filepath.Join(root, "src/out")) != nil {
		t.Skip("links can't be made here")
	}
	return root
}

func worldOfFolders(t *testing.T, of func(*rapid.Generator[string], []gate.Request) world) world {
	folders := oneOf(`"src"`, `"src"`, `"src/gen"`, `"src/gen"`, `"${workspace}/src/"`, `"docs"`, `"src/out"`, `"."`, `"srcs"`)
	atoms := spelt([]string{"within(args.p, %[1]s)", "within(args.p, %[1]s)", "within(args.p, %[2]s)"}, folders, listOf(folders, 1))
	paths := quoted("src/x", "src/gen/x", "docs/x", "srcs/x", "x", "/x", "gen/x", "$v/x",
		"~/../src/x", "~/../src/gen/x", "~/../docs/x", "src/out/../gen/x", "~/x", "src/out/../x")
	paths = append(paths, `["src/x","docs/x"]`, `["src/gen/x","src/x"]`, `["x","/x"]`, `["x","src/out/../x"]`, `[]`, `1`)
	tools := []gate.Request{
		{Tool: gate.Tool{Name: "fs__read", Server: "fs", Starts: []string{"."}}},
		{Tool: gate.Tool{Name: "fs__read", Server: "fs", Starts: []string{".", "src"}}},
	}
	w := of(atoms, withArgument(tools, "p", paths...))
	w.root = linkedWorkspace(t)
	return w.partly()
}

func worldOfCommands(defaults *rapid.Generator[string]) world {
	patterns := oneOf(quoted("*", "git *", "git *", "git push *", "git push *", "git push", "git push -f *", "git -f *", "git log *",
		"rm *", "rm -rf *", "rm -fr *", "rm -r *", "rm -rf", "/bin/rm *", "sudo *", "sudo rm *", "find *", "ls", "sh", "sh *",
		"make a *", "make b *", "make a b *", "uv run *")...)
	singles := []string{"git", "git x", "git push", "git push x", "git push -f", "git -f", "git -C x push", "git log", "git log -f", "git $x",
		"git log $x", "git push $x", "rm", "rm x", "rm -r", "rm -rf", "rm -fr x", "rm -r -f", "rm $x", "/bin/rm", "/bin/rm -rf", "sudo", "sudo rm",
		"sudo rm -rf", "sudo git push", "sudo ls", "find .", `find . -exec rm -rf x \;`, "ls", "ls x", "ls >x", "time ls", "x", "$x", "x=1", "", "(",
		"sh", "sh x", "sh -c rm", "sh rm", "make a", "make b", "make a b", "make b a", "make a $x", "uv run rm", "uv run x", `git -C "$x" log`}
	lines := singles
	for _, first := range []string{"git push", "git log", "rm -rf", "ls"} {
		for _, second := range []string{"git x", "rm x", "sudo ls", "x"} {
			lines = append(lines, first+" && "+second)
		}
	}
	keys := spelt([]string{"commands = %s"}, listOf(patterns, 1))
	return world{keys: keys, heads: defaults, calls: withArgument(named("a"), "command", quoted(lines...)...), rewords: true, complete: true}
}
