package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// A View is a ledger at one moment, with its chain of hashes checked. It never
// changes, and is safe for concurrent use.
type View struct {
	links     []*link
	approvers map[string]approver // by fingerprint
	// index maps a subject to its newest *mention. Views of one chain share
	// it, and each ignores what lies beyond its own links.
	index *sync.Map
}

// An Event is what one entry says of one tool.
type Event struct {
	Seq     int
	Time    time.Time
	Expires time.Time
	Kind    Kind
	Tool    Item

	// Approver is the fingerprint of the key that signed, or "" for a kind
	// that needs no signature.
	Approver string
	// ApproverRemoved reports that a later entry removed that key. Adding the
	// key again does not clear it.
	ApproverRemoved bool
}

type approver struct {
	key   ssh.PublicKey
	since int // the entry that added it; 0 for a root
}

type subject struct{ project, name string }

type mention struct {
	link  *link
	tool  *Item
	older *mention
	first int // the entry of the oldest mention
}

// A link is an entry in its place in a chain.
type link struct {
	Entry
	line, body []byte
	signer     ssh.PublicKey // nil unless Entry.Signer was an approver just before
	once       sync.Once
	verified   bool
}

var errSignature = errors.New("its signature is not valid")

// fault says why the entry does not count, or returns nil if it does.
func (k *link) fault() error {
	if k.Kind.unsigned() {
		return nil
	}
	if k.signer == nil {
		return fmt.Errorf("its signer %.60q is %w on this host", k.Signer, ErrNotApprover)
	}
	k.once.Do(func() { k.verified = verify(k.signer, k.body, k.Signature) })
	if !k.verified {
		return errSignature
	}
	return nil
}

func emptyView(roots []ssh.PublicKey) *View {
	v := &View{approvers: map[string]approver{}, index: new(sync.Map)}
	for _, key := range roots {
		v.approvers[ssh.FingerprintSHA256(key)] = approver{key: key}
	}
	return v
}

// extend returns v followed by lines, up to the first that breaks the chain.
// Only the newest view of a chain may be extended.
func (v *View) extend(lines [][]byte) (*View, error) {
	next, ownsApprovers := v, false
	for _, line := range lines {
		e, body, err := decode(line)
		switch {
		case err != nil:
			return next, err
		case e.Seq != len(next.links)+1:
			return next, fmt.Errorf("it is numbered %d, so entries are missing or out of order", e.Seq)
		case e.Prev != next.hash(len(next.links)):
			return next, errors.New("it does not follow from the entry before it, so one of the two was replaced")
		}
		if next == v {
			next = &View{v.links, v.approvers, v.index}
		}
		k := &link{Entry: e, line: line, body: body, signer: next.approvers[e.Signer].key}
		next.links = append(next.links, k)
		next.mention(k)
		if e.Kind.aboutApprover() && k.fault() == nil {
			if !ownsApprovers {
				next.approvers, ownsApprovers = maps.Clone(next.approvers), true
			}
			fingerprint := ssh.FingerprintSHA256(e.Key)
			if e.Kind == RemoveApprover {
				delete(next.approvers, fingerprint)
			} else if !next.isApprover(e.Key) && usable(e.Key) == nil {
				next.approvers[fingerprint] = approver{e.Key, e.Seq}
			}
		}
	}
	return next, nil
}

func (v *View) mention(k *link) {
	for i := range k.Tools {
		about := subject{k.Project, k.Tools[i].Name}
		m := &mention{link: k, tool: &k.Tools[i], older: v.newest(about), first: k.Seq}
		if m.older != nil {
			m.first = m.older.first
		}
		v.index.Store(about, m)
	}
}

func (v *View) newest(about subject) *mention {
	found, _ := v.index.Load(about)
	m, _ := found.(*mention)
	return m
}

// hash returns the hash of entry seq, or "" if there is none.
func (v *View) hash(seq int) string {
	if seq < 1 || seq > len(v.links) {
		return ""
	}
	return v.links[seq-1].Hash
}

// shared counts the entries with which both v and lines begin.
func (v *View) shared(lines [][]byte) int {
	n := 0
	for n < len(lines) && n < len(v.links) && bytes.Equal(lines[n], v.links[n].line) {
		n++
	}
	return n
}

func (v *View) isApprover(key ssh.PublicKey) bool {
	_, ok := v.approvers[ssh.FingerprintSHA256(key)]
	return ok
}

// History yields what the ledger says of a tool, newest first: the given kinds,
// or all if none is given. It leaves out an entry that needs a signature and
// lacks a valid one by a key that was then an approver. Each signature is
// verified once, when it is first reached.
func (v *View) History(project, name string, kinds ...Kind) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for m := v.newest(subject{project, name}); m != nil; m = m.older {
			k := m.link
			wanted := len(kinds) == 0 || slices.Contains(kinds, k.Kind)
			if k.Seq > len(v.links) || !wanted || k.fault() != nil {
				continue
			}
			now, listed := v.approvers[k.Signer]
			event := Event{
				Seq: k.Seq, Time: k.Time, Expires: k.Expires, Kind: k.Kind, Tool: *m.tool,
				Approver: k.Signer, ApproverRemoved: k.Kind.signed() && (!listed || now.since > k.Seq),
			}
			event.Tool.Record = bytes.Clone(event.Tool.Record)
			if !yield(event) {
				return
			}
		}
	}
}

// Names returns the sorted names of the tools that the project's entries mention.
func (v *View) Names(project string) []string {
	var names []string
	for about, m := range v.index.Range {
		if s := about.(subject); s.project == project && m.(*mention).first <= len(v.links) {
			names = append(names, s.name)
		}
	}
	slices.Sort(names)
	return names
}

// Approvers returns the keys that may sign the next entry: this host's roots,
// then the others in the order of their addition.
func (v *View) Approvers() []ssh.PublicKey {
	var keys []ssh.PublicKey
	for _, fingerprint := range slices.SortedFunc(maps.Keys(v.approvers), func(a, b string) int {
		return cmp.Or(v.approvers[a].since-v.approvers[b].since, cmp.Compare(a, b))
	}) {
		keys = append(keys, v.approvers[fingerprint].key)
	}
	return keys
}

// Entries yields every entry of the given kinds, or of all, newest first. With
// an entry that does not count, it yields the reason. It is for display;
// decide with History.
func (v *View) Entries(kinds ...Kind) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for _, k := range slices.Backward(v.links) {
			if len(kinds) > 0 && !slices.Contains(kinds, k.Kind) {
				continue
			}
			e := k.Entry
			e.Tools = slices.Clone(e.Tools)
			for i := range e.Tools {
				e.Tools[i].Record = bytes.Clone(e.Tools[i].Record)
			}
			if !yield(e, k.fault()) {
				return
			}
		}
	}
}
