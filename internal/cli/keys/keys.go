// Package keys makes and reads OpenSSH keys, and finds them in ssh-agent.
package keys

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
)

// ErrLocked marks a key that is sound but cannot sign now: its passphrase is
// missing or wrong, or ssh-agent does not hold it.
var ErrLocked = errors.New("the key is locked")

// Generate writes a new Ed25519 key to path and path.pub. An empty passphrase
// leaves it unprotected. It fails with fs.ErrExist rather than replace a key.
func Generate(path string, passphrase []byte) (ssh.PublicKey, error) {
	const comment = "toolgrade approver"
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	public, err := ssh.NewPublicKey(private.Public())
	if err != nil {
		return nil, err
	}
	var block *pem.Block
	if len(passphrase) == 0 {
		block, err = ssh.MarshalPrivateKey(private, comment)
	} else {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(private, comment, passphrase)
	}
	if err != nil {
		return nil, err
	}
	// Unlike a rename, a link fails if the name is taken.
	draft := fmt.Sprintf("%s.%x", path, private.Public().(ed25519.PublicKey)[:8])
	if err := disk.Replace(draft, pem.EncodeToMemory(block), 0o600); err != nil {
		return nil, err
	}
	defer os.Remove(draft)
	if err := os.Link(draft, path); errors.Is(err, fs.ErrExist) {
		return nil, hint.Command(fmt.Errorf("%s: %w", path, fs.ErrExist),
			"use that key, or move it aside", "use that key with --key, or move it aside")
	} else if err != nil {
		return nil, err
	}
	line := bytes.TrimSpace(ssh.MarshalAuthorizedKey(public))
	return public, disk.Replace(path+".pub", fmt.Appendf(nil, "%s %s\n", line, comment), 0o644)
}

// A file is what a key file tells without a passphrase.
type file struct {
	public    ssh.PublicKey
	comment   string
	signer    ssh.Signer // set for an unprotected private key
	encrypted []byte     // set for a protected one
}

func read(path string) (file, error) {
	const next = "name an OpenSSH private key or its .pub file; `ssh-keygen -t ed25519` makes both"
	data, err := limit.ReadFile(path, limit.File)
	if err == nil {
		data, err = text.Decode(data)
	}
	if err != nil {
		return file{}, hint.Wrap(err, next)
	}
	data = bytes.TrimSpace(data)
	if !bytes.Contains(data, []byte("PRIVATE KEY-----")) {
		key, comment, _, rest, err := ssh.ParseAuthorizedKey(data)
		if err != nil {
			return file{}, hint.Wrap(fmt.Errorf("%s is not an OpenSSH key", path), next)
		}
		if _, _, _, _, err := ssh.ParseAuthorizedKey(rest); err == nil {
			err := fmt.Errorf("%s holds more than one key", path)
			return file{}, hint.Wrap(err, "put the key that you mean in a file of its own")
		}
		return file{public: key, comment: comment}, nil
	}
	signer, err := ssh.ParsePrivateKey(data)
	if err == nil {
		return file{public: signer.PublicKey(), signer: signer}, nil
	}
	if missing, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		if missing.PublicKey == nil {
			err := fmt.Errorf("%s is a protected key in the old PEM format", path)
			return file{}, hint.Wrap(err, "convert it with `ssh-keygen -p -f %s`", text.Word(path))
		}
		return file{public: missing.PublicKey, encrypted: data}, nil
	}
	return file{}, hint.Wrap(fmt.Errorf("%s is not a private key that can be read: %w", path, err),
		"for a hardware key, load it with `ssh-add` and name its .pub file; "+
			"otherwise make a key with `ssh-keygen -t ed25519`")
}

// Public returns the public key of a private key file or a .pub file. It needs no passphrase.
func Public(path string) (ssh.PublicKey, error) {
	f, err := read(path)
	return f.public, err
}

// Comment returns the words after the key in a .pub file, or "".
func Comment(path string) string {
	f, _ := read(path)
	return strings.TrimSpace(f.comment)
}

// Protected reports whether reading the file is not enough to sign: it is a
// private key with a passphrase, or a public key.
func Protected(path string) (bool, error) {
	f, err := read(path)
	return err == nil && f.signer == nil, err
}

// Signer returns a signer for the key at path. For a .pub file, and for a
// protected key that it holds, ssh-agent signs. Otherwise a protected key
// calls passphrase, which is nil if there is no one to ask.
func Signer(path string, passphrase func() ([]byte, error)) (ssh.Signer, error) {
	f, err := read(path)
	if err != nil || f.signer != nil {
		return f.signer, err
	}
	signer, err := FromAgent([]ssh.PublicKey{f.public})
	switch {
	case err == nil:
		return signer, nil
	case f.encrypted == nil:
		err := fmt.Errorf("%s is a public key, and %w", path, err)
		return nil, hint.Command(err, "load the private key with `ssh-add`",
			"load the private key with `ssh-add`, or name it with --key")
	case passphrase == nil:
		err := hint.Mark(fmt.Errorf("%s needs its passphrase, and there is no terminal to ask at", path), ErrLocked)
		return nil, hint.Wrap(err, "run this at a terminal, or first run `ssh-add %s`", text.Word(path))
	}
	secret, err := passphrase()
	if err != nil {
		return nil, hint.Mark(err, ErrLocked)
	}
	signer, err = ssh.ParsePrivateKeyWithPassphrase(f.encrypted, secret)
	if len(secret) == 0 || errors.Is(err, x509.IncorrectPasswordError) {
		return nil, hint.Wrap(hint.Mark(fmt.Errorf("that is not the passphrase of %s", path), ErrLocked), "try again")
	}
	if err != nil {
		err := fmt.Errorf("%s: %w", path, err)
		return nil, hint.Wrap(err, "load it with `ssh-add %s`, and try again", text.Word(path))
	}
	return signer, nil
}
