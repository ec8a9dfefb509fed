package rawjson

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Member is a key with its value as written.
type Member struct {
	Key   string
	Value []byte
}

// Object returns the members of the value, which is well-formed, or none if it is not an object.
func (m Member) Object() Object {
	o, _ := members(m.Value)
	return o
}

// An Object is the top level of a JSON object, in order. Keys match exactly.
// Finding a key reads the members in turn, so a loop over them uses [Member.Object], and not [Object.Child].
type Object []Member

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// CheckSyntax refuses what is not one well-formed value. It does not look for
// repeated keys or invalid UTF-8, which [Check] does.
func CheckSyntax(data []byte) error {
	if jsontext.Value(data).IsValid(lenient) {
		return nil
	}
	return Explain(json.Unmarshal(data, new(jsontext.Value), lenient))
}

// Split returns the members of an object, after [CheckSyntax]. The values share data's memory.
func Split(data []byte) (Object, error) {
	if err := CheckSyntax(data); err != nil {
		return nil, err
	}
	return members(data)
}

// Elements is [Split] for an array.
func Elements(data []byte) ([][]byte, error) {
	if err := CheckSyntax(data); err != nil {
		return nil, err
	}
	return elements(data)
}

// Items is [Members] for an array.
func Items(data []byte) ([][]byte, error) {
	if IsNull(data) {
		return nil, nil
	}
	return elements(data)
}

func elements(data []byte) (list [][]byte, err error) {
	if Kind(data) != '[' {
		return nil, errors.New("it is not an array")
	}
	scan(data, func(value []byte) { list = append(list, value) })
	return list, nil
}

// Members is [Split] for a part of something whose syntax has been checked, so that a large
// message is checked once. Nothing at all, and null, are the empty object. It refuses a
// key that appears twice; one below the top level is for whoever reads that value to judge.
func Members(data []byte) (Object, error) {
	if IsNull(data) {
		return nil, nil
	}
	o, err := members(data)
	seen := make(map[string]bool, 8)
	for _, m := range o {
		if seen[m.Key] {
			return nil, fmt.Errorf("the key %.64q appears twice", m.Key)
		}
		seen[m.Key] = true
	}
	return o, err
}

// Salvage returns what members it can find in text that begins as an object and may not be
// JSON. It is for saying what went wrong: the values need not be well-formed.
func Salvage(text []byte) Object {
	o, _ := members(text)
	return o
}

func members(data []byte) (Object, error) {
	if Kind(data) != '{' {
		return nil, errors.New("it is not an object")
	}
	o := make(Object, 0, 4)
	isKey := true
	scan(data, func(value []byte) {
		if isKey {
			o = append(o, Member{Key: Unquote(value)})
		} else {
			o[len(o)-1].Value = value
		}
		isKey = !isKey
	})
	if len(o) == 0 {
		return nil, nil
	}
	return o, nil
}

// scan calls each for every key and value directly inside a well-formed object or array.
func scan(data []byte, each func([]byte)) {
	data = bytes.TrimSpace(data)
	start, depth := 1, 0
	for i := 1; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			i = StringEnd(data, i) - 1
		case c == '{' || c == '[':
			depth++
		case depth > 0 && (c == '}' || c == ']'):
			depth--
		case depth == 0 && (c == ',' || c == ':' || i == len(data)-1):
			if value := bytes.TrimSpace(data[start:i]); len(value) > 0 {
				each(slices.Clip(value))
			}
			start = i + 1
		}
	}
}

// Field returns the value under a path of keys, as [Members] reads them, or nil.
func Field(data []byte, path ...string) []byte {
	for _, key := range path {
		o, _ := Members(data)
		data = o.Get(key)
	}
	return data
}

func (o Object) index(key string) int {
	return slices.IndexFunc(o, func(m Member) bool { return m.Key == key })
}

// Has reports whether there is a member with key, even one that is null.
func (o Object) Has(key string) bool { return o.index(key) >= 0 }

// Get returns the value of key, or nil if it is absent or null.
func (o Object) Get(key string) []byte {
	if i := o.index(key); i >= 0 && Kind(o[i].Value) != 'n' {
		return o[i].Value
	}
	return nil
}

// Text returns the value of key if it is a string.
func (o Object) Text(key string) (string, bool) {
	s, err := jsontext.AppendUnquote(nil, o.Get(key))
	return string(s), err == nil
}

// TextOf returns the value of key if it is a string, and otherwise "".
func (o Object) TextOf(key string) string { return Unquote(o.Get(key)) }

// Child returns the members of key's value, or none if it is not an object.
func (o Object) Child(key string) Object {
	child, _ := members(o.Get(key))
	return child
}

// Set replaces or adds a member.
func (o *Object) Set(key string, value []byte) {
	if i := o.index(key); i >= 0 {
		(*o)[i].Value = value
	} else {
		*o = append(*o, Member{Key: key, Value: value})
	}
}

// Take removes a member and returns what [Object.Get] would have.
func (o *Object) Take(key string) []byte {
	value := o.Get(key)
	*o = slices.DeleteFunc(*o, func(m Member) bool { return m.Key == key })
	return value
}

// With is [Object.Set] on a copy.
func (o Object) With(key string, value []byte) Object {
	out := append(make(Object, 0, len(o)+1), o...)
	out.Set(key, value)
	return out
}

// Without returns a copy of o that lacks the keys.
func (o Object) Without(keys ...string) Object {
	return slices.DeleteFunc(slices.Clone(o), func(m Member) bool { return slices.Contains(keys, m.Key) })
}

// JSON joins the members, leaving out those with no value.
func (o Object) JSON() []byte {
	size := len("{}")
	for _, m := range o {
		size += len(m.Key) + len(m.Value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for _, m := range o {
		if len(m.Value) == 0 {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.Key) // the one error is a replacement by U+FFFD
		out = append(out, ':')
		out = append(out, m.Value...)
	}
	return append(out, '}')
}

// One returns an object with one member.
func One(key string, value []byte) []byte { return Object{{Key: key, Value: value}}.JSON() }

// Array joins values into an array.
func Array(values [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
}

// Strings returns the strings in an array, less the empty ones.
func Strings(data []byte) (list []string) {
	values, _ := Elements(data)
	for _, value := range values {
		if s := Unquote(value); s != "" {
			list = append(list, s)
		}
	}
	return list
}

// QuoteAll returns an array of strings.
func QuoteAll(list []string) []byte {
	values := make([][]byte, len(list))
	for i, s := range list {
		values[i] = Quote(s)
	}
	return Array(values)
}

// Unquote returns the text of a well-formed string, and "" for any other value.
func Unquote(value []byte) string {
	if len(value) < 2 || value[0] != '"' {
		return ""
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return string(value[1 : len(value)-1])
	}
	s, _ := jsontext.AppendUnquote(nil, value) // the one error is a replacement by U+FFFD
	return string(s)
}

// IsNull reports whether value is nothing at all, or null.
func IsNull(value []byte) bool { return len(value) == 0 || string(value) == "null" }

// IsTrue reports whether value is the literal true.
func IsTrue(value []byte) bool { return string(value) == "true" }
