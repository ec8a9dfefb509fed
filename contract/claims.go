package contract

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/provenance"
)

// Risk is a grade on the scale Low < Medium < High < Destructive.
// The zero value means that none was stated.
type Risk uint8

// The scale of risk.
const (
	Low Risk = iota + 1
	Medium
	High
	Destructive
)

// Grade returns the risk that counts for a tool that states one. A Declared tool is High
// at least, so its own claim can only raise its grade; so is a tool that states none.
func Grade(level provenance.Level, stated Risk) Risk {
	if level != provenance.Trusted || stated == 0 {
		stated = max(stated, High)
	}
	return min(stated, Destructive)
}

var riskNames = []string{Low: "low", Medium: "medium", High: "high", Destructive: "destructive"}

// ParseRisk reads the name of a risk, in any letter case.
func ParseRisk(name string) (Risk, error) {
	if i := slices.Index(riskNames, strings.ToLower(strings.TrimSpace(name))); i > 0 {
		return Risk(i), nil
	}
	return 0, fmt.Errorf("%q is not a risk: write low, medium, high or destructive", name)
}

// String returns the name in lower case, or "" for the zero value.
func (r Risk) String() string {
	if r > Destructive {
		return fmt.Sprintf("Risk(%d)", uint8(r))
	}
	return riskNames[r]
}

// MarshalText returns the name.
func (r Risk) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (r *Risk) UnmarshalText(name []byte) (err error) {
	*r = 0
	if len(name) > 0 {
		*r, err = ParseRisk(string(name))
	}
	return err
}

// A Hint is a yes-or-no claim that can also be absent.
type Hint uint8

// The values of a Hint.
const (
	Absent Hint = iota
	No
	Yes
)

// HintOf returns Yes or No.
func HintOf(yes bool) Hint {
	if yes {
		return Yes
	}
	return No
}

// String returns "true", "false" or "absent".
func (h Hint) String() string {
	switch h {
	case Yes:
		return "true"
	case No:
		return "false"
	default:
		return "absent"
	}
}

// MarshalJSON returns true, false or null.
func (h Hint) MarshalJSON() ([]byte, error) {
	if h != Yes && h != No {
		return []byte("null"), nil
	}
	return []byte(h.String()), nil
}

// UnmarshalJSON reads true, false or null.
func (h *Hint) UnmarshalJSON(data []byte) error {
	i := slices.Index([]string{Absent: "null", No: "false", Yes: "true"}, string(data))
	if i < 0 {
		return fmt.Errorf("a hint is true, false or null, not %.40q", data)
	}
	*h = Hint(i)
	return nil
}

// Claims is a tool's word about itself. It is for display and for policy. To act,
// ask the contract: [ToolContract.TrustedReadOnly], [ToolContract.TrustedIdempotent].
type Claims struct {
	ReadOnly    Hint `json:"read_only,omitzero"`   // it changes nothing
	Idempotent  Hint `json:"idempotent,omitzero"`  // a second, equal call changes nothing more
	Destructive Hint `json:"destructive,omitzero"` // it can destroy data; Yes raises the grade to Destructive
	OpenWorld   Hint `json:"open_world,omitzero"`  // it reaches beyond a closed set of things
	Risk        Risk `json:"risk,omitzero"`        // its own grade
	// SpeculationSafe says that it may start before the model has finished its turn.
	SpeculationSafe bool `json:"speculation_safe,omitzero"`
	// RequiresApproval makes every call ask. It is honoured even while Declared, since it only restricts.
	RequiresApproval bool `json:"requires_approval,omitzero"`
}

// grade returns floor, or more where a claim raises it.
func (c Claims) grade(floor Risk) Risk {
	if c.Destructive == Yes {
		return Destructive
	}
	return max(c.Risk, floor)
}

func (c Claims) valid() bool {
	return max(c.ReadOnly, c.Idempotent, c.Destructive, c.OpenWorld) <= Yes && c.Risk <= Destructive
}
