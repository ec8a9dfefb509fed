package ledgertest

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/foundry/ledger"
)

func (s suite) newKey() ssh.Signer {
	_, private, err := ed25519.GenerateKey(nil)
	s.must(err)
	signer, err := ssh.NewSignerFromKey(private)
	s.must(err)
	return signer
}

// host opens a ledger for the host whose state is in home.
func (s suite) host(home string, root ssh.Signer) *ledger.Ledger {
	s.Helper()
	s.must(ledger.AddRoot(home, root.PublicKey()))
	store, err := s.backend.Open()
	s.must(err)
	l, err := ledger.Open(s.Context(), home, store)
	s.must(err)
	s.Cleanup(func() { s.must(l.Close()) })
	return l
}

func about(kind ledger.Kind, name string) ledger.Entry {
	return ledger.Entry{Kind: kind, Project: "shop", Tools: []ledger.Item{{Name: name}}}
}

func (s suite) record(l *ledger.Ledger, e ledger.Entry, key ssh.Signer) {
	s.Helper()
	_, err := l.Append(s.Context(), e, key)
	s.must(err)
}

func ledgersShareOneChain(s suite) {
	const hosts, each = 4, 5
	key := s.newKey()
	var writers sync.WaitGroup
	for h := range hosts {
		l := s.host(s.TempDir(), key)
		writers.Go(func() {
			for i := range each {
				if _, err := l.Append(s.Context(), about(ledger.Enable, fmt.Sprint(h, "-", i)), key); err != nil {
					s.Error(err)
				}
			}
		})
	}
	writers.Wait()
	l := s.host(s.TempDir(), key)
	n, err := l.Verify(s.Context())
	s.must(err)
	view, err := l.View()
	s.must(err)
	if names := view.Names("shop"); n != hosts*each || len(names) != n {
		s.Errorf("the chain has %d entries about %q; want %d", n, names, hosts*each)
	}
}

func tamperingGivesNoTrust(s suite) {
	key, home := s.newKey(), s.TempDir()
	running := s.host(home, key)
	s.record(running, about(ledger.Adopt, "scan"), nil)
	s.record(running, about(ledger.Enable, "scan"), key)
	s.record(running, about(ledger.Revoke, "scan"), nil)
	s.record(running, about(ledger.Adopt, "other"), nil)
	store := s.open()
	sound := s.read(store).Lines
	adopt, enable, revoke, last := sound[0], sound[1], sound[2], sound[3]

	// A host that never saw the revocation writes a longer history without it.
	s.must(s.backend.Replace(sound[:2]))
	unaware := s.host(s.TempDir(), key)
	for range 3 {
		s.record(unaware, about(ledger.Adopt, "other"), nil)
	}
	fork := s.read(store).Lines

	refuses := func(l *ledger.Ledger) bool {
		_, err := l.View()
		return errors.Is(err, ledger.ErrUnavailable)
	}
	for _, c := range []struct {
		name  string
		lines [][]byte
	}{
		{"edited", [][]byte{adopt, enable, bytes.Replace(revoke, []byte("scan"), []byte("scam"), 1), last}},
		{"deleted", [][]byte{adopt, enable, last}},
		{"reordered", [][]byte{adopt, revoke, enable, last}},
		{"replayed", append(slices.Clone(sound), enable)},
		{"rolled back", sound[:2]},
		{"emptied", nil},
		{"forked", fork},
	} {
		s.must(s.backend.Replace(c.lines))
		s.eventually("a running host refuses a ledger that was "+c.name, func() bool { return refuses(running) })
		restarted := s.host(home, key)
		if !refuses(restarted) {
			s.Errorf("a restarted host accepts a ledger that was %s", c.name)
		}
		_, err := restarted.Append(s.Context(), about(ledger.Enable, "scan"), key)
		if !errors.Is(err, ledger.ErrUnavailable) {
			s.Errorf("Append to a ledger that was %s = %v; want ErrUnavailable", c.name, err)
		}
		s.holds(store, c.lines)
		s.must(s.backend.Replace(sound))
		s.eventually("the host recovers once the ledger is mended", func() bool { return !refuses(running) })
	}
}
