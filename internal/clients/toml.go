package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
)

// tomlSyntax is Codex's config. The lines that an entry loses become comments, and those
// that it gains are marked, so the file itself says how to undo the edit.
type tomlSyntax struct{}

const (
	setAside = "#toolgrade# "
	added    = " # added by toolgrade setup"
)

func (tomlSyntax) decode(text []byte) ([]byte, error) {
	if err := tomlfile.CheckLimits(string(text)); err != nil {
		return nil, err
	}
	top := map[string]any{}
	if err := toml.Unmarshal(text, &top); err != nil {
		return nil, err
	}
	return json.Marshal(top)
}

func (tomlSyntax) wire(text []byte, keys []string, members rawjson.Object) (edited, original []byte, err error) {
	end := lineEnd(text)
	var ours strings.Builder
	for _, m := range members {
		fmt.Fprintf(&ours, "%s = %s%s%s", m.Key, tomlfile.Inline(m.Value), added, end)
	}
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, end...)
	}
	var out strings.Builder
	for _, st := range tomlfile.Statements(string(text)) {
		inEntry := isUnder(st.Key, keys)
		switch {
		case inEntry && len(st.Key) == len(keys) && st.Header:
			out.WriteString(st.Text + ours.String())
			original = []byte(st.Text)
		case inEntry && original == nil && (!st.Header || len(st.Key) == len(keys)):
			return nil, nil, errors.New("its entry is not written as a table of its own")
		case inEntry && slices.Contains(transport, st.Key[len(keys)]):
			for line := range strings.Lines(st.Text) {
				out.WriteString(setAside + line)
			}
		default:
			out.WriteString(st.Text)
		}
	}
	if original == nil {
		fmt.Fprintf(&out, "[%s]%s%s%s", toml.Key(keys), added, end, ours.String())
	}
	return []byte(out.String()), original, nil
}

func (tomlSyntax) unwire(text []byte, keys []string, _ []byte) ([]byte, error) {
	var out strings.Builder
	var table []string // the one that the line is in, going by the headers as the user wrote them
	for _, st := range tomlfile.Statements(string(text)) {
		restored, wasSetAside := strings.CutPrefix(st.Text, setAside)
		asWritten := []tomlfile.Statement{st}
		if wasSetAside {
			asWritten = tomlfile.Statements(restored)
		}
		if len(asWritten) > 0 && asWritten[0].Header {
			table = asWritten[0].Key
		}
		inEntry := isUnder(table, keys)
		switch {
		case inEntry && wasSetAside:
			out.WriteString(restored)
		case inEntry && strings.HasSuffix(strings.TrimRight(st.Text, "\r\n"), added):
		default:
			out.WriteString(st.Text)
		}
	}
	return []byte(out.String()), nil
}

// isUnder reports whether a key is that of a table, or of something in it.
func isUnder(key, table []string) bool {
	return len(key) >= len(table) && slices.Equal(key[:len(table)], table)
}
