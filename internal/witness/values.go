package witness

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// Values are what a server's tools have returned. A tool that needs an id can be probed only
// with one that a sibling has given. The zero value is empty.
type Values struct {
	keys  []string            // in the order in which they were first seen
	byKey map[string][]string // "" is the key of a word that had no name
	given rawjson.Object      // the optional arguments with which the tools first worked
	count int
}

const (
	maxKeys       = 300
	maxPerKey     = 3
	maxWords      = 12 // of one result
	maxValueBytes = 200
	maxHarvest    = 256 << 10 // of one result
	maxBorrowed   = 24        // inputs for one tool
)

// Count grows with each new value, so it tells whether a tool is worth probing again.
func (v *Values) Count() int { return v.count }

func (v *Values) add(key, value string, most int, vars *launch.Vars) {
	if value == "" || len(value) > maxValueBytes || strings.Contains(value, "\n") {
		return
	}
	// A value that came from the environment would end up in the report.
	if launch.Refers(value) || vars.Redact(value) != value {
		return
	}
	value = strings.ReplaceAll(strings.ToValidUTF8(value, ""), vars.Workspace, "${workspace}")
	have, known := v.byKey[key]
	noRoomForKey := !known && len(v.keys) >= maxKeys
	if len(have) >= most || slices.Contains(have, value) || noRoomForKey {
		return
	}
	if !known {
		v.keys = append(v.keys, key)
	}
	if v.byKey == nil {
		v.byKey = map[string][]string{}
	}
	v.byKey[key] = append(have, value)
	v.count++
}

// worked keeps the optional arguments of a tool's first call that succeeded.
func (v *Values) worked(schema *node, input json.RawMessage) {
	if v == nil {
		return
	}
	members, _ := rawjson.Split(input)
	for _, f := range schema.fields {
		value := members.Get(f.name)
		if value != nil && !f.required && v.given.Get(f.name) == nil && len(v.given) < maxKeys {
			v.given.Set(f.name, value)
			v.count++
		}
	}
}

// withGiven returns base with the optional parameters that a sibling could not do without, such as a repository's path.
func (v *Values) withGiven(schema *node, base json.RawMessage) json.RawMessage {
	members, err := rawjson.Split(base)
	if v == nil || err != nil {
		return base
	}
	for _, f := range schema.fields {
		if value := v.given.Get(f.name); value != nil && !f.required {
			members.Set(f.name, value)
		}
	}
	return members.JSON()
}

var (
	labelled = lazy.Regexp(`([A-Za-z_][\w-]{0,40})["']?\s*[:=]\s*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s,;)}\]]+))`)
	// What people and programs use to name one thing: a word with a digit or a joint, or a line's first word.
	identifier = lazy.Regexp(`(?m)\b\w*(?:\d|\w[-_./:]\w)[\w./:-]*\b|^[\s*#>-]*\w+`)
)

// harvest takes the values out of a result's text.
func (v *Values) harvest(text string, vars *launch.Vars) {
	isLongProse := len(text) > maxHarvest && rawjson.Check([]byte(text)) != nil
	if v == nil || isLongProse {
		return
	}
	d := json.NewDecoder(strings.NewReader(text)) // a list often comes as one document for each item
	for {
		var document json.RawMessage
		if d.Decode(&document) != nil || !strings.ContainsAny(string(document[:1]), "{[") || rawjson.Check(document) != nil {
			break
		}
		v.harvestJSON("", document, vars)
		if !d.More() {
			return
		}
	}
	for _, m := range labelled.FindAllStringSubmatch(text, 4*maxKeys) {
		v.add(stem(m[1]), m[2]+m[3]+m[4], maxPerKey, vars)
	}
	for _, word := range identifier.FindAllString(text, maxWords) {
		v.add("", strings.TrimLeft(word, " \t\r\n*#>-"), 4*maxWords, vars)
	}
}

func (v *Values) harvestJSON(key string, data []byte, vars *launch.Vars) {
	switch rawjson.Kind(data) {
	case '{':
		members, _ := rawjson.Split(data)
		for _, m := range members[:min(len(members), maxKeys)] {
			v.harvestJSON(stem(m.Key), m.Value, vars)
			if name := stem(m.Key); key != "" && (name == "id" || name == "name") { // the id in "orders" is an order's id
				v.harvestJSON(key+name, m.Value, vars)
			}
			if rawjson.Kind(m.Value) == '{' { // an object may be keyed by ids
				v.add("", m.Key, 4*maxWords, vars)
			}
		}
	case '[':
		items := elements(data)
		for _, item := range items[:min(len(items), maxPerKey)] {
			v.harvestJSON(key, item, vars)
		}
	case '"':
		v.add(key, rawjson.Unquote(data), maxPerKey, vars)
	case 't', 'f', 'n':
	default:
		v.add(key, string(data), maxPerKey, vars)
	}
}

