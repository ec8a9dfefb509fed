package dispatch

import (
	"errors"

	"github.com/toolgrade/toolgrade/contract"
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

// beginAgain looks up a call of which nothing has run, and forgets what was decided. It is then
// decided, asked about and counted as the tool that it now is. Its first count stays.
func (r *request) beginAgain() {
	r.tool = contract.Tool{}
	r.approved = false
	r.place.fixed = false
	r.lookup()
}
