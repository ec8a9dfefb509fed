package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/internal/limit"
)

// A Kind says what an entry decides.
type Kind string

// These kinds need no signature, because they never add power.
const (
	Adopt   Kind = "adopt"   // a tool was pinned and witnessed
	Revoke  Kind = "revoke"  // a tool is withheld
	Ungrant Kind = "ungrant" // a tool's standing grants end
)

// These kinds count only when an approver has signed them.
const (
	Enable         Kind = "enable"          // an adopted tool may be trusted
	Declare        Kind = "declare"         // a tool returns to Declared
	Grant          Kind = "grant"           // a standing answer to a policy's "ask"
	Definitions    Kind = "pin"             // a Declared tool is withheld unless it has this definition
	AddApprover    Kind = "add-approver"    // a further key may sign
	RemoveApprover Kind = "remove-approver" // a key may not; the last can't be removed
)

func (k Kind) aboutApprover() bool { return k == AddApprover || k == RemoveApprover }
func (k Kind) unsigned() bool      { return k == Adopt || k == Revoke || k == Ungrant }
func (k Kind) signed() bool {
	return k == Enable || k == Declare || k == Grant || k == Definitions || k.aboutApprover()
}

// An Item is what an entry says of one tool. The ledger reads only its name.
type Item struct {
	Name     string
	Digest   string
	Witness  string // the hash of the witness's report
	Confined bool
	Risk     string
	Mode     string // the mode in which a grant holds; "keep" in an enablement that keeps the earlier ones
	Record   []byte // the adoption record: one JSON value, stored without its white space
}

// An Entry is one decision.
type Entry struct {
	Kind    Kind
	Project string        // empty in an entry about an approver
	Tools   []Item        // at least one, except in an entry about an approver
	Expires time.Time     // zero for never
	Key     ssh.PublicKey // the approver who is added or removed
	Comment string        // free text, such as whose key it is

	// Ledger.Append fills in the rest.

	Seq       int    // the position in the ledger, from 1
	Prev      string // the Hash of the entry before; empty in the first
	Time      time.Time
	Signer    string // the fingerprint of the key that signed
	Signature string
	Hash      string
}

const (
	formatVersion = 1
	hashPrefix    = "sha256:"
)

var errNewer = errors.New("it has a newer format than this release reads")

// An envelope is one stored line. The hash and the signature cover the bytes
// of Entry as they stand, so nothing depends on a canonical form of JSON.
type envelope struct {
	Hash      string         `json:"hash"`
	Entry     jsontext.Value `json:"entry"`
	Signature string         `json:"signature,omitzero"`
}

type wireEntry struct {
	Version int        `json:"version"`
	Seq     int        `json:"seq"`
	Prev    string     `json:"prev,omitzero"`
	Time    time.Time  `json:"time"`
	Kind    Kind       `json:"kind"`
	Project string     `json:"project,omitzero"`
	Tools   []wireTool `json:"tools,omitempty"`
	Expires time.Time  `json:"expires,omitzero"`
	Key     string     `json:"key,omitzero"`
	Comment string     `json:"comment,omitzero"`
	Signer  string     `json:"signer,omitzero"`
}

type wireTool struct {
	Name     string         `json:"name"`
	Digest   string         `json:"digest,omitzero"`
	Witness  string         `json:"witness,omitzero"`
	Confined bool           `json:"confined,omitzero"`
	Risk     string         `json:"risk,omitzero"`
	Mode     string         `json:"mode,omitzero"`
	Record   jsontext.Value `json:"record,omitzero"`
}

func (e *Entry) validate() error {
	switch {
	case !e.Kind.signed() && !e.Kind.unsigned():
		return fmt.Errorf("its kind %.40q is unknown", e.Kind)
	case e.Kind.aboutApprover():
		if e.Key == nil || e.Project != "" || len(e.Tools) > 0 {
			return fmt.Errorf("the kind %s takes a key, and no project or tools", e.Kind)
		}
		return nil
	case e.Key != nil || e.Project == "" || len(e.Tools) == 0:
		return fmt.Errorf("the kind %s takes a project and tools, and no key", e.Kind)
	}
	for _, t := range e.Tools {
		if t.Name == "" {
			return errors.New("one of its tools has no name")
		}
	}
	return nil
}

