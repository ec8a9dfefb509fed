package clients

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Record is what setup last showed for a workspace, and a person agreed to. It lies in the
// state folder, where no pull reaches. The hook removes no prompt that it does not cover.
type Record struct {
	Policy  string                     `json:"policy"`  // the text of the workspace's
	Hide    []string                   `json:"hide"`    // the config's
	Entries map[string]jsontext.Value  `json:"entries"` // Claude Code's, by its names for them
	Claims  map[string]contract.Claims `json:"claims"`  // of every tool that was listed
}

// Progress is what setup keeps between runs, agreed to or not. It gives no power.
type Progress struct {
	Wiring Wiring `json:"wiring"`
	// Tried has each name that setup has adopted to no avail, so that it is not run again.
	Tried map[string]Attempt `json:"tried"`
}

// An Attempt is an adoption that did not pass.
type Attempt struct {
	Digest string   `json:"digest,omitzero"`
	Hosts  []string `json:"hosts,omitempty"` // that it was allowed to ask for
	Reads  []string `json:"reads,omitempty"` // the same for paths
	Why    string   `json:"why,omitzero"`
	// NeedsLeave says that it was skipped, or refused a host or a path, so that a person's answer may change the outcome.
	NeedsLeave bool `json:"needs_leave,omitzero"`
}

// Equal reports whether two records say the same.
func (r Record) Equal(other Record) bool {
	sameEntry := func(a, b jsontext.Value) bool { return SameJSON(a, b) }
	return r.Policy == other.Policy &&
		slices.Equal(r.Hide, other.Hide) &&
		maps.Equal(r.Claims, other.Claims) &&
		maps.EqualFunc(r.Entries, other.Entries, sameEntry)
}

const storedVersion = 1

// A stored is the envelope of either.
type stored[T Record | Progress] struct {
	Version int `json:"version"`
	Content T   `json:"content"`
}

func load[T Record | Progress](path string) (content T, found bool, err error) {
	unreadable := func(err error) error {
		return hint.Command(fmt.Errorf("%s: %w", path, err), "upgrade toolgrade, or delete that file",
			"upgrade toolgrade; or delete that file, and run `toolgrade setup` again")
	}
	data, err := limit.ReadFile(path, 4*limit.Message)
	if errors.Is(err, fs.ErrNotExist) {
		return content, false, nil
	}
	if err != nil {
		return content, false, unreadable(err)
	}
	var s stored[T]
	if err := json.Unmarshal(data, &s); err != nil {
		return content, false, unreadable(err)
	}
	if s.Version != storedVersion {
		return content, false, unreadable(errors.New("it is from a newer release"))
	}
	return s.Content, true, nil
}

func save[T Record | Progress](path string, content T) error {
	data, err := json.Marshal(stored[T]{Version: storedVersion, Content: content}, json.Deterministic(true))
	if err != nil {
		return err
	}
	return disk.Replace(path, data, 0o600)
}

// LoadRecord returns a workspace's record, if setup has finished there.
func LoadRecord(p workspace.Places) (r Record, found bool, err error) {
	return load[Record](p.State.Setup(p.Root))
}

// Save stores the record.
func (r Record) Save(p workspace.Places) error { return save(p.State.Setup(p.Root), r) }

// LoadProgress returns what earlier runs left, which may be nothing.
func LoadProgress(p workspace.Places) (Progress, error) {
	progress, found, err := load[Progress](p.State.SetupProgress(p.Root))
	if !found {
		progress = Progress{Wiring: Wiring{}, Tried: map[string]Attempt{}}
	}
	return progress, err
}

// Save stores the progress.
func (r Progress) Save(p workspace.Places) error { return save(p.State.SetupProgress(p.Root), r) }
