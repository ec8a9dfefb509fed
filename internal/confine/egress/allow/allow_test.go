package allow_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
)

func TestAHostCoversOnlyItsOwnNamesAndPorts(t *testing.T) {
	for _, c := range []struct {
		written, name string
		port          uint16
		want          bool
	}{
		{"shop.test", "shop.test", 443, true},
		{"SHOP.test", "shop.test", 80, true},
		{"shop.test", "shop.test", 8443, false},
		{"shop.test", "api.shop.test", 443, false},
		{"shop.test:8443", "shop.test", 8443, true},
		{"shop.test:8443", "shop.test", 443, false},
		{"*.shop.test", "api.shop.test", 443, true},
		{"*.shop.test", "workshop.test", 443, false},
	} {
		host, err := allow.ParseHost(c.written)
		if err != nil {
			t.Fatal(err)
		}
		if got := host.HasName(c.name) && host.HasPort(c.port); got != c.want {
			t.Errorf("%s covers %s, port %d: %t", c.written, c.name, c.port, got)
		}
	}
}

func TestWhatIsNoHost(t *testing.T) {
	for _, written := range []string{
		"", "*", "*.", "a.*.test", "https://a.test", "a.test/v1", "a.test:0", "a.test:65536", "${HOST}",
		"*.10.0.0.1", "0x7f.1", "2130706433", "\u212a.test", "[fe80::1%eth0]",
	} {
		if _, err := allow.ParseHost(written); err == nil {
			t.Errorf("%q is taken for a host", written)
		}
	}
}
