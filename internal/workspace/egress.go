package workspace

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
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
		mentionsOne := slices.ContainsFunc(launch.References(spec.Env[key]), func(r launch.Reference) bool { return looksSecret(r.Name) })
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

// AppendLines adds lines to the end of a file, if check accepts the result. The rest of
// the file stays as it is, comments, line endings and links included.
func AppendLines(path, lines string, check func(data []byte) error) error {
	data, err := limit.ReadFile(path, limit.File)
	if err == nil {
		data, err = text.Decode(data)
	}
	if err != nil {
		return err
	}
	added := "\n" + lines
	if !bytes.HasSuffix(data, []byte("\n")) {
		added = "\n" + added
	}
	if bytes.Contains(data, []byte("\r\n")) {
		added = strings.ReplaceAll(added, "\n", "\r\n")
	}
	data = append(data, added...)
	if err := check(data); err != nil {
		return hint.Wrap(fmt.Errorf("%s is left as it is, since the new lines do not fit it: %w", filepath.Base(path), err), "add them by hand:\n%s", lines)
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return disk.Replace(disk.Resolve(path), data, info.Mode().Perm())
}

// AddEgress adds an entry to a server in the config. It is recorded as init would, but only
// if the rest of the server's entry is as recorded: the user has named a host, and has seen
// no other edit. signed are the recipes that count as recorded where the record is old.
func (p Places) AddEgress(server Server, entry allow.Entry, signed []launch.Process) error {
	var config *Config
	want := server.Process.Clone()
	want.Egress = append(want.Egress, entry)
	err := AppendLines(filepath.Join(p.Root, File), EgressLines(server.Name, entry), func(data []byte) (err error) {
		config, err = Parse(data)
		return err
	})
	if err != nil {
		return err
	}
	record, err := p.Accepted(config)
	if err != nil {
		return err
	}
	admission, err := record.Admit(server)
	if err == nil {
		err = admission.Covers(server.Process, true, signed)
	}
	if err != nil {
		return fmt.Errorf("%s is added to %s, but not recorded: %w", entry.Host, File, err)
	}
	if record.Powers == nil {
		record.Powers = map[string]launch.Process{}
	}
	record.Powers[server.Name] = powers(want, true)
	record.Version = record.formatVersion()
	return p.save(record)
}
