package hook

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// A Note is what the hook tells serve about a call that is on its way. Without one, serve
// decides in default mode, and puts a policy's question to the person itself.
type Note struct {
	Session string `json:"session"`
	CallID  string `json:"call_id"`
	Plan    bool   `json:"plan,omitzero"`
	Fact    bool   `json:"fact,omitzero"`  // its prompt was removed because it is one, so it must still be
	Asked   bool   `json:"asked,omitzero"` // the client has prompted, so a call that arrives was approved
}

// Notes are those of one workspace.
type Notes struct{ workspace.Places }

func (n Notes) file(server, tool string, args []byte) string {
	key := rawjson.Array([][]byte{rawjson.QuoteAll([]string{n.Root, server, clients.ClaudeName("", tool)}), args})
	return filepath.Join(n.State.HookNotes(), strings.TrimPrefix(rawjson.Digest("toolgrade hook note v1", key), "sha256:"))
}

// read returns the zero Note for a file that is missing or torn.
func (n Notes) read(file string) (note Note) {
	data, err := limit.ReadFile(file, limit.File)
	if err != nil || json.Unmarshal(data, &note) != nil {
		return Note{}
	}
	return note
}

// write does not sync: a note means nothing once its client has gone.
func (n Notes) write(file string, note Note) error {
	data, err := json.Marshal(note)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o700)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}

// Take returns the note on a call. callID is the client's own for it. A prompt counts once,
// and only for the very call that it was about: one that was declined leaves a note too.
// Any other note only restricts, and stays for a second call that is just like this one.
func (n Notes) Take(server, tool string, args []byte, callID string) Note {
	if len(args) == 0 || rawjson.IsNull(args) {
		args = []byte("{}")
	}
	file := n.file(server, tool, args)
	note := n.read(file)
	if note.Asked {
		taken := os.Remove(file) == nil
		note.Asked = taken && callID != "" && callID == note.CallID
	}
	return note
}

// Sweep removes the notes that are a day old.
func (n Notes) Sweep() {
	files, _ := os.ReadDir(n.State.HookNotes()) // there may be none
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.Remove(filepath.Join(n.State.HookNotes(), file.Name())) // another process may be first
		}
	}
}
