package toolgrade

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// Sources are a service's scripts and servers, as values. Each is checked as its form in a file is, and has the
// same digest. Its tools are Declared until they are adopted and enabled. The workspace keeps a copy.
type Sources struct {
	// Scripts are held to [WithBound], as every manifest is. Their code is on disk, under the folder that is opened.
	// One can be stored as the bytes of [manifest.Encode].
	Scripts []manifest.Manifest

	// Servers are the host's word, as [Service.Files] is, and no bound holds them. A mere listing starts
	// the command with the host's rights, or connects to the URL, and ${VAR} is read from the host's
	// environment. So the host must choose every field itself, and put what a tenant gives it in Vars.
	Servers []Server
}

// A Server is a [servers.NAME] table of the config, whose keys docs/reference.md describes. It has
// either a Process or a URL. It can be stored as JSON, which then has the values of Vars.
type Server struct {
	Name    string            `json:"name"`
	Process manifest.Process  `json:"process,omitzero"`
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`

	// Vars has values for this server's ${VAR}s, which are looked up here before the host's environment.
	// A value is not expanded again, and is in no digest and no ledger, so a secret can be renewed with no
	// new signature. For the same reason, never let one choose a program or an address.
	Vars map[string]string `json:"vars,omitzero"`

	// Stateless is the host's word that the server keeps nothing in memory between calls. A workspace has one
	// ordinary process of a server for all sessions. So without it, one call of a writer that may keep its state in
	// memory makes the server's reads Declared, for every session, until that process ends. It is signed.
	Stateless bool `json:"stateless,omitzero"`

	// ReadOnly has the server's own names of further tools that claim read-only. They too need a witness.
	ReadOnly     []string                   `json:"read_only,omitzero"`
	Timeout      time.Duration              `json:"timeout,omitzero"`       // in whole milliseconds
	IncludeTools []string                   `json:"include_tools,omitzero"` // nil for every tool
	ExcludeTools []string                   `json:"exclude_tools,omitzero"`
	Witness      map[string][]manifest.Case `json:"witness,omitzero"` // by the server's own name for each tool
}

func (s Service) addSources(tools *workspace.Tools) error {
	given, err := s.Sources()
	if err != nil {
		return err
	}
	for _, script := range given.Scripts {
		tools.AddScript(script.Contract.Name(), func() ([]byte, error) { return manifest.Encode(script) })
	}
	for _, server := range given.Servers {
		tools.AddServer(server.Name, server.encode, maps.Clone(server.Vars))
	}
	return nil
}

// encode returns the keys of the server's table. A list that is nil is left out, and an empty one is written.
func (s Server) encode() ([]byte, error) {
	if s.Timeout%time.Millisecond != 0 {
		return nil, hint.Wrap(errors.New("the timeout is not in whole milliseconds"), "write it as in 5 * time.Second")
	}
	type witnessCase struct {
		Tool   string `toml:"tool"`
		Input  string `toml:"input,omitempty"`
		Expect string `toml:"expect,omitempty"`
	}
	var cases []witnessCase
	for _, tool := range slices.Sorted(maps.Keys(s.Witness)) {
		for _, c := range s.Witness[tool] {
			cases = append(cases, witnessCase{Tool: tool, Input: string(c.Input), Expect: c.Expect})
		}
	}
	return toml.Marshal(struct {
		manifest.Process
		URL          string            `toml:"url,omitempty"`
		Headers      map[string]string `toml:"headers,omitempty"`
		ReadOnly     []string          `toml:"read_only"`
		Stateless    bool              `toml:"stateless,omitempty"`
		Timeout      int64             `toml:"timeout_ms,omitzero"`
		IncludeTools []string          `toml:"include_tools"`
		ExcludeTools []string          `toml:"exclude_tools"`
		Witness      []witnessCase     `toml:"witness"`
	}{
		Process: s.Process, URL: s.URL, Headers: s.Headers, ReadOnly: s.ReadOnly, Stateless: s.Stateless,
		Timeout: s.Timeout.Milliseconds(), IncludeTools: s.IncludeTools, ExcludeTools: s.ExcludeTools, Witness: cases,
	})
}
