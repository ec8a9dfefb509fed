package allow_test

import (
	"cmp"
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
)

// What a person is told to write for a host is read as that host.
func FuzzHosts(f *testing.F) {
	for _, seed := range []string{"A.test.:8443", "*.a.test", "[::ffff:192.0.2.1]:80", "[2001:db8::1]", "0x7f.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		host, err := allow.ParseHost(written)
		if err != nil {
			return
		}
		port := cmp.Or(host.Port, 443)
		again, err := allow.ParseHost(allow.HostFor(host.Name, port))
		if err != nil || !again.HasName(host.Name) || !again.HasPort(port) || again.Wildcard {
			t.Errorf("%q is %+v, and then %+v: %v", written, host, again, err)
		}
		if host.HasName(host.Name) == host.Wildcard || host.HasName("x"+host.Name) {
			t.Errorf("%+v covers the wrong names", host)
		}
	})
}
