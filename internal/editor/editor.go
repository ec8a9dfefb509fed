// Package editor keeps the JSON Schemas of a workspace's files where an editor finds them.
//
// They are copies in the workspace, which the line "#:schema PATH" at the top of a file names by a
// relative path. So they work offline and in a clone. Nothing that toolgrade decides rests on them.
package editor

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// A Kind is a kind of TOML file.
type Kind string

// The kinds.
const (
	Manifest Kind = "manifest"
	Config   Kind = "config"
	Policy   Kind = "policy"
)

// Kinds are all of them.
var Kinds = []Kind{Config, Manifest, Policy}

// Schema returns the kind's JSON Schema, or nil if it is none of [Kinds].
func (k Kind) Schema() []byte {
	switch k {
	case Manifest:
		return manifest.JSONSchema()
	case Config:
		return workspace.JSONSchema()
	case Policy:
		return policy.JSONSchema()
	}
	return nil
}

// File returns where the copy of its schema is, from the workspace's root.
func (k Kind) File() string { return workspace.SchemasDir + "/" + string(k) + ".json" }

// KindOf returns the kind that takes most of the keys at the top of a file. Where they do not
// tell, as in a file that is not TOML, its name does. Failing that it is a manifest.
func KindOf(path string, data []byte) Kind {
	best := Manifest
	switch filepath.Base(path) {
	case filepath.Base(workspace.PolicyFile):
		best = Policy
	case filepath.Base(workspace.File), filepath.Base(workspace.LocalFile):
		best = Config
	}
	table, err := tomlfile.Parse(path, data)
	if err != nil {
		return best
	}
	most := best.takes(table)
	for _, kind := range Kinds {
		if taken := kind.takes(table); taken > most {
			best, most = kind, taken
		}
	}
	return best
}

// takes counts the keys of the table that a file of this kind may have.
func (k Kind) takes(table tomlfile.Table) (taken int) {
	var schema struct{ Properties map[string]json.RawMessage }
	_ = json.Unmarshal(k.Schema(), &schema) // it is our own
	for key := range schema.Properties {
		if table.Has(key) {
			taken++
		}
	}
	return taken
}

// Due returns the kinds whose copies are missing, or are not this program's. texts are those of
// the config and the policy. A workspace that has no copies, and points to none, needs none.
//
// A link is left alone: one in a clone could lead a write to any file of the user's.
func Due(p workspace.Places, texts ...string) (due []Kind) {
	points := func(text string) bool { return strings.Contains(text, workspace.SchemaLine) }
	folder, err := os.Lstat(p.Path(workspace.SchemasDir))
	switch {
	case errors.Is(err, fs.ErrNotExist) && slices.ContainsFunc(texts, points):
		return Kinds
	case err != nil || !folder.IsDir():
		return nil
	}
	for _, kind := range Kinds {
		path := p.Path(kind.File())
		if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
			continue
		}
		// One that can't be read is due. git may have checked it out with CRLF.
		data, _ := limit.ReadFile(path, limit.File)
		if !bytes.Equal(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), kind.Schema()) {
			due = append(due, kind)
		}
	}
	return due
}

// Write writes the copies that [Due] has returned, and returns their names.
func Write(p workspace.Places, due []Kind) (wrote []string, err error) {
	for _, kind := range due {
		if err := os.MkdirAll(p.Path(workspace.SchemasDir), 0o755); err != nil {
			return wrote, err
		}
		if err := disk.Replace(p.Path(kind.File()), kind.Schema(), 0o644); err != nil {
			return wrote, err
		}
		wrote = append(wrote, kind.File())
	}
	return wrote, nil
}

// Stale returns a warning, for the command's user, if a copy is due.
func Stale(p workspace.Places) []contract.Problem {
	config, _ := limit.ReadFile(p.Path(workspace.File), limit.File) // what can't be read points nowhere
	rules, _ := limit.ReadFile(p.Path(workspace.PolicyFile), limit.File)
	if len(Due(p, string(config), string(rules))) == 0 {
		return nil
	}
	return []contract.Problem{{
		Severity: contract.SeverityWarning,
		Source:   workspace.SchemasDir,
		Message:  "the schemas for editors are missing or of another version, so an editor may flag the wrong keys",
		Hint:     "run `toolgrade schema --write`",
	}}
}
