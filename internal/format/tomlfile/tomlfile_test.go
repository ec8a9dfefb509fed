package tomlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestStatementsKeepEachByte(t *testing.T) {
	type key = []string
	statements := []tomlfile.Statement{
		{Text: "# a comment [x]\n"},
		{Text: "a.b = 1 # ]\n", Key: key{"a", "b"}},
		{Text: " \t\n"},
		{Text: "  [ t . \"u]\" ] # c\n", Key: key{"t", "u]"}, Header: true},
		{Text: "list = [ # ]\n  ['a]'],\n\n  [\"b\"]\n]\n", Key: key{"t", "u]", "list"}},
		{Text: "text = \"\"\"\n[no]\n\\\"\"\"\n\"\"\"\"\n", Key: key{"t", "u]", "text"}},
		{Text: "raw = '''\n# no\\'''\n", Key: key{"t", "u]", "raw"}},
		{Text: "[[many]]\n", Key: key{"many"}, Header: true},
		{Text: "in = { x = { y = 1 }, z = [\n1] }\n", Key: key{"many", "in"}},
		{Text: "at = 2027-01-04 09:30:00Z", Key: key{"many", "at"}},
	}
	for _, form := range []struct{ start, lineEnd string }{{"", "\n"}, {"", "\r\n"}, {"\uFEFF", "\r\n"}} {
		var want []tomlfile.Statement
		var text string
		for i, st := range statements {
			st.Text = strings.ReplaceAll(st.Text, "\n", form.lineEnd)
			if i == 0 {
				st.Text = form.start + st.Text
			}
			want = append(want, st)
			text += st.Text
		}
		if diff := cmp.Diff(want, tomlfile.Statements(text)); diff != "" {
			t.Errorf("%q: %s", form, diff)
		}
	}
}

func FuzzStatements(f *testing.F) {
	f.Add("[a]\nb = [\n1]\n= \"\n]]")
	f.Add("a = " + strings.Repeat("[", 100))
	f.Fuzz(func(t *testing.T, text string) {
		var joined strings.Builder
		for _, st := range tomlfile.Statements(text) {
			joined.WriteString(st.Text)
		}
		if joined.String() != text {
			t.Errorf("the statements make %q", joined.String())
		}
	})
}

func TestWorkGrowsInStepWithAFile(t *testing.T) {
	for name, shape := range map[string]struct{ start, line, end string }{
		"a long array":        {"a = [\n", "  'item %d',\n", "]\n"},
		"inline tables":       {"a = [\n", "  {b = %d},\n", "]\n"},
		"a multi-line string": {"a = '''\n", "line %d\n", "'''\n"},
		"many keys":           {"", "key%d = 1\n", ""},
		"many tables":         {"", "[t%d]\n", ""},
		"an array of tables":  {"", "[[t]]\nb = %d\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Linear(t, 250, func(n int) func() {
				data := []byte(shape.start)
				for i := range n {
					data = fmt.Appendf(data, shape.line, i)
				}
				data = append(data, shape.end...)
				return func() {
					tomlfile.Statements(string(data))
					_, err := tomlfile.Parse("f", data)
					testenv.OK(t, err)
				}
			})
		})
	}
}

func TestAFaultHasItsLine(t *testing.T) {
	keys := tomlfile.Keys{
		{Name: "name", Type: tomlfile.String},
		{Name: "at", Type: tomlfile.Time},
		{Name: "schema", Type: tomlfile.JSON},
		{Name: "rule", Type: tomlfile.TablesOf(tomlfile.Keys{
			{Name: "mode", Type: tomlfile.Choice("on", "off"), Need: `"on"`},
		})},
	}
	for text, says := range map[string]string{
		"\uFEFF\r\nname = 1\r\n":                          "f:2: name has the wrong type",
		"name = '''\n\n'''\nNAME = 'a'":                   `f:4: unknown key "NAME"`,
		"[[rule]]\nmode = ' ON '\n[[rule]]\nmode = 'of'":  `f:4: mode can't be "of"`,
		"rule = [\n{mode = 'on'},\n{},\n]":                "f:3: mode is missing",
		"\nat = 2027-01-04T09:30:00":                      "f:2: at has the wrong type",
		"\n\nschema = '{\"a\": 1, \"a\": 2}'":             `f:3: schema: the key "a" appears twice`,
		"name = 'a'\nname = 'b'":                          "f:2: ",
		"\n" + strings.Repeat("a.", 70) + "a = 1":         "f:2: nested deeper",
		"\n[" + strings.Repeat("a", 1024) + "]\nname = 1": "f:3: a key with the tables above it",
	} {
		table, err := tomlfile.Parse("f", []byte(text))
		if err == nil {
			table.Check(keys)
			err = table.Err()
		}
		testenv.Says(t, err, says)
	}
}

func TestInlineIsReadBackAsItWas(t *testing.T) {
	const value = `{"a b":["x\n\"",1.5,true],"c":{}}`
	table, err := tomlfile.Parse("f", []byte("v = "+tomlfile.Inline([]byte(value))))
	testenv.OK(t, err)
	if got := string(table.JSON("v")); got != value {
		t.Errorf("it is read as %s", got)
	}
}

func TestATimeIsTheSameInQuotes(t *testing.T) {
	for _, written := range []string{"2027-01-04T09:30:00Z", "2027-01-04 10:30:00+01:00", "2027-01-04t09:30:00z"} {
		table, err := tomlfile.Parse("f", []byte("bare = "+written+"\nquoted = '"+written+"'"))
		testenv.OK(t, err)
		for _, key := range table.Keys() {
			if got := table.Time(key).UTC().String(); got != "2027-01-04 09:30:00 +0000 UTC" {
				t.Errorf("%s, %s, is %s", written, key, got)
			}
		}
	}
}
