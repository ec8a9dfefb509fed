package hook

import (
	"context"
	"fmt"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Reader is serve's end of the notes, for one server or, with "", for the workspace's own tools.
type Reader struct {
	Notes
	Server string
}

// View returns the view in which to make a call. offered is the tool's name as the client was given it.
func (r Reader) View(
	ctx context.Context, d *dispatch.Dispatcher, call dispatch.Call, offered string, meta rawjson.Object,
) (*dispatch.Dispatcher, error) {
	note := r.Take(r.Server, offered, call.Args, meta.TextOf("claudecode/toolUseId"))
	if note.Plan {
		d = d.InMode(gate.Plan)
	}
	if note.Asked {
		approved := func(context.Context, dispatch.Question) (dispatch.Answer, error) { return dispatch.Once, nil }
		d = d.WithApprover(dispatch.AnswerFunc(approved))
	}
	if !note.Fact {
		return d, nil
	}
	// The hook went by the ledger alone. What runs must be what it took the tool for.
	d = d.ReadOnly()
	if q, err := d.Preview(ctx, call); err == nil && q.Decision.Effect != gate.Deny && !IsFact(q.Request.Tool) {
		err := fmt.Errorf("%s is refused: its prompt was skipped, "+
			"but the version that would run is not held to reading", text.Line(call.Name))
		return nil, hint.Wrap(hint.Mark(err, dispatch.ErrRefused), "adopt and enable the version that is here, or revoke it")
	}
	return d, nil
}
