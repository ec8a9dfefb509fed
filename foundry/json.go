package foundry

import (
	"encoding/json"

	"github.com/toolgrade/toolgrade/internal/hint"
)

// MarshalJSON gives Withheld, which as an error has no JSON of its own, as its message and hint.
func (s Standing) MarshalJSON() ([]byte, error) {
	type failure struct {
		Message string `json:"message"`
		Hint    string `json:"hint,omitempty"`
	}
	type fields Standing // without this method
	out := struct {
		fields
		Withheld *failure
	}{fields: fields(s)}
	if s.Withheld != nil {
		out.Withheld = &failure{s.Withheld.Error(), hint.Terminal.Next(s.Withheld)}
	}
	return json.Marshal(out)
}
