package tomlfile

import (
	"strings"
	"time"
)

// Time returns a moment, written as TOML's own or in quotes. It must have an offset, so that
// it means the same on every machine.
func (t Table) Time(key string) time.Time {
	switch v := t.values[key].(type) {
	case nil:
		return time.Time{}
	case time.Time:
		// The decoder marks a time with no offset by the name of its zone.
		if zone := v.Location().String(); zone != "datetime-local" && zone != "date-local" && zone != "time-local" {
			return v
		}
	case string:
		// As in TOML's own, a space may stand for the T.
		if at, err := time.Parse(time.RFC3339, strings.ToUpper(strings.Replace(v, " ", "T", 1))); err == nil {
			return at
		}
	}
	t.mistyped(key, "a time with an offset, such as 2027-01-04T09:30:00Z")
	return time.Time{}
}