// encode returns the stored line for e, signed if its kind needs that.
func encode(e Entry, signer ssh.Signer) ([]byte, error) {
	w := wireEntry{
		Version: formatVersion, Seq: e.Seq, Prev: e.Prev, Time: e.Time.UTC(), Kind: e.Kind,
		Project: e.Project, Expires: e.Expires.UTC(), Comment: e.Comment,
	}
	for _, t := range e.Tools {
		if len(t.Record) == 0 {
			t.Record = nil
		}
		w.Tools = append(w.Tools, wireTool{t.Name, t.Digest, t.Witness, t.Confined, t.Risk, t.Mode, t.Record})
	}
	if e.Key != nil {
		w.Key = keyText(e.Key)
	}
	if e.Kind.signed() {
		w.Signer = ssh.FingerprintSHA256(signer.PublicKey())
	}
	body, err := json.Marshal(w, jsontext.PreserveRawStrings(true))
	if err != nil {
		return nil, fmt.Errorf("the ledger entry cannot be written as JSON: %w", err)
	}
	var signature, member string
	if e.Kind.signed() {
		if signature, err = sign(signer, body); err != nil {
			return nil, err
		}
		member = `,"signature":"` + signature + `"`
	}
	line := fmt.Appendf(nil, `{"hash":"%s","entry":%s%s}`, hashOf(body, signature), body, member)
	if len(line) > limit.Message {
		return nil, limit.TooLarge("the ledger entry", limit.Message)
	}
	return line, nil
}

// decode parses a stored line and checks its own hash, but not its signature.
// It also returns the bytes that the signature covers.
func decode(line []byte) (Entry, []byte, error) {
	if len(line) > limit.Message {
		return Entry{}, nil, limit.TooLarge("it", limit.Message)
	}
	var env envelope
	if err := json.Unmarshal(line, &env, json.RejectUnknownMembers(true)); err != nil || bytes.IndexByte(line, '\n') >= 0 {
		return Entry{}, nil, errors.New("it is not a ledger entry")
	}
	if env.Hash != hashOf(env.Entry, env.Signature) {
		return Entry{}, nil, errors.New("its text does not match its hash")
	}
	var w wireEntry
	if err := json.Unmarshal(env.Entry, &w, json.RejectUnknownMembers(true)); err != nil || w.Version != formatVersion {
		var only struct {
			Version int `json:"version"`
		}
		if json.Unmarshal(env.Entry, &only) == nil && only.Version > formatVersion {
			return Entry{}, nil, errNewer
		}
		return Entry{}, nil, fmt.Errorf("its fields are not those of format %d", formatVersion)
	}
	e := Entry{
		Kind: w.Kind, Project: w.Project, Expires: w.Expires, Comment: w.Comment,
		Seq: w.Seq, Prev: w.Prev, Time: w.Time, Signer: w.Signer, Signature: env.Signature, Hash: env.Hash,
	}
	for _, t := range w.Tools {
		e.Tools = append(e.Tools, Item{t.Name, t.Digest, t.Witness, t.Confined, t.Risk, t.Mode, t.Record})
	}
	if w.Key != "" {
		key, err := parseKey(w.Key)
		if err != nil {
			return Entry{}, nil, err
		}
		e.Key = key
	}
	if e.Kind.unsigned() && (e.Signer != "" || e.Signature != "") {
		return Entry{}, nil, fmt.Errorf("the kind %s takes no signature", e.Kind)
	}
	if err := e.validate(); err != nil {
		return Entry{}, nil, err
	}
	// The line is in memory for as long as the entry is, so the copy can go.
	at := bytes.Index(line, env.Entry)
	return e, line[at : at+len(env.Entry)], nil
}

func hashOf(body []byte, signature string) string {
	h := sha256.New()
	h.Write(body)
	h.Write([]byte("\n" + signature))
	return hashPrefix + hex.EncodeToString(h.Sum(nil))
}

func keyText(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// parseKey reads one public key. It refuses authorized_keys options, which
// would look like limits on the key and limit nothing.
func parseKey(line string) (ssh.PublicKey, error) {
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil || len(options) > 0 {
		return nil, errors.New("its key is not an OpenSSH public key")
	}
	return key, nil
}
