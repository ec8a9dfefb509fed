package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/toolname"
)

// An exchange is one request on its way to an answer.
type exchange struct {
	*session
	peer    peer // for a Modern request, its own
	message *wire.Message
	params  rawjson.Object
	meta    rawjson.Object // less what belongs to this hop
	send    func(*wire.Message)
	cutOff  <-chan struct{} // closed once send reaches no one; nil if it always does
	asker   string          // the server whose error the request has ended with
	errand  *errand         // carries a Modern request's questions
}

func (x *exchange) modern() bool { return x.peer.version == wire.Modern }

func invalid(format string, args ...any) error {
	return wire.Errorf(wire.CodeInvalidParams, format, args...)
}

func unsupported(version string) error {
	return &wire.Error{
		Code: wire.CodeVersion, Message: "unsupported protocol version",
		Data: rawjson.Object{}.
			With("requested", rawjson.Quote(version)).
			With("supported", rawjson.QuoteAll(wire.Revisions())).JSON(),
	}
}

// read takes apart the params, and learns who is asking if the request says so itself.
func (x *exchange) read() (err error) {
	x.params, err = rawjson.Members(x.message.Params)
	if err == nil {
		x.meta, err = rawjson.Members(x.params.Get("_meta"))
	}
	if err != nil {
		return invalid("params and _meta must be objects: %v", err)
	}
	switch version := x.meta.TextOf(wire.MetaVersion); {
	case version == wire.Modern, version == "" && x.message.Method == "server/discover":
		x.peer, err = modernPeer(x.meta)
		if err == nil && x.sole {
			x.server.declare(x.peer.capabilities)
		}
	case version != "" && !slices.Contains(wire.Revisions(), version):
		return unsupported(version)
	}
	x.meta = x.meta.Without(wire.MetaVersion, wire.MetaCapabilities, wire.MetaClient, wire.MetaLogLevel)
	return err
}

// modernPeer reads what each Modern request must say of its sender.
func modernPeer(meta rawjson.Object) (peer, error) {
	level := meta.TextOf(wire.MetaLogLevel)
	switch {
	case meta.Get(wire.MetaVersion) == nil:
		return peer{}, invalid("_meta lacks %s", wire.MetaVersion)
	case rawjson.Kind(meta.Get(wire.MetaCapabilities)) != '{':
		return peer{}, invalid("_meta lacks the object %s", wire.MetaCapabilities)
	case meta.Get(wire.MetaLogLevel) != nil && !slices.Contains(levels, level):
		return peer{}, invalid("%.40s is not a log level", meta.Get(wire.MetaLogLevel))
	}
	return peer{wire.Modern, relayable(meta.Get(wire.MetaCapabilities)), level}, nil
}

func (x *exchange) answer(ctx context.Context) (result json.RawMessage, err error) {
	if err := x.read(); err != nil {
		return nil, err
	}
	switch method := x.message.Method; {
	case x.modern() && (method == "tools/call" || method == "prompts/get" || method == "resources/read"):
		result, err = x.pursue(ctx)
	default:
		result, err = x.route(ctx)
	}
	if err != nil {
		return nil, err
	}
	return x.finish(result), nil
}

// passOn returns a server's error in terms that hold between this proxy and its client.
func (x *exchange) passOn(e *wire.Error) *wire.Error {
	passed := *e
	switch {
	case e.Code == wire.CodeHeader, e.Code == wire.CodeVersion, e.Code == wire.CodeCapability && !x.modern():
		passed.Code = wire.CodeInternal // the client's own headers and revision are not at fault
	case e.Code == wire.CodeNoResource && x.modern():
		passed.Code = wire.CodeInvalidParams
	case e.Code == wire.CodeVisitURL && !x.modern():
		visits, _ := rawjson.Items(rawjson.Field(e.Data, "elicitations"))
		for _, visit := range visits {
			x.noteVisit(visit)
		}
	}
	return &passed
}

func (x *exchange) route(ctx context.Context) (json.RawMessage, error) {
	switch method := x.message.Method; {
	case method == "tools/call":
		return x.callTool(ctx)
	case method == "tools/list":
		return x.listTools(ctx)
	case method == "prompts/list", method == "resources/list", method == "resources/templates/list":
		return x.listRelayed(ctx, method)
	case method == "prompts/get", method == "resources/read", method == "completion/complete":
		return x.relay(ctx, method, x.params)
	case x.modern() && method == "server/discover":
		return x.describe(ctx).
			With("supportedVersions", rawjson.QuoteAll(wire.Revisions())).
			With("_meta", rawjson.One(wire.MetaServer, wire.Self())).JSON(), nil
	case x.modern() && method == "subscriptions/listen":
		return x.subscription(ctx)
	case x.modern():
	case method == "initialize":
		return x.initialize(ctx)
	case method == "ping":
		return nil, nil
	case method == "logging/setLevel":
		return nil, x.setLevel(ctx)
	case method == "resources/subscribe", method == "resources/unsubscribe":
		return nil, x.follow(ctx, x.uris, x.params.TextOf("uri"), method == "resources/subscribe")
	}
	return nil, wire.Errorf(wire.CodeNoMethod, "the method %.64q is not served", x.message.Method)
}

