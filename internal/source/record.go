package source

import (
	"encoding/json"
	"errors"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/provenance"
)

// A Record is all that a tool's digest covers. docs/formats.md specifies it. A new
// member must be left out when it is empty, so that every stored digest stays.
type Record struct {
	Version  int             `json:"version"`
	Spec     json.RawMessage `json:"contract"`
	Run      Recipe          `json:"run"`
	Confined bool            `json:"confined"`
}

// A Recipe is how a script or a server runs, as written, with the sums of its code.
type Recipe struct {
	Process     launch.Process    `json:"process"`
	InputPrefix string            `json:"input_env_prefix,omitzero"`
	Stateless   bool              `json:"stateless,omitzero"`
	URL         string            `json:"url,omitzero"`
	Headers     map[string]string `json:"headers,omitempty"`
	Summary     *pin.Summary      `json:"code,omitzero"` // nil if the code could not be read

	Private
}

func encode[T Record | Recipe](v T) []byte {
	data, err := jsonv2.Marshal(v, jsonv2.Deterministic(true))
	if err != nil {
		return rawjson.Quote(err.Error()) // a name that is not UTF-8: it matches no adoption, and Adopt refuses it
	}
	return data
}

// A RecipeSum is equal for two recipes that run the same code in the same way.
type RecipeSum string

// Sum hashes the recipe.
func (r Recipe) Sum() RecipeSum { return RecipeSum(rawjson.Digest("toolgrade recipe v1", encode(r))) }

// A Build is a recipe with the code that it found at one moment. It never changes.
type Build struct {
	Recipe
	Sum  RecipeSum
	Code *pin.Code // nil for a remote server, and with Err
	Err  error     // why the code could not be read
}

// NewBuild completes a recipe with the outcome of looking for its code.
func NewBuild(r Recipe, code *pin.Code, err error) *Build {
	if code != nil {
		r.Summary = &code.Summary
	}
	return &Build{r, r.Sum(), code, err}
}

// Fresh reports whether no stat of the code has changed since it was read.
func (b *Build) Fresh() bool { return b != nil && b.Err == nil && (b.Code == nil || b.Code.Fresh()) }

// A Subject is a tool as it was found at one moment.
type Subject struct {
	Contract contract.ToolContract // Declared
	Source   string                // its manifest, or its server's entry
	Build    *Build
	Vars     *launch.Vars // what its process was given, to be kept out of messages
	Pin      Pin
}

// A Pin is what an approver has signed of a Declared tool's definition. It is zero if its server is not pinned.
type Pin struct {
	Signed *ledger.Event         // nil for a tool that is new since
	Listed contract.ToolContract // the definition, as the server has it
	Broken bool                  // the tool is not what was signed
}

// Record returns the encoded [Record] of the subject, when it runs confined or not.
func (s Subject) Record(confined bool) []byte {
	spec, _ := s.Contract.Spec().MarshalJSON() // contract.New has encoded it before
	return encode(Record{s.Build.recordVersion(), spec, s.Build.Recipe, confined})
}

// recordVersion is 2 for a recipe with a reach. A release that knows only version 1 would
// drop those keys as it read the record, and so take a limited tool for an unlimited one.
func (r Recipe) recordVersion() int {
	if len(r.Process.ReachKeys()) > 0 {
		return 2
	}
	return 1
}

func digestOf(record []byte) string { return rawjson.Digest("toolgrade tool v1", record) }

// Digest is what an approver signs.
func (s Subject) Digest(confined bool) string { return digestOf(s.Record(confined)) }

// Matches reports whether the subject is the tool that an entry of the ledger names.
// With no code to hash, it matches nothing.
func (s Subject) Matches(t ledger.Item) bool {
	return s.Build.Code != nil && s.Digest(t.Confined) == t.Digest
}

// ReadRecord returns an adoption's record. Anyone can append an adoption, so the
// record counts only if it hashes to the digest, which is what gets signed.
func ReadRecord(t ledger.Item) (r Record, ok bool) {
	ok = digestOf(t.Record) == t.Digest && jsonv2.Unmarshal(t.Record, &r) == nil && r.Version == r.Run.recordVersion()
	return r, ok
}

// Contract returns the Declared contract of a server's tool, as it was recorded.
func (r Record) Contract() (contract.ToolContract, error) {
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
	err := jsonv2.Unmarshal(r.Spec, &s)
	c, invalid := contract.New(contract.Spec{
		Name: s.Name, Server: s.Server, Description: s.Description, Claims: s.Claims, Input: s.Input, Output: s.Output,
		Extra: s.Extra, Timeout: time.Duration(s.Timeout) * time.Millisecond, Origin: provenance.MCP,
	})
	return c, errors.Join(err, invalid)
}
