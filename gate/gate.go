package gate

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/provenance"
)

// An Effect is a gate's answer. A lower one is stricter, and the zero value denies.
type Effect uint8

// The effects.
const (
	Deny Effect = iota
	Ask
	Allow
)

// String returns "deny", "ask" or "allow".
func (e Effect) String() string {
	switch e {
	case Allow:
		return "allow"
	case Ask:
		return "ask"
	default:
		return "deny"
	}
}

// MarshalText returns the word of String.
func (e Effect) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText reads that word.
func (e *Effect) UnmarshalText(word []byte) error {
	for known := Deny; known <= Allow; known++ {
		if known.String() == string(word) {
			*e = known
			return nil
		}
	}
	return fmt.Errorf("%.40q is not an effect: write deny, ask or allow", word)
}

// A Mode is the agent's way of working. Any that is not known is held as strictly as [Plan].
type Mode string

const (
	// Default is ordinary work. It is the zero value, and its name is "default".
	Default Mode = ""
	// Plan is for looking without touching: a tool that is not trusted read-only
	// asks, unless a rule allows it in this mode by name.
	Plan Mode = "plan"
)

// ParseMode reads "default" or "plan", in any letter case.
func ParseMode(name string) (Mode, error) {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "default":
		return Default, nil
	case "plan":
		return Plan, nil
	}
	return Default, fmt.Errorf("%q is not a mode: write default or plan", name)
}

// IsPlan reports whether m is anything but [Default], or that mode's name.
func (m Mode) IsPlan() bool { return m != Default && m != "default" }

// String returns "default" or "plan".
func (m Mode) String() string {
	if m.IsPlan() {
		return "plan"
	}
	return "default"
}

// MarshalText returns the word of String.
func (m Mode) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText is [ParseMode].
func (m *Mode) UnmarshalText(name []byte) (err error) {
	*m = Default
	if len(name) > 0 {
		*m, err = ParseMode(string(name))
	}
	return err
}

// A Tool is what a gate knows of a tool: its claims beside its facts.
type Tool struct {
	Name              string
	Server            string
	Provenance        provenance.Level
	Risk              contract.Risk
	TrustedReadOnly   bool
	TrustedIdempotent bool
	Confined          bool
	Builtin           bool // it is compiled into the host, so its claims are the host's own word
	Delegates         bool // it is a built-in that acts only through other tools
	Reach             contract.Reach
	Claims            contract.Claims

	// Starts has each folder at which the tool may start a relative path, itself absolute or from the
	// workspace. With none, a server's tool may start it anywhere, and any other starts it at the workspace.
	Starts []string
}

// Describe returns the description of a real tool.
func Describe(t contract.Tool) Tool {
	c := t.Contract()
	return Tool{
		Name: c.Name(), Server: c.Server(), Provenance: c.Provenance().Level(), Risk: c.Risk(),
		TrustedReadOnly: c.TrustedReadOnly(), TrustedIdempotent: c.TrustedIdempotent(),
		Builtin:   c.Provenance().Level() == provenance.Trusted && c.Provenance().Origin() == provenance.Host,
		Delegates: c.Delegates(), Confined: t.Confined(), Reach: t.Reach(), Claims: c.Claims(), Starts: t.Starts(),
	}
}

// A Request is one call to decide on.
type Request struct {
	Tool Tool
	Mode Mode

	// AnyArgs asks, for a listing, for the most permissive answer that any arguments
	// could get. Args is then nil. So that a listing lasts, a nil Session then stands for
	// any session, and a zero Now for any time.
	AnyArgs bool
	Args    json.RawMessage

	// Principals names who calls, from the outermost agent to its sub-agent. The
	// limits of all of them apply.
	Principals []string

	Session *History  `json:"-"` // the calls before this one; nil if they are unknown
	Now     time.Time // zero for the present
}

// ArgsHash identifies the arguments, whatever their spacing and the order of their keys, as the
// audit log's args_hash does. It is "" if there are none, or if two parsers could read them differently.
// Arguments that are easy to guess can be found from it.
func (r Request) ArgsHash() string {
	if rawjson.Check(r.Args) != nil {
		return ""
	}
	return rawjson.ArgsHash(r.Args)
}

// A Decision is an effect with its reason. The zero value denies.
type Decision struct {
	Effect Effect
	Reason string
	Source string // "file:line" of the rule or key that decided, if it is in a file

	// EveryTime is for a question that is put at each call, as by a rule with always = true:
	// no grant or earlier approval answers it.
	EveryTime bool
}

// String returns the reason with its source.
func (d Decision) String() string {
	if d.Source == "" {
		return d.Reason
	}
	return d.Reason + " (" + d.Source + ")"
}

// A Gate decides. It must be safe for concurrent use, and must not change the request.
//
// It may be asked several times about one call, and with a session that is only supposed. If it
// looks at the session's calls, it may be run while that session is locked, so it should be quick.
type Gate interface {
	Decide(Request) Decision
}

// Func is a function as a [Gate].
type Func func(Request) Decision

// Decide calls f.
func (f Func) Decide(r Request) Decision { return f(r) }

// A Limiter is a gate that can state the limits of a chain of principals ahead of a
// call. A dispatcher uses them to start only confined servers for a fenced principal.
type Limiter interface {
	Limits(principals []string) Limits
}
