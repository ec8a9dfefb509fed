package dispatch

import (
	"context"
	"encoding/hex"

	"github.com/toolgrade/toolgrade/dispatch/sessions"
)

// SessionID returns the id of the view's session, or "" if it is in none.
func (d *Dispatcher) SessionID() string { return d.session.name() }

// PutTicket gives the view's session a ticket, as the process that left a question pending did.
func (d *Dispatcher) PutTicket(ctx context.Context, inHex string) error {
	var ticket sessions.Key
	if _, err := hex.Decode(ticket[:], []byte(inHex)); err != nil {
		return err
	}
	return d.session.put(ctx, ticket)
}
