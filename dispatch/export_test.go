package dispatch

// SessionID returns the id of the view's session, or "" if it is in none.
func (d *Dispatcher) SessionID() string { return d.session.name() }
