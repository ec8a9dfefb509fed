package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/text"
)

const (
	rootsPrefix = "# toolgrade approvers "
	rootsHeader = rootsPrefix + "1"
)

// AddRoot makes key the first approver of the host whose state is in home. It
// does nothing if key is a root already, and fails with ErrNotApprover if
// another key is: every later approver needs a signed entry.
func AddRoot(home string, key ssh.PublicKey) error {
	if err := usable(key); err != nil {
		return err
	}
	path := state.At(home).Approvers()
	unlock, err := lock(context.Background(), path)
	if err != nil {
		return err
	}
	defer unlock()
	roots, err := readRoots(home)
	switch {
	case err != nil:
		return err
	case len(roots) == 0:
		return disk.Replace(path, []byte(rootsHeader+"\n"+keyText(key)+"\n"), 0o600)
	case slices.ContainsFunc(roots, func(root ssh.PublicKey) bool { return sameKey(root, key) }):
		return nil
	}
	err = fmt.Errorf("the key %s cannot be the first approver: %s names another", ssh.FingerprintSHA256(key), path)
	return hint.Command(hint.Mark(err, ErrNotApprover),
		"have an approver add it", "have an approver run `toolgrade approver add KEY.pub`")
}

func readRoots(home string) ([]ssh.PublicKey, error) {
	path := state.At(home).Approvers()
	data, err := limit.ReadFile(path, limit.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if data, err = text.Decode(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var roots []ssh.PublicKey
	for i, line := range strings.Split(string(data), "\n") {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, rootsPrefix) && line != rootsHeader {
			return nil, hint.Wrap(fmt.Errorf("%s: %w", path, errNewer), "upgrade toolgrade")
		}
		if line == "" || line[0] == '#' {
			continue
		}
		key, err := parseKey(line)
		if err == nil {
			err = usable(key)
		}
		if err != nil {
			err := fmt.Errorf("%s:%d: %w", path, i+1, err)
			return nil, hint.Wrap(err, "put there the line from the first approver's .pub file")
		}
		roots = append(roots, key)
	}
	return roots, nil
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
