package clients

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// A File is a client's config, in memory. An edit changes no byte that it does not have to.
type File struct {
	Path string
	Data []byte // nil if there is no such file

	top rawjson.Object // what Data means
}

// A syntax reads and edits one kind of file. Its texts have no byte order mark.
type syntax interface {
	// decode returns what a text means, as JSON.
	decode(text []byte) ([]byte, error)
	// wire puts members in the entry at keys, in place of those that say how to reach a server.
	// It returns what unwire needs, which is nil if there was no entry.
	wire(text []byte, keys []string, members rawjson.Object) (edited, original []byte, err error)
	// unwire takes back what wire did, and nothing else.
	unwire(text []byte, keys []string, original []byte) ([]byte, error)
}

// transport are the members of an entry that say how to reach its server. Codex loads no
// config in which an entry with a command has one that is for a URL.
var transport = slices.Concat(urlKeys, []string{
	"type", "command", "args", "env", "cwd", "envFile", "env_vars",
	"headers", "http_headers", "env_http_headers", "bearer_token_env_var",
	"http_headers_helper", "http_headers_helper_env_vars", "auth", "oauth", "oauth_resource",
})

// urlKeys are the members that may hold an entry's URL. The first that does counts.
var urlKeys = []string{"httpUrl", "url", "serverUrl"}

var bom = []byte("\uFEFF")

// ReadFile reads a file, which need not exist. One that does not parse is an error, and so is never written.
func ReadFile(path string) (*File, error) {
	data, err := limit.ReadFile(path, limit.Message)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return ParseFile(path, data)
}

// ParseFile is [ReadFile] for what a file holds, or is to hold.
func ParseFile(path string, data []byte) (*File, error) {
	f := &File{Path: path}
	return f, f.set(data)
}

func (f *File) syntax() syntax {
	if filepath.Ext(f.Path) == ".toml" {
		return tomlSyntax{}
	}
	return jsonSyntax{}
}

func (f *File) set(data []byte) error {
	top, err := f.decode(data)
	if err != nil {
		return hint.Wrap(fmt.Errorf("%s: %w", f.Path, err), "correct that file, which has not been changed")
	}
	f.Data = data
	f.top = top
	return nil
}

func (f *File) decode(data []byte) (rawjson.Object, error) {
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not UTF-8")
	}
	meaning, err := f.syntax().decode(bytes.TrimPrefix(data, bom))
	if err != nil {
		return nil, err
	}
	return rawjson.Split(meaning)
}

// edit keeps the file as it was unless the result parses.
func (f *File) edit(change func(text []byte) ([]byte, error)) error {
	text, marked := bytes.CutPrefix(f.Data, bom)
	text, err := change(bytes.Clone(text))
	if err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	if marked {
		text = append(bytes.Clone(bom), text...)
	}
	return f.set(text)
}

// Object returns the object that keys lead to, or nil.
func (f *File) Object(keys ...string) rawjson.Object {
	o := f.top
	for _, key := range keys {
		o = o.Child(key)
	}
	return o
}

// save replaces the file in one step, so that a kill leaves the old one or the new. A
// link stays a link, and the file keeps its mode.
func (f *File) save() error {
	path := disk.Resolve(f.Path)
	if f.Data == nil {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return disk.Replace(path, f.Data, mode)
}

// lineEnd returns the one that a text uses.
func lineEnd(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}
