package running_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/running"
)

func TestWhatCountsAgainstATimeout(t *testing.T) {
	const length = 30 * time.Second
	question := func(pause func(context.Context) func(), takes time.Duration) func(context.Context) {
		return func(ctx context.Context) {
			time.Sleep(time.Second)
			resume := pause(ctx)
			select {
			case <-time.After(takes):
			case <-ctx.Done():
			}
			resume()
			resume()
		}
	}
	progress := func(times int) func(context.Context) {
		return func(ctx context.Context) {
			for i := 0; i < times && ctx.Err() == nil; i++ {
				time.Sleep(10 * time.Second)
				running.Progress(ctx)
			}
		}
	}
	for name, c := range map[string]struct {
		do   func(context.Context)
		ends time.Duration
	}{
		"nothing":                      {func(context.Context) {}, length},
		"an approver":                  {question(running.PauseForHost, 48*time.Hour), length + 48*time.Hour},
		"a server's question":          {question(running.PauseForServer, time.Minute), length + time.Minute},
		"a question that is left open": {question(running.PauseForServer, 48*time.Hour), length + limit.Extension},
		"progress":                     {progress(5), length + 50*time.Second},
		"progress with no end":         {progress(1e6), length + limit.Extension},
		"an inner call's question": {func(ctx context.Context) {
			inner := running.WithTimeout(ctx, 2*time.Second)
			defer inner.Stop()
			question(running.PauseForHost, time.Hour)(inner)
		}, length + time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			timeout := running.WithTimeout(t.Context(), length)
			defer timeout.Stop()
			derived, cancel := context.WithCancel(timeout)
			defer cancel()
			go c.do(derived)
			<-derived.Done()
			if took := time.Since(start); took != c.ends || !errors.Is(derived.Err(), context.DeadlineExceeded) {
				t.Errorf("%s: it ended after %v with %v, want %v", name, took, derived.Err(), c.ends)
			}
			time.Sleep(time.Minute)
		})
	}
}

func TestAPausedCallCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	timeout := running.WithTimeout(ctx, time.Hour)
	defer timeout.Stop()
	if _, set := timeout.Deadline(); !set {
		t.Error("a running clock has no deadline")
	}
	defer running.PauseForHost(timeout)()
	cancel()
	<-timeout.Done()
	if !errors.Is(timeout.Err(), context.Canceled) {
		t.Error(timeout.Err())
	}
}
