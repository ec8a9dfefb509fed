package server

import (
	"log/slog"
	"slices"
	"sync"
)

// A refusalLog shares out what the sandbox refuses one process. The kernel knows
// processes, not requests, so a refusal goes to every call that was in flight: the
// culprit's is among them. One that falls between calls is logged.
type refusalLog struct {
	life   *life
	logger *slog.Logger

	mu       sync.Mutex
	inFlight map[*callRefusals]bool
}

// callRefusals are those of one call.
type callRefusals struct {
	log  *refusalLog
	list []string
}

// maxRefusals bounds what one call's record holds.
const maxRefusals = 100

func watchRefusals(r *life, logger *slog.Logger) *refusalLog {
	l := &refusalLog{life: r, logger: logger, inFlight: map[*callRefusals]bool{}}
	go func() {
		<-r.process.Done()
		l.begin().end()
	}()
	return l
}

func (l *refusalLog) begin() *callRefusals {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.collect()
	c := &callRefusals{log: l}
	l.inFlight[c] = true
	return c
}

func (c *callRefusals) end() []string {
	c.log.mu.Lock()
	defer c.log.mu.Unlock()
	c.log.collect()
	delete(c.log.inFlight, c)
	return c.list
}

// collect takes what is new. The caller holds mu.
func (l *refusalLog) collect() {
	refusals := l.life.Refusals(l.life.process.Attempts())
	if len(refusals) > 0 && len(l.inFlight) == 0 {
		l.logger.Warn("the sandbox refused what a server tried outside any call", "refused", refusals)
	}
	for c := range l.inFlight {
		for _, refusal := range refusals {
			if len(c.list) < maxRefusals && !slices.Contains(c.list, refusal) {
				c.list = append(c.list, refusal)
			}
		}
	}
}
