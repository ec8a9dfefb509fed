package manifest

import (
	"bytes"
	"fmt"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/contract"
)

// Schemas and inputs are written as strings of JSON, which keeps nulls and long numbers exact.
type file struct {
	Name        string `toml:"name"`
	Description string `toml:"description,omitempty"`
	Process
	ReadOnly         *bool      `toml:"read_only"`
	Idempotent       *bool      `toml:"idempotent"`
	Destructive      *bool      `toml:"destructive"`
	OpenWorld        *bool      `toml:"open_world"`
	Risk             string     `toml:"risk,omitempty"`
	SpeculationSafe  bool       `toml:"speculation_safe,omitempty"`
	RequiresApproval bool       `toml:"requires_approval,omitempty"`
	Timeout          int64      `toml:"timeout_ms,omitzero"`
	Input            string     `toml:"input_schema,omitempty"`
	Output           string     `toml:"output_schema,omitempty"`
	Extra            string     `toml:"extra,omitempty"`
	Foundry          string     `toml:"foundry,omitempty"`
	Witness          []fileCase `toml:"witness,omitempty"`
}

type fileCase struct {
	Input  string `toml:"input,omitempty"`
	Expect string `toml:"expect,omitempty"`
}

// Encode returns a file that [Decode] reads back as m, but for the contract's
// provenance and server, which a manifest can't state.
func Encode(m Manifest) ([]byte, error) {
	s := m.Contract.Spec()
	claim := func(h contract.Hint) *bool {
		if h == contract.Absent {
			return nil
		}
		return new(h == contract.Yes)
	}
	f := file{
		Name: s.Name, Description: s.Description, Timeout: s.Timeout.Milliseconds(),
		ReadOnly: claim(s.Claims.ReadOnly), Idempotent: claim(s.Claims.Idempotent),
		Destructive: claim(s.Claims.Destructive), OpenWorld: claim(s.Claims.OpenWorld),
		Risk: s.Claims.Risk.String(), SpeculationSafe: s.Claims.SpeculationSafe, RequiresApproval: s.Claims.RequiresApproval,
		Process: m.Process,
		Input:   string(s.Input), Output: string(s.Output), Extra: string(s.Extra), Foundry: string(m.Foundry),
	}
	for _, c := range m.Witness {
		f.Witness = append(f.Witness, fileCase{string(c.Input), c.Expect})
	}
	var out bytes.Buffer
	e := toml.NewEncoder(&out)
	e.Indent = ""
	err := e.Encode(f)
	if err == nil {
		_, err = Decode("the encoded manifest", out.Bytes())
	}
	if err != nil {
		return nil, fmt.Errorf("encoding %q: %w", s.Name, err)
	}
	return out.Bytes(), nil
}
