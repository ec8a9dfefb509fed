package contract

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/provenance"
)

// MarshalJSON returns the contract for a screen, with the claims beside the facts, or {}
// for the zero value.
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

// UnmarshalJSON reads what MarshalJSON writes. The contract is Declared, and so graded High at
// least, whatever the data says. It shows the digest that was written, to say which tool was
// meant; [Bind] drops that, so no other code gets the grants of that tool.
func (c *ToolContract) UnmarshalJSON(data []byte) error {
	if rawjson.IsNull(data) {
		return nil
	}
	if string(rawjson.Compact(data)) == "{}" {
		*c = ToolContract{}
		return nil
	}
	var written struct {
		Name        string          `json:"name"`
		Server      string          `json:"server"`
		Description string          `json:"description"`
		Input       json.RawMessage `json:"input_schema"`
		Output      json.RawMessage `json:"output_schema"`
		Extra       json.RawMessage `json:"extra"`
		TimeoutMS   int64           `json:"timeout_ms"`
		Claims      Claims          `json:"claims"`
		Risk        Risk            `json:"risk"`
		Provenance  struct {
			Origin string `json:"origin"`
			Digest string `json:"digest"`
		} `json:"provenance"`
	}
	if err := json.Unmarshal(data, &written); err != nil {
		return err
	}
	spec := Spec{
		Name: written.Name, Server: written.Server, Description: written.Description,
		Input: written.Input, Output: written.Output, Extra: written.Extra, Claims: written.Claims,
		// Only a sub-agent or a client's tool has longer, and no data makes one.
		Timeout: time.Duration(min(written.TimeoutMS, limit.MaxTimeout.Milliseconds())) * time.Millisecond,
	}
	for origin := provenance.Host; origin <= provenance.MCP; origin++ {
		if origin.String() == written.Provenance.Origin {
			spec.Origin = origin
		}
	}
	decoded, err := New(spec)
	if err != nil {
		return fmt.Errorf("reading the contract of %s: %w", printable(spec.Name), err)
	}
	decoded.vouch = &standing{
		provenance: provenance.Declare(spec.Origin, written.Provenance.Digest),
		risk:       max(decoded.Risk(), written.Risk),
	}
	*c = decoded
	return nil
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
