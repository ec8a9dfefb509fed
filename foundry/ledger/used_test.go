package ledger_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// in opens a host's ledger in the file at path, or with "" in the host's own.
func in(t *testing.T, home, path string) host {
	var store ledger.Store
	var err error
	if path != "" {
		store, err = ledger.OpenFile(path)
		OK(t, err)
	}
	l, err := ledger.Open(t.Context(), home, store)
	OK(t, err)
	t.Cleanup(func() { l.Close() })
	return host{l, t, path}
}

func TestAHostDoesNotDriftToAnEmptyLedger(t *testing.T) {
	for _, entries := range []int{0, 1} {
		home, fleet := t.TempDir(), filepath.Join(t.TempDir(), "fleet.jsonl")
		OK(t, ledger.AddRoot(home, testspace.Key(t).PublicKey()))
		in(t, home, "") // which is empty, and so binds it to nothing
		member := in(t, home, fleet)
		for range entries {
			member.add(ledger.Revoke, "scan", nil)
		}
		forgetful := in(t, home, "")
		_, err := forgetful.View()
		Says(t, err, "has used the ledger "+fleet, "delete "+filepath.Join(home, "seen"))
		_, err = forgetful.Append(t.Context(), ledger.Entry{Kind: ledger.Revoke, Project: "p", Tools: []ledger.Item{{Name: "scan"}}}, nil)
		if !errors.Is(err, ledger.ErrUnavailable) {
			t.Errorf("a revocation: %v", err)
		}
		OK(t, os.RemoveAll(filepath.Join(home, "seen")))
		in(t, home, "").add(ledger.Revoke, "scan", nil)
	}
}

func TestAHostMovesItsLedgerByImport(t *testing.T) {
	home := t.TempDir()
	OK(t, ledger.AddRoot(home, testspace.Key(t).PublicKey()))
	old := in(t, home, "")
	old.add(ledger.Revoke, "scan", nil)
	var export bytes.Buffer
	_, err := old.Export(t.Context(), &export)
	OK(t, err)
	moved := in(t, home, filepath.Join(t.TempDir(), "fleet.jsonl"))
	before := moved.history("p", "scan")
	_, err = moved.Import(t.Context(), &export)
	OK(t, err)
	if after := moved.history("p", "scan"); before != "unavailable" || after != "revoke" {
		t.Errorf("it was %q before the import, and %q after", before, after)
	}
}

func TestImportRefusesALedgerUnderAnotherRoot(t *testing.T) {
	theirs := testspace.Key(t)
	source := newHost(t, theirs, nil)
	source.add(ledger.Enable, "scan", theirs)
	h := newHost(t, testspace.Key(t), nil)
	_, err := h.Import(t.Context(), bytes.NewReader(source.bytes()))
	Says(t, err, "not this host's first approver", "init --key")
	if len(h.bytes()) != 0 {
		t.Error("entries were stored")
	}
	_, err = newHost(t, theirs, nil).Import(t.Context(), bytes.NewReader(source.bytes()))
	OK(t, err)
}
