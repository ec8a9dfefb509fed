package wiring

import (
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

const whiteSpace = " \t\r\n"

// skipSpace returns the place of the next token, and where the white space just before it begins.
func (d *document) skipSpace(at int) (next, lead int) {
	for {
		lead = at
		at = len(d.text) - len(strings.TrimLeft(d.text[at:], whiteSpace))
		switch rest := d.text[at:]; {
		case strings.HasPrefix(rest, "//"), strings.HasPrefix(rest, "#"):
			at = d.after(at, "\n")
		case strings.HasPrefix(rest, "/*"):
			at = d.after(at+len("/*"), "*/")
		default:
			return at, lead
		}
	}
}

// after returns the place that follows the next end, or the end of the text.
func (d *document) after(at int, end string) int {
	_, rest, _ := strings.Cut(d.text[at:], end)
	return len(d.text) - len(rest)
}

// upTo returns the place of the next of some bytes, or the end of the text.
func (d *document) upTo(at int, stops string) int {
	if i := strings.IndexAny(d.text[at:], stops); i >= 0 {
		return at + i
	}
	return len(d.text)
}

// stringEnd returns the place after the string that opens at a place.
func (d *document) stringEnd(at int) int {
	quote := d.text[at : at+1]
	if triple := strings.Repeat(quote, 3); d.isTOML && strings.HasPrefix(d.text[at:], triple) {
		quote = triple
	}
	at += len(quote)
	for !strings.HasPrefix(d.text[at:], quote) {
		if quote[0] == '"' && d.text[at] == '\\' {
			at++
		}
		at++
	}
	at += len(quote)
	for len(quote) == 3 && d.text[at] == quote[0] { // quotes just inside the closing three
		at++
	}
	return at
}

func (d *document) unquote(written string) string {
	if !d.isTOML {
		return rawjson.Unquote([]byte(written))
	}
	var pair struct{ V string }
	_, _ = toml.Decode("V = "+written, &pair) // the file is valid
	return pair.V
}

// scanJSON finds the end of a value. What it holds is left to [document.open], so that the
// bulk of a large file costs no memory.
func (d *document) scanJSON(start int) *value {
	v := &value{start: start, kind: d.text[start]}
	switch v.kind {
	case '"':
		v.end = d.stringEnd(start)
	case '{', '[':
		v.end = start + 1
		for depth := 1; depth > 0; {
			switch d.text[v.end] {
			case '"':
				v.end = d.stringEnd(v.end)
				continue
			case '/':
				v.end, _ = d.skipSpace(v.end)
				continue
			case '{', '[':
				depth++
			case '}', ']':
				depth--
			}
			v.end++
		}
	default:
		v.kind = 0
		v.end = d.upTo(start, whiteSpace+",]}/")
	}
	return v
}

// open finds the items of a JSON object or array.
func (d *document) open(v *value) {
	isList := v.kind == '{' || v.kind == '['
	if v.scanned || !isList {
		return
	}
	d.scanItems(v, func(it *item) {
		if v.kind == '[' {
			it.hold(d.scanJSON(it.start))
			return
		}
		keyEnd := d.stringEnd(it.start)
		colon, _ := d.skipSpace(keyEnd)
		start, _ := d.skipSpace(colon + 1)
		it.hold(d.scanJSON(start))
		v.setChild(d.unquote(d.text[it.start:keyEnd]), it.value)
	})
}

func (it *item) hold(v *value) {
	it.value = v
	it.end = v.end
	v.holder = it
}

// scanItems passes from a list's opening bracket to its closing one. scan finds the end of an item.
func (d *document) scanItems(list *value, scan func(*item)) {
	list.scanned = true
	at, lead := d.skipSpace(list.start + 1)
	for d.text[at] != '}' && d.text[at] != ']' {
		it := &item{in: list, lead: lead, start: at, name: at}
		scan(it)
		list.items = append(list.items, it)
		at, lead = d.skipSpace(it.end)
		if d.text[at] == ',' {
			it.comma = at
			at, lead = d.skipSpace(at + 1)
		}
	}
	list.end = at + 1
}

func (d *document) scanTOML() {
	d.top = &value{kind: table}
	current := d.top
	for at, _ := d.skipSpace(0); at < len(d.text); {
		it := &item{start: at}
		if d.text[at] == '[' {
			it.isHeader = true
			key := len(d.text) - len(strings.TrimLeft(d.text[at:], "["))
			current, at = d.scanKey(d.top, it, key)
			it.end = at + key - it.start // as many brackets close it
		} else {
			d.scanPair(current, it)
		}
		at, _ = d.skipSpace(it.end)
	}
}

// scanKey returns the value that a dotted key names in a table, and the place of what follows the key.
func (d *document) scanKey(v *value, it *item, at int) (*value, int) {
	for {
		it.name, _ = d.skipSpace(at)
		var key string
		if first := d.text[it.name]; first == '"' || first == '\'' {
			at = d.stringEnd(it.name)
			key = d.unquote(d.text[it.name:at])
		} else {
			at = d.upTo(it.name, " \t.=]")
			key = d.text[it.name:at]
		}
		if v.children[key] == nil {
			v.setChild(key, &value{kind: table})
		}
		v = v.children[key]
		v.mentions = append(v.mentions, mention{item: it, at: it.name})
		at, _ = d.skipSpace(at)
		if d.text[at] != '.' {
			return v, at
		}
		at++
	}
}

func (d *document) scanPair(in *value, it *item) {
	v, equals := d.scanKey(in, it, it.start)
	start, _ := d.skipSpace(equals + 1)
	d.scanTOMLValue(v, start)
	it.hold(v)
}

func (d *document) scanTOMLValue(v *value, start int) {
	v.start = start
	v.kind = d.text[start]
	switch v.kind {
	case '"', '\'':
		v.kind = '"'
		v.end = d.stringEnd(start)
	case '{':
		d.scanItems(v, func(it *item) { d.scanPair(v, it) })
	case '[':
		d.scanItems(v, func(it *item) {
			element := new(value)
			d.scanTOMLValue(element, it.start)
			it.hold(element)
		})
	default:
		v.kind = 0
		v.end = len(strings.TrimRight(d.text[:d.upTo(start, "\n,]}#")], whiteSpace))
	}
}