var notALetter = lazy.Regexp(`[^a-z0-9]+`)

// stem makes order_ids, orderId and order-id one name.
func stem(name string) string {
	name = notALetter.ReplaceAllString(strings.ToLower(name), "")
	if singular, ok := strings.CutSuffix(name, "ies"); ok {
		return singular + "y"
	}
	return strings.TrimSuffix(name, "s")
}

var namesOneThing = lazy.Regexp(`(id|name|hash|sha|key|slug|ref)$`)

// candidates returns the values that could be meant by a parameter, as JSON, the likeliest first.
func (v *Values) candidates(n *node) (list [][]byte) {
	name := stem(n.name)
	for _, related := range []func(key string) bool{
		func(key string) bool { return key == name },
		func(key string) bool {
			return key != "" && (strings.HasSuffix(name, key) || strings.HasSuffix(key, name))
		},
		func(key string) bool {
			return key != "" && (strings.Contains(name, key) || strings.Contains(key, name))
		},
		namesOneThing.MatchString,
		func(key string) bool { return key == "" },
		func(string) bool { return true },
	} {
		for _, key := range v.keys {
			if !related(key) {
				continue
			}
			for _, value := range v.byKey[key] {
				encoded := rawjson.Quote(value)
				if n.kind == "integer" || n.kind == "number" {
					if _, err := strconv.ParseFloat(value, 64); err != nil || !json.Valid([]byte(value)) {
						continue
					}
					encoded = []byte(value)
				}
				if !slices.ContainsFunc(list, func(have []byte) bool { return string(have) == string(encoded) }) {
					list = append(list, encoded)
				}
			}
		}
	}
	return list[:min(len(list), maxBorrowed)]
}

// hostOf returns the host of a web address, or "" for any other text.
func hostOf(value string) string {
	u, err := url.Parse(value)
	if err != nil || !slices.Contains([]string{"http", "https"}, u.Scheme) {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// urlsFor returns the URLs that were returned under a parameter's name, less those whose host only
// repeats what a probe made up.
func (v *Values) urlsFor(n *node) (urls []string) {
	if v == nil {
		return nil
	}
	for _, value := range v.byKey[stem(n.name)] {
		host := hostOf(value)
		first, _, _ := strings.Cut(host, ".")
		isMadeUp := slices.Contains([]string{madeUpWord, madeUpID, madeUpName}, first) || exampleHost.MatchString(host)
		if host != "" && !isMadeUp {
			urls = append(urls, value)
		}
	}
	return urls
}

// HasNewURL reports whether a sibling has returned a URL for one of a tool's parameters that none of its trials had.
func (v *Values) HasNewURL(c contract.ToolContract, trials []Trial) bool {
	for _, f := range parse(c.Spec().Input).fields {
		urls := v.urlsFor(f)
		hadOne := func(t Trial) bool { return slices.Contains(urls, rawjson.Unquote(rawjson.Field(t.Input, f.name))) }
		if len(urls) > 0 && !slices.ContainsFunc(trials, hadOne) {
			return true
		}
	}
	return false
}

// borrow returns inputs that are base with the siblings' values in its required parameters:
// first all of them at once, and then one at a time.
func (v *Values) borrow(schema *node, base []byte) (inputs []json.RawMessage) {
	if v == nil {
		return nil
	}
	for rank := range maxBorrowed {
		all, _ := rawjson.Split(base)
		var singly []json.RawMessage
		for _, f := range schema.fields {
			leaf, wrap := f, func(value []byte) []byte { return value }
			if f.item != nil {
				leaf, wrap = f.item, list
			}
			candidates := v.candidates(leaf)
			if !f.required || len(leaf.choices) > 0 || len(leaf.fields) > 0 || len(candidates) == 0 {
				continue
			}
			value := wrap(candidates[min(rank, len(candidates)-1)])
			one, _ := rawjson.Split(base)
			one.Set(f.name, value)
			all.Set(f.name, value)
			singly = append(singly, one.JSON())
		}
		if singly == nil {
			return nil
		}
		inputs = append(append(inputs, all.JSON()), singly...)
	}
	return inputs
}