// finish gives a result the members of the client's revision, and takes away those of another.
func (x *exchange) finish(result json.RawMessage) json.RawMessage {
	if !x.modern() && !bytes.Contains(result, []byte(`"resultType"`)) {
		return result
	}
	o, _ := rawjson.Members(result) // it has been parsed before
	method := x.message.Method
	if meta, _ := rawjson.Members(o.Get("_meta")); meta != nil && method != "server/discover" {
		o = o.With("_meta", orNothing(meta.Without(wire.MetaServer)))
	}
	switch {
	case !x.modern():
		o = o.Without("resultType", "cacheScope", "ttlMs")
	case o.TextOf("resultType") == "input_required":
	case strings.HasSuffix(method, "/list") || method == "resources/read" || method == "server/discover":
		o = o.With("cacheScope", rawjson.Quote("private")).With("ttlMs", json.RawMessage("0"))
		fallthrough
	default:
		o = o.With("resultType", rawjson.Quote("complete"))
	}
	return o.JSON()
}

func (x *exchange) initialize(ctx context.Context) (json.RawMessage, error) {
	version := x.params.TextOf("protocolVersion")
	if version == wire.Modern || !slices.Contains(wire.Revisions(), version) {
		version = wire.Legacy
	}
	capabilities := relayable(x.params.Get("capabilities"))
	x.mu.Lock()
	again := x.session.peer.version != ""
	if !again {
		x.session.peer = peer{version: version, capabilities: capabilities}
	}
	x.mu.Unlock()
	if again {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "the session is initialized already")
	}
	if x.sole {
		x.server.declare(capabilities)
		x.server.listen(&listener{session: x.session, send: x.send, uris: x.uris})
	}
	return x.describe(ctx).With("protocolVersion", rawjson.Quote(version)).With("serverInfo", wire.Self()).JSON(), nil
}

// describe returns the capabilities and instructions: a wrapped server's own,
// or else all that any server may come to have.
func (x *exchange) describe(ctx context.Context) rawjson.Object {
	s := x.server
	var behind, instructions json.RawMessage
	if s.only == "" && !s.Dispatcher.Fenced() && len(s.Upstreams.Upstreams()) > 0 {
		behind = json.RawMessage(`{"prompts":{"listChanged":true},` +
			`"resources":{"listChanged":true,"subscribe":true},"completions":{}}`)
		instructions = s.instructions(ctx)
	} else if relayed := s.relayed(ctx); len(relayed) > 0 {
		if up := greetingOf(ctx, relayed[0]); up != nil {
			behind, instructions = up.Capabilities, up.Instructions
		}
	}
	offer, _ := rawjson.Members([]byte(`{"tools":{"listChanged":true},"logging":{}}`))
	for _, name := range []string{"prompts", "resources", "completions"} {
		offer.Set(name, rawjson.Field(behind, name))
	}
	return rawjson.Object{}.With("capabilities", offer.JSON()).With("instructions", instructions)
}

// greetingOf starts a server, and waits for it only if it is not known what it will say.
func greetingOf(ctx context.Context, server client.Upstream) *client.Greeting {
	server.StartAhead(ctx)
	if greeting := server.Greeting(); greeting != nil {
		return greeting
	}
	up, err := server.Session(ctx)
	if err != nil {
		return nil // a listing reports the failure
	}
	return &client.Greeting{Capabilities: up.Capabilities, Instructions: up.Instructions}
}

// instructions joins those of the servers that a listing of tools starts in time, each under its name.
func (s *Server) instructions(ctx context.Context) json.RawMessage {
	s.Dispatcher.Tools(ctx)
	s.noteLosses(ctx)
	var parts []string
	for _, server := range s.Upstreams.Upstreams() {
		up := server.Greeting()
		if up == nil || server.Withdrawn() {
			continue
		}
		if said := strings.TrimSpace(rawjson.Unquote(up.Instructions)); said != "" {
			const section = "# %s\n\nThe names of this server's tools and prompts begin with %s.\n\n%s"
			parts = append(parts, fmt.Sprintf(section, server.Name(), toolname.Join(server.Name(), ""), said))
		}
	}
	if parts == nil {
		return nil
	}
	return rawjson.Quote(strings.Join(parts, "\n\n"))
}

func (x *exchange) setLevel(ctx context.Context) error {
	level := x.params.TextOf("level")
	if !slices.Contains(levels, level) {
		return invalid("%.40q is not a log level", level)
	}
	x.mu.Lock()
	x.session.peer.level = level
	x.mu.Unlock()
	for _, up := range x.server.sessions() {
		up.SetLevel(ctx, level)
	}
	return nil
}

// tell sends a notification that belongs to the request, if the client's revision has it and the client wants it.
func (x *exchange) tell(method string, params json.RawMessage) {
	param := func(name string) string { return rawjson.Unquote(rawjson.Field(params, name)) }
	switch {
	case method == "notifications/message" && x.modern() && x.peer.level == "":
	case method == "notifications/message" && !loud(param("level"), x.peer.level):
	case method == "notifications/elicitation/complete" && !x.visited(param("elicitationId")):
		x.server.Notify("", &wire.Message{Method: method, Params: params}) // it is another client's, if anyone's
	case x.errand != nil:
		x.errand.tell(method, params)
	default:
		x.send(&wire.Message{Method: method, Params: params})
	}
}

func (x *exchange) caller() *client.Caller {
	return &client.Caller{
		Party:        x.id,
		Capabilities: x.peer.capabilities,
		Meta:         x.meta,
		LogLevel:     x.peer.level,
		Notify:       x.tell,
		Ask:          x.askFor,
	}
}
