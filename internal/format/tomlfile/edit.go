package tomlfile

import (
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// A Statement is the whole lines of one header, one key with its value, or one comment or blank.
type Statement struct {
	Text   string
	Key    []string // from the top of the file; nil for a comment or a blank
	Header bool
}

// Statements splits valid TOML, so that one part can be replaced and the rest kept byte for byte.
func Statements(text string) (list []Statement) {
	var table []string
	for text != "" {
		st := Statement{Text: text[:statementEnd(text)]}
		text = text[len(st.Text):]
		switch key := keyOf(st.Text); {
		case key == nil:
		case strings.HasPrefix(unindented(st.Text), "["):
			table = key
			st.Key = key
			st.Header = true
		default:
			st.Key = slices.Concat(table, key)
		}
		list = append(list, st)
	}
	return list
}

func unindented(text string) string {
	return strings.TrimLeft(strings.TrimPrefix(text, "\uFEFF"), " \t\r")
}

// statementEnd returns the index after the last line of the first statement in text.
func statementEnd(text string) int {
	l := &locator{rest: unindented(text)}
	isBlank := l.rest == "" || l.rest[0] == '\n' || l.rest[0] == '#'
	if !isBlank {
		top := new(place)
		l.statement(top, top)
	}
	_, after, _ := strings.Cut(l.rest, "\n")
	return len(text) - len(after)
}

// keyOf returns the key of one statement as it is written, or nil if it has none or is not valid.
func keyOf(statement string) []string {
	meta, err := toml.Decode(statement, new(map[string]any))
	if err != nil || len(meta.Keys()) == 0 {
		return nil
	}
	// The keys of an inline table are listed beside its own.
	return slices.MinFunc(meta.Keys(), func(a, b toml.Key) int { return len(a) - len(b) })
}

// Inline rewrites JSON that has no null as a TOML value on one line.
func Inline(data []byte) string {
	var parts []string
	if members, err := rawjson.Split(data); err == nil {
		for _, m := range members {
			parts = append(parts, " "+toml.Key{m.Key}.String()+" = "+Inline(m.Value))
		}
		return "{" + strings.Join(parts, ",") + " }"
	}
	if items, err := rawjson.Elements(data); err == nil {
		for _, item := range items {
			parts = append(parts, Inline(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	if rawjson.Kind(data) == '"' {
		return quoted(rawjson.Unquote(data))
	}
	return string(data)
}

// quoted returns a TOML string. That is JSON's shortest form, but for DEL, which only TOML escapes.
func quoted(s string) string { return strings.ReplaceAll(string(rawjson.Quote(s)), "\x7f", `\u007f`) }
