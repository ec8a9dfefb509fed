package wiring

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A content is what a file holds, or that there is none.
type content struct {
	text   string
	exists bool
}

// A file is one of a client's, with the parts that it is to have.
type file struct {
	path   string
	client string
	tables map[string][]string // the keys of each table of servers that is this repository's concern
	want   []Part
	// sweep says that the tables of projects whose folders are gone are its concern too.
	sweep bool
}

// check refuses a text that is not valid for a file of that name. Only one that passes is given to [parse].
func check(path, text string) error {
	data := []byte(text)
	if !isTOML(path) && rawjson.Kind(data) == '{' && rawjson.CheckSyntax(data) == nil {
		return nil // which spares a large file from being decoded
	}
	_, err := clients.ParseFile(path, data)
	return err
}

// mayHaveParts spares a file that setup has never touched from being parsed, and so from having to be valid.
func mayHaveParts(text string) bool { return strings.Contains(text, "toolgrade") }

// parts returns those that a document has, going by the document alone.
func (f *file) parts(d *document) (found []Part) {
	if filepath.Base(f.path) == localSettingsName {
		if len(d.hookedEvents(isHookCommand)) > 0 {
			found = append(found, Part{Kind: KindHook, Client: f.client, Path: f.path})
		}
		if IsStub(d.textOf(d.prefix())) {
			found = append(found, Part{Kind: KindPrefix, Client: f.client, Path: f.path})
		}
	}
	tables := map[string][]string{}
	maps.Copy(tables, f.tables)
	if f.sweep {
		for _, project := range d.keys(d.get(d.top, "projects")) {
			if keys := []string{"projects", project, "mcpServers"}; isGone(project) {
				tables[noteKey(keys)] = keys
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(tables)) {
		servers := d.get(d.top, tables[id]...)
		for _, name := range d.keys(servers) {
			if kind := d.kindOf(d.get(servers, name)); kind != "" {
				found = append(found, Part{Kind: kind, Client: f.client, Path: f.path, Keys: tables[id], Name: name})
			}
		}
	}
	return found
}

// partsIn is [file.parts] for a text, which has none if it is not valid.
func (f *file) partsIn(text string) []Part {
	if !mayHaveParts(text) || check(f.path, text) != nil {
		return nil
	}
	return f.parts(parse(f.path, text, nil))
}

// emptyObject is what a JSON file that is blank, or not there, gains before a part goes in.
const emptyObject = "{}\n"

// takeOut removes the parts that are not wanted, but for those that stay for another's sake.
func (f *file) takeOut(now content, n notes, stub string, stays func(Part) bool) content {
	d := parse(f.path, now.text, n)
	wanted := setOf(f.want)
	emptied := map[string][]string{}
	for _, p := range f.parts(d) {
		switch {
		case wanted.has(p) && p.Kind == KindHook: // one for another home folder gives way
			d.takeOutHooks(func(command string) bool { return isHookCommand(command) && command != hookCommand(stub) })
		case wanted.has(p) || stays(p):
		case p.Kind == KindHook:
			d.takeOutHooks(isHookCommand)
		case p.Kind == KindPrefix:
			d.remove(d.prefix())
			d.prune("env")
		default:
			d.takeOutEntry(p)
			emptied[noteKey(p.Keys)] = p.Keys
		}
	}
	for _, keys := range emptied {
		d.prune(keys...)
	}
	return without(d, now)
}

// without returns a file less what has been removed from its document. If that is all that it
// had, the file goes too, unless it was found empty.
func without(d *document, now content) content {
	text := d.result()
	if text == now.text {
		return now
	}
	if !d.isTOML {
		rest, emptied := strings.CutSuffix(text, emptyObject)
		if emptied && d.isEmptied(d.top) && d.notes[fileNote] != object {
			text = rest
		}
	}
	return content{text: text, exists: text != "" || d.notes[fileNote] != ""}
}

// putIn adds the wanted parts that are not there yet. root is where a relative command starts from.
func (f *file) putIn(now content, n notes, stub, root string) (content, error) {
	if len(f.want) == 0 {
		return now, nil
	}
	isBlankFile := isBlank(strings.TrimPrefix(now.text, byteOrderMark))
	text := now.text
	if isBlankFile && !isTOML(f.path) {
		text += emptyObject
	}
	d := parse(f.path, text, n)
	switch {
	case !now.exists:
		delete(n, fileNote)
	case isBlankFile:
		n[fileNote] = blank
	case len(d.keys(d.top)) == 0:
		n[fileNote] = object
	}
	for _, p := range f.want {
		var err error
		switch p.Kind {
		case KindHook:
			err = d.putHook(stub)
		case KindPrefix:
			err = d.putPrefix(stub)
		default:
			err = d.putEntry(p, root)
		}
		if err != nil {
			return now, hint.Wrap(fmt.Errorf("%s: %s: %w", f.path, p, err), "correct that file, which has not been changed")
		}
	}
	return content{text: d.result(), exists: true}, nil
}
