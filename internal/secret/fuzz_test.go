package secret

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// Whatever stands around a secret, a copy of an env file lacks it, and a config with it is known to have one.
func FuzzFilesWithASecret(f *testing.F) {
	const password = "hushhush"
	f.Add("A=1\nB=\"x", "\"\nC=2")
	f.Add("A=x\\", " # note")
	f.Add("[env]", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, "hush") {
			return
		}
		copied := EnvCopy([]byte(before+"\nDB_PASSWORD="+password+after), nil, nil)
		if strings.Contains(copied, password) {
			t.Errorf("the copy is %q", copied)
		}
		if config := before + "\nnote = \"ghp_" + strings.Repeat("madeUp1", 6) + "\"\n" + after; !InConfig([]byte(config)) {
			t.Errorf("no secret is found in %q", config)
		}
	})
}

// A stream is scrubbed as its whole text is, however it is cut.
func FuzzScrubber(f *testing.F) {
	f.Add("abab aba ab", "aba", "ab")
	f.Fuzz(func(t *testing.T, text, one, another string) {
		if strings.Contains(one+another, "#") || one == "" {
			return
		}
		s := Scrubber{}.With(one, "#").With(another, "##")
		want := s.Text(text)
		got, err := io.ReadAll(s.Reader(iotest.OneByteReader(strings.NewReader(text))))
		if err != nil || string(got) != want || strings.Contains(want, one) {
			t.Errorf("the text becomes %q, and the stream %q: %v", want, got, err)
		}
	})
}

// The parser recurses, so that a deep enough file would end the process.
func TestAConfigThatNestsTooDeepMayHoldASecret(t *testing.T) {
	if !InConfig([]byte(strings.Repeat("[", 100) + strings.Repeat("]", 100))) {
		t.Error("it was parsed")
	}
}
