package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/cli/keys"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

func keyFlag(cmd *cobra.Command, key *string) {
	cmd.Flags().StringVar(key, "key", "",
		"sign with the OpenSSH private key in `FILE`, or with its .pub through ssh-agent (default: the key that init set up)")
}

// defaultKey returns the file of the key that init made or was given, or "".
func defaultKey(p workspace.Places) string {
	given, _ := os.ReadFile(p.State.KeyPointer()) // there may be none
	for _, path := range []string{string(given), p.State.Key()} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

func (a *app) signer(ctx context.Context, l *ledger.Ledger, key string) (ssh.Signer, error) {
	places, err := workspace.LocateHome()
	if err != nil {
		return nil, err
	}
	key = a.file(key)
	if key == "" {
		key = defaultKey(places)
	}
	if key == "" {
		view, err := l.View()
		if err != nil {
			return nil, err
		}
		signer, err := keys.FromAgent(view.Approvers())
		return signer, hint.Wrap(err, "name an approver's key with --key FILE, or add it to ssh-agent")
	}
	if !isTerminal(os.Stdin) {
		return keys.Signer(key, nil)
	}
	return keys.Signer(key, func() ([]byte, error) { return readSecret(ctx, "Passphrase for "+key+": ") })
}

// signerWithNoReview is [app.signer] for a command that has no review, and so no digest to give. With no
// terminal it takes no key by itself: an agent that has read the command somewhere must not sign by typing it.
func (a *app) signerWithNoReview(ctx context.Context, l *ledger.Ledger, key string) (ssh.Signer, error) {
	if key == "" && !isTerminal(os.Stdin) {
		err := errors.New("with no terminal, this command signs only with --key")
		return nil, hint.Wrap(err, "have an approver run it at a terminal, or with their key")
	}
	return a.signer(ctx, l, key)
}

// await lets a signal end the wait for a person.
func await(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var answer []byte
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return nil, errors.New("interrupted")
	}
}

func readSecret(ctx context.Context, prompt string) ([]byte, error) {
	fd := int(os.Stdin.Fd())
	if state, err := term.GetState(fd); err == nil {
		defer term.Restore(fd, state) //nolint:errcheck // nothing more can be done for the terminal
	}
	fmt.Fprint(os.Stderr, prompt)
	defer fmt.Fprintln(os.Stderr)
	return await(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
}

// readAnswer returns one line from a terminal, in lower case. A terminal gives one line to each read.
func readAnswer(ctx context.Context, prompt string) string {
	fmt.Fprint(os.Stderr, prompt)
	line, _ := await(ctx, func() ([]byte, error) { // any failure is no answer
		buf := make([]byte, 1024)
		n, err := os.Stdin.Read(buf)
		return buf[:n], err
	})
	return strings.ToLower(strings.TrimSpace(string(line)))
}

// expiry reads a duration from now. It is zero for "".
func expiry(duration string) (time.Time, error) {
	d, err := lengthOfTime("--expires", duration)
	if d == 0 {
		return time.Time{}, err
	}
	return time.Now().Add(d), nil
}

// lengthOfTime reads a flag's duration, which may also be in days. It is zero for "".
func lengthOfTime(flag, duration string) (time.Duration, error) {
	if duration == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(strings.ToLower(duration))
	if days, ok := strings.CutSuffix(strings.ToLower(duration), "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		d = time.Duration(n) * 24 * time.Hour
	}
	if err != nil || d <= 0 {
		return 0, hint.Wrap(fmt.Errorf("%s can't be %q", flag, duration), "write a length of time, such as 90m, 12h or 30d")
	}
	return d, nil
}

func until(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.UTC().Format(time.RFC3339)
}
