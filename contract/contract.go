package contract

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/schema"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/provenance"
)

// A Spec is the plain data of a contract. Nothing in it grants trust.
type Spec struct {
	Name        string
	Description string
	Input       json.RawMessage // a JSON Schema with an object at its root; nil for any object
	Output      json.RawMessage // a JSON Schema; nil for none
	Claims      Claims
	Timeout     time.Duration // of one call: 30 s if zero, 10 min at most

	// Delegates marks a sub-agent: a built-in that acts only through other tools, which it calls through
	// dispatch.From with its handler's context. It holds no barrier itself, so other calls can come between its own,
	// and its Timeout is 1 h if zero, 24 h at most. It is not thereby read-only. Only [Builtin] and [Func] accept it.
	Delegates bool `json:"-"`

	// Extra holds the other members of an MCP definition, such as title, _meta and
	// unknown annotations, as one JSON object.
	Extra json.RawMessage

	Origin provenance.Origin
	Server string // the MCP server, if any; Name then starts with Server + "__"
}

func (s Spec) clone() Spec {
	s.Input, s.Output, s.Extra = bytes.Clone(s.Input), bytes.Clone(s.Output), bytes.Clone(s.Extra)
	return s
}

// A ToolContract is an immutable description of a tool, with who vouches for it.
// The zero value is Declared, graded High, and accepts no arguments.
type ToolContract struct {
	def   *definition
	vouch *standing
	reach Reach

	patient bool
}

// A definition is what every binding of one contract shares.
type definition struct {
	spec          Spec
	alias         string
	input, output *schema.Schema
	declared      standing
}

// A standing is who vouches for a definition, and the grade that follows.
type standing struct {
	provenance provenance.Provenance
	risk       Risk
}

var blank = definition{declared: standing{risk: Grade(provenance.Declared, 0)}}

func (c ToolContract) definition() *definition {
	if c.def == nil {
		return &blank
	}
	return c.def
}

func (c ToolContract) standing() *standing {
	if c.vouch == nil {
		return &c.definition().declared
	}
	return c.vouch
}

// New checks a Spec, compiles its schemas, and returns a Declared contract.
func New(spec Spec) (ToolContract, error) {
	if spec.Delegates {
		return ToolContract{}, errors.New("only a built-in can delegate; use Builtin or Func")
	}
	def, err := define(spec)
	return ToolContract{def: def}, err
}

// Spec returns a copy of the contract's data. [New] never makes it Trusted again.
func (c ToolContract) Spec() Spec { return c.definition().spec.clone() }

// Name is the name that policy and the ledger know.
func (c ToolContract) Name() string { return c.definition().spec.Name }

// Alias is the name to offer a model. It fits [A-Za-z0-9_-]{1,64}, and is the Name
// where that fits. Otherwise it ends in a hash of the Name, so it is stable.
func (c ToolContract) Alias() string { return c.definition().alias }

// Server names the MCP server that offers the tool, or is "".
func (c ToolContract) Server() string { return c.definition().spec.Server }

// LocalName is the Name without its server's prefix.
func (c ToolContract) LocalName() string {
	local, _ := toolname.Local(c.Server(), c.Name()) // New has checked it
	return local
}

// Description is the tool's own text, unescaped.
func (c ToolContract) Description() string { return c.definition().spec.Description }

// Claims returns what the tool says of itself.
func (c ToolContract) Claims() Claims { return c.definition().spec.Claims }

// Timeout bounds one call.
func (c ToolContract) Timeout() time.Duration {
	stated := c.definition().spec.Timeout
	if c.Delegates() {
		return cmp.Or(stated, limit.SubAgentTimeout)
	}
	if stated == 0 && c.patient {
		return limit.ClientTimeout
	}
	return min(cmp.Or(stated, limit.DefaultTimeout), limit.MaxTimeout)
}

// Delegates reports whether the tool is a sub-agent, as [Spec.Delegates] describes. No
// Declared contract is.
func (c ToolContract) Delegates() bool { return c.trusted() && c.definition().spec.Delegates }

// Provenance reports who vouches for the claims.
func (c ToolContract) Provenance() provenance.Provenance { return c.standing().provenance }

// Risk is the grade that ceilings apply to. It is at least High for a Declared contract.
func (c ToolContract) Risk() Risk { return c.standing().risk }

// Reach is what the tool can touch. It is the zero value, which rules nothing out, unless
// the tool is both Trusted and confined.
func (c ToolContract) Reach() Reach { return c.reach }

func (c ToolContract) trusted() bool { return c.standing().provenance.Level() == provenance.Trusted }

// TrustedReadOnly reports whether the tool may run beside others, start early, pass
// a read-only fence and be advertised as read-only. No Declared contract may.
func (c ToolContract) TrustedReadOnly() bool { return c.trusted() && c.Claims().ReadOnly == Yes }

// TrustedIdempotent reports whether a call of unknown outcome may be run again.
// No call of a Declared contract may.
func (c ToolContract) TrustedIdempotent() bool { return c.trusted() && c.Claims().Idempotent == Yes }

// ValidateInput checks arguments against the input schema. It also refuses a
// repeated key, which a gate and a tool could read differently.
func (c ToolContract) ValidateInput(args json.RawMessage) error {
	switch {
	case c.def == nil:
		return errors.New("the contract is empty")
	case len(args) > limit.Message:
		return limit.TooLarge("the argument object", limit.Message)
	}
	return c.def.input.Validate(args)
}

// ValidateOutput checks a successful result against the output schema, if there is one.
func (c ToolContract) ValidateOutput(r Result) error {
	switch output := c.definition().output; {
	case output == nil:
		return nil
	case r.Structured == nil:
		return errors.New("it has an output schema, but gave no structured result")
	default:
		return output.Validate(r.Structured)
	}
}

// Equal reports whether two contracts have the same data, provenance, grade and reach.
// The order of keys in a schema does not count.
func (c ToolContract) Equal(d ToolContract) bool {
	return c.definition().declared.provenance.Equal(d.definition().declared.provenance) &&
		c.Provenance().Equal(d.Provenance()) && c.Risk() == d.Risk() && c.reach == d.reach
}

// String puts the claim beside the fact, as in
// "todo_scan: claims read-only, declared, risk high".
func (c ToolContract) String() string {
	standing := c.Provenance().String()
	if c.TrustedReadOnly() {
		standing = "trusted read-only"
	} else if c.Claims().ReadOnly == Yes {
		standing = "claims read-only, " + standing
	}
	return fmt.Sprintf("%s: %s, risk %s", printable(c.Name()), standing, c.Risk())
}
