package ledger_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

type host struct {
	*ledger.Ledger
	t    testing.TB
	file string
}

// newHost starts a host that has seen nothing, over a ledger with the given bytes.
func newHost(t testing.TB, root ssh.Signer, data []byte) host {
	home := t.TempDir()
	file := filepath.Join(home, "ledger.jsonl")
	OK(t, errors.Join(ledger.AddRoot(home, root.PublicKey()), os.WriteFile(file, data, 0o600)))
	l, err := ledger.Open(t.Context(), home, nil)
	OK(t, err)
	t.Cleanup(func() { l.Close() })
	return host{l, t, file}
}

func (h host) add(kind ledger.Kind, name string, key ssh.Signer) {
	h.t.Helper()
	_, err := h.Append(h.t.Context(), ledger.Entry{Kind: kind, Project: "p", Tools: []ledger.Item{{Name: name}}}, key)
	OK(h.t, err)
}

func (h host) bytes() []byte {
	data, err := os.ReadFile(h.file)
	OK(h.t, err)
	return data
}

// history is what counts for a tool, newest first.
func (h host) history(project, name string) string {
	view, err := h.View()
	if err != nil {
		return "unavailable"
	}
	var kinds []string
	for e := range view.History(project, name) {
		kinds = append(kinds, string(e.Kind))
		if e.ApproverRemoved {
			kinds = append(kinds, "(approver removed)")
		}
	}
	return strings.Join(kinds, " ")
}

// rehash edits a one-entry ledger, and gives it the hash that the package comment specifies.
func rehash(t *testing.T, line []byte, old, new string) []byte {
	var e struct {
		Entry     json.RawMessage
		Signature string
	}
	OK(t, json.Unmarshal(bytes.Replace(line, []byte(old), []byte(new), 1), &e))
	return fmt.Appendf(nil, `{"hash":"sha256:%x","entry":%s,"signature":%q}`+"\n", sha256.Sum256(slices.Concat(e.Entry, []byte("\n"+e.Signature))), e.Entry, e.Signature)
}

func TestOnlyAnApproversOwnWordsCount(t *testing.T) {
	key, stranger := testspace.Key(t), testspace.Key(t)
	mine, theirs := newHost(t, key, nil), newHost(t, stranger, nil)
	mine.add(ledger.Enable, "scan", key)
	theirs.add(ledger.Enable, "scan", stranger)
	for name, c := range map[string]struct {
		data                []byte
		project, tool, want string
	}{
		"untouched":               {rehash(t, mine.bytes(), "", ""), "p", "scan", "enable"},
		"for another tool":        {rehash(t, mine.bytes(), "scan", "scam"), "p", "scam", ""},
		"moved to a project":      {rehash(t, mine.bytes(), `"p"`, `"q"`), "q", "scan", ""},
		"read in another project": {mine.bytes(), "q", "scan", ""},
		"with no signature":       {rehash(t, mine.bytes(), `"signature"`, `"dropped"`), "p", "scan", ""},
		"by a stranger":           {theirs.bytes(), "p", "scan", ""},
		"in an approver's name":   {rehash(t, theirs.bytes(), ssh.FingerprintSHA256(stranger.PublicKey()), ssh.FingerprintSHA256(key.PublicKey())), "p", "scan", ""},
	} {
		h := newHost(t, key, c.data)
		_, err := h.Verify(t.Context())
		if got := h.history(c.project, c.tool); got != c.want || (err == nil) != bytes.Equal(c.data, mine.bytes()) {
			t.Errorf("an enablement %s counts as %q; Verify says %v", name, got, err)
		}
	}
}

func TestApprovers(t *testing.T) {
	first, second := testspace.Key(t), testspace.Key(t)
	h := newHost(t, first, nil)
	change := func(kind ledger.Kind, whom, by ssh.Signer) error {
		_, err := h.Append(t.Context(), ledger.Entry{Kind: kind, Key: whom.PublicKey()}, by)
		return err
	}
	Says(t, change(ledger.AddApprover, second, second), "not an approver")
	Says(t, change(ledger.RemoveApprover, first, first), "last approver")
	OK(t, change(ledger.AddApprover, second, first))
	h.add(ledger.Enable, "scan", second)
	if got := newHost(t, first, h.bytes()).history("p", "scan"); got != "enable" {
		t.Errorf("on another host it is %q", got)
	}
	OK(t, errors.Join(change(ledger.RemoveApprover, second, first), change(ledger.AddApprover, second, first)))
	if got := h.history("p", "scan"); got != "enable (approver removed)" {
		t.Errorf("after its approver left and came back it is %q", got)
	}

	intruder := newHost(t, second, nil)
	third := testspace.Key(t)
	_, err := intruder.Append(t.Context(), ledger.Entry{Kind: ledger.AddApprover, Key: third.PublicKey()}, second)
	OK(t, err)
	intruder.add(ledger.Enable, "scan", third)
	if got := newHost(t, first, intruder.bytes()).history("p", "scan"); got != "" {
		t.Errorf("an approver whom a stranger added counts: %q", got)
	}
}

func sample(t testing.TB) (ssh.Signer, []byte) {
	key := testspace.Key(t)
	h := newHost(t, key, nil)
	h.add(ledger.Adopt, "scan", nil)
	h.add(ledger.Enable, "scan", key)
	return key, h.bytes()
}

func TestATornLastLineIsRecoveredAndOtherDamageRefuses(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes and syncs many ledgers")
	}
	key, data := sample(t)
	second := bytes.IndexByte(data, '\n') + 1
	for cut := second; cut < len(data)-1; cut += 23 {
		h := newHost(t, key, data[:cut])
		h.add(ledger.Revoke, "scan", nil)
		if h.history("p", "scan") != "revoke adopt" {
			t.Fatalf("cut at %d it has %q", cut, h.history("p", "scan"))
		}
	}
	if got := newHost(t, key, []byte("\ufeff"+strings.ReplaceAll(string(data), "\n", "\r\n\r\n"))).history("p", "scan"); got != "enable adopt" {
		t.Errorf("saved by an editor it has %q", got)
	}
	for at := range second - 1 {
		damaged := bytes.Clone(data)
		damaged[at] ^= 1
		_, err := newHost(t, key, damaged).View()
		Says(t, err, "entry 1", "ledger import")
	}
}

func TestExportAndImport(t *testing.T) {
	key, data := sample(t)
	var backup bytes.Buffer
	_, err := newHost(t, key, data).Export(t.Context(), &backup)
	OK(t, err)
	h := newHost(t, key, nil)
	for _, want := range []int{2, 0} {
		if n, err := h.Import(t.Context(), bytes.NewReader(backup.Bytes())); n != want || err != nil || !bytes.Equal(h.bytes(), data) {
			t.Errorf("it added %d, %v", n, err)
		}
	}
	other := newHost(t, key, nil)
	other.add(ledger.Revoke, "scan", nil)
	if _, err := other.Import(t.Context(), &backup); err == nil || other.history("p", "scan") != "revoke" {
		t.Errorf("another history was imported over a revocation: %v", err)
	}
}
