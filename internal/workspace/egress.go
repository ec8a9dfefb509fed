package workspace

import (
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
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

// AddEgress adds an entry to a server in the config, and records it as init would.
func (p Places) AddEgress(edits *Edits, server Server, entry allow.Entry) error {
	allowed := server.Process.Clone()
	allowed.Egress = append(allowed.Egress, entry)
	return p.widen(edits, server, allowed, func(file string) error {
		return edits.AppendLines(file, EgressLines(server.Name, entry), func(data []byte) error {
			_, err := parseFile(server.File(), data)
			return err
		})
	})
}
