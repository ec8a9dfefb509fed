package clients

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A section is one object of a client's file. Its methods give the zero value for a key that is
// absent or null. They do so for a value of the wrong type too, and keep that as the reading's error.
type section struct {
	members rawjson.Object
	byKey   map[string][]byte // of two members with one key it has the later, which the clients take
	prefix  string            // the keys that lead to it, each with a dot
	*reading
}

// A reading is what a section shares with those inside it.
type reading struct {
	err  error // the first; it quotes no value, which may be a secret
	read map[string]bool
}

func newSection(members rawjson.Object) section {
	r := &reading{read: map[string]bool{}}
	return r.section(members, "")
}

func (r *reading) section(members rawjson.Object, prefix string) section {
	byKey := make(map[string][]byte, len(members))
	for _, m := range members {
		byKey[m.Key] = m.Value
	}
	return section{members: members, byKey: byKey, prefix: prefix, reading: r}
}

// value returns nil for null.
func (s section) value(key string) []byte {
	s.read[s.prefix+key] = true
	if rawjson.IsNull(s.byKey[key]) {
		return nil
	}
	return s.byKey[key]
}

func (s section) wrong(key, want string) {
	if s.err == nil {
		s.err = fmt.Errorf("its key %s must be %s", text.Line(text.Clip(s.prefix+key, 120)), want)
	}
}

func (s section) keys() (keys []string) {
	for _, m := range s.members {
		keys = append(keys, m.Key)
	}
	return keys
}

// unread returns the keys that say something, and that no method was asked for.
func (s section) unread() (keys []string) {
	for _, m := range s.members {
		saysNothing := slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, string(rawjson.Compact(m.Value)))
		if !s.read[s.prefix+m.Key] && !saysNothing {
			keys = append(keys, m.Key)
		}
	}
	return keys
}

func (s section) child(key string) section { return s.inside(key, s.value(key), "an object") }

func (s section) inside(key string, value []byte, want string) section {
	members, err := rawjson.Split(value)
	if err != nil && value != nil {
		s.wrong(key, want)
	}
	return s.section(members, s.prefix+key+".")
}

func (s section) list(key string) [][]byte {
	items, err := rawjson.Items(s.value(key))
	if err != nil {
		s.wrong(key, "a list")
	}
	return items
}

func (s section) children(key string) (children []section) {
	for _, item := range s.list(key) {
		children = append(children, s.inside(key, item, "a list of objects"))
	}
	return children
}

func (s section) text(key string) string {
	value := s.value(key)
	if value != nil && rawjson.Kind(value) != '"' {
		s.wrong(key, "text, in quotes")
	}
	return rawjson.Unquote(value)
}

// oneOf returns a text that is one of the words, or "".
func (s section) oneOf(key string, words ...string) string {
	word := s.text(key)
	if word != "" && !slices.Contains(words, word) {
		s.wrong(key, "one of "+strings.Join(words, ", "))
	}
	return word
}

// texts is nil only where there is no list.
func (s section) texts(key string) []string {
	if s.value(key) == nil {
		return nil
	}
	texts := []string{}
	for _, item := range s.list(key) {
		if rawjson.Kind(item) != '"' {
			s.wrong(key, "a list of texts, each in quotes")
		}
		texts = append(texts, rawjson.Unquote(item))
	}
	return texts
}

// is reports whether a key is set, and is want.
func (s section) is(key string, want bool) bool {
	value := string(s.value(key))
	if value != "" && value != "true" && value != "false" {
		s.wrong(key, "true or false, with no quotes")
	}
	return value == strconv.FormatBool(want)
}

// number takes one in quotes too. One that is not above 0, which means no limit to some clients, stays unread.
func (s section) number(key string) float64 {
	value := s.value(key)
	if value == nil {
		return 0
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(strings.Trim(string(value), `"`)), 64)
	if err != nil || math.IsNaN(n) {
		s.wrong(key, "a number")
		return 0
	}
	if n <= 0 {
		delete(s.read, s.prefix+key)
		return 0
	}
	return n
}

// scalar returns a string's text, or a number or a boolean as it is written. value is the key's, or an item of it.
func (s section) scalar(key string, value []byte) string {
	written := rawjson.Unquote(value)
	switch kind := rawjson.Kind(value); {
	case kind == '{' || kind == '[' || kind == 'n' || strings.ContainsRune(written, 0):
		s.wrong(key, "made of text")
		return ""
	case kind != '"':
		return string(value)
	}
	return written
}
