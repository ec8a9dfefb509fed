package gitdir

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // git's own ids
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
)

// tableRef looks a ref up where a git folder keeps its refs in reftables: see git's technical/reftable.
// It returns the value as a loose ref's file would have it, and whether the folder has such tables.
func (r *Repository) tableRef(dir, ref string) (value string, hasTables bool) {
	tables := strings.Fields(r.text(filepath.Join(dir, "reftable", "tables.list")))
	for _, name := range slices.Backward(tables) { // a table never changes, and the newest is last
		table, err := ReadFile(filepath.Join(dir, "reftable", filepath.Base(name)))
		if err != nil {
			break
		}
		if value, settled := findInTable(table, ref); settled {
			return value, true
		}
	}
	return "", len(tables) > 0
}

// findInTable reports false if an older table should be asked. Damage settles it, with no value.
func findInTable(table []byte, ref string) (value string, settled bool) {
	const longestHeader = 28
	if len(table) < longestHeader || string(table[:4]) != "REFT" {
		return "", true
	}
	at := 24
	idSize := sha1.Size
	if table[4] == 2 { // this version's header also names the hash
		at = longestHeader
		if string(table[24:28]) == "s256" {
			idSize = sha256.Size
		}
	}
	// A block has its type, its length in three bytes, records, a list of offsets and their number.
	// The first one's length includes the header.
	for start := 0; at+4 < len(table) && table[at] == 'r'; start = at {
		end := start + bigEndian(table[at+1:at+4])
		if end > len(table) || end < at+6 {
			return "", true
		}
		recordsEnd := end - 2 - 3*bigEndian(table[end-2:end])
		if recordsEnd < at+4 {
			return "", true
		}
		if value, settled := findInRecords(bytes.NewBuffer(table[at+4:recordsEnd]), ref, idSize); settled {
			return value, true
		}
		at = len(table) - len(bytes.TrimLeft(table[end:], "\x00")) // past any padding
	}
	return "", false
}

func bigEndian(digits []byte) (n int) {
	for _, b := range digits {
		n = n<<8 | int(b)
	}
	return n
}

func findInRecords(records *bytes.Buffer, ref string, idSize int) (value string, settled bool) {
	take := func(size int64) []byte { return records.Next(int(min(max(size, 0), maxSize))) }
	var name []byte
	for records.Len() > 0 {
		shared := readNumber(records) // how much of the name is as in the record before
		sizeAndType := readNumber(records)
		if shared < 0 || shared > int64(len(name)) {
			return "", true
		}
		name = append(name[:shared], take(sizeAndType>>3)...)
		readNumber(records) // when it was updated
		switch sizeAndType & 7 {
		case 0: // it was deleted
			value = ""
		case 1:
			value = hex.EncodeToString(records.Next(idSize))
		case 2: // a tag, and what that names
			value = hex.EncodeToString(records.Next(idSize))
			records.Next(idSize)
		case 3:
			value = "ref: " + string(take(readNumber(records)))
		default:
			return "", true
		}
		if string(name) == ref {
			return value, true
		}
	}
	return "", false
}
