package known_test

import (
	"testing"

	"github.com/toolgrade/toolgrade/internal/pin/known"
)

func TestTheTableGoesByRegistryNameAndVersion(t *testing.T) {
	const name = "@modelcontextprotocol/server-filesystem"
	if facts := known.Lookup("npm", name, "2026.8.31"); facts == nil || !facts.Stateless {
		t.Errorf("it has %+v", facts)
	}
	for _, other := range [][3]string{{"pypi", name, "2026.8.31"}, {"npm", name + "2", "2026.8.31"}, {"npm", name, "0.4.9"}, {"npm", name, "2027.1.0"}, {"npm", name, ""}} {
		if facts := known.Lookup(other[0], other[1], other[2]); facts != nil {
			t.Errorf("%q has %+v", other, facts)
		}
	}
}
