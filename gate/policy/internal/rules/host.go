package rules

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"

	"github.com/toolgrade/toolgrade/internal/lazy"
)

var (
	hostName = lazy.Regexp(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	// Resolvers read a name such as 0x7f.1 or 2130706433 as an address.
	endsInNumber = lazy.Regexp(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// hostOf returns the host of a URL, in lower case and with no port or final dot. A URL that
// two parsers could send to different hosts is an error, since the tool's parser is not this one.
func hostOf(raw string) (string, error) {
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Scheme == "" || u.Host == "":
		return "", errors.New("it is not a URL with a scheme and a host")
	case u.User != nil:
		return "", errors.New("the URL has an @ before its host")
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil {
		return address.Unmap().WithZone("").String(), nil
	}
	for _, b := range []byte(u.Host) {
		if b >= 0x80 { // before the case is folded, which turns some letters into ASCII
			return "", errors.New("the URL's host is not in ASCII")
		}
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if !hostName.MatchString(host) || endsInNumber.MatchString(host) {
		return "", errors.New("the URL's host is neither a plain name nor an address in its usual form")
	}
	return host, nil
}
