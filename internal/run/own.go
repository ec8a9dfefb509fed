package run

import (
	"sync"

	"github.com/toolgrade/toolgrade/internal/pin"
)

// OwnCode follows the workspace's part in one command, which is what init records of its code.
// The zero value is ready, and is safe for concurrent use.
type OwnCode struct {
	mu   sync.Mutex
	last *pin.Own
}

// Sum returns the [pin.Own.Sum] of the code as it now is. It reads the files again if a stat has moved.
func (o *OwnCode) Sum(store *pin.Store, r pin.Request) (string, error) {
	own, err := o.read(store, r)
	if err != nil {
		return "", err
	}
	return own.Sum, nil
}

// Exposed returns [pin.Own.Exposed], and true for code that can't be read.
func (o *OwnCode) Exposed(store *pin.Store, r pin.Request) bool {
	own, err := o.read(store, r)
	return err != nil || own.Exposed
}

func (o *OwnCode) read(store *pin.Store, r pin.Request) (*pin.Own, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last.Fresh() {
		return o.last, nil
	}
	r.Vars = r.Vars.EmptyIfUnset() // a token is seldom set when init runs
	own, err := store.ScanOwn(r)
	if err != nil {
		return nil, err
	}
	o.last = own
	return own, nil
}
