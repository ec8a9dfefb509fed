package judge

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

// recordVersion is that of every new record. It is inside the digest, so a release that does
// not know it finds no match, and withholds the tool rather than ignore a limit.
const recordVersion = 3

// A Record is all that a tool's digest covers, as the package comment specifies. A new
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

	Findings
}

// Findings are what a recipe has from its adoption, and not from any key.
type Findings struct {
	Private

	// FoundReads are the paths outside the workspace that its command and env named, and where the
	// links in its reads led. Each begins with ./ or ../ from the workspace, with ~/, or with /.
	FoundReads []string `json:"found_reads,omitempty"`
	// Tolerated has what its witnesses attempted and worked without, each as the key tolerate would have it.
	// That is refused like all else, and is not held against a call.
	Tolerated []string `json:"tolerated,omitempty"`
	// Writers is nil for a script, and for a server none of whose writers was tried.
	Writers *Writers `json:"writers,omitzero"`
	// ReadsAll is for a recipe with no reads in a former version of the record, where that meant
	// everything. It is in no record, and no new one is made of such a recipe.
	ReadsAll bool `json:"-"`
}

// Private says what of a server's reader is moved into its scratch folder, since the server
// can't run without writing there. An adoption finds the need; no key asks for it. It is
// shown and signed, and never applies to a process whose writes are meant to last.
type Private struct {
	Home bool     `json:"private_home,omitzero"`  // it has an empty home folder
	Logs []string `json:"private_logs,omitempty"` // the keys of env that name its log, or a folder for it

	// SecretsWatched is set in each adoption of a recipe with egress: its witness saw where each secret
	// was sent, so one that no entry names goes nowhere. A record without it lets such a secret go to each listed host.
	SecretsWatched bool `json:"secrets_watched,omitzero"`
}

func encode[T Record | Recipe](v T) []byte {
	data, err := jsonv2.Marshal(v, jsonv2.Deterministic(true))
	if err != nil {
		// A name is not UTF-8. This matches no adoption, and a new one refuses to record it. It still follows the code.
		return rawjson.Quote(string(rawjson.ToDigest(v)))
	}
	return data
}

// A RecipeSum is equal for two recipes that run the same code in the same way.
type RecipeSum string

// Sum hashes the recipe.
func (r Recipe) Sum() RecipeSum {
	kind := "toolgrade recipe v1"
	if r.ReadsAll {
		kind += ", reading all"
	}
	return RecipeSum(rawjson.Digest(kind, encode(r)))
}

func digestOf(record []byte) string { return rawjson.Digest("toolgrade tool v1", record) }

// ReadRecord returns an adoption's record. Anyone can append an adoption, so the
// record counts only if it hashes to the digest, which is what gets signed.
func ReadRecord(adopted ledger.Item) (r Record, ok bool) {
	if digestOf(adopted.Record) != adopted.Digest {
		return Record{}, false
	}
	if err := jsonv2.Unmarshal(adopted.Record, &r); err != nil {
		return Record{}, false
	}
	r.Run.ReadsAll = r.Version != recordVersion && r.Run.Process.Reads == nil
	return r, r.Version == recordVersion || r.Version == r.Run.formerVersion()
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
		Name: s.Name, Server: s.Server, Description: s.Description, Claims: s.Claims,
		Input: s.Input, Output: s.Output, Extra: s.Extra,
		Timeout: time.Duration(s.Timeout) * time.Millisecond, Origin: provenance.MCP,
	})
	return c, errors.Join(err, invalid)
}
