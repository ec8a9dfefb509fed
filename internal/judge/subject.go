package judge

import (
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// A Build is a recipe with the code that it found at one moment. It never changes.
type Build struct {
	Recipe
	Sum  RecipeSum
	Code *pin.Code // nil for a remote server, and with Err
	Err  error     // why the code could not be read
}

// NewBuild completes a recipe with the outcome of looking for its code.
func NewBuild(r Recipe, code *pin.Code, err error) *Build {
	if code != nil {
		r.Summary = &code.Summary
	}
	return &Build{Recipe: r, Sum: r.Sum(), Code: code, Err: err}
}

// Fresh reports whether no stat of the code has changed since it was read. b may be nil.
func (b *Build) Fresh() bool {
	if b == nil || b.Err != nil {
		return false
	}
	return b.Code == nil || b.Code.Fresh()
}

// A Subject is a tool as it was found at one moment.
type Subject struct {
	Contract   contract.ToolContract // Declared
	File       string                // its manifest, or its server's entry
	Build      *Build
	Request    pin.Request  // names the code in Build
	Vars       *launch.Vars // what its process was given, to be kept out of messages
	Definition Definition
	Doubt      string // why it may not be what a person was shown, whatever its digest; or ""

	// MissedWrite names a writer whose effect only its server's ordinary process may have, or is "".
	MissedWrite string
}

// A Definition is what an approver has signed of a Declared tool's definition. It is zero
// if none of its server's definitions is signed.
type Definition struct {
	Signed *ledger.Event         // nil for a tool that is new since
	Listed contract.ToolContract // the definition, as the server has it
	Broken bool                  // the tool is not what was signed
}

func (s Subject) record(version int, confined bool) []byte {
	spec, _ := s.Contract.Spec().MarshalJSON() // contract.New has encoded it before
	return encode(Record{Version: version, Spec: spec, Run: s.Build.Recipe, Confined: confined})
}

// Item returns the subject as a new entry of the ledger names it, when it runs confined or not.
func (s Subject) Item(confined bool) ledger.Item {
	record := s.record(recordVersion, confined)
	return ledger.Item{Name: s.Contract.Name(), Digest: digestOf(record), Confined: confined, Record: record}
}

// declaredDigest is the digest of a Declared call, which a grant names. It leaves out the findings of an adoption.
// They are about the tool's facts, so to adopt its server must not end a grant.
func (s Subject) declaredDigest(confined bool) string {
	recipe := s.Build.Recipe
	recipe.Findings = Findings{}
	s.Build = &Build{Recipe: recipe}
	return s.Item(confined).Digest
}

// Matches reports whether the subject is the tool that an entry of the ledger names.
// With no code to hash it matches nothing, so that a missing file can't pass for a signed one.
func (s Subject) Matches(named ledger.Item) bool {
	if s.Build.Code == nil {
		return false
	}
	if named.Digest == s.Item(named.Confined).Digest {
		return !s.Build.ReadsAll // whoever signed the present form was shown less
	}
	return named.Digest == s.formerDigest(named.Confined)
}
