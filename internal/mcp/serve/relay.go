package serve

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// A catalogue is one kind of list that servers have beside their tools.
type catalogue struct{ capability, key, id string }

var catalogues = map[string]catalogue{
	"prompts/list":             {"prompts", "prompts", "name"},
	"resources/list":           {"resources", "resources", "uri"},
	"resources/templates/list": {"resources", "resourceTemplates", "uriTemplate"},
}

// An item is a prompt, a resource or a template, as a client knows it.
type item struct{ list, id string }

// An owner is the server that lists an item, and its own name for it.
type owner struct{ server, id string }

// relayed returns the servers whose prompts and resources may be reached now. Behind the
// fence there are none: only tools become facts, and a list comes from an unconfined process.
func (s *Server) relayed(ctx context.Context) []client.Upstream {
	if s.Dispatcher.Fenced() {
		return nil
	}
	return slices.DeleteFunc(s.Upstreams.Upstreams(), func(u client.Upstream) bool { return !u.Relayable(ctx) })
}

// listOf returns one server's items. One that fails has none.
func (s *Server) listOf(ctx context.Context, server client.Upstream, method string) (items [][]byte) {
	kind := catalogues[method]
	err := inSession(ctx, server.Session, func(up *client.Session) (err error) {
		if rawjson.Field(up.Capabilities, kind.capability) != nil {
			items, err = up.List(ctx, method, kind.key)
		}
		return err
	})
	if err != nil && ctx.Err() == nil && wire.AsError(err).Code != wire.CodeNoMethod {
		s.logger.Warn("a server is left out of a list", "server", server.Name(), "method", method, "error", err)
	}
	return items
}

// An opener returns a session of a server, which it starts if need be.
type opener func(context.Context) (*client.Session, error)

// inSession does something with a server's session, and again with a new one if that had ended unnoticed.
func inSession(ctx context.Context, open opener, do func(*client.Session) error) (err error) {
	for range 2 {
		var up *client.Session
		up, err = open(ctx)
		if err == nil {
			err = do(up)
		}
		if !errors.Is(err, client.ErrNotSent) {
			break
		}
	}
	return err
}

// startsInTime waits a while for a server that is not running. If it comes later, clients are told to list again.
func (s *Server) startsInTime(ctx context.Context, server client.Upstream, method string) bool {
	if s.only != "" || server.Running() != nil {
		return true
	}
	soon, cancel := context.WithTimeout(ctx, limit.ListingWait)
	defer cancel()
	if _, err := server.Session(soon); err == nil || soon.Err() == nil {
		return true // a failure is for the listing to report
	}
	s.work.Go(func() {
		if _, err := server.Session(s.ctx); err == nil {
			s.broadcast("notifications/"+catalogues[method].capability+"/list_changed", nil)
		}
	})
	return false
}

