package audit

import (
	"encoding/json"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// An Entry is one line of the log.
type Entry struct {
	Version     int              `json:"version"`
	Time        time.Time        `json:"time"`
	Project     string           `json:"project,omitzero"`
	ID          string           `json:"id,omitzero"`
	Ref         string           `json:"ref,omitzero"` // as in [dispatch.Record]
	Parent      string           `json:"parent,omitzero"`
	Session     string           `json:"session,omitzero"`
	Principal   string           `json:"principal"` // an agent and its sub-agents, joined by "/"
	Mode        gate.Mode        `json:"mode"`
	Tool        string           `json:"tool"`
	Provenance  string           `json:"provenance"`
	Digest      string           `json:"digest"`
	Effect      string           `json:"effect"` // "ask" if it asked and was not approved
	Reason      string           `json:"reason"`
	Rule        string           `json:"rule"`            // "file:line"
	EveryTime   bool             `json:"always,omitzero"` // it asked, and no grant could have answered
	AnsweredBy  string           `json:"answered_by,omitzero"`
	Outcome     string           `json:"outcome"`            // as in [dispatch.Record]
	Refused     []string         `json:"refused,omitempty"`  // the writes and requests that the sandbox refused
	Wanted      *dispatch.Wanted `json:"wanted,omitempty"`   // what a command of the shell was refused as a read
	Commands    []string         `json:"commands,omitempty"` // the patterns of a grant that would have answered for it
	Speculative bool             `json:"speculative,omitzero"`
	Attempts    int              `json:"attempts"`
	DurationMS  float64          `json:"duration_ms"`
	ArgsHash    string           `json:"args_hash"`
	Args        json.RawMessage  `json:"args,omitzero"`
	Prompt      *Prompt          `json:"prompt,omitzero"` // if the line is that of a client's prompt
}

// entry describes a call, for the log and for the journal alike.
func (o Options) entry(r dispatch.Record) Entry {
	e := Entry{
		Version: 1, Time: r.Start.UTC(), Project: o.Project, ID: text.Clip(r.Call.ID, 512),
		Principal: strings.Join(r.Principals, "/"), Mode: r.Mode,
		Tool: r.Contract.Name(), Provenance: r.Contract.Provenance().String(), Digest: r.Contract.Provenance().Digest(),
		Effect: r.Decision.Effect.String(), Reason: text.Clip(r.Decision.Reason, 1024), Rule: r.Decision.Source,
		Outcome: r.Outcome, Refused: r.Refused, Wanted: r.Wanted, Speculative: r.Speculative, Attempts: r.Attempts,
		DurationMS: float64(r.Duration.Microseconds()) / 1000,
		ArgsHash:   rawjson.ArgsHash(r.Call.Args),
		Ref:        r.Ref, Parent: r.Parent, AnsweredBy: text.Clip(r.AnsweredBy, 512),
	}
	e.Commands = r.Commands
	e.Session = text.Clip(r.Session, 512)
	e.EveryTime = e.Asked() && (r.Decision.EveryTime || r.Contract.Claims().RequiresApproval)
	if e.Tool == "" {
		e.Tool = text.Clip(r.Call.Name, 512)
	}
	if o.Args && rawjson.Check(r.Call.Args) == nil {
		e.Args = r.Call.Args
	}
	return e
}

// Asked reports whether the call needed a person's answer, whatever that was.
func (e Entry) Asked() bool {
	return e.Effect == "ask" || strings.HasPrefix(e.Reason, "approved when asked: ")
}

// encode returns the entry's line, with its newline.
func (e *Entry) encode() ([]byte, error) {
	line, err := jsonv2.Marshal(e, jsontext.AllowInvalidUTF8(true))
	return append(line, '\n'), err
}

// A callKey is what a call's start in the journal and its line in the log have in common,
// whether or not they have been through JSON.
type callKey struct {
	began          int64 // in nanoseconds
	tool, argsHash string
}

func (e *Entry) key() callKey { return callKey{e.Time.UnixNano(), e.Tool, e.ArgsHash} }
