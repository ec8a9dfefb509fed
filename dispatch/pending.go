package dispatch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// A Pending is a batch that has stopped at a question. Store it as JSON, and give it to
// [Dispatcher.Resume] with the answer. It holds the batch's arguments and filtered results, unencrypted.
//
// It has no power of its own. The sessions' store keeps a hash of it, so one that has been edited
// can't be resumed. A change of spacing, of the order of keys or of a number's spelling is no edit.
// A session keeps only its latest [sessions.MaxKeys] questions and lasting answers.
type Pending struct {
	// stored is kept as it was read. So its hash is the same in a release that has other fields.
	stored []byte
	ticket sessions.Key  // its hash
	batch  storedPending // no caller gets a part of it, so none can change what the ticket vouches for
}

// newPending reads what it writes, so that the value is the same here as on any other replica.
func newPending(q Question, batch storedPending) (*Pending, error) {
	question, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	batch.Version = pendingVersion
	batch.Question = exact(question)
	batch.AskedArgs = exact(q.Request.Args)
	data, err := json.Marshal(batch)
	if err != nil {
		return nil, err
	}
	p := new(Pending)
	return p, p.UnmarshalJSON(data)
}

// MarshalJSON returns the object that the package comment specifies. It has no NUL, so it can be stored as jsonb.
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
	if err := p.read(data); err != nil {
		return fmt.Errorf("reading a pending question: %w", err)
	}
	return nil
}

func (p *Pending) read(data []byte) error {
	canonical := jsontext.Value(bytes.Clone(data))
	if err := canonical.Canonicalize(); err != nil {
		return err
	}
	if version := rawjson.Field(canonical, "version"); string(version) != fmt.Sprint(pendingVersion) {
		return fmt.Errorf("its version is %.20q, and this release reads %d", version, pendingVersion)
	}
	var batch storedPending
	if err := json.Unmarshal(canonical, &batch); err != nil { // the very bytes that are hashed
		return err
	}
	if err := json.Unmarshal(batch.Question.bytes(), new(Question)); err != nil {
		return err
	}
	if len(batch.Done) >= len(batch.Calls) {
		return errors.New("none of its calls waits")
	}
	*p = Pending{stored: bytes.Clone(data), ticket: hashOf("pending", string(canonical)), batch: batch}
	return nil
}

// Question returns what to ask a person. As in any that was decoded, its Contract is Declared.
func (p *Pending) Question() (q Question) {
	if p.stored == nil {
		return q
	}
	_ = json.Unmarshal(p.batch.Question.bytes(), &q) // it has been read before
	// A question's own JSON does not keep these byte for byte.
	q.Request.Args = p.batch.AskedArgs.bytes()
	q.Request.Principals = retyped[string](p.batch.Principals)
	q.CallID = string(p.batch.Calls[len(p.batch.Done)].ID)
	q.Session = string(p.batch.Session)
	return q
}

// Calls returns all of the batch's calls. [Dispatcher.Resume] returns an outcome for each.
func (p *Pending) Calls() (calls []Call) {
	for _, stored := range p.batch.Calls {
		calls = append(calls, stored.call())
	}
	return calls
}

// Done returns the outcomes of the calls before the one that waits.
func (p *Pending) Done() (outcomes []Outcome) {
	for _, stored := range p.batch.Done {
		outcomes = append(outcomes, stored.outcome())
	}
	return outcomes
}
