package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// nameSuffix ends the file that has a store's name, beside the one that has its first entry.
const nameSuffix = ".name"

// admit refuses a store that is new to this host, unless it goes on from the ledger that
// the host has used. A forgotten TOOLGRADE_LEDGER would otherwise bring an empty ledger,
// in which nothing is revoked.
func (m memory) admit(v *View) error {
	if _, err := os.Stat(m.first); err != nil {
		if other, used := m.otherLedger(v); used {
			err := fmt.Errorf("this state folder has used %s, and %s does not have its entries", other, m.name)
			leave := "to leave that ledger and its revocations for good, delete " + text.Word(m.dir)
			return hint.Command(err,
				"use that ledger again; to move, export it and import that into the new one; "+leave,
				"set TOOLGRADE_LEDGER as it was; to move, run `toolgrade ledger export` with the old ledger "+
					"and `toolgrade ledger import` with the new; %s", leave)
		}
	}
	if _, err := os.Stat(m.first + nameSuffix); err != nil && (!m.ownFile || len(v.links) > 0) {
		_ = disk.Replace(m.first+nameSuffix, []byte(m.name), 0o600) // without it, a later message is less exact
	}
	return nil
}

// otherLedger describes a store that the host has used, unless v continues one.
func (m memory) otherLedger(v *View) (description string, used bool) {
	files, _ := os.ReadDir(m.dir) // there may be none
	for _, file := range files {
		path := strings.TrimSuffix(filepath.Join(m.dir, file.Name()), nameSuffix)
		if !strings.HasPrefix(file.Name(), "store-") || path == m.first {
			continue
		}
		first, err := m.read(path)
		empty := err == nil && first.seq == 0
		if err == nil && !empty && v.holds(first) == nil {
			return "", false
		}
		// A store that was empty may have been filled since by other hosts. Only a host
		// that names another store has chosen to leave it.
		if empty && !m.ownFile {
			continue
		}
		description, used = "another ledger", true
		if name, err := os.ReadFile(path + nameSuffix); err == nil {
			description = "the ledger " + text.Line(string(name))
		}
	}
	return description, used
}
