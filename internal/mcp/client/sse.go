package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/internal/mcp/wire"
)

// This file has the HTTP+SSE transport of the revision 2024-11-05. There a GET opens the
// one stream on which the server says everything, and its first event names the address to post to.

// mayBeOlder reports whether a refusal of initialize is of the kind that such a server gives.
func mayBeOlder(resp *http.Response, body []byte) bool {
	answer, _ := wire.Parse(body)
	modernCodes := []int64{wire.CodeHeader, wire.CodeCapability, wire.CodeVersion}
	if answer.Error != nil && slices.Contains(modernCodes, answer.Error.Code) {
		return false
	}
	return slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, resp.StatusCode)
}

// endpointTime is how long a stream has to name its address. A server of another kind never does.
const endpointTime = 10 * time.Second

// openOlder changes the link to the older transport, if the server has it.
func (r *remote) openOlder(ctx context.Context) bool {
	if r.inbox.Load() != nil {
		return false
	}
	opened := make(chan bool, 1)
	r.client.spawn(func() { r.readOlder(opened) })
	select {
	case ok := <-opened:
		return ok
	case <-ctx.Done():
	case <-time.After(min(endpointTime, r.client.Patience/2)):
	}
	return false // the handshake fails, which ends the session and the stream with it
}

// readOlder reads the stream for the whole of the session, which can't outlive it.
func (r *remote) readOlder(opened chan<- bool) {
	body, err := r.get(r.ctx, "")
	if err != nil {
		opened <- false
		return
	}
	defer body.Close()
	var events wire.Events
	events.Resume(body)
	first, err := events.Next()
	if err != nil || first.Name != "endpoint" {
		opened <- false
		return
	}
	inbox, err := onSameOrigin(r.url, string(bytes.TrimSpace(first.Data)))
	if err != nil {
		r.end(err)
		opened <- false
		return
	}
	r.inbox.Store(&inbox)
	opened <- true
	r.end(fmt.Errorf("its stream ended: %w", r.drain(&events, nil)))
}

// onSameOrigin resolves the address that a stream names. The headers, which may be secret,
// go there, so it must be on the host that init showed.
func onSameOrigin(base, named string) (string, error) {
	from, err := url.Parse(base)
	if err != nil {
		return "", errors.New("its url is not valid")
	}
	to, err := from.Parse(named)
	if err != nil || to.Scheme != from.Scheme || !strings.EqualFold(to.Host, from.Host) {
		return "", errors.New("it wants its messages posted to another origin")
	}
	return to.String(), nil
}
