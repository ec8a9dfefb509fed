package keys_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/toolgrade/toolgrade/internal/cli/keys"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// generate makes a key, in a test that has no ssh-agent.
func generate(t *testing.T, passphrase string) (path string, public ssh.PublicKey) {
	t.Setenv("SSH_AUTH_SOCK", "")
	path = filepath.Join(t.TempDir(), "key")
	public, err := keys.Generate(path, []byte(passphrase))
	testenv.OK(t, err)
	return path, public
}

func signsFor(t *testing.T, signer ssh.Signer, public ssh.PublicKey) {
	t.Helper()
	signature, err := signer.Sign(nil, []byte("a"))
	testenv.OK(t, err)
	testenv.OK(t, public.Verify([]byte("a"), signature))
}

func isLocked(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, keys.ErrLocked) {
		t.Errorf("the key is not called locked: %v", err)
	}
}

func TestANewKeySignsAndIsNeverReplaced(t *testing.T) {
	path, public := generate(t, "")
	if _, err := keys.Generate(path, nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second key gave %v", err)
	}
	signer, err := keys.Signer(path, nil)
	testenv.OK(t, err)
	signsFor(t, signer, public)
	if protected, err := keys.Protected(path); protected || err != nil {
		t.Errorf("a bare key is protected: %v, %v", protected, err)
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 2 {
		t.Errorf("the folder holds %v", left)
	}
	_, err = keys.Signer(path+".pub", nil)
	isLocked(t, err)
}

func TestAProtectedKeyNeedsItsPassphrase(t *testing.T) {
	if testing.Short() {
		t.Skip("a passphrase is slow to check, by design")
	}
	path, public := generate(t, "sesame")
	typed := func(s string) func() ([]byte, error) { return func() ([]byte, error) { return []byte(s), nil } }
	for _, ask := range []func() ([]byte, error){nil, typed(""), typed("other")} {
		_, err := keys.Signer(path, ask)
		isLocked(t, err)
	}
	signer, err := keys.Signer(path, typed("sesame"))
	testenv.OK(t, err)
	signsFor(t, signer, public)
}

func TestAPublicFileHoldsOneKey(t *testing.T) {
	path, public := generate(t, "")
	line := string(bytes.TrimSpace(ssh.MarshalAuthorizedKey(public))) + " ann\r\n"
	testenv.OK(t, os.WriteFile(path, []byte("\uFEFF"+line), 0o600))
	got, err := keys.Public(path)
	testenv.OK(t, err)
	if !bytes.Equal(got.Marshal(), public.Marshal()) || keys.Comment(path) != "ann" {
		t.Errorf("it read another key, or the comment %q", keys.Comment(path))
	}
	for text, says := range map[string]string{line + line: "more than one key", "words": "not an OpenSSH key"} {
		testenv.OK(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := keys.Public(path)
		testenv.Says(t, err, says)
	}
}

func TestAnAgentSignsOnlyForAKeyThatItHolds(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the agent is reached by a unix socket")
	}
	_, other := generate(t, "")
	_, private, err := ed25519.GenerateKey(nil)
	testenv.OK(t, err)
	held, err := ssh.NewPublicKey(private.Public())
	testenv.OK(t, err)
	ring := agent.NewKeyring()
	testenv.OK(t, ring.Add(agent.AddedKey{PrivateKey: private}))

	t.Chdir(t.TempDir()) // a socket's path must be short
	listener, err := net.Listen("unix", "agent")
	testenv.OK(t, err)
	defer listener.Close()
	t.Setenv("SSH_AUTH_SOCK", "agent")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = agent.ServeAgent(ring, conn) // until the client hangs up
			_ = conn.Close()
		}
	}()

	_, err = keys.FromAgent([]ssh.PublicKey{other})
	isLocked(t, err)
	signer, err := keys.FromAgent([]ssh.PublicKey{other, held})
	testenv.OK(t, err)
	signsFor(t, signer, held)
	testenv.OK(t, ring.RemoveAll())
	_, err = signer.Sign(nil, []byte("a"))
	isLocked(t, err)
}
