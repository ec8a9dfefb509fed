package judge

import (
	"encoding/json"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
)

// A Standing is a tool with what the ledger makes of it. Its texts come from tools
// and files: escape them for a terminal.
type Standing struct {
	Tool     contract.Tool // Declared unless it is Enabled, and not Suspended; if withheld, it can't run
	Source   string        // its manifest, or its server's entry
	Status   standing.Status
	Digest   string   // of the bytes now on disk
	Confined bool     // how it runs or, once it is adopted, would run when enabled
	Reads    []string // in plain words, what its calls can read
	Withheld error    // why it can't be called, or nil
	Changes  []string // what differs from what was enabled
	Ready    bool     // it has passed a witness as it now is, and an approver could enable it
	Next     string   // the step that takes it further, if there is one

	// DefinitionSigned is for a Declared tool that has the definition which an approver signed.
	DefinitionSigned bool

	// Suspenders are, for a server's confined read, the writers that may keep their state in memory.
	Suspenders []string
	// Suspended, unless it is "", says why an enabled read is Declared until its server's process ends.
	Suspended string
}

// MarshalJSON returns the form of `toolgrade list --json`. Nothing reads it back.
func (s Standing) MarshalJSON() ([]byte, error) {
	withheld := ""
	if s.Withheld != nil {
		withheld = s.Withheld.Error()
	}
	c := s.Tool.Contract()
	return json.Marshal(struct {
		Name              string          `json:"name"`
		Alias             string          `json:"alias"`
		Server            string          `json:"server,omitempty"`
		Description       string          `json:"description"`
		Provenance        string          `json:"provenance"`
		Risk              contract.Risk   `json:"risk"`
		TrustedReadOnly   bool            `json:"trusted_read_only"`
		TrustedIdempotent bool            `json:"trusted_idempotent"`
		Claims            contract.Claims `json:"claims"`
		Status            standing.Status `json:"status"`
		Digest            string          `json:"digest"`
		Confined          bool            `json:"confined"`
		Reach             contract.Reach  `json:"reach"`
		DefinitionSigned  bool            `json:"pinned"`
		Source            string          `json:"source"`
		Withheld          string          `json:"withheld,omitempty"`
		Changes           []string        `json:"changes,omitempty"`
		Next              string          `json:"next,omitempty"`
		Suspenders        []string        `json:"suspenders,omitempty"`
	}{
		Name: c.Name(), Alias: c.Alias(), Server: c.Server(), Description: c.Description(),
		Provenance: c.Provenance().String(), Risk: c.Risk(), Claims: c.Claims(), Reach: c.Reach(),
		TrustedReadOnly: c.TrustedReadOnly(), TrustedIdempotent: c.TrustedIdempotent(),
		Status: s.Status, Digest: s.Digest, Confined: s.Confined, DefinitionSigned: s.DefinitionSigned,
		Source: s.Source, Withheld: withheld, Changes: s.Changes, Next: s.Next, Suspenders: s.Suspenders,
	})
}
