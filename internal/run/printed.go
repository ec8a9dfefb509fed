package run

import (
	"context"
	"io"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/running"
)

// Printed returns a writer that reports a process's output as its call's progress, or nil if no one listens.
func Printed(ctx context.Context) io.Writer {
	if !running.Heard(ctx) {
		return nil
	}
	return printed{ctx}
}

type printed struct{ ctx context.Context }

func (p printed) Write(output []byte) (int, error) {
	contract.ReportProgress(p.ctx, contract.Progress{Output: string(output)})
	return len(output), nil
}
