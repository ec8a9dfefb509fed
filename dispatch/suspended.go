package dispatch

import (
	"errors"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/running"
)

// isSuspended reports whether a server's read has stopped being a fact since it was looked up,
// because a write has overtaken it. Ask it inside the barrier, where no other write can.
func (r *request) isSuspended() bool {
	c := r.tool.Contract()
	if r.own || r.speculative || c.Server() == "" || !c.TrustedReadOnly() {
		return false
	}
	return errors.Is(r.tool.Check(), running.ErrSuspended)
}

// beginAgain looks up a call of which nothing has run, and forgets what was decided. It is then decided
// and asked about as the tool that it now is. A session gets labels only with a count, so if the
// tool has others by now, the call counts again.
func (r *request) beginAgain() {
	counted := gate.Describe(r.tool).Labels()
	r.tool = contract.Tool{}
	r.approved = false
	r.lookup()
	if gate.Describe(r.tool).Labels() != counted {
		r.place.fixed = false
	}
}
