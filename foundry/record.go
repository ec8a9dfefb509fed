package foundry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/launch"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/provenance"
)

// A record is all that a tool's digest covers. docs/formats.md specifies it.
type record struct {
	Version  int             `json:"version"`
	Contract json.RawMessage `json:"contract"`
	Run      recipe          `json:"run"`
	Confined bool            `json:"confined"`
}

// A recipe is how a script or a server runs, as written, with the sums of its code.
type recipe struct {
	Process     launch.Spec       `json:"process"`
	InputPrefix string            `json:"input_env_prefix,omitzero"`
	Stateless   bool              `json:"stateless,omitzero"`
	URL         string            `json:"url,omitzero"`
	Headers     map[string]string `json:"headers,omitempty"`
	Code        *pin.Summary      `json:"code,omitzero"` // nil if it could not be read
}

func encode[T record | recipe | savedReport](v T) []byte {
	data, err := jsonv2.Marshal(v, jsonv2.Deterministic(true))
	if err != nil {
		return rawjson.Quote(err.Error()) // a name that is not UTF-8: it matches no adoption, and Adopt refuses it
	}
	return data
}

// A build is a recipe with the code that it found.
type build struct {
	recipe
	sum  string
	code *pin.Code // nil for a remote server, and with err
	err  error
}

func newBuild(r recipe, code *pin.Code, err error) *build {
	if code != nil {
		r.Code = &code.Summary
	}
	return &build{r, r.digest(), code, err}
}

func (r recipe) digest() string { return rawjson.Digest("toolgrade recipe v1", encode(r)) }

func (b *build) fresh() bool { return b != nil && b.err == nil && (b.code == nil || b.code.Fresh()) }

// A subject is a tool as it was found at one moment.
type subject struct {
	contract contract.ToolContract // Declared
	source   string
	build    *build
}

func (s subject) record(confined bool) []byte {
	spec, _ := s.contract.Spec().MarshalJSON() // contract.New has encoded it before
	return encode(record{1, spec, s.build.recipe, confined})
}

func digestOf(record []byte) string { return rawjson.Digest("toolgrade tool v1", record) }

func (s subject) digest(confined bool) string { return digestOf(s.record(confined)) }

// readRecord returns an adoption's record. Anyone can append an adoption, so the
// record counts only if it hashes to the digest, which is what gets signed.
func readRecord(t ledger.Tool) (r record, ok bool) {
	return r, digestOf(t.Record) == t.Digest && jsonv2.Unmarshal(t.Record, &r) == nil && r.Version == 1
}

func (r record) contract() (contract.ToolContract, error) {
	var s struct {
		Name        string          `json:"name"`
		Server      string          `json:"server"`
		Description string          `json:"description"`
		Claims      contract.Claims `json:"claims"`
		Input       json.RawMessage `json:"input_schema"`
		Output      json.RawMessage `json:"output_schema"`
		Extra       json.RawMessage `json:"extra"`
		Timeout     int64           `json:"timeout_ms"`
	}
	err := jsonv2.Unmarshal(r.Contract, &s)
	c, invalid := contract.New(contract.Spec{
		Name: s.Name, Server: s.Server, Description: s.Description, Claims: s.Claims, Input: s.Input, Output: s.Output,
		Extra: s.Extra, Timeout: time.Duration(s.Timeout) * time.Millisecond, Origin: provenance.MCP,
	})
	return c, errors.Join(err, invalid)
}

// changes says, field by field and file by file, how s differs from what was adopted.
func (f *Foundry) changes(was record, s subject) []string {
	if s.build.err != nil {
		return []string{s.build.err.Error()}
	}
	spec, _ := s.contract.Spec().MarshalJSON()
	changes := differences("", was.Contract, spec)
	old, now := was.Run, s.build.recipe
	if old.Code != nil && now.Code != nil {
		if old.Code.Tree != now.Code.Tree {
			changes = append(changes, f.store.Changes(old.Code.Tree, s.build.code.Tree)...)
		}
		for word, sum := range now.Code.Outside {
			if before, ok := old.Code.Outside[word]; ok && before != sum {
				changes = append(changes, word+", which is installed outside the workspace, changed")
			}
		}
	}
	old.Code, now.Code = nil, nil
	if changes = append(changes, differences("", encode(old), encode(now))...); len(changes) == 0 {
		return []string{"the files that its command names changed"}
	}
	return changes
}

func differences(path string, was, now []byte) (changes []string) {
	if bytes.Equal(rawjson.Canonical(was), rawjson.Canonical(now)) {
		return nil
	}
	a, errA := rawjson.Split(was)
	b, errB := rawjson.Split(now)
	if errA != nil && was != nil || errB != nil && now != nil {
		same := 0
		for same < min(len(was), len(now)) && was[same] == now[same] {
			same++
		}
		show := func(v []byte) string {
			if len(v) > 200 && same > 40 {
				return "…" + text.Clip(string(bytes.ToValidUTF8(v[same-40:], nil)), 200)
			}
			return cmp.Or(text.Clip(string(v), 200), "absent")
		}
		return []string{fmt.Sprintf("%s changed from %s to %s", path, show(was), show(now))}
	}
	var keys []string
	for _, m := range slices.Concat(a, b) {
		keys = append(keys, m.Key)
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		at := path + "." + key
		if path == "" || path == "process" || path == "extra" {
			at = key
		}
		if changes = append(changes, differences(at, a.Get(key), b.Get(key))...); len(changes) > 50 {
			break
		}
	}
	if len(changes) == 0 {
		return []string{path + " changed"}
	}
	return changes
}
