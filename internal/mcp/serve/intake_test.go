package serve

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolgrade/toolgrade/internal/spool"
)

func TestRequestsPastTheLimitWaitUnlessNoneEnds(t *testing.T) {
	for count, size := range map[int]int{maxRunning: 1, 2: maxRequestBytes / 2} {
		synctest.Test(t, func(t *testing.T) {
			output := spool.New(io.Discard, maxUnsent)
			defer output.Close()
			in, finish := newIntake(output), make(chan struct{})
			defer close(finish)
			next := func(admitted bool, after time.Duration) {
				t.Helper()
				began := time.Now()
				got := in.admit(size)
				if got != admitted || time.Since(began) != after {
					t.Fatalf("admitted: %t, after %v", got, time.Since(began))
				}
				if got {
					in.start(size, func() { <-finish })
				}
			}
			for range count {
				next(true, 0)
			}
			time.AfterFunc(time.Second, func() { finish <- struct{}{} })
			next(true, time.Second)
			next(false, stall)
			next(false, 0)
			finish <- struct{}{}
			synctest.Wait()
			next(true, 0)
		})
	}
}
