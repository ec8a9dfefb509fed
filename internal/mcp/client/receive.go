package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/text"
)

// receive takes what a server sent, and reports whether that was MCP. origin is the
// request on whose stream it came, if that is known.
func (s *Session) receive(data []byte, origin *pending) bool {
	if rawjson.Kind(data) == '[' { // a batch, which the revision 2025-03-26 allows
		if batch, _ := rawjson.Elements(data); len(batch) > 0 && rawjson.Kind(batch[0]) == '{' {
			for _, item := range batch {
				s.receiveOne(item, origin)
			}
			return true
		}
	}
	return s.receiveOne(data, origin)
}

func (s *Session) receiveOne(data []byte, origin *pending) bool {
	m, bad := wire.Parse(data)
	switch {
	case bad != nil:
		s.skip(data, bad.Message)
	case m.IsRequest():
		s.request(m, origin)
	case m.Method != "":
		s.notification(m, origin)
	default:
		s.response(m, origin)
	}
	return bad == nil
}

// malformed is the error of a request whose answer can't be used.
func (s *Session) malformed(cause string) error {
	return s.lost(errors.New("its answer is malformed: " + s.redact(cause)))
}

// skip passes over output that is no message. If it was meant as an answer, the request
// ends with the cause, and does not wait out its timeout.
func (s *Session) skip(data []byte, cause string) {
	sample := text.Clip(s.redact(string(data)), 200)
	s.skipped.Store(&sample)
	s.client.Logger.Info("skipped output that is not MCP", "server", s.client.Name, "text", sample)
	p := s.waiting(wire.AnswerID(data))
	switch {
	case p == nil:
	case rawjson.Kind(data) == '{':
		p.settle(nil, s.malformed(cause))
	default:
		s.doubt(p, "other text comes before it on its line")
	}
}

// doubtTime is how long a proper answer has to follow one that may only be a copy, printed for a log.
const doubtTime = time.Second

func (s *Session) doubt(p *pending, cause string) {
	time.AfterFunc(doubtTime, func() { p.settle(nil, s.malformed(cause)) })
}

func (s *Session) response(m *wire.Message, origin *pending) {
	if p := s.waiting(m.ID); p != nil {
		s.notified.Store(false)
		s.deliver(m, p)
		return
	}
	if n, err := strconv.ParseInt(idKey(m.ID), 10, 64); err == nil && n > 0 && n <= s.lastID.Load() {
		return // a second answer, or a late one to a request that was cancelled
	}
	cause := fmt.Sprintf("it has the id %.40s, which no request had", cmp.Or(string(m.ID), "null"))
	if m.Error != nil {
		cause += ", and the error " + strconv.Quote(text.Clip(m.Error.Message, 300))
	}
	switch call := s.onlyCall(); {
	case origin != nil && m.ID == nil:
		s.deliver(m, origin)
	case origin != nil:
		origin.settle(nil, s.malformed(cause))
	case call != nil && !s.notified.Load(): // some servers answer notifications too
		s.doubt(call, cause)
	default:
		s.client.Logger.Info("skipped an answer", "server", s.client.Name, "cause", s.redact(cause))
	}
}

func (s *Session) deliver(m *wire.Message, p *pending) {
	if m.Error == nil {
		p.settle(m.Result, nil)
		return
	}
	m.Error.Message = s.redact(m.Error.Message)
	p.settle(nil, m.Error)
}

// onlyCall returns the one request that an answer with no usable id can be for, or nil.
func (s *Session) onlyCall() (only *pending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pending {
		if p.method == "subscriptions/listen" {
			continue
		}
		// An older server says anything to server/discover.
		inHandshake := p.method == "server/discover" || p.method == "initialize"
		if only != nil || inHandshake {
			return nil
		}
		only = p
	}
	return only
}

// idKey returns an id as it was sent, also where 7 has come back as "7" or 7.0.
func idKey(id json.RawMessage) string { return strings.TrimSuffix(strings.Trim(string(id), `"`), ".0") }

func (s *Session) waiting(id json.RawMessage) *pending {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending[idKey(id)]
}

// members returns those of a result, unless it is of a kind that is not served.
func (s *Session) members(raw json.RawMessage) (rawjson.Object, error) {
	result, err := rawjson.Members(raw)
	if err != nil {
		return nil, s.malformed("its result: " + err.Error())
	}
	kind := result.Get("resultType")
	if name := rawjson.Unquote(kind); kind != nil && name != "complete" && name != "input_required" {
		return nil, s.lost(fmt.Errorf("its result has the type %.40s, which is not served", kind))
	}
	return result, nil
}
