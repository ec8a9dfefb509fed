package wiring

import (
	"slices"
	"strings"
)

// remove takes out a value with its key. It is the exact inverse of each way of adding one, and
// leaves the comments around it.
func (d *document) remove(v *value) {
	if len(v.mentions) == 0 {
		d.removeItem(v.holder)
	}
	for _, m := range v.mentions {
		d.removeItem(m.item)
	}
	if v.kind == table {
		for _, child := range v.children {
			d.remove(child)
		}
	}
}

func (d *document) removeItem(it *item) {
	if it.removed {
		return
	}
	it.removed = true
	if it.in != nil {
		d.losing[it.in] = true
		return
	}
	start := strings.LastIndexByte(d.text[:it.start], '\n') + 1
	end := d.after(it.end, "\n")
	if !isBlank(d.text[it.end:end]) {
		d.splice(it.start, it.end, "")
		return
	}
	before := trimLineEnd(d.text[:start])
	if it.isHeader && strings.HasSuffix(before, "\n") { // the empty line that sets it apart
		start = len(before)
	}
	d.splice(start, end, "")
}

func isBlank(text string) bool { return strings.TrimLeft(text, whiteSpace) == "" }

func (d *document) spliceRemovals(list *value) {
	followsKept := false
	for i, it := range list.items {
		if !it.removed {
			followsKept = true
			continue
		}
		d.splice(it.lead, it.end, "")
		comma := it.comma
		if followsKept {
			comma = list.items[i-1].comma
		}
		if comma > 0 {
			d.splice(comma, comma+1, "")
		}
	}
}

// isEmptied reports whether a list loses all its items, and has no comment.
func (d *document) isEmptied(list *value) bool {
	if !d.losing[list] || slices.ContainsFunc(list.items, func(it *item) bool { return !it.removed }) {
		return false
	}
	return !d.hasComment(list)
}

func (d *document) hasComment(list *value) bool {
	at := list.start + 1
	for _, it := range list.items {
		if strings.Trim(d.text[at:it.start], whiteSpace+",") != "" {
			return true
		}
		at = it.end
	}
	return strings.Trim(d.text[at:list.end-1], whiteSpace+",") != ""
}

// prune takes out the lists on the way to keys that are left empty, but for one that was found
// so. Call it after the last removal from them.
func (d *document) prune(keys ...string) {
	for n := len(keys); n >= 0; n-- {
		list := d.get(d.top, keys[:n]...)
		if list == nil || !d.isEmptied(list) {
			return
		}
		found := d.notes[noteKey(keys[:n])]
		if found == spaced {
			return
		}
		if found == tight || n == 0 {
			d.splice(list.start+1, list.end-1, "")
			return
		}
		d.remove(list)
	}
}
