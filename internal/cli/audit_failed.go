package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// failedFacts has, by tool, the last call of a script's or a server's fact that failed after a refusal. A model is
// not told what would mend that, so this is where its user is.
type failedFacts map[string]audit.Entry

func (f failedFacts) add(e audit.Entry) {
	isShell := e.Tool == "read_shell" || e.Tool == "shell" // which no one has enabled
	isEnabled := e.Provenance == "trusted" && !isShell
	if !isEnabled || e.Digest != f[e.Tool].Digest { // someone has seen to it since
		delete(f, e.Tool)
	}
	if isEnabled && e.Outcome == "failed" && len(e.Refused) > 0 {
		f[e.Tool] = e
	}
}

func (f failedFacts) warn() {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		const next = "to give it more reach, adopt it with that input; " +
			"to have it ask, run `toolgrade revoke %s --to-declared`"
		report("warning", name+" failed after it was refused: "+f[name].Refused[0], fmt.Sprintf(next, text.Word(name)))
	}
}
