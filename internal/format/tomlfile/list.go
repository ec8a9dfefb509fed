package tomlfile

import (
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// List returns an array of strings, on one line.
func List(items []string) string { return "[" + joined(items) + "]" }

func joined(items []string) string {
	var list []string
	for _, item := range items {
		list = append(list, quoted(item))
	}
	return strings.Join(list, ", ")
}

// AddToList adds strings to the end of an array in valid TOML, and keeps the rest byte for byte.
// A key that is absent goes after the last one of its table. The caller checks the outcome,
// since a table that is written inline is left as it is.
func AddToList(text string, table []string, key string, items []string) string {
	statements := Statements(text)
	at := -1 // the array, or else what it will follow
	var header, dotted []string
	for i, st := range statements {
		if st.Header {
			header = st.Key
		}
		if st.Header || len(st.Key) != len(table)+1 || !slices.Equal(st.Key[:len(table)], table) {
			continue
		}
		at = i
		dotted = table[len(header):]
		if st.Key[len(table)] == key {
			break
		}
	}
	if at < 0 {
		return text
	}
	st := &statements[at]
	if st.Key[len(table)] == key {
		st.Text = extended(st.Text, joined(items))
	} else {
		written := toml.Key(slices.Concat(dotted, []string{key})).String()
		st.Text = followed(st.Text, written+" = "+List(items), strings.Contains(text, "\r\n"))
	}
	var edited strings.Builder
	for _, st := range statements {
		edited.WriteString(st.Text)
	}
	return edited.String()
}

// extended returns a statement whose value is an array, with more before its closing bracket.
func extended(statement, more string) string {
	l := &locator{rest: unindented(statement)}
	l.pair(new(place))
	bracket := strings.LastIndexByte(statement[:len(statement)-len(l.rest)], ']')
	if bracket < 0 {
		return statement
	}
	// Whether a comma is needed lies behind any comments, so the parser is asked.
	if withComma := statement[:bracket] + ", " + more + statement[bracket:]; keyOf(withComma) != nil {
		return withComma
	}
	return statement[:bracket] + more + statement[bracket:]
}

func followed(statement, line string, crlf bool) string {
	end := "\n"
	if crlf {
		end = "\r\n"
	}
	if !strings.HasSuffix(statement, "\n") {
		statement += end
	}
	return statement + line + end
}

// EditElement replaces the lines of one table of an array, from its header to its last key, with what edit
// makes of them. A text with no such table is left as it is.
func EditElement(text string, table []string, index int, edit func(lines string) string) string {
	start, end, offset := -1, -1, 0
	seen := 0
	for _, st := range Statements(text) {
		if st.Header && start >= 0 {
			break
		}
		if st.Header && slices.Equal(st.Key, table) {
			if seen == index {
				start = offset
			}
			seen++
		}
		offset += len(st.Text)
		if st.Key != nil {
			end = offset
		}
	}
	if start < 0 {
		return text
	}
	return text[:start] + edit(text[start:end]) + text[end:]
}

// AddLine adds a line after some others, with their line ending.
func AddLine(lines, line string) string {
	return followed(lines, line, strings.Contains(lines, "\r\n"))
}
