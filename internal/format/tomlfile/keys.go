package tomlfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Key is the one definition of a key. [Table.Check] holds a file to it, and [Schema] tells it to an editor.
type Key struct {
	Name string
	Type Type
	Help string // a sentence, for an editor to show

	// Need, unless it is "", makes the key required. It is a value to suggest, as TOML.
	Need string
}

// Keys are all the keys that a table takes.
type Keys []Key

// Names returns the name of each key.
func (keys Keys) Names() []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	return names
}

// Pick returns the named keys. It panics at a name that is not among them.
func (keys Keys) Pick(names ...string) (picked Keys) {
	for _, name := range names {
		picked = append(picked, keys[slices.Index(keys.Names(), name)])
	}
	return picked
}

// Needing returns a copy in which the named key is required. It panics at a name that is not among them.
func (keys Keys) Needing(name, example string) Keys {
	keys = slices.Clone(keys)
	keys[slices.Index(keys.Names(), name)].Need = example
	return keys
}

// A Type is the values that a key may have.
type Type struct {
	kind        kind
	least, most int64    // of a number
	options     []string // of a choice
	keys        Keys     // of a table
	element     *Type    // of a map
	ifEmpty     string   // of an array that may not be empty: what to do instead
}

type kind int

const (
	kindString kind = iota
	kindStrings
	kindBool
	kindInt
	kindTime
	kindJSON
	kindChoice
	kindChoices
	kindTable
	kindTables
	kindMap
)

// Each of these types is read by the method of [Table] that has its name.
var (
	String  = Type{kind: kindString}
	Strings = Type{kind: kindStrings}
	Bool    = Type{kind: kindBool}
	Time    = Type{kind: kindTime}
	JSON    = Type{kind: kindJSON}
)

// Int is a whole number from least to most.
func Int(least, most int64) Type { return Type{kind: kindInt, least: least, most: most} }

// Choice is one of some words of lower-case letters, written in any letter case.
func Choice(options ...string) Type { return Type{kind: kindChoice, options: options} }

// Choices is an array of [Choice].
func Choices(options ...string) Type { return Type{kind: kindChoices, options: options} }

// NotEmpty returns the type of an array that must have an element. next is the hint for one that has none.
func (t Type) NotEmpty(next string) Type {
	t.ifEmpty = next
	return t
}

// TableOf is a table with these keys and no others.
func TableOf(keys Keys) Type { return Type{kind: kindTable, keys: keys} }

// TablesOf is an array of [TableOf].
func TablesOf(keys Keys) Type { return Type{kind: kindTables, keys: keys} }

// MapOf is a table whose keys the author names, and whose values are all of one type.
func MapOf(element Type) Type { return Type{kind: kindMap, element: &element} }

// Check records the first way in which t, or a table in it, departs from its keys: a key that is
// unknown or missing, or a value that is not of its type. Call it before any getter.
func (t Table) Check(keys Keys) {
	t.only(keys.Names())
	for _, key := range keys {
		if key.Need != "" {
			t.Need(key.Name, key.Need)
		}
	}
	for _, key := range keys {
		if t.Has(key.Name) {
			t.checkValue(key.Name, key.Type)
		}
	}
}

func (t Table) checkValue(key string, want Type) {
	if t.Err() != nil {
		return
	}
	if want.ifEmpty != "" && len(t.Strings(key)) == 0 {
		t.Fail(key, hint.Wrap(fmt.Errorf("%s is empty, so it would match nothing", key), "%s", want.ifEmpty))
	}
	switch want.kind {
	case kindString:
		t.String(key)
	case kindStrings:
		t.Strings(key)
	case kindBool:
		t.Bool(key)
	case kindTime:
		t.Time(key)
	case kindJSON:
		t.JSON(key)
	case kindInt:
		if value := t.Int(key); value < want.least || value > want.most {
			err := fmt.Errorf("%s can't be %d, which is out of range", key, value)
			t.Fail(key, hint.Wrap(err, "keep to the limits of %d and %d, or leave it out", want.least, want.most))
		}
	case kindChoice:
		t.checkChoice(key, t.String(key), want.options)
	case kindChoices:
		for _, value := range t.Strings(key) {
			t.checkChoice(key, value, want.options)
		}
	case kindTable:
		t.Table(key).Check(want.keys)
	case kindTables:
		for _, table := range t.Tables(key) {
			table.Check(want.keys)
		}
	case kindMap:
		table := t.Table(key)
		for _, name := range table.Keys() {
			table.checkValue(name, *want.element)
		}
	}
}

func (t Table) checkChoice(key, value string, options []string) {
	if !slices.Contains(options, plain(value)) {
		err := fmt.Errorf("%s can't be %q", key, text.Clip(value, 80))
		t.Fail(key, hint.Wrap(err, "write one of %s", strings.Join(options, ", ")))
	}
}

// only refuses every key but the known ones, and names the nearest.
func (t Table) only(known []string) {
	t.file.known[t.at] = known
	for _, key := range t.Keys() {
		if !slices.Contains(known, key) {
			next := "correct or remove it"
			if t.knownOutside(key) {
				next = "it belongs to an outer table, so move it above the [header] that it is under"
			}
			err := fmt.Errorf("unknown key %q", text.Clip(key, 80))
			if nearest := text.Nearest(key, known); nearest != "" {
				err = fmt.Errorf("%w (the nearest known key is %q)", err, nearest)
			}
			t.Fail(key, hint.Wrap(err, "%s; the keys here are %s", next, strings.Join(known, ", ")))
			return
		}
	}
}

// knownOutside reports whether a table around t takes key. A line that is added at the end
// of a file falls into its last table.
func (t Table) knownOutside(key string) bool {
	for outer := t.outer; outer != nil; outer = outer.outer {
		if slices.Contains(t.file.known[outer.at], key) {
			return true
		}
	}
	return false
}
