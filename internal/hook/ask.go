package hook

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/state"
)

// deskWait ends well before a client gives up on a hook, which it does after a minute or more,
// and then lets the call go on.
var deskWait = 40 * time.Second

// askDesks sends an event to the desk of its entry. The reply is zero if no serve has the tool.
func askDesks(folder state.Folder, e event, input []byte) (reply, error) {
	entries := []string{e.entry}
	if e.entry == "" {
		entries = clients.ClaudeEntries(e.tool)
	}
	deadline := time.Now().Add(deskWait)
	var found reply
	for _, entry := range entries {
		r, err := askDesk(folder, entry, input, deadline)
		switch {
		case errors.Is(err, clientrun.ErrNoListener):
		case err != nil:
			return reply{}, fmt.Errorf("the serve of %q does not answer: %w", entry, err)
		case r.Tool != "" && found.Tool != "":
			return reply{}, errors.New("two servers may have a tool of this name")
		case r.Tool != "":
			found = r
		}
	}
	return found, nil
}

func askDesk(folder state.Folder, entry string, input []byte, deadline time.Time) (reply, error) {
	conn, err := clientrun.Dial(folder, deskName(entry))
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(deadline); err != nil {
		return reply{}, err
	}
	if _, err := conn.Write(input); err != nil {
		return reply{}, err
	}
	if err := conn.CloseWrite(); err != nil {
		return reply{}, err
	}
	data, err := limit.Read("its reply", conn, limit.File)
	if err != nil {
		return reply{}, err
	}
	var r reply
	if err := json.Unmarshal(data, &r); err != nil || r.Version != replyVersion {
		return reply{}, errors.New("it gave no reply that this release can read")
	}
	return r, nil
}
