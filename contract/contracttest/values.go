package contracttest

import (
	"encoding/json"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mention"
)

// An argument is one member of the arguments, or of an object in them. In a list of
// them, an object's members come right after it.
type argument struct {
	depth int
	key   string // as JSON
	value string // as JSON, or one of the two below
}

const (
	absent    = ""
	anObject  = "{"
	theCaller = "{principal}" // in a value, it stands for the name of the innermost principal
)

// encode returns the arguments as one object.
func encode(args []argument, principals []string) json.RawMessage {
	caller := "other"
	if len(principals) > 0 {
		quoted := rawjson.Quote(principals[len(principals)-1])
		caller = string(quoted[1 : len(quoted)-1])
	}
	data, open := []byte("{"), 0
	for _, a := range args {
		for ; open > a.depth; open-- {
			data = append(data, '}')
		}
		if a.value == absent || a.depth > open {
			continue
		}
		if data[len(data)-1] != '{' {
			data = append(data, ',')
		}
		data = append(data, a.key+":"+strings.ReplaceAll(a.value, theCaller, caller)...)
		if a.value == anObject {
			open++
		}
	}
	return append(data, strings.Repeat("}", open+1)...)
}

// A field is a place in the arguments, with the values that gates compare it to.
type field struct {
	values []any
	sized  bool // a number among them may be a length
	inner  map[string]*field
}

func argumentAxes(topics []mention.Topic) []axis {
	root := new(field)
	for _, topic := range topics {
		for _, sample := range topic.Args {
			var value any
			if json.Unmarshal(sample, &value) == nil {
				root.add(value, topic.ReadsSizes)
			}
		}
	}
	return root.axes(0)
}

func (f *field) add(value any, sized bool) {
	members, isObject := value.(map[string]any)
	if !isObject {
		f.values = append(f.values, value)
		f.sized = f.sized || sized
		return
	}
	if f.inner == nil {
		f.inner = map[string]*field{}
	}
	for key, member := range members {
		if f.inner[key] == nil {
			f.inner[key] = new(field)
		}
		f.inner[key].add(member, sized)
	}
}

// axes returns one for each field within f. Each is present at first: a condition that lacks an argument denies.
func (f *field) axes(depth int) (axes []axis) {
	for _, key := range slices.Sorted(maps.Keys(f.inner)) {
		member, quoted := f.inner[key], string(rawjson.Quote(key))
		values, likely := []string{anObject, anObject, anObject, absent}, 1
		if member.inner == nil {
			values, likely = member.choices()
		}
		axes = append(axes, axisOf(ofArgs, likely, values, func(d *draft, value string) {
			d.args = append(d.args, argument{depth: depth, key: quoted, value: value})
		}))
		axes = append(axes, member.axes(depth+1)...)
	}
	return axes
}

// The bounds on the values of a field: those whose neighbours are tried, those that are joined in pairs, and a length.
const (
	maxVaried = 32
	maxJoined = 5
	maxLength = 1 << 16
)

// choices returns the values to try, as JSON. The likely ones are those mentioned, and the nearest others.
func (f *field) choices() (values []string, likely int) {
	add := func(more ...any) {
		for _, v := range more {
			if data, err := json.Marshal(v); err == nil {
				values = append(values, string(data))
			}
		}
		values = distinct(values)
	}
	add(f.values...)
	var neighbours [][]any
	var words []string
	var item any = "x"
	for _, v := range head(f.values, maxVaried) {
		neighbours = append(neighbours, near(v))
		switch v := v.(type) {
		case string:
			words = append(words, v)
		case []any:
			if len(v) > 0 {
				item = v[0]
			}
		}
	}
	for _, others := range neighbours {
		add(head(others, 2)...)
	}
	likely = len(values)
	values = append(values, absent)
	for _, v := range f.values {
		if n, ok := v.(float64); ok && f.sized && n >= 1 && n <= maxLength {
			for length := int(n) - 1; length <= int(n)+1; length++ {
				add(strings.Repeat("x", length), slices.Repeat([]any{item}, min(length, 1001)))
			}
		}
	}
	add(slices.Concat(neighbours...)...)
	words = head(distinct(words), maxJoined)
	for _, a := range words {
		for _, b := range words {
			add(a+b, a+" "+b, a+" x "+b, a+"/"+b, a+"/x"+b, a+"/../"+b)
		}
	}
	return values, likely
}

// near returns values that a comparison, a prefix, a folder, a host or a pattern may tell from the given one.
// The nearest come first.
func near(value any) (others []any) {
	switch v := value.(type) {
	case bool:
		return []any{!v, "other", theCaller, 1}
	case float64:
		others = []any{v - 1, v + 1, 0, -1, -v, v * 2, v * 10, 1 << 31, 1 << 53}
		if v != math.Trunc(v) {
			others = append(others, v-0.001, v+0.001)
		}
		return others
	case string:
		for _, other := range textsNear(v) {
			others = append(others, other)
		}
		return append(others, []any{v})
	case []any:
		if len(v) == 0 {
			return []any{[]any{"other"}}
		}
		for _, other := range near(v[0]) {
			others = append(others, []any{other}, []any{v[0], other}, []any{other, v[0]})
		}
		return append(others, []any{})
	case map[string]any: // an item of a list
		for _, key := range slices.Sorted(maps.Keys(v)) {
			for _, other := range near(v[key]) {
				changed := maps.Clone(v)
				changed[key] = other
				others = append(others, changed)
			}
		}
		return others
	}
	return []any{"other"}
}

func textsNear(v string) []string {
	v = strings.Replace(v, "${workspace}", ".", 1)
	folder := strings.TrimSuffix(v, "/")
	texts := []string{
		"other", folder + "/x", v + "x", "x" + v, "x" + v + "x", "", strings.ToUpper(v), " " + v,
		folder + "x/x", folder + "/../x", path.Dir(folder) + "/x", "./" + v, "x/../" + v, "x/" + v, "/x", "../x",
		v + " x", v + "; x", "x " + v, theCaller, v + theCaller, folder + "/" + theCaller + "/x",
	}
	if strings.Contains(v, ".") { // it may be a host, or the end of an address
		texts = append(texts, "x@"+v, "x@x"+v, v+".other.test", "x"+v+".other.test", v+"@other.test")
		for _, host := range []string{v, "x" + v, "x." + v, v + ".other.test", v + "@other.test", "other.test/" + v} {
			texts = append(texts, "https://"+host+"/")
		}
		texts = append(texts, "http://"+v+"/")
	}
	if _, err := regexp.Compile(v); err == nil && strings.ContainsAny(v, `^$*+?[(|\`) {
		matches, _ := examplesOf(rapid.StringMatching(v), 12) // none, if nothing matches
		for _, match := range matches {
			texts = append(texts, match, match+" x", "x "+match)
		}
		texts = append(head(matches, 1), texts...)
	}
	return texts
}
