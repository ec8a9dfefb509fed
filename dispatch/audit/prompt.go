package audit

import (
	"context"

	"github.com/toolgrade/toolgrade/dispatch"
)

// A Prompt is a question that an agent client put to its user before a call.
type Prompt struct {
	Remedy Remedy   `json:"remedy"`
	Rules  []string `json:"rules,omitempty"` // for [ByClientRule], in the client's own spelling
}

// A Remedy is the kind of step that would stop a prompt.
type Remedy string

// The remedies.
const (
	ByGrant      Remedy = "grant"       // a grant for the tool
	ByAdoption   Remedy = "adopt"       // adopting and enabling its read-only claim
	BySetup      Remedy = "setup"       // recording the workspace as it now is
	ByPolicy     Remedy = "policy"      // an edit of the rule, or of the tool's requires_approval
	ByClientRule Remedy = "client_rule" // an allow rule in the client
	ByNothing    Remedy = "none"        // only an end to what the entry's reason names
)

// Prompted appends the line of a client's prompt. Its outcome is "prompted".
func (l *Log) Prompted(ctx context.Context, r dispatch.Record, p Prompt) {
	e := l.options.entry(r)
	e.Outcome = "prompted"
	e.Prompt = &p
	l.add(ctx, e)
}
