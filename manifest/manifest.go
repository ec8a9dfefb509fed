// Package manifest is the TOML form of a contract, with how to run and witness it.
//
// Call [Decode] to read a file's bytes, and [Encode] to write them. docs/reference.md describes the keys.
//
//	m, err := manifest.Decode("scan.toml", []byte(`
//	name = "scan"
//	command = ["./scan.sh"]
//	read_only = true`))
//	fmt.Println(m.Contract) // scan: claims read-only, declared, risk high
//
// # What is not enforced
//
// The contract is always Declared, whatever the file says and whatever was encoded. This package does no I/O, so it
// checks neither that a claim is true nor that the command exists: that is the work of package foundry.
package manifest

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
	"github.com/toolgrade/toolgrade/provenance"
)

// A Manifest is one tool's file.
type Manifest struct {
	Contract contract.ToolContract
	Process  Process
	Witness  []Case

	// Foundry is the [foundry] table that some other programs write, as JSON.
	// It is kept for [Encode], and grants nothing.
	Foundry json.RawMessage
}

// A Process says how to start a tool. It has a field for each such key of a manifest, with the value as it is
// written, ${…} unexpanded:
//
//	Command  []string           the program and its arguments; no shell reads them
//	Cwd      string             the folder that it runs in; "" for the workspace
//	Env      map[string]string  added to a short list of the host's variables
//	Files    []string           code to pin that is not found from Command
//	Reads    []string           all that a confined call may read; nil for the default
//	Writes   []string           all that it may change; unless nil, it confines a tool that is not read-only
//	Hide     []string           what a confined call can never read
//	Holds    []string           the keys of Env whose secrets a reader is given, in place of placeholders
//	Network  bool               a confined call may use TCP and UDP
//	Egress   []Egress           the hosts that it may reach, in place of Network
//	Tolerate []string           attempts that do not fail the witness; they are still refused
//	Limits   Limits             what a confined call may use up
type Process = launch.Process

// Limits has the fields MemoryMB, Processes and ScratchMB, which are ints. Zero is no limit.
type Limits = launch.Limits

// An Egress is one [[egress]] table. It has the fields Host, a string; Paths, ReadRequests,
// GraphQL, Secrets and SecretsIn, which are lists of strings; and PrivateNetwork, a bool.
// docs/reference.md describes them.
type Egress = allow.Entry

// A Case is one call for the witness to make.
type Case struct {
	Input  json.RawMessage `json:"input,omitempty"` // the arguments; nil for none
	Expect string          `json:"expect,omitzero"` // text that the output must contain, if any
}

// Decode reads a manifest. Each error starts with filename and a line.
func Decode(filename string, data []byte) (Manifest, error) {
	t, err := tomlfile.Parse(filename, data)
	if err != nil {
		return Manifest{}, err
	}
	t.Check(keys)
	m := Manifest{Process: launch.Read(t), Foundry: t.JSON("foundry")}
	for _, w := range t.Tables("witness") {
		m.Witness = append(m.Witness, Case{Input: w.JSON("input"), Expect: w.String("expect")})
	}
	spec := readSpec(t)
	if t.Err() == nil {
		m.Contract, err = contract.New(spec)
		if field, ok := errors.AsType[*hint.FieldError](err); ok {
			t.Fail(field.Key, hint.Wrap(err, "correct %s", field.Key))
		}
		t.Fail("name", err)
	}
	if err := t.Err(); err != nil {
		return Manifest{}, err
	}
	return m, nil
}

func readSpec(t tomlfile.Table) contract.Spec {
	claim := func(key string) contract.Hint {
		if !t.Has(key) {
			return contract.Absent
		}
		return contract.HintOf(t.Bool(key))
	}
	risk, _ := contract.ParseRisk(t.Choice("risk")) // Check has recorded any fault
	return contract.Spec{
		Name: t.String("name"), Description: t.String("description"), Origin: provenance.Manifest,
		Input: t.JSON("input_schema"), Output: t.JSON("output_schema"), Extra: t.JSON("extra"),
		Timeout: time.Duration(t.Int("timeout_ms")) * time.Millisecond,
		Claims: contract.Claims{
			ReadOnly: claim("read_only"), Idempotent: claim("idempotent"),
			Destructive: claim("destructive"), OpenWorld: claim("open_world"), Risk: risk,
			SpeculationSafe: t.Bool("speculation_safe"), RequiresApproval: t.Bool("requires_approval"),
		},
	}
}
