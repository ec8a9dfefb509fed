package dispatch

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// A Pending is a batch that has stopped at a question. Store it as JSON, and give it to
// [Dispatcher.Resume] with the answer. It holds the batch's arguments and results, unencrypted.
//
// It has no power of its own. The sessions' store keeps a hash of it, so one that has been edited
// can't be resumed. A change of spacing, of the order of keys or of a number's spelling is no edit.
type Pending struct {
	// stored is kept as it was read. So its hash is the same in a release whose Question has other fields.
	stored   []byte
	ticket   sessions.Key // its hash
	question Question
	batch    stoppedBatch
}

const pendingVersion = 1

// storedPending is the JSON of a [Pending].
type storedPending struct {
	Version  int      `json:"version"`
	Question Question `json:"question"`
	// Batch is a stoppedBatch in gob. What is to run, or has run, must come back byte for byte, and
	// JSON does not: a database rewrites numbers, and a model's arguments need not be JSON at all.
	Batch []byte `json:"batch"`
}

// A stoppedBatch is all that it takes to go on. Its fields' names are part of the stored format.
type stoppedBatch struct {
	Nonce string // so that two askings of one question are two values

	Session    string
	Principals []string
	Mode       gate.Mode
	Limits     gate.Limits
	Profiles   [][]string

	Calls []Call
	Done  []storedOutcome // of the calls before the one that waits

	// These are of the call that waits.
	Ref       string
	Tool      toolID
	AskedArgs []byte // those in the question

	// These are of a command of the built-in shell.
	Tried      bool // it has been tried as a read
	NotARead   string
	Step       toolID // set if the question is about that try
	Approved   bool   // the command had a yes of its own before its try asked
	AnsweredBy string
}

// A toolID is the tool that an answer is for.
type toolID struct{ Name, Digest string }

func (r *request) toolID() toolID {
	c := r.tool.Contract()
	return toolID{Name: c.Name(), Digest: c.Provenance().Digest()}
}

// newPending reads what it writes, so that the value is the same here as on any other replica.
func newPending(q Question, batch stoppedBatch) (*Pending, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(batch); err != nil {
		return nil, err
	}
	data, err := json.Marshal(storedPending{Version: pendingVersion, Question: q, Batch: encoded.Bytes()})
	if err != nil {
		return nil, err
	}
	p := new(Pending)
	return p, p.UnmarshalJSON(data)
}

// MarshalJSON returns an object with a "version", the "question", and a "batch" that only this package reads.
func (p Pending) MarshalJSON() ([]byte, error) {
	if p.stored == nil {
		return []byte("null"), nil
	}
	return bytes.Clone(p.stored), nil
}

// UnmarshalJSON reads what MarshalJSON writes. Whether that has been edited, only [Dispatcher.Resume] finds out.
func (p *Pending) UnmarshalJSON(data []byte) error {
	if rawjson.IsNull(data) {
		return nil
	}
	canonical := jsontext.Value(bytes.Clone(data))
	if err := canonical.Canonicalize(); err != nil {
		return fmt.Errorf("reading a pending question: %w", err)
	}
	if version := rawjson.Field(canonical, "version"); string(version) != fmt.Sprint(pendingVersion) {
		return fmt.Errorf("reading a pending question: its version is %.20q, and this release reads %d",
			version, pendingVersion)
	}
	var stored storedPending
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("reading a pending question: %w", err)
	}
	var batch stoppedBatch
	if err := gob.NewDecoder(bytes.NewReader(stored.Batch)).Decode(&batch); err != nil {
		return fmt.Errorf("reading the batch of a pending question: %w", err)
	}
	if len(batch.Done) >= len(batch.Calls) {
		return errors.New("reading a pending question: none of its calls waits")
	}
	stored.Question.Request.Args = batch.AskedArgs
	*p = Pending{
		stored: bytes.Clone(data), ticket: hashOf("pending", string(canonical)),
		question: stored.Question, batch: batch,
	}
	return nil
}

// Question returns what to ask a person. As in any that was decoded, its Contract is Declared.
func (p *Pending) Question() Question { return p.copy().question }

// Calls returns all of the batch's calls. [Dispatcher.Resume] returns an outcome for each.
func (p *Pending) Calls() []Call { return p.copy().batch.Calls }

// Done returns the outcomes of the calls before the one that waits.
func (p *Pending) Done() []Outcome {
	var outcomes []Outcome
	for _, stored := range p.copy().batch.Done {
		outcomes = append(outcomes, stored.outcome())
	}
	return outcomes
}

// copy returns one that shares nothing with p, so that no caller can change what the ticket vouches for.
func (p *Pending) copy() *Pending {
	fresh := new(Pending)
	_ = fresh.UnmarshalJSON(p.stored) // it has been read before, or is empty
	return fresh
}

// A storedOutcome is an [Outcome] whose error is data.
type storedOutcome struct {
	Result  contract.Result
	Failed  bool
	Message string
	Next    hint.Step
	Kinds   []string // keys of errorKinds
}

// errorKinds are those that [errors.Is] still finds in a stored outcome.
var errorKinds = map[string]error{
	"refused":           ErrRefused,
	"invalid arguments": ErrInvalidArgs,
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
	stored := storedOutcome{Result: o.Result}
	if o.Err == nil {
		return stored
	}
	stored.Failed = true
	stored.Message = o.Err.Error()
	stored.Next = hint.Of(o.Err)
	for name, kind := range errorKinds {
		if errors.Is(o.Err, kind) {
			stored.Kinds = append(stored.Kinds, name)
		}
	}
	return stored
}

func (s storedOutcome) outcome() Outcome {
	if !s.Failed {
		return Outcome{Result: s.Result}
	}
	var kinds []error
	for _, name := range s.Kinds {
		kinds = append(kinds, errorKinds[name])
	}
	return Outcome{Result: s.Result, Err: &reworded{message: s.Message, next: s.Next, original: errors.Join(kinds...)}}
}
