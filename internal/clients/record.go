package clients

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Record is what setup last showed for a repository, and a person agreed to. It lies in the
// state folder, where no pull reaches. No server goes behind toolgrade, and the hook removes no
// prompt, that it does not cover.
//
// It is stored in setup/HASH.json, where HASH is the SHA-256 of the main checkout's path, as the
// content of an object whose version is 2. It has no value of an entry.
type Record struct {
	Policy string   `json:"policy"` // the text of the workspace's
	Hide   []string `json:"hide"`   // the config's
	// Clients has, for each client that was set up, the server of the config behind each entry that was taken.
	Clients map[string]map[string]string `json:"clients"`
}

// Exists is false for the zero Record.
func (r Record) Exists() bool { return r.Clients != nil }

// Equal reports whether two records say the same.
func (r Record) Equal(other Record) bool {
	return r.Policy == other.Policy &&
		slices.Equal(r.Hide, other.Hide) &&
		maps.EqualFunc(r.Clients, other.Clients, maps.Equal)
}

// Wired returns the clients that were set up.
func (r Record) Wired() []*Client {
	return slices.DeleteFunc(slices.Clone(All), func(c *Client) bool { return r.Clients[c.Name] == nil })
}

// ServerOf returns the server behind a client's entry, if setup took that.
func (r Record) ServerOf(c *Client, entry string) (server string, isTaken bool) {
	server, isTaken = r.Clients[c.Name][entry]
	return server, isTaken
}

// Behind returns the server that an entry leads to through toolgrade, which is "" for the workspace's own tools.
func (r Record) Behind(e Entry) (server string, isBehind bool) {
	if e.Kind == Own || e.Kind == Serve {
		return e.Server, true
	}
	server, isTaken := r.ServerOf(e.Client, e.Name)
	isPrefixed := e.Client == Claude && e.Kind == Command
	return server, isTaken && (e.Fronted || isPrefixed)
}

// recordVersion is that of every new record. One of version 1 names no client: its entries
// start `toolgrade serve` themselves.
const recordVersion = 2

type stored struct {
	Version int    `json:"version"`
	Content Record `json:"content"`
}

// LoadRecord returns a repository's record, if setup has finished there.
func LoadRecord(p workspace.Places) (r Record, found bool, err error) {
	path := p.State.Setup(p.Main)
	data, err := limit.ReadFile(path, 4*limit.Message)
	if errors.Is(err, fs.ErrNotExist) {
		return r, false, nil
	}
	var s stored
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	switch {
	case err != nil:
	case s.Version == 1:
		s.Content.Clients = map[string]map[string]string{}
		for _, c := range All {
			s.Content.Clients[c.Name] = map[string]string{}
		}
	case s.Version != recordVersion:
		err = errors.New("it is from a newer release")
	case s.Content.Clients == nil:
		err = errors.New("it is incomplete")
	}
	if err != nil {
		return r, false, hint.Command(fmt.Errorf("%s: %w", path, err), "upgrade toolgrade, or delete that file",
			"upgrade toolgrade, or run `toolgrade setup` again")
	}
	return s.Content, true, nil
}

// Save stores the record.
func (r Record) Save(p workspace.Places) error {
	data, err := json.Marshal(stored{Version: recordVersion, Content: r}, json.Deterministic(true))
	if err != nil {
		return err
	}
	return disk.Replace(p.State.Setup(p.Main), data, 0o600)
}