// gather lists every server side by side, and notes who owns what.
func (s *Server) gather(ctx context.Context, method string) [][]byte {
	kind := catalogues[method]
	servers := s.relayed(ctx)
	lists := make([][][]byte, len(servers))
	var listing sync.WaitGroup
	for i, server := range servers {
		listing.Go(func() {
			if s.startsInTime(ctx, server, method) {
				lists[i] = s.listOf(ctx, server, method)
			}
		})
	}
	listing.Wait()
	var all [][]byte
	owners := map[item]owner{}
	for i, list := range lists {
		for _, raw := range list {
			o, _ := rawjson.Members(raw)
			own := owner{servers[i].Name(), o.TextOf(kind.id)}
			it := item{method, own.id}
			if kind.id == "name" && s.only == "" {
				it.id = toolname.Join(own.server, own.id)
				raw = o.With("name", rawjson.Quote(it.id)).JSON()
			}
			if first, taken := owners[it]; taken {
				s.logger.Warn("two servers list one thing; the first serves it",
					"name", it.id, "first", first.server, "second", own.server)
			} else if own.id != "" {
				owners[it] = own
				all = append(all, raw)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.owners, func(it item, _ owner) bool { return it.list == method })
	maps.Copy(s.owners, owners)
	return all
}

func (x *exchange) listRelayed(ctx context.Context, method string) (json.RawMessage, error) {
	if x.params.TextOf("cursor") != "" {
		return nil, invalid("the cursor is unknown: the list has one page")
	}
	return rawjson.One(catalogues[method].key, rawjson.Array(x.server.gather(ctx, method))), nil
}

// known finds an item's owner in the last lists. A URI also belongs to the template that starts most like it.
func (s *Server) known(it item) (own owner, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own, ok = s.owners[it]
	if ok || it.list == "prompts/list" {
		return own, ok
	}
	longest := 0
	for template, o := range s.owners {
		start, _, _ := strings.Cut(template.id, "{")
		matches := template.list == "resources/templates/list" && strings.HasPrefix(it.id, start)
		winsTie := len(start) == longest && o.server < own.server // so that the map's order decides nothing
		if matches && (len(start) > longest || winsTie) {
			own = owner{server: o.server, id: it.id}
			longest = len(start)
		}
	}
	return own, longest > 0
}

// candidates returns who may have an item, and its name there. A URI that no one
// lists, such as a link in a result, may be any server's.
func (s *Server) candidates(ctx context.Context, it item) (servers []client.Upstream, id string) {
	if s.only != "" {
		return s.relayed(ctx), it.id
	}
	own, ok := s.known(it)
	if !ok {
		s.gather(ctx, it.list)
		if it.list == "resources/list" {
			s.gather(ctx, "resources/templates/list")
		}
		own, ok = s.known(it)
	}
	for _, c := range s.relayed(ctx) {
		if ok && c.Name() == own.server {
			return []client.Upstream{c}, own.id
		}
		up := c.Running()
		hasResources := up != nil && rawjson.Field(up.Capabilities, "resources") != nil
		if !ok && it.list == "resources/list" && hasResources {
			servers = append(servers, c)
		}
	}
	return servers, it.id
}

// relay passes a request about one prompt or resource to its server.
func (x *exchange) relay(
	ctx context.Context, method string, params rawjson.Object,
) (result json.RawMessage, err error) {
	about := params
	if method == "completion/complete" {
		about, _ = rawjson.Members(params.Get("ref"))
	}
	it, key := item{"resources/list", about.TextOf("uri")}, "uri"
	if method == "prompts/get" || about.TextOf("type") == "ref/prompt" {
		it, key = item{"prompts/list", about.TextOf("name")}, "name"
	}
	if it.id == "" {
		return nil, invalid("%s needs a %s", method, key)
	}
	servers, id := x.server.candidates(ctx, it)
	about = about.With(key, rawjson.Quote(id))
	if method == "completion/complete" {
		about = params.With("ref", about.JSON())
	}
	missing := wire.Errorf(wire.CodeInvalidParams, "no server has %.200q", it.id)
	if key == "uri" && !x.modern() {
		missing.Code = wire.CodeNoResource
	}
	ctx, done := x.server.onBehalf(ctx, x.caller())
	defer done()
	about = about.Without("requestState", "inputResponses")
	err = missing
	for _, server := range servers {
		x.asker = server.Name()
		if method == "prompts/get" || method == "resources/read" {
			if err := x.count(ctx, server.Name(), method); err != nil {
				return nil, err
			}
			result, err = x.content(ctx, server, method, about)
		} else {
			result, err = request(ctx, server.Session, method, about)
		}
		if err == nil {
			return result, nil
		}
	}
	if e, ok := errors.AsType[*wire.Error](err); ok {
		return nil, x.passOn(e)
	}
	return nil, errors.New(hint.Model.Line(err))
}

const maxFollowed = 1024

// follow adds a URI to a listener's, or takes it away. The server goes on telling while anyone listens.
func (x *exchange) follow(ctx context.Context, uris map[string]bool, uri string, on bool) error {
	s := x.server
	method := "resources/subscribe"
	wanted := false
	s.mu.Lock()
	full := len(uris) >= maxFollowed
	delete(uris, uri)
	if !on {
		method = "resources/unsubscribe"
		for l := range s.listeners {
			wanted = wanted || l.uris[uri]
		}
	} else if !full {
		uris[uri] = true
	}
	s.mu.Unlock()
	if on && full {
		return invalid("the limit is %d subscriptions", maxFollowed)
	} else if wanted {
		return nil
	}
	_, err := x.relay(ctx, method, rawjson.Object{}.With("uri", rawjson.Quote(uri)))
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(uris, uri)
	}
	return err
}

// subscription serves subscriptions/listen, until it is cancelled or the client goes.
func (x *exchange) subscription(ctx context.Context) (json.RawMessage, error) {
	asked, err := rawjson.Members(x.params.Get("notifications"))
	if err != nil {
		return nil, invalid("notifications must be an object")
	}
	l := &listener{session: x.session, send: x.send, subscription: x.message.ID, uris: map[string]bool{}}
	for _, kind := range []string{"toolsListChanged", "promptsListChanged", "resourcesListChanged"} {
		if rawjson.IsTrue(asked.Get(kind)) {
			l.wanted = l.wanted.With(kind, asked.Get(kind))
		}
	}
	var uris []string
	for _, uri := range rawjson.Strings(asked.Get("resourceSubscriptions")) {
		if x.follow(ctx, l.uris, uri, true) == nil {
			uris = append(uris, uri)
			defer x.follow(x.server.ctx, l.uris, uri, false) //nolint:errcheck // at worst the server tells no one
		}
	}
	if uris != nil {
		l.wanted = l.wanted.With("resourceSubscriptions", rawjson.QuoteAll(uris))
	}
	meta := rawjson.One(wire.MetaSubscription, x.message.ID)
	acknowledged := sync.OnceFunc(func() {
		params := rawjson.Object{}.With("notifications", l.wanted.JSON()).With("_meta", meta)
		x.send(&wire.Message{Method: "notifications/subscriptions/acknowledged", Params: params.JSON()})
	})
	l.send = func(m *wire.Message) {
		acknowledged()
		x.send(m)
	}
	defer x.server.listen(l)()
	acknowledged()
	select {
	case <-ctx.Done():
	case <-x.gone:
		if x.sole { // over stdio there is no stream whose end would say so
			params := rawjson.Object{}.With("requestId", x.message.ID).With("_meta", meta)
			x.send(&wire.Message{Method: "notifications/cancelled", Params: params.JSON()})
		}
	}
	return rawjson.One("_meta", meta), nil
}
