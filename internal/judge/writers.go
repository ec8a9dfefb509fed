package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Writers is what an adoption saw of a server's writers, by the server's own names. It decides only
// whether a read stays a fact. Wrong, it costs a stale answer or a question, and gives no tool more power.
type Writers struct {
	Outside  []string `json:"outside,omitempty"`   // each failed for want of a write or a connection
	InMemory []string `json:"in_memory,omitempty"` // the others that were tried
}

// IsStateless reports whether the entry, or the table of well-known servers as it was signed,
// says that the server keeps nothing in memory.
func (r Recipe) IsStateless() bool {
	isKnown := r.Summary != nil && r.Summary.Known != nil
	return r.Stateless || (isKnown && r.Summary.Known.Stateless)
}

// MayKeepInMemory reports whether a second process may never learn of a writer's call. Doubt counts:
// it holds for a tool that was not tried, and for each tool of a recipe that has no [Writers].
func (r Recipe) MayKeepInMemory(writer string) bool {
	isOutside := r.Writers != nil && slices.Contains(r.Writers.Outside, writer)
	return !r.IsStateless() && !isOutside
}

// Suspenders returns the writers that were tried, and whose call would suspend the server's reads.
func (r Recipe) Suspenders() []string {
	if r.Writers == nil {
		return nil
	}
	return slices.Clone(r.Writers.InMemory)
}

// SuspensionInWords says what a call of one of its Suspenders does. It is "" if it has none.
func (s Standing) SuspensionInWords() string {
	if len(s.Suspenders) == 0 {
		return ""
	}
	const form = "%s may keep state in memory: after a call of one, reads are Declared, and can see " +
		"whatever it can, until its process ends. If none does, set stateless = true"
	return fmt.Sprintf(form, text.Line(strings.Join(s.Suspenders, ", ")))
}

// isForTheReader reports whether an enablement sends the tool to a server's second, confined process.
func (j *Judgement) isForTheReader() bool {
	return j.Contract.Server() != "" && j.Confined && j.Contract.Claims().ReadOnly == contract.Yes
}

// suspend makes an enabled read a Declared call of the process that has the write which its reader
// missed. It gets a Declared tool's digest, so that no approval of the confined read covers that call.
func (j *Judgement) suspend(confinedAsDeclared bool) {
	const form = "%s has been called, and its server may keep that in memory, where a confined reader can't see it"
	j.Suspended = fmt.Sprintf(form, text.Line(j.MissedWrite))
	if j.Build.Writers == nil {
		j.Suspended += "; a new adoption would tell which writers do"
	}
	j.RunsConfined = confinedAsDeclared
	j.Confined = confinedAsDeclared
	j.callDigest = j.declaredDigest(confinedAsDeclared)
	j.Reads = j.readsInWords()
}
