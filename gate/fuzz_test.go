package gate_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A stored history that opens can be stored again, and goes on counting.
func FuzzStoredHistory(f *testing.F) {
	now := time.Unix(1_700_000_000, 0)
	h := new(gate.History).With("a", gate.Labels{Private: true}, now).With("b", gate.Labels{}, now).With("a", gate.Labels{}, now)
	for _, h := range []*gate.History{h, h.WithWords(gate.WordsOf("to bob@shop.test"))} {
		data, err := h.MarshalBinary()
		testenv.OK(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, again := new(gate.History), new(gate.History)
		if h.UnmarshalBinary(data) != nil {
			return
		}
		stored, err := h.WithWords(gate.WordsOf("more")).With("a", gate.Labels{Sends: true}, now).MarshalBinary()
		testenv.OK(t, err)
		testenv.OK(t, again.UnmarshalBinary(stored))
		if twice, _ := again.MarshalBinary(); !bytes.Equal(twice, stored) {
			t.Errorf("%x became %x", stored, twice)
		}
	})
}
