package clients

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
)

// A File is a client's config, as that client reads it.
type File struct {
	Path string

	top rawjson.Object
}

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
	meaning, err := meaningOf(path, data)
	if err == nil {
		f.top, err = rawjson.Split(meaning)
	}
	if err != nil {
		return f, hint.Wrap(fmt.Errorf("%s: %w", path, err), "correct that file, which has not been changed")
	}
	return f, nil
}

// meaningOf returns what a file says, as JSON.
func meaningOf(path string, data []byte) ([]byte, error) {
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not UTF-8")
	}
	data = bytes.TrimPrefix(data, bom)
	if !isTOML(path) {
		return decodeJSON(data)
	}
	if err := tomlfile.CheckLimits(string(data)); err != nil {
		return nil, err
	}
	top := map[string]any{}
	if err := toml.Unmarshal(data, &top); err != nil {
		return nil, err
	}
	return json.Marshal(top)
}

// Object returns the object that keys lead to, or nil.
func (f *File) Object(keys ...string) rawjson.Object {
	o := f.top
	for _, key := range keys {
		o = o.Child(key)
	}
	return o
}
