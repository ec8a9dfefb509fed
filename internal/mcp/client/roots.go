package client

import (
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// A rootsQuestion is a roots/list that a server has asked outside any request, as many do at
// their start. A client of the Modern revision can be asked only within a request of its own,
// so the question waits for the next one.
type rootsQuestion struct {
	parked chan json.RawMessage // its id
	owed   atomic.Bool          // it could wait no longer, and was refused
}

const (
	parkTime   = 30 * time.Second       // less than servers wait for an answer
	blockTime  = time.Second            // after which a server is taken to answer nothing until it has its roots
	settleTime = 100 * time.Millisecond // for a server to act on its roots, of which it gives no sign
)

// park keeps the question for [Session.answerRoots], and reports whether it could.
func (s *Session) park(id json.RawMessage) bool {
	if s.client.Relay == nil || rawjson.Field(s.client.capabilities(nil), "roots") == nil {
		return false
	}
	select {
	case s.roots.parked <- id:
	default:
		return false
	}
	s.client.spawn(func() {
		for waited := time.Duration(0); waited < parkTime; waited += blockTime {
			before := s.anyRequest()
			if !sleep(s.ctx, blockTime) || len(s.roots.parked) == 0 {
				return
			}
			if before != nil && !before.settled() {
				break
			}
		}
		select {
		case id := <-s.roots.parked:
			s.roots.owed.Store(true)
			s.post(wire.Response(id, nil, noClient("roots/list")))
		default:
		}
	})
	return true
}

// anyRequest returns one of the requests in flight, or nil.
func (s *Session) anyRequest() *pending {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pending {
		return p
	}
	return nil
}

// answerRoots puts a waiting question to the caller, before its request goes to the server.
// A server that was refused is first told that the roots have changed, so that it asks again.
func (s *Session) answerRoots(ctx context.Context, caller *Caller) {
	wanted := len(s.roots.parked) > 0 || s.roots.owed.Load()
	if !wanted || rawjson.Field(caller.Capabilities, "roots") == nil {
		return
	}
	if s.roots.owed.Swap(false) {
		s.Notify("notifications/roots/list_changed", nil)
	}
	select {
	case id := <-s.roots.parked:
		result, err := s.ask(ctx, caller, "roots/list", nil)
		s.post(wire.Response(id, result, err))
		sleep(ctx, settleTime)
	case <-time.After(blockTime):
	case <-ctx.Done():
	}
}
