package witness

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/confine/egress"
)

func TestAServiceMaySayInItsBodyThatItHasNoSuchThing(t *testing.T) {
	for _, c := range []struct {
		status  int // or 0 for no reply
		failure string
		want    bool
	}{
		{200, "Geocoding failed: ZERO_RESULTS", true},
		{200, "channel_not_found", true},
		{200, "The provided API key is invalid", false},
		{200, "getaddrinfo ENOTFOUND cdn.shop.test", false},
		{401, "no such user", false},
		{0, "not found", false},
	} {
		var replies []egress.Reply
		if c.status != 0 {
			replies = append(replies, egress.Reply{Status: c.status})
		}
		if saysNoSuchThing(replies, c.failure) != c.want {
			t.Errorf("%d, and %q: %t", c.status, c.failure, !c.want)
		}
	}
}
