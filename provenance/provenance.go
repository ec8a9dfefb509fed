// Package provenance records who vouches for a tool's claims.
//
// Get a [Provenance] from a contract's method of that name, and start with its [Provenance.Level]:
//
//	p := clock.Contract().Provenance()
//	fmt.Println(p.Level(), p.Origin()) // trusted host, for a built-in
//
// # What is not enforced
//
// It is a record to show and to write policy over, and enforces nothing: a copy still says Trusted after its tool
// has been revoked. No function accepts one as authority, and no exported function returns a Trusted one from
// data: only a built-in and the foundry do.
package provenance

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/toolgrade/toolgrade/internal/trust"
)

// A Level says whether a tool's claims are facts.
type Level uint8

const (
	// Declared means that only the tool itself vouches. It is the zero value.
	Declared Level = iota
	// Trusted means that the tool is compiled into the host, or has a passed
	// witness, a human's enablement and a matching digest.
	Trusted
)

// String returns "declared" or "trusted".
func (l Level) String() string {
	if l == Trusted {
		return "trusted"
	}
	return "declared"
}

// MarshalText returns the word of String.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads that word. A decoded level is only data: no [Provenance] can be given one.
func (l *Level) UnmarshalText(word []byte) error {
	for known := Declared; known <= Trusted; known++ {
		if known.String() == string(word) {
			*l = known
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a provenance: write declared or trusted", word)
}

// An Origin is where a contract was read from. It grants nothing.
type Origin uint8

const (
	// Host is the Go code of the program that imports this module.
	Host Origin = iota
	// Manifest is a TOML file.
	Manifest
	// MCP is a server's tools/list.
	MCP
)

// String returns "host", "manifest" or "mcp".
func (o Origin) String() string {
	switch o {
	case Manifest:
		return "manifest"
	case MCP:
		return "mcp"
	default:
		return "host"
	}
}

// Evidence is the enablement behind an adopted tool. It is zero for a built-in
// and for a Declared tool.
type Evidence struct {
	Witness  string    // digest of the witness's report
	Approver string    // fingerprint of the key that signed
	Enabled  time.Time // when it signed
	Expires  time.Time // zero for never
}

// A Provenance is immutable. The zero value is Declared.
type Provenance struct {
	level    Level
	origin   Origin
	digest   string
	evidence Evidence
}

// Declare returns the provenance of something that only vouches for itself.
func Declare(origin Origin, digest string) Provenance {
	return Provenance{origin: origin, digest: digest}
}

func init() {
	trust.Vouch = func(p Provenance, e Evidence) Provenance {
		p.level = Trusted
		p.evidence = e
		return p
	}
}

// Level reports whether the claims are facts.
func (p Provenance) Level() Level { return p.level }

// Origin reports where the contract was read from.
func (p Provenance) Origin() Origin { return p.origin }

// Digest identifies what is vouched for, as "sha256:…": the contract and, for a
// tool from the foundry, its command, confinement and code.
func (p Provenance) Digest() string { return p.digest }

// Evidence returns the enablement of an adopted tool.
func (p Provenance) Evidence() Evidence { return p.evidence }

// Equal reports whether two records say the same.
func (p Provenance) Equal(q Provenance) bool {
	a, b := p.evidence, q.evidence
	return p.level == q.level && p.origin == q.origin && p.digest == q.digest &&
		a.Witness == b.Witness && a.Approver == b.Approver && a.Enabled.Equal(b.Enabled) && a.Expires.Equal(b.Expires)
}

// String returns the level.
func (p Provenance) String() string { return p.level.String() }

// MarshalJSON returns the record for a screen. Nothing reads it back: decoding leaves a
// Provenance as it was.
func (p Provenance) MarshalJSON() ([]byte, error) {
	e := p.evidence
	return json.Marshal(struct {
		Level    string    `json:"level"`
		Origin   string    `json:"origin"`
		Digest   string    `json:"digest,omitempty"`
		Witness  string    `json:"witness,omitempty"`
		Approver string    `json:"approver,omitempty"`
		Enabled  time.Time `json:"enabled,omitzero"`
		Expires  time.Time `json:"expires,omitzero"`
	}{p.level.String(), p.origin.String(), p.digest, e.Witness, e.Approver, e.Enabled, e.Expires})
}
