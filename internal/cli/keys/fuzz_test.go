package keys_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/internal/cli/keys"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A key file is refused by its name, or else gives a key that can be stored and read again.
func FuzzKeyFile(f *testing.F) {
	path := filepath.Join(f.TempDir(), "key")
	_, err := keys.Generate(path, nil)
	testenv.OK(f, err)
	for _, name := range []string{path, path + ".pub"} {
		data, err := os.ReadFile(name)
		testenv.OK(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		testenv.OK(t, os.WriteFile(path, data, 0o600))
		key, err := keys.Public(path)
		if err != nil {
			testenv.Says(t, err, path)
			return
		}
		testenv.OK(t, os.WriteFile(path, ssh.MarshalAuthorizedKey(key), 0o600))
		if again, err := keys.Public(path); err != nil || !bytes.Equal(again.Marshal(), key.Marshal()) {
			t.Errorf("%q is not read again: %v", ssh.MarshalAuthorizedKey(key), err)
		}
	})
}
