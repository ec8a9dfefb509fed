package schema

import (
	"slices"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// A plain schema is one that can be seen to compile without compiling it: it has only the
// commonest keywords, each with a value that every dialect accepts, and no reference. Most
// tools have one, and most tools are never called. This decides only when a schema is
// compiled. Were one taken for plain wrongly, it would refuse every value.

// maxPlain is too few bytes to hold maxFanOut subschemas.
const maxPlain = 64 << 10

var (
	plainDialects = []string{"http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2020-12/schema"}
	typeNames     = []string{"string", "number", "integer", "boolean", "object", "array", "null"}

	plainName   = lazy.Regexp(`^[\w-]+$`) // it needs no escape in a URL
	plainCount  = lazy.Regexp(`^\d{1,9}$`)
	plainNumber = lazy.Regexp(`^-?\d{1,20}(\.\d{1,20})?$`)
)

func isPlain(data []byte) bool {
	root, err := rawjson.Members(data)
	if err != nil || rawjson.Kind(data) != '{' || len(data) > maxPlain {
		return false
	}
	if slices.Contains(plainDialects, root.TextOf("$schema")) {
		root = root.Without("$schema")
	}
	return every(root, isPlainKeyword)
}

func isPlainSubschema(data []byte) bool {
	members, err := rawjson.Members(data)
	return err == nil && rawjson.Kind(data) == '{' && every(members, isPlainKeyword)
}

func isPlainKeyword(m rawjson.Member) bool {
	kind := rawjson.Kind(m.Value)
	switch m.Key {
	case "default", "const":
		return true
	case "title", "description", "format":
		return kind == '"'
	case "pattern":
		return kind == '"' && suitsGo(rawjson.Unquote(m.Value))
	case "type":
		if kind == '"' {
			return isTypeName(rawjson.Unquote(m.Value))
		}
		names, ok := distinctStrings(m.Value)
		return ok && len(names) > 0 && every(names, isTypeName)
	case "enum":
		values, ok := distinctStrings(m.Value)
		return ok && len(values) > 0
	case "required":
		_, ok := distinctStrings(m.Value)
		return ok
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return plainNumber.Match(m.Value)
	case "minLength", "maxLength", "minItems", "maxItems":
		return plainCount.Match(m.Value)
	case "items":
		return isPlainSubschema(m.Value)
	case "additionalProperties":
		return kind == 't' || kind == 'f' || isPlainSubschema(m.Value)
	case "anyOf", "oneOf", "allOf":
		branches, _ := rawjson.Items(m.Value) // none, if it is no array
		return len(branches) > 0 && every(branches, isPlainSubschema)
	case "properties":
		properties, err := rawjson.Members(m.Value)
		return err == nil && kind == '{' && every(properties, isPlainProperty)
	}
	return false
}

func isPlainProperty(m rawjson.Member) bool {
	return plainName.MatchString(m.Key) && isPlainSubschema(m.Value)
}

func isTypeName(name string) bool { return slices.Contains(typeNames, name) }

// distinctStrings returns the strings of an array that has nothing else, and none of them twice.
func distinctStrings(data []byte) (list []string, ok bool) {
	if rawjson.Kind(data) != '[' {
		return nil, false
	}
	items, _ := rawjson.Items(data) // it is an array
	for _, item := range items {
		if rawjson.Kind(item) != '"' {
			return nil, false
		}
		list = append(list, rawjson.Unquote(item))
	}
	slices.Sort(list)
	list = slices.Compact(list)
	return list, len(list) == len(items)
}

func every[T any](list []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(list, func(item T) bool { return !holds(item) })
}
