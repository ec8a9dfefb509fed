package dispatch

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/hint"
)

const pendingVersion = 1

// storedPending is the JSON of a [Pending], which the package comment specifies.
type storedPending struct {
	Version  int    `json:"version"`
	Nonce    string `json:"nonce"`    // so that two askings of one question are two values
	Question exact  `json:"question"` // as JSON

	Session    exact         `json:"session,omitzero"`
	Principals []exact       `json:"principals,omitzero"`
	Plan       bool          `json:"plan,omitzero"`
	Ceiling    contract.Risk `json:"ceiling,omitzero"`
	ReadOnly   bool          `json:"read_only,omitzero"`
	Profiles   [][]exact     `json:"profiles,omitzero"`

	Calls []storedCall    `json:"calls"`
	Done  []storedOutcome `json:"done,omitzero"` // of the calls before the one that waits

	// These are of the call that waits.
	Ref       string `json:"ref,omitzero"`
	Tool      toolID `json:"tool"`
	AskedArgs exact  `json:"asked_args"` // those in the question

	// These are of a command of the built-in shell.
	Tried      bool   `json:"tried,omitzero"` // it has been tried as a read
	NotARead   exact  `json:"not_a_read,omitzero"`
	Step       toolID `json:"step,omitzero"`     // set if the question is about that try
	Approved   bool   `json:"approved,omitzero"` // the command had a yes of its own before its try asked
	AnsweredBy exact  `json:"answered_by,omitzero"`
}

// A toolID is the tool that an answer is for.
type toolID struct {
	Name   exact  `json:"name"`
	Digest string `json:"digest"`
}

// An exact is bytes that must come back as they were, from any store of JSON. So JSON itself is held in one too: a
// database respells numbers, and a model's arguments need not be JSON at all. It is a string where that
// can be, and otherwise base64: a string holds only UTF-8, and in PostgreSQL no NUL.
type exact string

type exactBytes struct {
	Base64 []byte `json:"base64"`
}

func (e exact) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(e)) && !strings.Contains(string(e), "\x00") {
		return json.Marshal(string(e))
	}
	return json.Marshal(exactBytes{Base64: []byte(e)})
}

func (e *exact) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(e))
	}
	var held exactBytes
	err := json.Unmarshal(data, &held)
	*e = exact(held.Base64)
	return err
}

// bytes is nil for none.
func (e exact) bytes() []byte { return append([]byte(nil), e...) }

// retyped returns a list as another type of string.
func retyped[To, From ~string](list []From) (converted []To) {
	for _, s := range list {
		converted = append(converted, To(s))
	}
	return converted
}

type storedCall struct {
	ID   exact `json:"id,omitzero"`
	Name exact `json:"name"`
	Args exact `json:"args,omitzero"`
}

func storeCall(c Call) storedCall {
	return storedCall{ID: exact(c.ID), Name: exact(c.Name), Args: exact(c.Args)}
}

func (c storedCall) call() Call {
	return Call{ID: string(c.ID), Name: string(c.Name), Args: c.Args.bytes()}
}

// A storedOutcome is an [Outcome] whose error is data.
type storedOutcome struct {
	Text       exact        `json:"text"`
	Parts      []storedPart `json:"parts,omitzero"`
	Structured exact        `json:"structured,omitzero"`
	Truncated  bool         `json:"truncated,omitzero"`
	MCP        exact        `json:"mcp,omitzero"`
	Refused    []exact      `json:"refused,omitzero"`
	Error      *storedError `json:"error,omitzero"`
}

type storedPart struct {
	Kind     exact  `json:"kind"`
	MIMEType exact  `json:"mime_type,omitzero"`
	URI      exact  `json:"uri,omitzero"`
	Text     exact  `json:"text,omitzero"`
	Data     []byte `json:"data,omitzero"`
	Tag      exact  `json:"tag,omitzero"`
}

type storedError struct {
	Message      exact    `json:"message"`
	Hint         exact    `json:"hint,omitzero"`
	TerminalHint exact    `json:"terminal_hint,omitzero"`
	Kinds        []string `json:"kinds,omitzero"` // keys of errorKinds
}

// errorKinds are those that [errors.Is] still finds in a stored outcome.
var errorKinds = map[string]error{
	"refused":           ErrRefused,
	"invalid arguments": ErrInvalidArgs,
	"not started":       ErrNotStarted,
	"outcome unknown":   ErrOutcomeUnknown,
	"result withheld":   ErrResultWithheld,
	"unknown tool":      contract.ErrUnknownTool,
	"withheld":          contract.ErrWithheld,
	"lost":              contract.ErrLost,
	"write refused":     contract.ErrWriteRefused,
	"cancelled":         context.Canceled,
	"deadline":          context.DeadlineExceeded,
}

func storeOutcome(o Outcome) storedOutcome {
	r := o.Result
	stored := storedOutcome{
		Text: exact(r.Text), Structured: exact(r.Structured), Truncated: r.Truncated,
		MCP: exact(r.MCP), Refused: retyped[exact](r.Refused),
	}
	for _, p := range r.Parts {
		stored.Parts = append(stored.Parts, storedPart{
			Kind: exact(p.Kind), MIMEType: exact(p.MIMEType), URI: exact(p.URI),
			Text: exact(p.Text), Data: p.Data, Tag: exact(p.Tag),
		})
	}
	if o.Err == nil {
		return stored
	}
	next := hint.Of(o.Err)
	stored.Error = &storedError{Message: exact(o.Err.Error()), Hint: exact(next.Host), TerminalHint: exact(next.Terminal)}
	for _, name := range slices.Sorted(maps.Keys(errorKinds)) {
		if errors.Is(o.Err, errorKinds[name]) {
			stored.Error.Kinds = append(stored.Error.Kinds, name)
		}
	}
	return stored
}

// outcome shares nothing with s.
func (s storedOutcome) outcome() Outcome {
	r := contract.Result{
		Text: string(s.Text), Structured: s.Structured.bytes(), Truncated: s.Truncated,
		MCP: s.MCP.bytes(), Refused: retyped[string](s.Refused),
	}
	for _, p := range s.Parts {
		r.Parts = append(r.Parts, contract.Part{
			Kind: contract.PartKind(p.Kind), MIMEType: string(p.MIMEType), URI: string(p.URI),
			Text: string(p.Text), Data: slices.Clone(p.Data), Tag: string(p.Tag),
		})
	}
	if s.Error == nil {
		return Outcome{Result: r}
	}
	var kinds []error
	for _, name := range s.Error.Kinds {
		kinds = append(kinds, errorKinds[name])
	}
	next := hint.Step{Host: string(s.Error.Hint), Terminal: string(s.Error.TerminalHint)}
	err := &reworded{message: string(s.Error.Message), next: next, original: errors.Join(kinds...)}
	return Outcome{Result: r, Err: err}
}
