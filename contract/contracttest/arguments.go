package contracttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/offer"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// Arguments generates arguments that pass a contract's input schema. It follows types,
// enum, const, examples, $ref, allOf, anyOf, oneOf, pattern, common formats, and the bounds
// on numbers, strings and arrays. It discards what fails any other keyword, so a schema
// that is strict in other ways needs a generator of its own.
func Arguments(c contract.ToolContract) *rapid.Generator[json.RawMessage] {
	return maker{}.arguments(c)
}

// ArgumentsUnder is [Arguments] whose strings often come from dir as it is now. Some are paths, absolute or
// relative, of its files and folders and of like files that it lacks. Others are words in its files and their names.
func ArgumentsUnder(c contract.ToolContract, dir string) *rapid.Generator[json.RawMessage] {
	dir, _ = filepath.Abs(dir) // a law reports a folder that it can't read
	var m maker
	addPath := func(name string) { m.paths = append(m.paths, filepath.Join(dir, name), filepath.FromSlash(name)) }
	absent := []string{"absent.txt"}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		addPath(name)
		if err == nil && entry.Type().IsRegular() {
			absent = append(absent, "absent"+filepath.Ext(name))
			content, _ := os.ReadFile(filepath.Join(dir, name))
			m.words = append(m.words, plainWord.FindAllString(entry.Name()+" "+string(content), wordsPerFile)...)
		}
		if len(m.paths) >= maxPaths {
			return fs.SkipAll
		}
		return nil
	})
	for _, name := range distinct(absent) {
		addPath(name)
	}
	m.words = distinct(m.words)
	return m.arguments(c)
}

// A plainWord is no address, and as a path it leaves no folder, whatever a file holds.
var plainWord = regexp.MustCompile(`[\pL\pN_]+`)

const (
	maxPaths     = 1000
	wordsPerFile = 50
	maxNesting   = 4 // from here on nothing optional is added, so that a recursive schema ends
)

func (m maker) arguments(c contract.ToolContract) *rapid.Generator[json.RawMessage] {
	m.document = c.Spec().Input
	return rapid.Custom(func(t *rapid.T) json.RawMessage {
		args := m.value(t, m.document, 0)
		if err := c.ValidateInput(args); err != nil {
			t.Skipf("%s: %v", args, err)
		}
		return args
	})
}

// A maker draws values for the parts of one schema.
type maker struct {
	document []byte
	paths    []string
	words    []string
}

// resolve returns a schema with its reference, its allOf, and one branch of its anyOf or oneOf merged in.
func (m maker) resolve(t *rapid.T, data []byte, depth int) rawjson.Object {
	if depth > 4*maxNesting {
		t.Skip("the schema has no end")
	}
	schema, _ := rawjson.Split(data) // true constrains nothing
	parts, _ := rawjson.Elements(schema.Get("allOf"))
	if ref, ok := schema.Text("$ref"); ok {
		parts = append(parts, offer.Resolve(m.document, ref))
	}
	for _, key := range []string{"anyOf", "oneOf"} {
		if branches, _ := rawjson.Elements(schema.Get(key)); len(branches) > 0 {
			parts = append(parts, rapid.SampledFrom(branches).Draw(t, key))
		}
	}
	for _, part := range parts {
		for _, added := range m.resolve(t, part, depth+1) {
			schema.Set(added.Key, merge(added.Key, schema.Get(added.Key), added.Value))
		}
	}
	return schema
}

// merge returns the value of a keyword that two schemas may both have.
func merge(key string, own, added []byte) []byte {
	switch {
	case own != nil && key == "required":
		a, _ := rawjson.Elements(own)
		b, _ := rawjson.Elements(added)
		return array(append(a, b...))
	case own != nil && key == "properties":
		all, _ := rawjson.Split(own)
		more, _ := rawjson.Split(added)
		for _, m := range more {
			if earlier := all.Get(m.Key); earlier != nil {
				m.Value = fmt.Appendf(nil, `{"allOf":[%s,%s]}`, earlier, m.Value)
			}
			all.Set(m.Key, m.Value)
		}
		return all.JSON()
	}
	return added
}

