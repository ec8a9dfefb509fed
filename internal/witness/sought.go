package witness

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// This file tells a server's look for its data from the many looks that any program makes. It goes by
// names. A mistake costs a question or misses one, and gives no power.

var (
	storeEnding = lazy.Regexp(`(?i)\.(jsonl?|ndjson|db3?|sqlite3?|duckdb|txt|md|org|ya?ml|toml|csv|tsv|xml|` +
		`dat|data|pkl|pickle)$`)
	// What a runtime or a library looks for: settings, modules, credentials and caches.
	notAStore = lazy.Regexp(`(?i)(^|/)\.[\w-]*rc([./]|$)|config|settings|prefs|preferences|credential|` +
		`(^|[^a-z])(conf|env|cache|update|node|npm|python\d*|site|terminfo|pki|certs?|fonts?|tokens?|o?auth)([^a-z]|$)`)
)

// SoughtData returns the reads, missing or refused, of what may be a server's data in the home folder.
// That is a file that is named like a store or, for a read that a call makes, a missing place of its own.
func SoughtData(attempts []confine.Attempt, inCall bool) (sought []confine.Attempt) {
	for _, a := range attempts {
		if a.IsRead() && !a.Hidden && mayBeData(a, inCall) && !isSearchedUpward(a.Target, attempts) {
			sought = append(sought, a)
		}
	}
	return sought
}

func mayBeData(a confine.Attempt, inCall bool) bool {
	relative, atHome := fromHome(a.Target)
	relative, isAmongSettings := strings.CutPrefix(relative, ".config/")
	own := OwnPlace(a.Target)
	switch {
	case !atHome || isOthers(own) || notAStore.MatchString(relative) || NamesALogOrLock(a.Target):
		return false
	case storeEnding.MatchString(relative):
		return true
	}
	hasNoEnding := !strings.Contains(filepath.Base(relative)[1:], ".")
	isOwnSettings := isAmongSettings && a.Target != own
	return inCall && a.Missing && own != "" && hasNoEnding && !isOwnSettings
}

// isSearchedUpward reports whether a name was looked for in a folder above or below too, as package.json and .git are.
func isSearchedUpward(path string, attempts []confine.Attempt) bool {
	dir := filepath.Dir(path)
	return slices.ContainsFunc(attempts, func(a confine.Attempt) bool {
		other := filepath.Dir(a.Target)
		isInLine := other != dir && (filepath.Dir(other) == dir || disk.Within(dir, other))
		return isInLine && filepath.Base(a.Target) == filepath.Base(path)
	})
}
