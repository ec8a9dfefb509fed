package wiring

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// The earlier release moved each secret of an entry, wherever it stood, into a variable in the
// env of the entry that it wrote. So that is where a user has renewed a token, or added one.

// variablesOf returns, for each entry of a file, what each of those variables stood for.
func variablesOf(path, text, root string) map[string]map[string]string {
	stoodFor := map[string]map[string]string{}
	if imported, err := clients.Parse(path, []byte(text), root); err == nil { // and else no entry had one
		for _, s := range imported.Servers {
			stoodFor[s.Original] = s.Values
		}
	}
	return stoodFor
}

// oldPassed are the variables that the release had Codex pass on to every entry.
var oldPassed = slices.Concat(ownVariables, []string{"TOOLGRADE_HOME", "XDG_STATE_HOME"})

var (
	notInVariable = lazy.Regexp(`[^A-Z0-9]+`)
	numbered      = lazy.Regexp(`_\d+$`)
)

// isMadeFrom reports whether the release may have made a variable's name from another name. To
// tell two servers' apart, it put the server's before it, and a number after.
func isMadeFrom(variable, name string) bool {
	name = strings.Trim(notInVariable.ReplaceAllString(strings.ToUpper(name), "_"), "_")
	return variable == name || strings.HasSuffix(numbered.ReplaceAllString(variable, ""), "_"+name)
}

// A leaf is a string in an entry.
type leaf struct {
	value *value
	key   string // the nearest
	text  string
}

func (d *document) leaves(v *value, key string) (list []*leaf) {
	if v.isString() {
		return []*leaf{{value: v, key: key, text: d.textOf(v)}}
	}
	for _, element := range d.elements(v) {
		list = append(list, d.leaves(element, key)...)
	}
	for _, key := range d.keys(v) {
		list = append(list, d.leaves(d.get(v, key), key)...)
	}
	return list
}

// carryTokens brings a restored entry up to date with the variables of the wired one.
func (d *document) carryTokens(entry *value, wired *document, wiredEntry *value, stoodFor map[string]string) {
	leaves := d.leaves(entry, "")
	mentions := func(name string) bool {
		return slices.ContainsFunc(leaves, func(l *leaf) bool { return strings.Contains(l.text, name) })
	}
	env := wired.get(wiredEntry, "env")
	ownEnv := d.get(entry, "env")
	var added []*draft
	for _, name := range wired.keys(env) {
		now := wired.textOf(wired.get(env, name))
		references := []string{"${" + name + "}", "${env:" + name + "}"}
		was := stoodFor[name]
		for _, other := range slices.Sorted(maps.Keys(stoodFor)) {
			if was == "" && wired.get(env, other) == nil && isMadeFrom(name, other) {
				was = stoodFor[other]
			}
		}
		own := d.get(ownEnv, name)
		switch {
		case was != "" && (was == now || renew(leaves, name, was, now)):
		case was == "" && slices.Contains(references, now) && mentions(name): // the release only passed it on
		case renew(leaves, name, references[0], now), renew(leaves, name, references[1], now):
		case own.isString():
			leaves[slices.IndexFunc(leaves, func(l *leaf) bool { return l.value == own })].text = now
		default:
			added = append(added, d.pair(name, wired.written(wired.get(env, name))))
		}
	}
	for _, l := range leaves {
		if l.text != d.textOf(l.value) {
			d.replace(l.value, quote(l.text))
		}
	}
	d.addVariables(entry, added)

	var passed []string
	for _, v := range wired.elements(wired.get(wiredEntry, "env_vars")) {
		if name := wired.textOf(v); !slices.Contains(oldPassed, name) && !mentions(name) {
			passed = append(passed, wired.written(v))
		}
	}
	switch own := d.get(entry, "env_vars"); {
	case len(passed) == 0 || !d.get(entry, "command").isString():
	case own == nil:
		d.addTo(entry, d.pair("env_vars", array(passed)))
	case own.kind == '[':
		d.prepend(own, passed)
	}
}

// renew replaces a secret under the key that its variable is named for or, if there is none,
// wherever it stands. It reports whether it found a place.
func renew(leaves []*leaf, variable, was, now string) bool {
	holders := slices.DeleteFunc(slices.Clone(leaves), func(l *leaf) bool { return !strings.Contains(l.text, was) })
	named := slices.DeleteFunc(slices.Clone(holders), func(l *leaf) bool { return !isMadeFrom(variable, l.key) })
	if len(named) > 0 {
		holders = named
	}
	for _, l := range holders {
		// The last, since a password follows a user's name or a scheme that may be the same word.
		at := strings.LastIndex(l.text, was)
		l.text = l.text[:at] + now + l.text[at+len(was):]
	}
	return len(holders) > 0
}

// addVariables puts pairs in an entry's env. Codex refuses an env beside a url, so there they are parked.
func (d *document) addVariables(entry *value, pairs []*draft) {
	key := "env"
	if d.isTOML && d.get(entry, "url") != nil {
		key = clients.ParkedPrefix + key
	}
	switch env := d.get(entry, key); {
	case len(pairs) == 0:
	case env.isObject():
		for _, pair := range pairs {
			d.addTo(env, pair)
		}
	default:
		d.addTo(entry, d.object(key, pairs...))
	}
}
