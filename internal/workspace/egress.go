package workspace

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|bearer|authorization|apikey|(^|_)(key|pat|auth|headers)$`)
	// notSecret are the endings of a name for something about a secret, such as where it is kept.
	notSecret = regexp.MustCompile(`(?i)_(file|path|dir|url|uri|endpoint|mode|type|name|id|ttl|limit|tokens)$`)
)

func looksSecret(name string) bool {
	return secretName.MatchString(name) && !notSecret.MatchString(name)
}

// EntryFor returns the egress entry that lets a program reach a host. It lists the keys of
// env that look like secrets, by their own name or by that of a variable in their value.
func EntryFor(spec launch.Process, host string) allow.Entry {
	entry := allow.Entry{Host: host}
	if parsed, _ := allow.ParseHost(host); parsed.Wildcard {
		return entry
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Env)) {
		mentionsOne := slices.ContainsFunc(launch.References(spec.Env[key]), func(r launch.Reference) bool {
			return looksSecret(r.Name)
		})
		// A URL's password is not sent in a header, so a placeholder would only break it.
		if (looksSecret(key) || mentionsOne) && !strings.Contains(spec.Env[key], "://") {
			entry.Secrets = append(entry.Secrets, key)
		}
	}
	return entry
}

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
			_, err := Parse(data)
			return err
		})
	})
}
