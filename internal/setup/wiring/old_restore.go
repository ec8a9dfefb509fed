package wiring

import (
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
)

// The earlier release gave an entry these keys, and took those and remoteKeys away, with a few more.
var (
	oldAdds  = []string{"type", "command", "args", "env", "env_vars"}
	oldTakes = slices.Concat(oldAdds, remoteKeys, []string{"cwd", "envFile", "headers", "httpUrl", "serverUrl"})
)

// In TOML it made comments of the lines that it took, with this before each.
const oldSetAside = "#toolgrade# "

// restore returns a valid file with the chosen entries as the user wrote them, but for what the user
// has changed in them since.
func (f *oldFile) restore(path, root string, now content, chosen func(oldEntry) bool) (content, error) {
	wired := parse(path, now.text, nil)
	all := f.wiredIn(wired)
	entries := slices.DeleteFunc(slices.Clone(all), func(e oldEntry) bool { return !chosen(e) })
	if len(entries) == 0 {
		return now, nil
	}
	whole := content{text: string(f.Before), exists: f.Existed}
	if !f.isUnedited(now) {
		whole = unwire(path, now, all)
	}
	next := whole
	if len(entries) < len(all) {
		next = unwire(path, now, entries)
	}
	if err := checkEdited(path, next.text); err != nil {
		return now, err
	}
	d := parse(path, next.text, notes{})
	stoodFor := variablesOf(path, whole.text, root)
	for _, e := range entries {
		if entry := d.get(d.top, e.Keys...); entry.isObject() {
			d.carryTokens(entry, wired, wired.get(wired.top, e.Keys...), stoodFor[e.Keys[len(e.Keys)-1]])
		}
	}
	next.text = d.result()
	return next, nil
}

func unwire(path string, now content, entries []oldEntry) content {
	if isTOML(path) {
		text, marked := strings.CutPrefix(now.text, byteOrderMark)
		text = unwireTOML(text, entries)
		if marked {
			text = byteOrderMark + text
		}
		return content{text: text, exists: text != ""}
	}
	d := parse(path, now.text, nil)
	for _, e := range entries {
		entry := d.get(d.top, e.Keys...)
		if e.Original == nil || check(path, string(e.Original)) != nil {
			d.remove(entry)
			d.prune(e.Keys[:len(e.Keys)-1]...)
		} else {
			d.replace(entry, d.withEdits(string(e.Original), entry))
		}
	}
	return without(d, now)
}

// withEdits returns an original entry with the members that are not the release's as the wired one has them now.
func (d *document) withEdits(original string, wired *value) string {
	o := parse("", original, nil)
	for _, key := range o.keys(o.top) {
		switch now := d.get(wired, key); {
		case now != nil && !slices.Contains(oldAdds, key):
			o.replace(o.get(o.top, key), d.written(now))
		case now == nil && !slices.Contains(oldTakes, key):
			o.remove(o.get(o.top, key))
		}
	}
	o = parse("", o.result(), nil)
	for _, key := range d.keys(wired) {
		if o.get(o.top, key) == nil && !slices.Contains(oldAdds, key) {
			o.addTo(o.top, o.pair(key, d.written(d.get(wired, key))))
		}
	}
	return o.result()
}

func unwireTOML(text string, entries []oldEntry) string {
	const entryDepth = 2 // the table of servers, and a name
	byKeys := map[string]oldEntry{}
	for _, e := range entries {
		byKeys[noteKey(e.Keys)] = e
	}
	entryOf := func(key []string) (oldEntry, bool) {
		e, found := byKeys[noteKey(key[:min(len(key), entryDepth)])]
		return e, found
	}
	var out strings.Builder
	var header []string // the one that a line is under, as the user wrote them
	for _, st := range tomlfile.Statements(text) {
		if restored, wasSetAside := strings.CutPrefix(st.Text, oldSetAside); wasSetAside {
			if asWritten := tomlfile.Statements(restored); len(asWritten) > 0 && asWritten[0].Header {
				header = asWritten[0].Key
			}
			if _, chosen := entryOf(header); chosen {
				st.Text = restored
			}
		} else if st.Header {
			header = st.Key
		}
		e, chosen := entryOf(st.Key)
		isTheReleases := e.Original == nil || (len(st.Key) > entryDepth && slices.Contains(oldAdds, st.Key[entryDepth]))
		if !chosen || !isTheReleases {
			out.WriteString(st.Text)
		}
	}
	return out.String()
}
