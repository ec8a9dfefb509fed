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
	"github.com/toolgrade/toolgrade/internal/rulebook"
)

// An argument is one value in the arguments.
type argument struct {
	path  []string
	value string // as JSON
}

const (
	absent    = ""
	theCaller = "{principal}" // in a value, it stands for the name of the innermost principal
)

// encode returns the arguments, which are in the order of their paths, as one object.
func encode(args []argument, depth int) []byte {
	var o rawjson.Object
	for len(args) > 0 {
		key, value, n := args[0].path[depth], []byte(args[0].value), 1
		if len(args[0].path) > depth+1 {
			for n < len(args) && args[n].path[depth] == key {
				n++
			}
			value = encode(args[:n], depth+1)
		}
		o.Set(key, value)
		args = args[n:]
	}
	return o.JSON()
}

// A field is a place in the arguments, with the values that gates compare it to.
type field struct {
	values  []any
	sized   bool  // a number among them may be a length
	lengths []int // those that surely are
	inner   map[string]*field
}

func argumentAxes(topics []rulebook.Topic) []axis {
	root := new(field)
	for _, topic := range topics {
		for _, sample := range topic.Args {
			var value any
			if json.Unmarshal(sample, &value) == nil {
				root.add(value, topic.ReadsSizes)
			}
		}
		for _, length := range topic.Lengths {
			if length.Size >= 0 && length.Size <= maxLength {
				f := root.at(length.Path)
				f.lengths = append(f.lengths, int(length.Size))
			}
		}
	}
	return root.axes(nil)
}

// at returns the field at a path within f, which it adds if need be.
func (f *field) at(path []string) *field {
	for _, key := range path {
		if f.inner == nil {
			f.inner = map[string]*field{}
		}
		if f.inner[key] == nil {
			f.inner[key] = new(field)
		}
		f = f.inner[key]
	}
	return f
}

func (f *field) add(value any, sized bool) {
	members, _ := value.(map[string]any)
	if len(members) == 0 {
		f.values = append(f.values, value)
		f.sized = f.sized || sized
		return
	}
	for key, member := range members {
		f.at([]string{key}).add(member, sized)
	}
}

// axes returns one for each field within f. Each is present at first: a condition that lacks an argument denies.
func (f *field) axes(above []string) (axes []axis) {
	for _, key := range slices.Sorted(maps.Keys(f.inner)) {
		member, path := f.inner[key], append(slices.Clip(above), key)
		if len(member.inner) > 0 {
			axes = append(axes, member.axes(path)...)
			continue
		}
		values, likely := member.choices()
		a := axisOf(ofArgs, likely, values, func(d *draft, value string) {
			if value != absent {
				d.args = append(d.args, argument{path: path, value: value})
			}
		})
		a.least = slices.Index(values, absent)
		axes = append(axes, a)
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
	var neighbours [][]any
	var words []string
	var item any = "x"
	isList := false
	for _, v := range head(f.values, maxVaried) {
		neighbours = append(neighbours, near(v))
		switch v := v.(type) {
		case string:
			words = append(words, v)
		case []any:
			if len(v) > 0 {
				item, isList = v[0], true
			}
		}
	}
	textOf := func(length int) any { return strings.Repeat("x", length) }
	listOf := func(length int) any { return slices.Repeat([]any{item}, min(length, 1001)) }
	for _, length := range f.lengths { // first, since a test of a size fails on the number that is beside it
		if isList {
			add(listOf(length))
		}
		add(textOf(length))
	}
	add(f.values...)
	for _, others := range neighbours {
		add(head(others, 2)...)
	}
	likely = len(values)
	values = append(values, absent)
	for _, v := range f.values {
		if n, ok := v.(float64); ok && f.sized && n >= 1 && n <= maxLength {
			for length := int(n) - 1; length <= int(n)+1; length++ {
				add(textOf(length), listOf(length))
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
