package wire

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// The headers of streamable HTTP.
const (
	HeaderVersion = "Mcp-Protocol-Version"
	HeaderSession = "Mcp-Session-Id"
	HeaderMethod  = "Mcp-Method"
	HeaderName    = "Mcp-Name"
)

// A Param is an argument that a tool's schema wants repeated in a header.
type Param struct {
	header string
	path   []string // to the argument
}

const headerKeyword = "x-mcp-header"

// Params returns what an input schema marks with x-mcp-header. A mark that breaks the
// specification's rules is an error, and such a tool may not be offered over HTTP.
func Params(schema []byte) ([]Param, error) {
	var marks marks
	err := marks.find(schema, nil, true)
	return marks, err
}

type marks []Param

// find looks through a schema. plain says that only "properties" lead to it from the root.
func (m *marks) find(schema []byte, path []string, plain bool) error {
	if !bytes.Contains(schema, []byte(headerKeyword)) && !bytes.Contains(schema, []byte(`\u`)) { // nearly every schema
		return nil
	}
	if rawjson.Kind(schema) == '[' {
		branches, _ := rawjson.Elements(schema)
		for _, branch := range branches {
			if err := m.find(branch, nil, false); err != nil {
				return err
			}
		}
	}
	keywords, _ := rawjson.Members(schema)
	for _, k := range keywords {
		var err error
		switch k.Key {
		case "const", "enum", "default", "examples": // data, not schemas
		case headerKeyword:
			err = m.add(keywords, path, plain)
		case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas":
			for _, named := range keywords.Child(k.Key) {
				if err == nil {
					err = m.find(named.Value, append(slices.Clip(path), named.Key), plain && k.Key == "properties")
				}
			}
		default:
			err = m.find(k.Value, nil, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *marks) add(property rawjson.Object, path []string, plain bool) error {
	name := property.TextOf(headerKeyword)
	header := http.CanonicalHeaderKey("Mcp-Param-" + name)
	var fault string
	switch {
	case name == "" || strings.ContainsFunc(name, notToken):
		fault = "is not the name of a header"
	case !plain || len(path) == 0:
		fault = "is not on a property that only other properties lead to"
	case !primitive(property):
		fault = "is on a property that is not a string, an integer or a boolean"
	case slices.ContainsFunc(*m, func(p Param) bool { return p.header == header }):
		fault = "is used twice"
	default:
		*m = append(*m, Param{header, path})
		return nil
	}
	return fmt.Errorf("its %s %.64q %s", headerKeyword, name, fault)
}

func primitive(property rawjson.Object) bool {
	types := append(rawjson.Strings(property.Get("type")), property.TextOf("type"))
	types = slices.DeleteFunc(types, func(t string) bool { return t == "" || t == "null" })
	other := func(t string) bool { return t != "string" && t != "integer" && t != "boolean" }
	return len(types) > 0 && !slices.ContainsFunc(types, other)
}

func notToken(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

// A mirror is a part of a Modern request's body that a header repeats, for HTTP intermediaries.
type mirror struct {
	header string
	value  []byte // JSON; nil if the header must be absent
}

func mirrors(method string, params rawjson.Object, marked []Param) []mirror {
	list := []mirror{{HeaderMethod, rawjson.Quote(method)}}
	switch method {
	case "tools/call", "prompts/get":
		list = append(list, mirror{HeaderName, params.Get("name")})
	case "resources/read":
		list = append(list, mirror{HeaderName, params.Get("uri")})
	}
	for _, p := range marked {
		list = append(list, mirror{p.header, rawjson.Field(params.Get("arguments"), p.path...)})
	}
	return list
}

func (m mirror) text() string {
	if rawjson.Kind(m.value) == '"' {
		return rawjson.Unquote(m.value)
	}
	return plainNumber(string(m.value))
}

// Mirror returns the headers of a Modern request. marked are the [Params] of the tool that it calls.
func Mirror(method string, params rawjson.Object, marked []Param) http.Header {
	h := http.Header{HeaderVersion: {Modern}}
	for _, m := range mirrors(method, params, marked) {
		if m.value != nil {
			h.Set(m.header, encodeHeader(m.text()))
		}
	}
	return h
}

// CheckMirror refuses headers that say something other than the body does.
func CheckMirror(h http.Header, method string, params rawjson.Object, marked []Param) error {
	for _, m := range mirrors(method, params, marked) {
		values := h.Values(m.header)
		if m.value == nil && len(values) == 0 {
			continue
		}
		if len(values) != 1 {
			return fmt.Errorf("the header %s is missing, or is repeated", m.header)
		}
		said, err := decodeHeader(values[0])
		if rawjson.Kind(m.value) == '0' {
			said = plainNumber(said)
		}
		if err != nil || m.value == nil || said != m.text() {
			return fmt.Errorf("the header %s differs from the body", m.header)
		}
	}
	return nil
}

// plainNumber writes 4.0 and 4e0 as 4, and leaves all else alone.
func plainNumber(s string) string {
	if f, err := strconv.ParseFloat(s, 64); err == nil && f > -1<<53 && f < 1<<53 {
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return s
}

const encodedPrefix, encodedSuffix = "=?base64?", "?="

func notVisible(r rune) bool { return r < ' ' || r > '~' }

// encodeHeader returns s in a form that a header can carry.
func encodeHeader(s string) string {
	if strings.TrimSpace(s) == s && !strings.HasPrefix(s, encodedPrefix) && !strings.ContainsFunc(s, notVisible) {
		return s
	}
	return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(s)) + encodedSuffix
}

func decodeHeader(s string) (string, error) {
	if strings.ContainsFunc(strings.ReplaceAll(s, "\t", ""), notVisible) {
		return "", errors.New("it has a character that a header can't carry")
	}
	inner, hasPrefix := strings.CutPrefix(s, encodedPrefix)
	inner, hasSuffix := strings.CutSuffix(inner, encodedSuffix)
	if !hasPrefix || !hasSuffix {
		return s, nil
	}
	plain, err := base64.StdEncoding.DecodeString(inner)
	return string(plain), err
}
