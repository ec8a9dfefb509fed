//go:build !linux

package serve

import (
	"errors"
	"net/netip"
)

const knowsOwners = false

func ownerOf(_, _ netip.AddrPort) (uid int, err error) { return 0, errors.ErrUnsupported }
