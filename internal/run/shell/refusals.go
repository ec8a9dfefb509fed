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
	root string

	mu     sync.Mutex
	reads  []string // in words
	others []string
	wanted Wanted
	first  *confine.Attempt
}

// add notes an attempt, and reports whether its refusal may have made a difference.
func (r *refusals) add(a confine.Attempt, by []string) bool {
	if changesNothing(a, by) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.first = cmp.Or(r.first, &a)
	words := a.Op + " " + disk.Short(r.root, a.Target)
	if a.IsRead() {
		note(&r.reads, words)
		note(&r.wanted.Reads, a.Target)
		return true
	}
	note(&r.others, words)
	switch {
	case a.Host != "" || a.Target == AnyHost:
		note(&r.wanted.Hosts, cmp.Or(a.Host, AnyHost))
	case filepath.IsAbs(a.Target):
		note(&r.wanted.Writes, a.Target)
	}
	return true
}

func note(list *[]string, item string) {
	if len(*list) < maxRefusals && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

func (r *refusals) result() (words []string, wanted Wanted, first *confine.Attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.others, r.reads), r.wanted, r.first
}

func changesNothing(a confine.Attempt, by []string) bool {
	return a.Harmless() && filepath.Base(a.Target) != "index.lock"
}
