package shell

import (
	"cmp"
	"path/filepath"
	"slices"
	"sync"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/disk"
)

// maxRefusals bounds each list of an outcome. Reads are counted apart, so that a search crowds out no write.
const maxRefusals = 20

// refusals collects what one command was refused. It is safe for concurrent use.
type refusals struct {
	root    string
	command string

	mu     sync.Mutex
	reads  []string // in words
	others []string
	doubts []string // those that may have made no difference
	wanted Wanted
	first  *confine.Attempt
}

// add notes an attempt, and reports whether its refusal may have made a difference.
func (r *refusals) add(a confine.Attempt, by []string) bool {
	effect := effectOf(a, by, r.command, r.root)
	if effect == same {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.first = cmp.Or(r.first, &a)
	words := inWords(a, r.root)
	switch {
	case a.IsRead():
		note(&r.reads, words)
		return true
	case effect == mayDiffer:
		note(&r.doubts, words+" for writing")
	default:
		note(&r.others, words)
	}
	switch {
	case a.Host != "" || a.Target == AnyHost:
		note(&r.wanted.Hosts, cmp.Or(a.Host, AnyHost))
	case filepath.IsAbs(a.Target):
		note(&r.wanted.Writes, a.Target)
	}
	return true
}

func inWords(a confine.Attempt, root string) string {
	if a.StandIn {
		return "read the credentials in " + disk.Short(root, a.Target)
	}
	return a.Op + " " + disk.Short(root, a.Target)
}

func note(list *[]string, item string) {
	if len(*list) < maxRefusals && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

// fill puts the refusals into an outcome, and returns those that may have made no difference.
func (r *refusals) fill(out *Outcome) (doubts []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	out.Refused = slices.Concat(r.others, r.reads)
	out.Wanted = r.wanted
	out.first = r.first
	return r.doubts
}
