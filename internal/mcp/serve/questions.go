package serve

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/text"
)

// lacks returns the capability that a question needs, if the client has not declared it.
func (x *exchange) lacks(method string, params rawjson.Object) json.RawMessage {
	kind, _, _ := strings.Cut(method, "/")
	declared := rawjson.Field(x.peer.capabilities, kind)
	var part string
	switch {
	case kind == "elicitation" && params.TextOf("mode") == "url":
		part = "url"
	case kind == "elicitation" && rawjson.Field(declared, "url") != nil: // with neither mode, it has forms
		part = "form"
	case kind == "sampling" && params.Get("tools") != nil:
		part = "tools"
	}
	switch {
	case part != "" && rawjson.Field(declared, part) == nil:
		return rawjson.One(kind, rawjson.One(part, []byte("{}")))
	case declared == nil:
		return rawjson.One(kind, []byte("{}"))
	}
	return nil
}

// ask puts a question to the client, in the way of its revision.
func (x *exchange) ask(ctx context.Context, method string, params rawjson.Object) (json.RawMessage, error) {
	if needed := x.lacks(method, params); needed != nil {
		return nil, &wire.Error{
			Code:    wire.CodeCapability,
			Message: "the client does not support " + method,
			Data:    rawjson.One("requiredCapabilities", needed),
		}
	}
	switch {
	case x.modern() && x.errand == nil:
		return nil, wire.Errorf(wire.CodeNoMethod, "the client can't be asked during %s", x.message.Method)
	case x.modern():
		return x.errand.ask(ctx, method, params.Without("elicitationId").JSON())
	case params.TextOf("mode") == "url" && params.Get("elicitationId") == nil:
		// Only the older revision has this member, and requires it.
		params = params.With("elicitationId", rawjson.Quote(rand.Text()))
	}
	question := params.JSON()
	x.noteVisit(question)
	return x.session.ask(ctx, x.send, x.cutOff, method, question)
}

// askFor asks on behalf of a server. The client can only tell a person that this proxy is
// asking, so where there may be several servers the text says which.
func (x *exchange) askFor(ctx context.Context, server, method string, raw json.RawMessage) (json.RawMessage, error) {
	params, err := rawjson.Members(raw)
	if err != nil {
		return nil, invalid("the params of %s: %v", method, err)
	}
	if method == "elicitation/create" && x.server.only == "" {
		params.Set("message", rawjson.Quote("The server "+server+" asks: "+params.TextOf("message")))
	}
	return x.ask(ctx, method, params)
}

// maxVisits bounds how often one request sends a person to a server's pages.
const maxVisits = 8

// routeWithVisits serves a Modern request. An older server may refuse it until a person has
// visited a URL. That error has no place in the Modern revision, which asks, and tries again.
func (x *exchange) routeWithVisits(ctx context.Context) (json.RawMessage, error) {
	for range maxVisits {
		result, err := x.route(ctx)
		refusal, ok := errors.AsType[*wire.Error](err)
		if !ok || refusal.Code != wire.CodeVisitURL {
			return result, err
		}
		visits, _ := rawjson.Items(rawjson.Field(refusal.Data, "elicitations"))
		for _, visit := range visits {
			answer, err := x.askFor(ctx, x.asker, "elicitation/create", visit)
			if err != nil {
				return nil, err
			}
			if !accepted(answer) {
				return nil, fmt.Errorf("%s; the user did not open its page", refusal.Message)
			}
		}
		if len(visits) == 0 {
			return nil, errors.New(refusal.Message)
		}
	}
	return nil, fmt.Errorf("the server %s asked for a visit to its page more than %d times", x.asker, maxVisits)
}

func accepted(answer json.RawMessage) bool {
	return rawjson.Unquote(rawjson.Field(answer, "action")) == "accept"
}

// The forms of the elicitation that puts a policy's "ask" to a person.
const (
	plainForm   = `{"type":"object","properties":{}}`
	sessionForm = `{"type":"object","properties":{"session":{"type":"boolean","default":false,` +
		`"title":"Allow this tool for the rest of this session",` +
		`"description":"With any arguments, for as long as its definition is the same"}}}`
)

// approve asks the client's user about one call.
func (x *exchange) approve(ctx context.Context, q dispatch.Question) (dispatch.Answer, error) {
	// Requests with no session share one, so an answer for it would be given on behalf of other clients.
	mayLast := slices.Contains(q.Answers, dispatch.ForSession) && x.dispatcher != x.server.sessionless
	prompt := fmt.Sprintf("Run %s?\nArguments: %s\nAsked because %s.",
		q.Contract, text.Line(string(q.Request.Args)), text.Line(q.Decision.String()))
	if wanted := q.Wanted.String(); wanted != "" {
		prompt += "\nTried as a read, it wanted " + wanted + "."
	}
	if len(q.Allows) > 0 {
		prompt += "\nIf you allow it, " + text.Line(strings.Join(q.Allows, "; ")) + "."
	}
	return x.askToAllow(ctx, prompt, mayLast)
}

// askToAllow puts a question of this proxy's own. mayLast offers a yes for the rest of the session.
func (x *exchange) askToAllow(ctx context.Context, prompt string, mayLast bool) (dispatch.Answer, error) {
	form := plainForm
	if mayLast {
		form = sessionForm
	}
	params := rawjson.Object{}.With("message", rawjson.Quote(prompt)).With("requestedSchema", []byte(form))
	if x.peer.version >= wire.Legacy {
		params.Set("mode", rawjson.Quote("form"))
	}
	answer, err := x.ask(ctx, "elicitation/create", params)
	switch {
	case err != nil || !accepted(answer):
		return dispatch.No, err
	case mayLast && rawjson.IsTrue(rawjson.Field(answer, "content", "session")):
		return dispatch.ForSession, nil
	}
	return dispatch.Once, nil
}
