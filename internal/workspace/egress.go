package workspace

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// EgressLines returns an entry as it is written in a manifest or, for a server, in the config.
func EgressLines(server string, entry allow.Entry) string {
	table := "egress"
	if server != "" {
		table = "servers." + server + ".egress"
	}
	keys, _ := toml.Marshal(entry) // strings always encode
	return "[[" + table + "]]\n" + string(keys)
}

// DescribeEgress names all that an entry gives, and marks what only the approver vouches for.
func DescribeEgress(e allow.Entry) []string {
	first := e.Host
	if len(e.Paths) > 0 {
		first += ", only " + strings.Join(e.Paths, ", ")
	}
	if len(e.Secrets) > 0 {
		first += ", which gets " + strings.Join(e.Secrets, ", ")
	}
	if len(e.SecretsIn) > 0 {
		first += ", also in " + strings.Join(e.SecretsIn, ", ")
	}
	lines := []string{first}
	for _, request := range e.ReadRequests {
		lines = append(lines, "  "+request+" counts as a read, on the approver's word: nothing checks that")
	}
	for _, path := range e.GraphQL {
		lines = append(lines, "  POST "+path+" counts as a read if each GraphQL operation in it is a query")
	}
	if e.PrivateNetwork {
		lines = append(lines, "  private_network: it may have a loopback or private address")
	}
	return lines
}

// EgressInALine is [DescribeEgress] as one line.
func EgressInALine(e allow.Entry) string {
	return strings.ReplaceAll(strings.Join(DescribeEgress(e), ";"), ";  ", "; ")
}

// WithEgress returns some entries with all that another gives, and the index of the one that has it: the
// first for the same host and paths, or else a new one.
func WithEgress(entries []allow.Entry, more allow.Entry) (all []allow.Entry, at int) {
	at = slices.IndexFunc(entries, func(e allow.Entry) bool {
		return e.Host == more.Host && slices.Equal(e.Paths, more.Paths)
	})
	if at < 0 {
		return append(slices.Clone(entries), more), len(entries)
	}
	all = slices.Clone(entries)
	e := &all[at]
	e.Secrets = text.Distinct(slices.Concat(e.Secrets, more.Secrets))
	e.SecretsIn = text.Distinct(slices.Concat(e.SecretsIn, more.SecretsIn))
	e.GraphQL = text.Distinct(slices.Concat(e.GraphQL, more.GraphQL))
	e.ReadRequests = text.Distinct(slices.Concat(e.ReadRequests, more.ReadRequests))
	e.PrivateNetwork = e.PrivateNetwork || more.PrivateNetwork
	return all, at
}

// AddEgress gives all that an entry does to the process p, which lies in a manifest or, for a server, in the
// config. decode returns that process as the edited file has it. The rest of the file stays as it is.
func (e *Edits) AddEgress(
	file, server string, p launch.Process, entry allow.Entry, decode func(data []byte) (launch.Process, error),
) error {
	wanted, at := WithEgress(p.Egress, entry)
	if at == len(p.Egress) {
		return e.AppendLines(file, EgressLines(server, entry), func(data []byte) error {
			_, err := decode(data)
			return err
		})
	}
	data, err := readText(file)
	if err != nil {
		return err
	}
	table := []string{"egress"}
	if server != "" {
		table = []string{"servers", server, "egress"}
	}
	data = []byte(tomlfile.EditElement(string(data), table, at, func(lines string) string {
		return extendEgress(lines, table, p.Egress[at], wanted[at])
	}))
	edited, err := decode(data)
	isSame := func(a, b allow.Entry) bool { return EgressLines("", a) == EgressLines("", b) }
	if err == nil && !slices.EqualFunc(edited.Egress, wanted, isSame) {
		err = errors.New("its keys are not each on a line of their own")
	}
	if err != nil {
		const form = "%s is left as it is, since its entry for %s can't be added to: %w"
		err = fmt.Errorf(form, filepath.Base(file), entry.Host, err)
		return hint.Wrap(err, "write it by hand:\n%s", EgressLines(server, wanted[at]))
	}
	return e.replace(file, data)
}

// extendEgress returns the lines of the entry was, with what now has beyond it.
func extendEgress(lines string, table []string, was, now allow.Entry) string {
	add := func(key string, had, has []string) {
		more := slices.DeleteFunc(slices.Clone(has), func(item string) bool { return slices.Contains(had, item) })
		if len(more) > 0 {
			lines = tomlfile.AddToList(lines, table, key, more)
		}
	}
	add("secrets", was.Secrets, now.Secrets)
	add("secrets_in", was.SecretsIn, now.SecretsIn)
	add("graphql", was.GraphQL, now.GraphQL)
	add("read_requests", was.ReadRequests, now.ReadRequests)
	if now.PrivateNetwork && !was.PrivateNetwork {
		lines = tomlfile.AddLine(lines, "private_network = true")
	}
	return lines
}

// AddEgress gives a server in the config all that an entry does, and records it as init would.
func (p Places) AddEgress(edits *Edits, server Server, entry allow.Entry) error {
	allowed := server.Process.Clone()
	allowed.Egress, _ = WithEgress(allowed.Egress, entry)
	return p.widen(edits, server, allowed, func(file string) error {
		return edits.AddEgress(file, server.Name, server.Process, entry, server.processIn)
	})
}
