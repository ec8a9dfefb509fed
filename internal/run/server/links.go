package server

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/running"
)

// A read may return a link to something that only its own process holds. So the reader answers for
// the links that it gave. Before a write stops it, what no other process could answer for is copied out.

// A link is a resource_link in the result of a confined read.
type link struct {
	uri, tool string
	giver     *client.Session // the reader's
	content   json.RawMessage // the result of resources/read, once that has been copied out
}

// A linkBook has the newest links of a server's readers, the oldest first.
type linkBook struct {
	mu     sync.Mutex
	links  []link
	shared map[string]bool // the tools whose links a second process has answered for
}

const (
	maxLinks = 256
	// copyTime bounds how long a write waits for the copies, if the reader is stuck.
	copyTime = 10 * time.Second
)

// note takes the links in a result. giver is nil for the ordinary process, which answers for its own.
func (b *linkBook) note(tool string, result contract.Result, giver *client.Session) {
	blocks, _ := rawjson.Items(rawjson.Field(result.MCP, "content"))
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, raw := range blocks {
		block, _ := rawjson.Members(raw)
		if block.TextOf("type") != "resource_link" {
			continue
		}
		uri := block.TextOf("uri")
		b.links = slices.DeleteFunc(b.links, func(l link) bool { return l.uri == uri })
		if giver != nil {
			b.links = append(b.links, link{uri: uri, tool: tool, giver: giver})
		}
		b.links = b.links[max(len(b.links)-maxLinks, 0):]
	}
}

func (b *linkBook) find(uri string) (link, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.links, func(l link) bool { return l.uri == uri })
	if i < 0 {
		return link{}, false
	}
	return b.links[i], true
}

// atRisk returns the links that may be lost with a session, the newest first.
func (b *linkBook) atRisk(giver *client.Session) (links []link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range slices.Backward(b.links) {
		if l.giver == giver && !b.shared[l.tool] {
			links = append(links, l)
		}
	}
	return links
}

func (b *linkBook) markShared(tool string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shared == nil {
		b.shared = map[string]bool{}
	}
	b.shared[tool] = true
}

// keep stores a link's content, and drops the oldest that make the book larger than one message.
func (b *linkBook) keep(uri string, content json.RawMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := 0
	for i := range slices.Backward(b.links) {
		l := &b.links[i]
		if l.uri == uri {
			l.giver = nil
			l.content = content
		}
		if size += len(l.content); size > limit.Message {
			l.content = nil
		}
	}
}

func readResource(ctx context.Context, session *client.Session, uri string) (json.RawMessage, error) {
	return session.Request(ctx, "resources/read", rawjson.Object{}.With("uri", rawjson.Quote(uri)))
}

// linked returns a resource to which a confined read has linked, or nil if another process is to be asked.
func (s *Server) linked(ctx context.Context, uri string) json.RawMessage {
	l, ok := s.links.find(uri)
	if !ok || s.withdrawn() {
		return nil
	}
	session, r := s.reader.running()
	if r == nil || session != l.giver {
		return l.content
	}
	if s.outgrown(r) { // it may read what is hidden by now
		return nil
	}
	content, _ := readResource(ctx, session, uri) // after a failure, another is asked
	return content
}

// copyLinked comes before a write that stops the reader. What a second process can read too, such as a
// file, is not copied: the write may change it. One link of each tool is tried for that.
func (s *Server) copyLinked(ctx context.Context) {
	session, r := s.reader.running()
	if r == nil || r.IsStateless() {
		return
	}
	links := s.links.atRisk(session)
	if len(links) == 0 || s.outgrown(r) {
		return
	}
	defer running.PauseForHost(ctx)()
	ctx, cancel := context.WithTimeout(ctx, copyTime)
	defer cancel()
	second, err := s.browserSession(ctx)
	if err != nil {
		return
	}
	isPrivate := map[string]bool{}
	for _, l := range links {
		if _, isTried := isPrivate[l.tool]; !isTried {
			_, err := readResource(ctx, second, l.uri)
			isPrivate[l.tool] = err != nil
		}
		if !isPrivate[l.tool] {
			s.links.markShared(l.tool)
		} else if content, err := readResource(ctx, session, l.uri); err == nil {
			s.links.keep(l.uri, content)
		}
	}
}
