package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/cli/keys"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func hasApprover(places workspace.Places) bool {
	_, err := os.Stat(places.State.Approvers())
	return !errors.Is(err, fs.ErrNotExist)
}

// setUpApprover takes key as the one to sign with. With none, it makes the first approver's if need be,
// and returns that, so that no one has to type its passphrase a third time.
func setUpApprover(ctx context.Context, places workspace.Places, key string) (made ssh.Signer, err error) {
	if key == "" && !hasApprover(places) {
		key = places.State.Key()
		if made, err = generateKey(ctx, key); err != nil {
			return nil, err
		}
	}
	if key != "" {
		if err := takeKey(ctx, places, key); err != nil {
			return nil, err
		}
	}
	key = defaultKey(places)
	if protected, err := keys.Protected(key); err == nil && !protected {
		report("warning", "the approver's key is unprotected, with no passphrase: "+
			"whatever can read it, an agent included, can enable tools", setPassphrase(key))
	}
	return made, nil
}

func setPassphrase(key string) string {
	return "set one with `ssh-keygen -p -f " + text.Word(key) + "`"
}

// generateKey returns nil if the key is there already, from a run that was cut short.
func generateKey(ctx context.Context, path string) (ssh.Signer, error) {
	if _, err := os.Stat(path); err == nil {
		return nil, nil
	}
	var passphrase []byte
	if isTerminal(os.Stdin) {
		var err error
		passphrase, err = readSecret(ctx, "Passphrase for the new approver's key (empty for none): ")
		if err != nil {
			return nil, err
		}
		if len(passphrase) > 0 {
			if again, _ := readSecret(ctx, "The same again: "); !bytes.Equal(again, passphrase) {
				return nil, hint.Wrap(errors.New("the passphrases differ"), "run the command again")
			}
		}
	}
	_, err := keys.Generate(path, passphrase)
	if errors.Is(err, fs.ErrExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return keys.Signer(path, func() ([]byte, error) { return passphrase, nil })
}

func takeKey(ctx context.Context, places workspace.Places, key string) error {
	public, err := keys.Public(key)
	if err != nil {
		return err
	}
	err = ledger.AddRoot(places.State.Dir(), public)
	if errors.Is(err, ledger.ErrNotApprover) && isApprover(ctx, places, public) {
		err = nil
	}
	if err != nil {
		return err
	}
	fmt.Println("approver", ssh.FingerprintSHA256(public))
	// The .pub of the key at hand would only send signing to an agent that may not hold it.
	have, err := keys.Public(defaultKey(places))
	if err == nil && sameKey(have, public) && filepath.Ext(key) == ".pub" {
		return nil
	}
	if key, err = filepath.Abs(key); err != nil || key == places.State.Key() {
		return err
	}
	return disk.Replace(places.State.KeyPointer(), []byte(key), 0o600)
}

func isApprover(ctx context.Context, places workspace.Places, key ssh.PublicKey) bool {
	l, err := openLedger(ctx, places.State.Dir())
	if err != nil {
		return false
	}
	defer l.Close()
	view, err := l.View()
	return err == nil && slices.ContainsFunc(view.Approvers(), func(k ssh.PublicKey) bool { return sameKey(k, key) })
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
