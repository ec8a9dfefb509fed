// Package tomlfile reads a TOML file strictly: keys match by exact case, an unknown
// key is an error, and every error has a file and a line.
//
// A file's [Keys] are defined once. [Table.Check] holds the file to them, and [Schema] describes them.
//
// A [Table]'s getters return the zero value for a key that is absent or wrong, and
// remember the fault; check [Table.Err] once, after the last of them.
package tomlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// An Error is a fault at a place in a file.
type Error struct {
	File string
	Line int
	Err  error
}

// Source returns "file:line".
func (e *Error) Source() string { return e.File + ":" + strconv.Itoa(e.Line) }
func (e *Error) Error() string  { return e.Source() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error  { return e.Err }

type file struct {
	name  string
	fault *Error
	known map[*place][]string // what [Table.Check] was told of each table
}

// A Table is the top level of a file, or a table in it.
type Table struct {
	file   *file
	values map[string]any
	at     *place
	outer  *Table // nil at the top level
}

// Parse reads data, which may start with a byte order mark. The name is for messages.
func Parse(name string, data []byte) (Table, error) {
	if len(data) > limit.File {
		return Table{}, limit.TooLarge(name, limit.File)
	}
	data, err := text.Decode(data)
	if err != nil {
		return Table{}, &Error{File: name, Line: 1, Err: hint.Wrap(err, "save the file as UTF-8")}
	}
	source := strings.ReplaceAll(string(data), "\r\n", "\n") // also inside multi-line strings
	at, line, err := locate(source)
	if err != nil {
		return Table{}, &Error{File: name, Line: line, Err: hint.Wrap(err, "flatten it")}
	}
	t := Table{file: &file{name: name, known: map[*place][]string{}}, at: at}
	if _, err := toml.Decode(source, &t.values); err != nil {
		var syntax toml.ParseError
		if errors.As(err, &syntax) {
			line = syntax.Position.Line
			err = errors.New(text.Line(text.Clip(syntax.Message, 300)))
		}
		err = hint.Wrap(err, "correct the TOML on that line; the file must be UTF-8, with straight quotes")
		return Table{}, &Error{File: name, Line: max(line, 1), Err: err}
	}
	return t, nil
}

// Err returns the first fault that a getter or Fail met, anywhere in the file.
func (t Table) Err() error {
	if t.file.fault == nil {
		return nil
	}
	return t.file.fault
}

// Line returns the line of key or, if it is absent, of the table.
func (t Table) Line(key string) int { return t.at.child(key).line }

// Source returns "file:line" for key.
func (t Table) Source(key string) string { return t.file.name + ":" + strconv.Itoa(t.Line(key)) }

// Fail records a fault at key. It ignores a nil error.
func (t Table) Fail(key string, err error) {
	if err != nil && t.file.fault == nil {
		t.file.fault = &Error{File: t.file.name, Line: t.Line(key), Err: err}
	}
}

// Has reports whether key is present.
func (t Table) Has(key string) bool { return t.values[key] != nil }

// Keys returns the keys in the order of their lines.
func (t Table) Keys() []string {
	keys := slices.Sorted(maps.Keys(t.values))
	slices.SortStableFunc(keys, func(a, b string) int { return t.Line(a) - t.Line(b) })
	return keys
}

// Need refuses a table that lacks key. The example is a value to suggest.
func (t Table) Need(key, example string) {
	if !t.Has(key) {
		t.Fail(key, hint.Wrap(fmt.Errorf("%s is missing", key), "add a line such as %s = %s", key, example))
	}
}

func (t Table) mistyped(key, want string) {
	t.Fail(key, hint.Wrap(fmt.Errorf("%s has the wrong type", text.Line(text.Clip(key, 80))), "write it as %s", want))
}

func get[T any](t Table, key, want string) T {
	v, ok := t.values[key].(T)
	if !ok && t.Has(key) {
		t.mistyped(key, want)
	}
	return v
}

// String returns a string.
func (t Table) String(key string) string { return get[string](t, key, "a string in quotes") }

// Bool returns a boolean.
func (t Table) Bool(key string) bool { return get[bool](t, key, "true or false, with no quotes") }

// Int returns an integer.
func (t Table) Int(key string) int64 { return get[int64](t, key, "a whole number, with no quotes") }

// Strings returns an array of strings: nil if absent, empty if written empty.
func (t Table) Strings(key string) []string {
	const want = `an array of strings, such as ["a", "b"]`
	values := get[[]any](t, key, want)
	if values == nil {
		return nil
	}
	list := make([]string, len(values))
	for i, v := range values {
		s, ok := v.(string)
		list[i] = s
		if !ok {
			t.mistyped(key, want)
		}
	}
	return list
}

// StringMap returns a table of strings, or nil if it is absent or empty.
func (t Table) StringMap(key string) map[string]string {
	sub := t.Table(key)
	if len(sub.values) == 0 {
		return nil
	}
	m := make(map[string]string, len(sub.values))
	for _, k := range sub.Keys() {
		m[k] = sub.String(k)
	}
	return m
}

// Choice returns a [Choice] as its option is spelt, or "" if absent.
func (t Table) Choice(key string) string { return plain(t.String(key)) }

// Choices is [Table.Choice] for an array.
func (t Table) Choices(key string) []string {
	list := t.Strings(key)
	for i, s := range list {
		list[i] = plain(s)
	}
	return list
}

func plain(choice string) string { return strings.ToLower(strings.TrimSpace(choice)) }

// Table returns a table, which is empty if absent.
func (t Table) Table(key string) Table {
	return Table{file: t.file, values: get[map[string]any](t, key, "a table"), at: t.at.child(key), outer: &t}
}

// Tables returns an array of tables, written as [[key]] or inline.
func (t Table) Tables(key string) []Table {
	want := "[[" + key + "]], with double brackets"
	all, ok := t.values[key].([]map[string]any)
	if !ok {
		for _, v := range get[[]any](t, key, want) {
			m, ok := v.(map[string]any)
			all = append(all, m)
			if !ok {
				t.mistyped(key, want)
			}
		}
	}
	list := make([]Table, len(all))
	for i, m := range all {
		list[i] = Table{file: t.file, values: m, at: t.at.child(key).element(i), outer: &t}
	}
	return list
}

// JSON returns a JSON object written as a table or, because TOML has no null, as
// a string of JSON. It has passed [rawjson.Check]. It is nil if absent.
func (t Table) JSON(key string) json.RawMessage {
	var data []byte
	var err error
	switch v := t.values[key].(type) {
	case nil:
		return nil
	case string:
		data = []byte(v)
	case map[string]any:
		var b strings.Builder
		e := json.NewEncoder(&b)
		e.SetEscapeHTML(false)
		err = e.Encode(v)
		data = []byte(b.String())
	}
	if err == nil && rawjson.Kind(data) != '{' {
		t.mistyped(key, "a table, or a string that holds a JSON object")
		return nil
	}
	if err == nil {
		err = rawjson.Check(data)
	}
	if err != nil {
		t.Fail(key, hint.Wrap(fmt.Errorf("%s: %w", key, err), "correct it so that it is a JSON object"))
		return nil
	}
	return rawjson.Compact(data)
}