func array(items [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}

func (m maker) value(t *rapid.T, data []byte, depth int) []byte {
	schema := m.resolve(t, data, depth)
	if constant := schema.Get("const"); constant != nil {
		return constant
	}
	if choices, _ := rawjson.Elements(schema.Get("enum")); len(choices) > 0 {
		return rapid.SampledFrom(choices).Draw(t, "enum")
	}
	if examples, _ := rawjson.Elements(schema.Get("examples")); len(examples) > 0 && rapid.Bool().Draw(t, "an example") {
		return rapid.SampledFrom(examples).Draw(t, "example")
	}
	switch rapid.SampledFrom(typesOf(schema)).Draw(t, "type") {
	case "null":
		return []byte("null")
	case "boolean":
		return strconv.AppendBool(nil, rapid.Bool().Draw(t, "boolean"))
	case "integer":
		return number(t, schema, 1)
	case "number":
		return number(t, schema, 1.0/1024)
	case "array":
		return m.array(t, schema, depth)
	case "object":
		return m.object(t, schema, depth)
	}
	return rawjson.Quote(m.text(t, schema))
}

func typesOf(schema rawjson.Object) []string {
	var several []string
	switch one, isOne := schema.Text("type"); {
	case isOne:
		return []string{one}
	case json.Unmarshal(schema.Get("type"), &several) == nil && len(several) > 0:
		return several
	case schema.Get("properties") != nil:
		return []string{"object"}
	case schema.Get("items") != nil:
		return []string{"array"}
	}
	return []string{"string"}
}

// bound returns the number that a keyword holds, or otherwise.
func bound(schema rawjson.Object, key string, otherwise float64) float64 {
	if n, err := strconv.ParseFloat(string(schema.Get(key)), 64); err == nil {
		return n
	}
	return otherwise
}

// number draws a multiple of step within the bounds. A side with none stays near zero, or near the other.
func number(t *rapid.T, schema rawjson.Object, step float64) []byte {
	const exact = 1 << 53 // the largest count that a float holds exactly
	if multiple := bound(schema, "multipleOf", 0); multiple > 0 && (step < 1 || multiple >= 1) {
		step = multiple
	}
	steps := func(key string, absent float64) float64 { return bound(schema, key, absent) / step }
	low := max(math.Ceil(steps("minimum", math.Inf(-1))), math.Floor(steps("exclusiveMinimum", math.Inf(-1)))+1)
	high := min(math.Floor(steps("maximum", math.Inf(1))), math.Ceil(steps("exclusiveMaximum", math.Inf(1)))-1)
	if math.IsInf(low, 0) {
		low = min(0, high) - 3/step
	}
	if math.IsInf(high, 0) {
		high = max(0, low) + 100_000/step
	}
	low, high = max(low, -exact), min(high, exact)
	if low > high {
		t.Skip("no number that can be drawn is within the bounds")
	}
	n := float64(rapid.Int64Range(int64(low), int64(high)).Draw(t, "number")) * step
	return strconv.AppendFloat(nil, n, 'f', -1, 64)
}

// formats has a pattern for each common format. No schema checks one, but a handler may.
var formats = map[string]string{
	"date":      `20[0-3][0-9]-0[1-9]-1[0-9]`,
	"date-time": `20[0-3][0-9]-0[1-9]-1[0-9]T1[0-9]:[0-5][0-9]:00Z`,
	"email":     `[a-z]{1,8}@example\.test`,
	"uri":       `https://example\.test/[a-z]{0,8}`,
	"uuid":      `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-8[0-9a-f]{3}-[0-9a-f]{12}`,
}

func (m maker) text(t *rapid.T, schema rawjson.Object) string {
	shortest := int(bound(schema, "minLength", 0))
	longest := int(min(bound(schema, "maxLength", math.MaxInt32), math.MaxInt32))
	fits := func(s string) bool { return len([]rune(s)) >= shortest && len([]rune(s)) <= longest }
	format, _ := schema.Text("format")
	pattern, stated := schema.Text("pattern")
	if !stated {
		pattern = formats[format]
	}
	matcher, err := regexp.Compile(pattern)
	if err != nil { // one that only JavaScript can read is left to the schema's own check
		pattern, matcher = "", regexp.MustCompile("")
	}
	unfit := func(s string) bool { return !fits(s) || !matcher.MatchString(s) }
	var found []string
	if len(m.paths) > 0 {
		source := rapid.SampledFrom([][]string{m.paths, m.words, m.paths, nil}).Draw(t, "source")
		found = slices.DeleteFunc(slices.Clone(source), unfit)
	}
	switch {
	case len(found) > 0:
		return rapid.SampledFrom(found).Draw(t, "found")
	case pattern != "":
		s := rapid.StringMatching(pattern).Draw(t, "string")
		if runes := []rune(s); len(runes) > 0 && len(runes) < shortest {
			s += strings.Repeat(string(runes[len(runes)-1]), shortest-len(runes)) // most patterns end in a repeat
		}
		return s
	case schema.Get("contentEncoding") != nil:
		return rapid.StringMatching(`([a-z]{4}){0,2}`).Draw(t, "base64")
	}
	// As a path, it leaves no folder.
	s := rapid.StringMatching(`[a-z]{0,8}|\.`).Draw(t, "string")
	s += strings.Repeat("a", max(0, shortest-len(s)))
	return s[:min(len(s), longest)]
}

func (m maker) array(t *rapid.T, schema rawjson.Object, depth int) []byte {
	tuple, err := rawjson.Elements(schema.Get("prefixItems"))
	if err != nil {
		tuple, _ = rawjson.Elements(schema.Get("items")) // as older drafts write it
	}
	length := max(int(bound(schema, "minItems", 0)), len(tuple))
	if depth < maxNesting && len(tuple) == 0 {
		length += rapid.IntRange(0, 3).Draw(t, "more items")
	}
	items := make([][]byte, int(min(float64(length), bound(schema, "maxItems", math.Inf(1)))))
	for i := range items {
		item := schema.Get("items")
		if i < len(tuple) {
			item = tuple[i]
		}
		items[i] = m.value(t, item, depth+1)
	}
	return array(items)
}

func (m maker) object(t *rapid.T, schema rawjson.Object, depth int) []byte {
	var required []string
	_ = json.Unmarshal(schema.Get("required"), &required) // none, if it is absent
	properties := schema.Child("properties")
	var o rawjson.Object
	for _, p := range properties {
		present := slices.Contains(required, p.Key)
		if !present && depth < maxNesting {
			present = rapid.Bool().Draw(t, "has "+p.Key)
		}
		if present {
			o.Set(p.Key, m.value(t, p.Value, depth+1))
		}
	}
	if properties == nil && schema.Child("additionalProperties") != nil && depth < maxNesting { // a map
		required = append(required, rapid.SliceOfN(names, int(bound(schema, "minProperties", 0)), -1).Draw(t, "keys")...)
	}
	for _, key := range required {
		if properties.Get(key) == nil {
			o.Set(key, m.value(t, schema.Get("additionalProperties"), depth+1))
		}
	}
	return o.JSON()
}
