package ledger

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/internal/hint"
)

// Append records e durably and returns it as stored. The signer must be an
// approver's if the kind needs a signature, and is ignored otherwise.
//
// Each precondition runs against the very view that the entry extends, and its
// error is returned with nothing stored. When another writer gets in first,
// they run again and the signer signs again. No lock is held meanwhile.
func (l *Ledger) Append(
	ctx context.Context, e Entry, signer ssh.Signer, preconditions ...func(*View) error,
) (Entry, error) {
	if err := e.validate(); err != nil {
		return Entry{}, fmt.Errorf("not a valid ledger entry: %w", err)
	}
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		stored, err := l.tryAppend(ctx, e, signer, preconditions)
		if !errors.Is(err, ErrConflict) {
			return stored, err
		}
		select {
		case <-ctx.Done():
			return Entry{}, ctx.Err()
		case <-time.After(rand.N(pause)):
		}
	}
}

func (l *Ledger) tryAppend(
	ctx context.Context, e Entry, signer ssh.Signer, preconditions []func(*View) error,
) (Entry, error) {
	r, err := l.refresh(ctx, true)
	if err != nil {
		return Entry{}, err
	}
	if err := r.view.admits(e, signer); err != nil {
		return Entry{}, err
	}
	for _, holds := range preconditions {
		if holds == nil {
			continue
		}
		if err := holds(r.view); err != nil {
			return Entry{}, err
		}
	}
	head := r.view.head()
	e.Seq, e.Prev, e.Time = head.seq+1, head.hash, time.Now()
	line, err := encode(e, signer)
	if err != nil {
		return Entry{}, err
	}
	// A line that does not read back would make the whole ledger unavailable.
	if e, _, err = decode(line); err != nil {
		return Entry{}, fmt.Errorf("not a valid ledger entry: %w", err)
	}
	if err := l.store.Append(ctx, r.snapshot, line); err != nil {
		return Entry{}, err
	}
	if _, err := l.refresh(context.WithoutCancel(ctx), true); err != nil {
		return Entry{}, fmt.Errorf("entry %d is stored, but then: %w", e.Seq, err)
	}
	return e, nil
}

// admits refuses an entry that would not count if it came next.
func (v *View) admits(e Entry, signer ssh.Signer) error {
	switch {
	case e.Kind.unsigned():
		return nil
	case len(v.approvers) == 0:
		err := hint.Mark(errors.New("this host has no approver"), ErrNotApprover)
		return hint.Command(err, "give the host its first approver's key", "run `toolgrade init`")
	case signer == nil:
		err := fmt.Errorf("an entry of the kind %s needs an approver's signature", e.Kind)
		return hint.Wrap(hint.Mark(err, ErrNotApprover), "sign with an approver's key")
	case !v.isApprover(signer.PublicKey()):
		err := fmt.Errorf("the key %s is %w", ssh.FingerprintSHA256(signer.PublicKey()), ErrNotApprover)
		return hint.Command(err, "sign with an approver's key, or have an approver add yours",
			"sign with a key that `toolgrade approver list` shows, "+
				"or have its owner run `toolgrade approver add` with yours")
	case e.Kind == AddApprover && v.isApprover(e.Key):
		err := fmt.Errorf("the key %s is an approver already", ssh.FingerprintSHA256(e.Key))
		return hint.Command(err, "", "see them with `toolgrade approver list`")
	case e.Kind == AddApprover:
		return usable(e.Key)
	case e.Kind == RemoveApprover && !v.isApprover(e.Key):
		err := fmt.Errorf("the key %s is not among the approvers", ssh.FingerprintSHA256(e.Key))
		return hint.Command(err, "name the key of a present approver", "see them with `toolgrade approver list`")
	case e.Kind == RemoveApprover && len(v.approvers) == 1:
		err := errors.New("the last approver cannot be removed")
		return hint.Command(err, "first add another", "first add another with `toolgrade approver add KEY.pub`")
	}
	return nil
}
