package contract

import (
	"encoding/json"

	"github.com/toolgrade/toolgrade/provenance"
)

// MarshalJSON returns the contract for a screen, with the claims beside the facts, or {}
// for the zero value. Nothing reads it back: decoding leaves a contract as it was.
func (c ToolContract) MarshalJSON() ([]byte, error) {
	if c.def == nil {
		return []byte("{}"), nil
	}
	spec := &c.def.spec
	return json.Marshal(struct {
		Name              string                `json:"name"`
		Alias             string                `json:"alias"`
		Server            string                `json:"server,omitempty"`
		Description       string                `json:"description,omitempty"`
		Input             json.RawMessage       `json:"input_schema"`
		Output            json.RawMessage       `json:"output_schema,omitempty"`
		Extra             json.RawMessage       `json:"extra,omitempty"`
		TimeoutMS         int64                 `json:"timeout_ms"`
		Claims            Claims                `json:"claims"`
		Provenance        provenance.Provenance `json:"provenance"`
		Risk              Risk                  `json:"risk"`
		TrustedReadOnly   bool                  `json:"trusted_read_only"`
		TrustedIdempotent bool                  `json:"trusted_idempotent"`
		Delegates         bool                  `json:"delegates,omitempty"`
	}{
		spec.Name, c.Alias(), spec.Server, spec.Description, spec.Input, spec.Output, spec.Extra, c.Timeout().Milliseconds(),
		spec.Claims, c.Provenance(), c.Risk(), c.TrustedReadOnly(), c.TrustedIdempotent(), c.Delegates(),
	})
}

// MarshalJSON returns the tool's contract, whether it is confined, and its reach. Nothing reads it back.
func (t Tool) MarshalJSON() ([]byte, error) {
	if t.b == nil {
		return []byte("{}"), nil
	}
	reach := map[string]string{"network": t.Reach().Network.String(), "writes": t.Reach().Writes.String()}
	return json.Marshal(struct {
		Contract ToolContract      `json:"contract"`
		Confined bool              `json:"confined"`
		Reach    map[string]string `json:"reach"`
	}{Contract: t.Contract(), Confined: t.Confined(), Reach: reach})
}
