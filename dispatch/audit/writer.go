package audit

import (
	"context"
	"io"
	"sync"

	"github.com/toolgrade/toolgrade/dispatch"
)

// To returns an observer that gives w the lines that a [Log] would have, each in one
// Write, and one at a time. There is no journal, so a call whose host dies has no line.
// Of the options it uses Project, Args and Logger.
func To(w io.Writer, options Options) dispatch.Observer {
	return &writer{w: w, options: options}
}

type writer struct {
	options Options
	mu      sync.Mutex
	w       io.Writer
}

func (*writer) Start(ctx context.Context, _ dispatch.Call) context.Context { return ctx }

func (w *writer) End(ctx context.Context, r dispatch.Record) {
	e := w.options.entry(r)
	err := w.write(&e)
	if logger := w.options.Logger; err != nil && logger != nil {
		logger.ErrorContext(ctx, "a call is missing from the audit log", "tool", e.Tool, "error", err)
	}
}

func (w *writer) write(e *Entry) error {
	line, err := e.encode()
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err = w.w.Write(line)
	return err
}
