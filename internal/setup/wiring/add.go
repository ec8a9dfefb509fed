package wiring

import (
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// A draft is an item that is to be added: a key as it is written, if it has one, and either a
// value as it is written or a list of further drafts.
type draft struct {
	key   string
	text  string
	kind  byte // '{' or '[', for a list
	items []*draft
}

func quote(text string) string {
	return strings.ReplaceAll(string(rawjson.Quote(text)), "\x7f", `\u007f`) // which TOML does not take bare
}

func quoteAll(texts []string) (written []string) {
	for _, text := range texts {
		written = append(written, quote(text))
	}
	return written
}

func array(written []string) string { return "[" + strings.Join(written, ", ") + "]" }

// pair drafts a key with a value that is written already.
func (d *document) pair(key, written string) *draft {
	if d.isTOML {
		return &draft{key: toml.Key{key}.String() + " = ", text: written}
	}
	return &draft{key: quote(key) + ": ", text: written}
}

func (d *document) object(key string, items ...*draft) *draft {
	o := d.pair(key, "")
	o.kind = '{'
	o.items = items
	return o
}

func (d *document) additionsTo(list *value) *draft {
	if d.gaining[list] == nil {
		d.open(list)
		d.gaining[list] = new(draft)
	}
	return d.gaining[list]
}

// add puts an item in the object or array at keys, which it makes if need be.
func (d *document) add(keys []string, kind byte, it *draft) error {
	list := d.top
	have := 0
	for have < len(keys) && d.get(list, keys[have]) != nil {
		list = d.get(list, keys[have])
		have++
	}
	isRightKind := list.isObject()
	if have == len(keys) && kind == '[' {
		isRightKind = list.kind == '['
	}
	if !isRightKind {
		return fmt.Errorf("%.80q is not of the type that the client expects", strings.Join(keys[:have], "."))
	}
	if list.kind == table {
		d.addTable(keys, it)
		return nil
	}
	into := d.additionsTo(list)
	switch {
	case len(list.items) > 0:
	case list.end-list.start == len("{}"):
		d.notes[noteKey(keys[:have])] = tight
	default:
		d.notes[noteKey(keys[:have])] = spaced
	}
	for ; have < len(keys); have++ {
		delete(d.notes, noteKey(keys[:have+1]))
		made := d.object(keys[have])
		if have == len(keys)-1 {
			made.kind = kind
		}
		if i := slices.IndexFunc(into.items, func(other *draft) bool { return other.key == made.key }); i >= 0 {
			made = into.items[i]
		} else {
			into.items = append(into.items, made)
		}
		into = made
	}
	into.items = append(into.items, it)
	return nil
}

// addTable puts a drafted object at the end of a TOML file, under a header.
func (d *document) addTable(keys []string, o *draft) {
	var lines []string
	if d.text != "" || len(d.tables) > 0 {
		lines = append(lines, "")
	}
	lines = append(lines, "["+toml.Key(keys).String()+"."+strings.TrimSuffix(o.key, " = ")+"]")
	for _, it := range o.items {
		lines = append(lines, d.render(it, " "))
	}
	d.tables = append(d.tables, strings.Join(lines, d.lineEnd)+d.lineEnd)
}

// addBeside puts a pair in the object that holds a value, however that object is written.
func (d *document) addBeside(sibling *value, pair *draft) {
	it := sibling.holder
	pair.key = d.text[it.start:it.name] + pair.key // the same dotted key leads to it
	if it.in != nil {
		d.addTo(it.in, pair)
		return
	}
	end := d.after(it.end, "\n")
	d.splice(end, end, d.indentAt(it.start)+d.render(pair, " ")+d.lineEnd)
}

// addTo puts a pair in an object that has one already, or that has brackets or a header of its own.
func (d *document) addTo(o *value, pair *draft) {
	if o.kind != table {
		additions := d.additionsTo(o)
		additions.items = append(additions.items, pair)
		return
	}
	for _, key := range d.keys(o) {
		if sibling := d.get(o, key); sibling.holder != nil {
			d.addBeside(sibling, pair)
			return
		}
	}
	end := d.after(o.mentions[0].item.end, "\n")
	d.splice(end, end, d.render(pair, " ")+d.lineEnd)
}

// prepend puts values at the start of an array. In one that is empty, a space goes before them.
func (d *document) prepend(list *value, written []string) {
	d.open(list)
	text := " " + strings.Join(written, ", ")
	if len(list.items) > 0 {
		lead := d.leadOf(list.items[0])
		text = strings.TrimPrefix(lead, " ") + strings.Join(written, ","+lead) + ","
	}
	d.splice(list.start+1, list.start+1, text)
}

// leadOf returns the white space that sets an item apart as it is: a new line if it begins one.
func (d *document) leadOf(it *item) string {
	before := strings.TrimRight(d.text[:it.start], " \t")
	if !strings.HasSuffix(before, "\n") {
		return " "
	}
	return d.lineEnd + d.text[len(before):it.start]
}

// indentAt returns that of the line which has a place.
func (d *document) indentAt(at int) string {
	line := d.text[strings.LastIndexByte(d.text[:at], '\n')+1 : at]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// indentStep returns one level of the file's indentation.
func (d *document) indentStep() string {
	if len(d.top.items) > 0 {
		if step, ownLine := strings.CutPrefix(d.leadOf(d.top.items[0]), d.lineEnd); ownLine && step != "" {
			return step
		}
	}
	return "  "
}

func (d *document) spliceAdditions(list *value, additions *draft) {
	inside := list.start + 1
	if len(list.items) == 0 {
		outer := " "
		if !d.isTOML {
			outer = d.lineEnd + d.indentAt(list.start)
		}
		text := d.renderAll(additions.items, d.deeper(outer))
		if list.end == inside+1 {
			text += outer
		}
		d.splice(inside, inside, text)
		return
	}
	last := list.items[len(list.items)-1]
	text := d.renderAll(additions.items, d.leadOf(last))
	if strings.Trim(d.text[last.end:list.end-1], whiteSpace+",") != "" { // a comment, which stays by its item
		d.splice(inside, inside, text+",")
		return
	}
	d.splice(last.end, last.end, ","+text)
}

// deeper returns the white space before the items of a list, given that before the list.
func (d *document) deeper(lead string) string {
	if lead == " " || d.isTOML {
		return " "
	}
	return lead + d.indentStep()
}

func (d *document) renderAll(items []*draft, lead string) string {
	var texts []string
	for _, it := range items {
		texts = append(texts, lead+d.render(it, lead))
	}
	return strings.Join(texts, ",")
}

func (d *document) render(it *draft, lead string) string {
	switch it.kind {
	case '{':
		return it.key + "{" + d.renderAll(it.items, d.deeper(lead)) + lead + "}"
	case '[':
		return it.key + "[" + d.renderAll(it.items, d.deeper(lead)) + lead + "]"
	default:
		return it.key + it.text
	}
}
