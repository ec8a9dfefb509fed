package keys

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/toolgrade/toolgrade/internal/hint"
)

// listWait bounds asking an agent for its keys. Signing has no bound, because
// it may wait for a person.
const listWait = 10 * time.Second

// FromAgent returns a signer for the first of keys that the agent at
// $SSH_AUTH_SOCK holds. Every error is ErrLocked.
func FromAgent(keys []ssh.PublicKey) (ssh.Signer, error) {
	socket := os.Getenv("SSH_AUTH_SOCK")
	held, err := list(socket)
	if err != nil {
		return nil, notInAgent(err)
	}
	for _, key := range keys {
		for _, h := range held {
			if bytes.Equal(h.Marshal(), key.Marshal()) {
				return agentSigner{socket: socket, key: key}, nil
			}
		}
	}
	return nil, notInAgent(errors.New("ssh-agent holds no matching key"))
}

func notInAgent(cause error) error {
	const load = "load an approver's key with `ssh-add`"
	return hint.Command(hint.Mark(cause, ErrLocked), load, load+", or name it with --key")
}

func list(socket string) ([]*agent.Key, error) {
	if socket == "" {
		return nil, errors.New("there is no ssh-agent (SSH_AUTH_SOCK is not set)")
	}
	conn, err := net.DialTimeout("unix", socket, listWait)
	if err != nil {
		return nil, fmt.Errorf("ssh-agent does not answer: %w", err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(listWait)); err != nil {
		return nil, err
	}
	return agent.NewClient(conn).List()
}

// An agentSigner connects for each signature, so there is nothing to close.
type agentSigner struct {
	socket string
	key    ssh.PublicKey
}

func (s agentSigner) PublicKey() ssh.PublicKey { return s.key }

func (s agentSigner) Sign(_ io.Reader, data []byte) (*ssh.Signature, error) {
	conn, err := net.DialTimeout("unix", s.socket, listWait)
	if err != nil {
		return nil, hint.Mark(err, ErrLocked)
	}
	defer conn.Close()
	var flags agent.SignatureFlags
	if s.key.Type() == ssh.KeyAlgoRSA {
		flags = agent.SignatureFlagRsaSha512
	}
	signature, err := agent.NewClient(conn).SignWithFlags(s.key, data, flags)
	return signature, hint.Wrap(hint.Mark(err, ErrLocked), "try again, and confirm or touch the key when it asks")
}
