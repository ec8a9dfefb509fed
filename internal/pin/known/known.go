// Package known is the table of well-known servers. It goes by the package and version
// that were installed, never by a name in a config.
package known

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"
)

// Facts are what the table supplies. They are shown in the review and signed, and an
// enablement keeps the ones that it was signed with.
type Facts struct {
	// Stateless says that the server keeps nothing in memory, as the key of that name does.
	Stateless bool `toml:"stateless" json:"stateless,omitzero"`
	// Data are the files that it keeps inside its own package, unless DataVariable is set.
	// They are carried over from where it ran before.
	Data         []string `toml:"data" json:"data,omitempty"`
	DataVariable string   `toml:"data_variable" json:"data_variable,omitzero"`
	// Session says why its reads need the very process that its writes went to.
	Session string `toml:"session" json:"session,omitzero"`
	// Caveat says how some of its reads will differ from those of the server run directly. The
	// table has none, and a record that was signed with one must keep its digest.
	Caveat string `toml:"caveat" json:"caveat,omitzero"`
}

type entry struct {
	Registry, Name, From, Below string
	Facts
}

//go:embed servers.toml
var servers string

var table = sync.OnceValue(func() []entry {
	var file struct{ Server []entry }
	if meta, err := toml.Decode(servers, &file); err != nil || len(meta.Undecoded()) > 0 {
		panic("known: servers.toml is not sound") // a test reads it
	}
	return file.Server
})

// Lookup returns what is known of a package of "npm" or "pypi", or nil.
func Lookup(registry, name, version string) *Facts {
	for _, e := range table() {
		if e.Registry == registry && e.Name == name && compare(version, e.From) >= 0 && compare(version, e.Below) < 0 {
			return &e.Facts
		}
	}
	return nil
}

// compare orders versions by their leading numbers.
func compare(a, b string) int { return slices.Compare(numbers(a), numbers(b)) }

func numbers(version string) (list []int) {
	for part := range strings.FieldsFuncSeq(version, func(r rune) bool { return r == '.' || r == '-' }) {
		n, err := strconv.Atoi(part)
		if err != nil {
			break
		}
		list = append(list, n)
	}
	return list
}
