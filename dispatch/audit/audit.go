package audit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/toolgrade/toolgrade/dispatch"
)

// Options change how a log is written. The zero value is the default.
type Options struct {
	Project  string       // copied to each entry
	Args     bool         // write the arguments too, not only their hash
	MaxBytes int64        // rotate at this size; 16 MiB if zero
	Logger   *slog.Logger // told when a line can't be written; the call is not affected
	Tolerant bool         // Open succeeds even if the file can't be opened; each line tries again
}

// maxBacklog bounds the bytes of the lines that wait for a log that can't be written.
const maxBacklog = 4 << 20

// A Log is a [dispatch.RunObserver].
type Log struct {
	options Options

	mu           sync.Mutex
	file         logFile
	journal      journal
	backlog      []pending // oldest first
	backlogBytes int
	lost         int // lines that found the backlog full, since the log was last written
	closed       bool
}

// A pending line has not reached the log yet. Its call stays in the journal until it has.
type pending struct {
	line []byte
	call callKey
}

// Open opens the log at path for appending, and makes it if need be. It adds the lines
// of calls whose hosts died while they ran.
func Open(path string, options Options) (*Log, error) {
	if options.MaxBytes <= 0 {
		options.MaxBytes = 16 << 20
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	l := &Log{
		options: options,
		file:    logFile{path: path, maxBytes: options.MaxBytes},
		journal: journal{dir: journalDir(path)},
	}
	if err := l.file.open(); err != nil {
		if options.Tolerant {
			return l, nil
		}
		return nil, fmt.Errorf("opening the audit log: %w", err)
	}
	if err := l.recoverAbandoned(); err != nil {
		options.Logger.Error("calls whose host died could not be moved to the audit log", "error", err)
	}
	return l, nil
}

// Start does nothing: a call that is refused needs no more than its line.
func (l *Log) Start(ctx context.Context, _ dispatch.Call) context.Context { return ctx }

// Running notes a call in the journal, unless it is trusted read-only.
func (l *Log) Running(ctx context.Context, r dispatch.Record) {
	if r.Contract.TrustedReadOnly() {
		return
	}
	e := l.options.entry(r)
	if err := l.keep(&e, l.noteStart); err != nil {
		l.options.Logger.ErrorContext(ctx, "a call starts with no record in the audit journal", "tool", e.Tool, "error", err)
	}
}

// End appends the call's line.
func (l *Log) End(ctx context.Context, r dispatch.Record) { l.add(ctx, l.options.entry(r)) }

func (l *Log) add(ctx context.Context, e Entry) {
	if err := l.keep(&e, l.append); err != nil {
		l.options.Logger.ErrorContext(ctx, "a call is missing from the audit log", "tool", e.Tool, "error", err)
	}
}

// keep encodes an entry, and gives its line to store while the log is locked and open.
func (l *Log) keep(e *Entry, store func(pending) error) error {
	line, err := e.encode()
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return os.ErrClosed
	}
	return store(pending{line, e.key()})
}

func (l *Log) noteStart(p pending) error { return l.journal.add(p.call, p.line) }

// append writes a line, after those that wait. If it can't, this one waits too.
func (l *Log) append(p pending) error {
	err := l.flush()
	if err == nil {
		err = l.write(p)
	}
	if err == nil {
		return nil
	}
	if l.backlogBytes+len(p.line) > maxBacklog {
		l.lost++
		l.journal.abandon(p.call)
		return fmt.Errorf("%w; too many lines wait already, so %d are lost", err, l.lost)
	}
	l.backlog = append(l.backlog, p)
	l.backlogBytes += len(p.line)
	return fmt.Errorf("%w; its line waits until the log can be written", err)
}

func (l *Log) flush() error {
	for len(l.backlog) > 0 {
		if err := l.write(l.backlog[0]); err != nil {
			return err
		}
		l.backlogBytes -= len(l.backlog[0].line)
		l.backlog = l.backlog[1:]
	}
	l.backlog = nil
	return nil
}

// write puts a line in the log, and only then takes its call out of the journal: a host
// that dies in between leaves both, and readers drop the second.
func (l *Log) write(p pending) error {
	if err := l.file.append(p.line); err != nil {
		return err
	}
	l.lost = 0
	l.journal.remove(p.call)
	return nil
}

// Close writes the lines that wait, if it can, and closes the files. A call that is
// still running stays in the journal, and so gets the outcome "unknown".
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return os.ErrClosed
	}
	l.closed = true
	err := l.flush()
	if err != nil {
		err = fmt.Errorf("%d calls are missing from the audit log: %w", len(l.backlog)+l.lost, err)
	}
	return errors.Join(err, l.journal.close(), l.file.close())
}
