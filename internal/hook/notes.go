package hook

import (
	"slices"
	"sync"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// A note is what a desk remembers of a call that is on its way.
type note struct {
	callID string
	call   likeness
	plan   bool
	fact   bool // its prompt was removed because it is one, so it must still be

	prompted bool                  // the client has shown a prompt for it
	answers  bool                  // that prompt had our question, so the call was approved if it arrives
	shown    contract.ToolContract // the tool that the prompt was about
}

// A likeness is what two calls have in common if they differ only in their ids.
type likeness struct{ tool, args string }

func likenessOf(tool string, args []byte) likeness {
	if rawjson.IsNull(args) {
		args = []byte("{}")
	}
	return likeness{tool: tool, args: rawjson.Digest("toolgrade hook note", args)}
}

// notesKept is far more than the calls that a client has under way at once.
const notesKept = 4096

// notes are a desk's latest, oldest first.
type notes struct {
	mu   sync.Mutex
	list []*note
}

func (n *notes) add(latest note) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.list = append(n.list, &latest)
	if len(n.list) > notesKept {
		n.list = n.list[1:]
	}
}

func (n *notes) newest(fits func(*note) bool) *note {
	for _, candidate := range slices.Backward(n.list) {
		if fits(candidate) {
			return candidate
		}
	}
	return nil
}

// prompt notes that the client prompts for a call. That event has no id, so it is taken to be
// about the newest call that is like it and has had no prompt.
func (n *notes) prompt(call likeness, answers bool, shown contract.ToolContract) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if found := n.newest(func(c *note) bool { return c.call == call && !c.prompted }); found != nil {
		found.prompted = true
		found.answers = answers
		found.shown = shown
	}
}

// take returns the note on a call that has arrived. A prompt counts once, and only for the very call
// that it was about, since one that was declined leaves a note too. The rest of a note only
// restricts, so it also binds a call that is just like it, from a client that sends no ids.
func (n *notes) take(callID string, call likeness) note {
	n.mu.Lock()
	defer n.mu.Unlock()
	if found := n.newest(func(c *note) bool { return callID != "" && c.callID == callID }); found != nil {
		taken := *found
		taken.answers = found.answers && found.call == call
		found.answers = false
		return taken
	}
	if found := n.newest(func(c *note) bool { return c.call == call }); found != nil {
		return note{plan: found.plan, fact: found.fact}
	}
	return note{}
}
