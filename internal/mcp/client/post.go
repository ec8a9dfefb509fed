package client

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// send posts a message, and takes a request's answer from the response.
func (r *remote) send(ctx context.Context, m *wire.Message, header http.Header, p *pending) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	resp, err := r.do(ctx, request{http.MethodPost, m.Line(), header})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	accepted := resp.StatusCode/100 == 2
	if id := resp.Header.Get(wire.HeaderSession); id != "" && accepted && m.Method == "initialize" {
		r.id.Store(&id)
	}
	switch {
	case accepted && (p == nil || r.inbox.Load() != nil):
		return nil
	case isStream(resp):
		return r.follow(ctx, resp.Body, p)
	}
	body, err := limit.Read("its answer", resp.Body, limit.Message)
	if err != nil {
		return r.lost(err)
	}
	body = bytes.TrimPrefix(body, []byte("\xef\xbb\xbf"))
	switch {
	case accepted:
		return r.takeBody(resp, body, p)
	case m.Method == "initialize" && mayBeOlder(resp, body) && r.openOlder(ctx):
		return r.send(ctx, m, header, p)
	}
	return r.refusal(resp, body)
}

// takeBody settles a request with a response that is no stream. Whatever its id, it can be for no other.
func (r *remote) takeBody(resp *http.Response, body []byte, p *pending) error {
	answer, bad := wire.Parse(body)
	switch {
	case bad == nil && answer.Method == "":
		r.deliver(answer, p)
		return nil
	case len(bytes.TrimSpace(body)) == 0:
		return r.malformed(fmt.Sprintf("it is empty, with HTTP status %d", resp.StatusCode))
	case bad == nil:
		return r.malformed("it is a request or a notification")
	case rawjson.Kind(body) == '[' && r.receive(body, p) && p.settled():
		return nil
	}
	return r.malformed(fmt.Sprintf("%s (its Content-Type is %.60q)", bad.Message, resp.Header.Get("Content-Type")))
}

// refusal is the error for a status that is not a success.
func (r *remote) refusal(resp *http.Response, body []byte) error {
	answer, _ := wire.Parse(body)
	code := resp.StatusCode
	said := answer.Error
	inSession := r.id.Load() != nil || r.inbox.Load() != nil
	wantsRights := said == nil || resp.Header.Get("WWW-Authenticate") != ""
	switch {
	case code == http.StatusUnauthorized, code == http.StatusForbidden && wantsRights:
		return r.unauthorized(resp)
	case inSession && code == http.StatusNotFound,
		inSession && code == http.StatusBadRequest && blamesSession(said, body):
		r.forget()
		return hint.Mark(r.failure(errForgotten), ErrNotSent)
	case said != nil:
		said.Message = r.redact(said.Message)
		return said
	}
	err := fmt.Errorf("it answered with HTTP status %d and no result", code)
	if code >= http.StatusInternalServerError {
		return r.lost(err)
	}
	if inSession && code == http.StatusBadRequest { // it may mean the session, without saying so
		r.forget()
	}
	return r.failure(hint.Wrap(err, "check that its url is an MCP endpoint"))
}

// blamesSession knows the 400 by which many servers say what the specification says with 404.
// The request is then made again, so an error that a tool could have raised does not count.
func blamesSession(said *wire.Error, body []byte) bool {
	transportCodes := []int64{-32000, -32001, wire.CodeInvalidRequest} // as the SDKs have them
	if said != nil && !slices.Contains(transportCodes, said.Code) {
		return false
	}
	body = bytes.ToLower(body)
	return bytes.Contains(body, []byte("session")) || bytes.Contains(body, []byte("not initialized"))
}
