package ledger

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Verify checks every hash and every signature, and that the ledger has all
// that this host has seen. It returns the number of entries, or an error that
// names the first bad one.
func (l *Ledger) Verify(ctx context.Context) (int, error) {
	// A second reader takes nothing on the word of an earlier check.
	fresh := &Ledger{home: l.home, given: l.given, store: l.store, memory: l.memory}
	_, broken := fresh.refresh(ctx, true)
	if fresh.chain == nil {
		return 0, broken
	}
	for _, k := range fresh.chain.links {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		fault := k.fault()
		if fault == nil {
			continue
		}
		err := fmt.Errorf("entry %d of the ledger %s does not count: %w", k.Seq, l.store.Name(), fault)
		if broken != nil {
			return 0, fmt.Errorf("%w; and %w", err, broken)
		}
		const check = "check that this host has the same first approver as the others"
		return 0, hint.Command(err, "it gives no trust; "+check,
			"it gives no trust; see all such entries with `toolgrade ledger log`, and %s", check)
	}
	if broken != nil {
		return 0, broken
	}
	return len(fresh.chain.links), nil
}

// Export writes the ledger in the form of the file store, and returns the
// number of entries. It refuses a ledger that is unavailable.
func (l *Ledger) Export(ctx context.Context, w io.Writer) (int, error) {
	r, err := l.refresh(ctx, true)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(w)
	for _, k := range r.view.links {
		// The writer keeps its first error for Flush.
		_, _ = out.Write(k.line)
		_ = out.WriteByte('\n')
	}
	return len(r.view.links), out.Flush()
}

// Import appends the entries of an export that the store lacks, and returns how
// many they were. It never changes or removes an entry. It stores nothing if
// the export is damaged, differs from the store, lacks what this host has seen, or
// is signed under another root key.
func (l *Ledger) Import(ctx context.Context, export io.Reader) (int, error) {
	var file fileState
	if err := file.scan(transform.NewReader(export, unicode.BOMOverride(transform.Nop)), "the export"); err != nil {
		return 0, err
	}
	again := hint.Step{Host: "make a new one", Terminal: "make a new one with `toolgrade ledger export`"}
	roots, err := l.rootKeys()
	if err != nil {
		return 0, err
	}
	v, err := emptyView(roots).extend(file.Lines)
	if err == nil && file.torn {
		err = errors.New("it is cut short")
	}
	if err != nil {
		return 0, hint.With(fmt.Errorf("the export is damaged at entry %d: %w", len(v.links)+1, err), again)
	}
	if len(v.links) == 0 {
		return 0, hint.With(errors.New("the export has no entries"), again)
	}
	if err := v.signedByOthers(); err != nil {
		return 0, err
	}
	for {
		added, err := l.tryImport(ctx, v, file.Lines)
		if !errors.Is(err, ErrConflict) {
			return added, err
		}
	}
}

// signedByOthers refuses a chain that has signatures, none of which counts on this host.
func (v *View) signedByOthers() error {
	var first *link
	for _, k := range v.links {
		if k.Kind.signed() && k.fault() == nil {
			return nil
		}
		if k.Kind.signed() && first == nil {
			first = k
		}
	}
	if first == nil {
		return nil
	}
	err := fmt.Errorf("the export is signed by %.60q, which is not this host's first approver, "+
		"so none of its signatures would count", first.Signer)
	return hint.Command(hint.Mark(err, ErrNotApprover),
		"to join that ledger, start from a new state folder with its first approver's key, and import again",
		"to join that ledger, set TOOLGRADE_HOME to a new folder, "+
			"run `toolgrade init --key FILE.pub` with its first approver's key, and import again")
}

func (l *Ledger) tryImport(ctx context.Context, v *View, lines [][]byte) (int, error) {
	snapshot, err := l.store.Read(ctx)
	if err != nil {
		return 0, l.unavailable(err)
	}
	n := v.shared(snapshot.Lines)
	if n < len(lines) {
		if n < len(snapshot.Lines) {
			err := fmt.Errorf("the export and the ledger %s differ at entry %d", l.store.Name(), n+1)
			return 0, hint.Wrap(err, "two histories cannot be merged; "+
				"to replace this one, first set it aside (move the file, or copy and empty the table)")
		}
		// Recording the export first keeps a host from trusting the part of
		// it that an interrupted import leaves.
		err := l.memory.advance(ctx, v)
		if lost, ok := errors.AsType[*lostError](err); ok {
			err := fmt.Errorf("the export lacks entry %d as this host has seen it", lost.seen.seq)
			return 0, hint.Wrap(hint.Mark(err, ErrUnavailable),
				"import a newer export; or, to give up the later entries, "+
					"delete %s, import again, restart, and repeat every later revocation", text.Word(l.memory.dir))
		}
		if err != nil {
			return 0, err
		}
		if err := l.store.Append(ctx, snapshot, lines[n:]...); err != nil {
			return 0, err
		}
	}
	_, err = l.refresh(ctx, true)
	return len(lines) - n, err
}
