package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
)

// Tools are the scripts and servers of a service that may change while it runs, as they were read at one moment.
// A value is written as a file would have it, and read by the same code. So it is checked as a file is,
// has the same digest, and shares no memory with the host.
type Tools struct {
	Manifests []Manifest
	Servers   []Server // beside the config's
	Faults    []Fault  // of the values that can't be used

	hasFolder bool
}

// A Manifest is the text of one.
type Manifest struct {
	Source string
	Text   []byte
}

// A Fault is why one value can't be used.
type Fault struct {
	Source string
	Err    error
}

// Tools reads the manifests in the files' folder tools, and the host's values. s may be nil.
func (s *Supplied) Tools() (Tools, error) {
	if s == nil {
		return Tools{}, nil
	}
	manifests, err := s.manifests()
	if err != nil {
		return Tools{}, err
	}
	tools := Tools{Manifests: manifests, hasFolder: s.Scratch != ""}
	if s.values == nil {
		return tools, nil
	}
	if err := s.values(&tools); err != nil {
		return Tools{}, fmt.Errorf("reading the service's definitions: %w", err)
	}
	return tools, nil
}

func (s *Supplied) manifests() (manifests []Manifest, err error) {
	if s.Files == nil {
		return nil, nil
	}
	dir := path.Base(ToolsDir)
	entries, err := fs.ReadDir(s.Files, dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if !isManifest(e.Name()) {
			continue
		}
		name := path.Join(dir, e.Name())
		if s.Scratch == "" {
			return nil, fmt.Errorf("%s: %w", name, ErrNoFolder)
		}
		text, err := s.Read(name)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, Manifest{Source: name, Text: text})
	}
	return manifests, nil
}

// AddScript adds a value, by the manifest that encode makes of it.
func (t *Tools) AddScript(name string, encode func() ([]byte, error)) {
	source := SourceOf(name)
	text, err := encode()
	switch {
	case err != nil:
		t.fail(source, err)
	case !t.hasFolder:
		t.fail(source, ErrNoFolder)
	default:
		t.Manifests = append(t.Manifests, Manifest{Source: source, Text: text})
	}
}

// AddServer adds a value, by the keys of the table that encode makes of it. values become [Server.Values].
func (t *Tools) AddServer(name string, encode func() ([]byte, error), values map[string]string) {
	source := SourceOf(name)
	server, err := decodeServer(name, source, encode)
	switch {
	case err != nil:
		t.fail(source, err)
	case server.URL == "" && !t.hasFolder:
		t.fail(source, ErrNoFolder)
	default:
		server.Values = values
		t.Servers = append(t.Servers, server)
	}
}

func decodeServer(name, source string, encode func() ([]byte, error)) (Server, error) {
	if err := CheckServerName(name); err != nil {
		return Server{}, err
	}
	text, err := encode()
	if err != nil {
		return Server{}, err
	}
	table, err := tomlfile.Parse(source, text)
	if err != nil {
		return Server{}, err
	}
	table.Check(serverKeys)
	server := readServer(name, source, table)
	return server, table.Err()
}

// fail leaves out the line of a fault, since no one has seen the text that it is in.
func (t *Tools) fail(source string, err error) {
	if at, ok := errors.AsType[*tomlfile.Error](err); ok {
		err = at.Err
	}
	t.Faults = append(t.Faults, Fault{Source: source, Err: err})
}

// SourceOf returns what stands for a file in messages about the script or the server that is given as a value.
func SourceOf(name string) string { return fmt.Sprintf("%s%.200q", valueSource, name) }

const valueSource = "the definition of "

// PlaceOf returns where a person changes the server that has a [Server.Source].
func PlaceOf(source string) string {
	if strings.HasPrefix(source, valueSource) {
		return source
	}
	return Server{Source: source}.File()
}
