package ledgertest_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/foundry/ledger/ledgertest"
)

// This tests the store that keeps a file.
func ExampleTestStore() {
	var t *testing.T // that of your test
	ledgertest.TestStore(t, func(t *testing.T) ledgertest.Backend {
		path := filepath.Join(t.TempDir(), "ledger.jsonl")
		return ledgertest.Backend{
			Open: func() (ledger.Store, error) { return ledger.OpenFile(path) },
			Replace: func(lines [][]byte) error {
				if err := os.WriteFile(path+".new", bytes.Join(lines, []byte("\n")), 0o600); err != nil {
					return err
				}
				return os.Rename(path+".new", path)
			},
		}
	})
}
