package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/running"
)

// addressee returns the request for which the server must be speaking. It is nil if
// there is none, and ambiguous if several clients have one in flight: what a server
// says to one client is never shown to another.
func (s *Session) addressee(origin *pending) (p *pending, ambiguous bool) {
	if origin != nil && origin.caller != nil {
		return origin, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.pending {
		if q.caller != nil && p != nil && p.caller.Party != q.caller.Party {
			return nil, true
		} else if q.caller != nil {
			p = q
		}
	}
	return p, false
}

func (s *Session) notification(m *wire.Message, origin *pending) {
	params, _ := rawjson.Members(m.Params)
	switch m.Method {
	case "notifications/tools/list_changed":
		s.toolsChanged()
		return
	case "notifications/progress":
		s.progress(params)
		return
	case "notifications/subscriptions/acknowledged":
		if p := s.waiting(rawjson.Field(m.Params, "_meta", wire.MetaSubscription)); p != nil {
			select {
			case p.acked <- struct{}{}:
			default:
			}
		}
		return
	case "notifications/cancelled":
		s.cancelled(params.Get("requestId"))
		return
	case "notifications/message", "notifications/elicitation/complete":
		if p, ambiguous := s.addressee(origin); p != nil {
			p.caller.Notify(m.Method, m.Params)
			return
		} else if ambiguous {
			return
		}
	}
	if s.client.Relay != nil {
		s.client.Relay.Notify(s.client.Name, m)
	}
}

func (s *Session) progress(params rawjson.Object) {
	p := s.waiting(params.Get("progressToken"))
	if p == nil {
		return
	}
	if p.method == "tools/call" {
		running.Progress(p.ctx)
		report := contract.Progress{Message: s.redact(params.TextOf("message"))}
		_ = json.Unmarshal(params.Get("progress"), &report.Done) // what is no number stays zero
		_ = json.Unmarshal(params.Get("total"), &report.Total)
		contract.ReportProgress(p.ctx, report)
	}
	if p.caller != nil && p.caller.Meta.Get("progressToken") != nil {
		p.caller.Notify("notifications/progress", params.With("progressToken", p.caller.Meta.Get("progressToken")).JSON())
	}
}

// cancelled ends a request of the server's own or, in the Modern revision, a subscription of ours.
func (s *Session) cancelled(id json.RawMessage) {
	if p := s.waiting(id); p != nil && p.method == "subscriptions/listen" {
		p.settle(nil, context.Canceled)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.answering[wire.Key(id)]; cancel != nil {
		cancel()
	}
}

// maxAnswering bounds a server's open requests. As many again are refused, and the rest are ignored.
const maxAnswering = 64

// request answers a request of the server's, without holding up what it sends next.
func (s *Session) request(m *wire.Message, origin *pending) {
	parent, caller := s.ctx, (*Caller)(nil)
	if p, ambiguous := s.addressee(origin); p != nil {
		parent, caller = p.ctx, p.caller
	} else if !ambiguous && s.client.Relay != nil {
		caller = s.client.Relay.Idle()
	}
	if caller == nil && m.Method == "roots/list" && s.park(m.ID) {
		return
	}
	key := wire.Key(m.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	open := s.replying.Load()
	if open >= 2*maxAnswering || s.answering[key] != nil {
		return
	}
	ctx, cancel := context.WithCancel(parent)
	s.answering[key] = cancel
	s.replying.Add(1)
	s.client.spawn(func() {
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
		defer s.replying.Add(-1)
		answer := wire.Response(m.ID, nil, fmt.Errorf("the limit of %d requests await an answer", maxAnswering))
		if open < maxAnswering {
			answer = s.answer(ctx, caller, m, origin)
		}
		s.mu.Lock()
		delete(s.answering, key) // before the server has the answer, and may use the id again
		s.mu.Unlock()
		s.post(answer)
	})
}

func (s *Session) answer(ctx context.Context, caller *Caller, m *wire.Message, origin *pending) *wire.Message {
	if m.Method == "ping" {
		return wire.Response(m.ID, nil, nil)
	}
	if caller != nil && origin == nil { // there is no telling which of that client's calls waits for the answer
		for _, p := range s.requestsOf(caller.Party) {
			defer running.PauseForServer(p.ctx)()
		}
	}
	result, err := s.ask(ctx, caller, m.Method, m.Params)
	if e, ok := errors.AsType[*wire.Error](err); ok && e.Code == wire.CodeCapability {
		// The server's revision lacks that code.
		err = wire.Errorf(wire.CodeNoMethod, "%s", e.Message)
	}
	return wire.Response(m.ID, result, err)
}

func (s *Session) requestsOf(party string) (list []*pending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pending {
		if p.caller != nil && p.caller.Party == party {
			list = append(list, p)
		}
	}
	return list
}

// ask puts a server's question to a client. The call's clock stops meanwhile, since a person may be thinking.
func (s *Session) ask(
	ctx context.Context, caller *Caller, method string, params json.RawMessage,
) (json.RawMessage, error) {
	relayed := method == "roots/list" || method == "sampling/createMessage" || method == "elicitation/create"
	if caller == nil || !relayed {
		return nil, noClient(method)
	}
	resume := running.PauseForServer(ctx)
	defer resume()
	return caller.Ask(ctx, s.client.Name, method, params)
}

func noClient(method string) error {
	return wire.Errorf(wire.CodeNoMethod, "no client is there to answer %.64s", method)
}
