package wiring

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// remoteKeys are those that Codex refuses beside a command.
var remoteKeys = []string{
	"url", "http_headers", "env_http_headers", "bearer_token", "bearer_token_env_var",
	"http_headers_helper", "http_headers_helper_env_vars", "auth", "oauth", "oauth_resource",
}

// ownVariables are those by which toolgrade finds its ledger and the network. Codex passes on
// only what an entry names.
var ownVariables = []string{"TOOLGRADE_LEDGER", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE"}

// words returns an entry's command and arguments.
func (d *document) words(entry *value) []string {
	words := []string{d.textOf(d.get(entry, "command"))}
	for _, arg := range d.elements(d.get(entry, "args")) {
		words = append(words, d.textOf(arg))
	}
	return words
}

// kindOf returns the way in which an entry is ours, or "".
func (d *document) kindOf(entry *value) Kind {
	own, ours := clients.Unfront(d.words(entry))
	switch {
	case !ours:
		return ""
	case len(own) > 0:
		return KindFront
	case d.get(entry, clients.ParkedPrefix+"url") != nil:
		return KindParked
	default:
		return KindAdded
	}
}

// putEntry puts in a part that is an entry. root is where a relative command starts from.
func (d *document) putEntry(p Part, root string) error {
	c, err := clients.Named(p.Client)
	if err != nil {
		return err
	}
	entry := d.get(d.top, p.entry()...)
	switch {
	case d.kindOf(entry) == p.Kind:
		return nil
	case p.Kind == KindAdded && entry != nil:
		return fmt.Errorf("its name %w", errTaken)
	case p.Kind == KindAdded:
		return d.addEntry(c, p)
	case p.Kind == KindParked:
		return d.park(c, entry, p.Name)
	default:
		return d.front(c, entry, root)
	}
}

var shellName = lazy.Regexp(`^[A-Za-z_]\w*$`)

// front moves the command, as it is written, into the arguments.
func (d *document) front(c *clients.Client, entry *value, root string) error {
	command := d.get(entry, "command")
	if !command.isString() {
		return errors.New("it has no command")
	}
	var how clients.Fronting
	if isLine(d.textOf(command), root) {
		how.Line = d.textOf(command)
	}
	how.OddNames = slices.ContainsFunc(d.keys(d.get(entry, "env")), func(name string) bool {
		return !shellName.MatchString(name)
	})
	words := append(quoteAll(c.Front(how)), d.written(command))
	d.replace(command, words[0])
	switch args := d.get(entry, "args"); {
	case args == nil:
		d.addBeside(command, d.pair("args", array(words[1:])))
	case args.kind == '[':
		d.prepend(args, words[1:])
	default:
		return errors.New("its args are not an array")
	}
	return nil
}

// isLine reports whether a command is a whole command line, and not a path with a blank in it.
func isLine(command, root string) bool {
	program, _, hasBlank := strings.Cut(command, " ")
	if !hasBlank || disk.Exists(disk.From(root, command)) {
		return false
	}
	return !strings.Contains(program, "/") || disk.Exists(disk.From(root, program))
}

func (d *document) unfront(entry *value) {
	words := d.words(entry)
	own, _ := clients.Unfront(words)
	args := d.get(entry, "args")
	moved := d.elements(args)[:len(words)-len(own)] // ours, and then the entry's command
	d.replace(d.get(entry, "command"), d.written(moved[len(moved)-1]))
	// An empty array of the user's got a space before our words, and one that front made did not.
	if len(own) == 1 && moved[0].start == args.start+1 {
		d.remove(args)
		return
	}
	for _, word := range moved {
		d.remove(word)
	}
}

// starting drafts the pairs of an entry that has no words of its own.
func (d *document) starting(c *clients.Client, how clients.Fronting, variables []string) []*draft {
	words := quoteAll(c.Front(how))
	pairs := []*draft{d.pair("command", words[0]), d.pair("args", array(words[1:]))}
	switch c.Name {
	case codex:
		return append(pairs, d.pair("env_vars", array(quoteAll(slices.Concat(variables, ownVariables)))))
	case "gemini":
		return pairs
	default:
		return slices.Insert(pairs, 0, d.pair("type", quote("stdio")))
	}
}

func (d *document) addEntry(c *clients.Client, p Part) error {
	var how clients.Fronting
	if p.Name != clients.OwnEntry {
		how.Entry = p.Name
	}
	return d.add(p.Keys, '{', d.object(p.Name, d.starting(c, how, nil)...))
}

// parkedAdds are the keys that a parked entry gains.
var parkedAdds = []string{"command", "args", "env_vars"}

func (d *document) park(c *clients.Client, entry *value, name string) error {
	url := d.get(entry, "url")
	switch {
	case !CanPark(c):
		return fmt.Errorf("%s is not known to keep a parked entry", c.Title)
	case !url.isString():
		return errors.New("it has no url")
	case slices.ContainsFunc(parkedAdds, func(key string) bool { return d.get(entry, key) != nil }):
		return errors.New("it has both a url and a key that is for a command")
	}
	for _, key := range remoteKeys {
		d.rename(d.get(entry, key), "", clients.ParkedPrefix)
	}
	named := append(d.elements(d.get(entry, "http_headers_helper_env_vars")), d.get(entry, "bearer_token_env_var"))
	headers := d.get(entry, "env_http_headers")
	for _, header := range d.keys(headers) {
		named = append(named, d.get(headers, header))
	}
	var variables []string
	for _, v := range named {
		if v.isString() {
			variables = append(variables, d.textOf(v))
		}
	}
	for _, pair := range d.starting(c, clients.Fronting{Entry: name}, variables) {
		d.addBeside(url, pair)
	}
	return nil
}

func (d *document) unpark(entry *value) {
	for _, key := range remoteKeys {
		d.rename(d.get(entry, clients.ParkedPrefix+key), clients.ParkedPrefix, "")
	}
	for _, key := range parkedAdds {
		if v := d.get(entry, key); v != nil {
			d.remove(v)
		}
	}
}

// rename changes the start of a TOML key, wherever it is written. v may be nil.
func (d *document) rename(v *value, from, to string) {
	if v == nil {
		return
	}
	for _, m := range v.mentions {
		at := m.at
		if d.text[at] == '"' || d.text[at] == '\'' {
			at++
		}
		end := at + len(from) + 1 // with a letter that stays, so that a line added here goes before it
		d.splice(at, end, to+d.text[end-1:end])
	}
}

func (d *document) takeOutEntry(p Part) {
	entry := d.get(d.top, p.entry()...)
	switch p.Kind {
	case KindFront:
		d.unfront(entry)
	case KindParked:
		d.unpark(entry)
	default:
		d.remove(entry)
	}
}
