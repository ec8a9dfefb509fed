package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/content"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Call runs a tool. With writes, a call that ctx ends does not return until a stdio
// server has answered it or is dead. A result with isError comes with an error.
func (s *Session) Call(
	ctx context.Context, tool contract.ToolContract, args json.RawMessage, writes bool,
) (contract.Result, error) {
	o := options{writes: writes}
	if s.mirrors() {
		o.marked, _ = wire.Params(tool.Spec().Input) // a tool with a bad mark is not listed
	}
	params := rawjson.Object{{Key: "name", Value: rawjson.Quote(tool.LocalName())}, {Key: "arguments", Value: args}}
	raw, result, err := s.complete(ctx, "tools/call", params, o)
	if e, ok := errors.AsType[*wire.Error](err); ok && e.Code == wire.CodeHeader {
		s.toolsChanged() // its schema may have gained a mark
	}
	if err != nil {
		return contract.Result{}, err
	}
	r, err := content.FromMCP(result)
	if err != nil {
		return contract.Result{}, s.malformed(err.Error())
	}
	r.MCP = raw
	if rawjson.IsTrue(result.Get("isError")) {
		return r, errors.New(cmp.Or(text.Clip(s.redact(r.Text), 4<<10), "it reported an error"))
	}
	return r, nil
}

// mirrors reports whether requests repeat parts of their body in headers.
func (s *Session) mirrors() bool { return s.process == nil && s.Modern() }

// Request makes any other request, as the older revisions spell it.
func (s *Session) Request(ctx context.Context, method string, params rawjson.Object) (json.RawMessage, error) {
	if method == "resources/subscribe" || method == "resources/unsubscribe" {
		return json.RawMessage("{}"), s.follow(ctx, params.TextOf("uri"), method == "resources/subscribe")
	}
	raw, _, err := s.complete(ctx, method, params, options{})
	return raw, err
}

// SetLevel tells a server of the older revisions how much to log, unless it has been told.
func (s *Session) SetLevel(ctx context.Context, level string) {
	was := s.level.Swap(&level)
	told := was != nil && *was == level
	if told || s.Modern() || rawjson.Field(s.Capabilities, "logging") == nil {
		return
	}
	ctx, cancel := context.WithTimeout(WithRequest(ctx, noRequest), time.Second)
	defer cancel()
	params := rawjson.Object{}.With("level", rawjson.Quote(level))
	_, _ = s.exchange(ctx, "logging/setLevel", params, options{}) // what it sends is filtered anyway
}

const (
	maxRounds = 32
	maxPause  = 2 * time.Second // between rounds in which a server asks for nothing but to be asked again
)

// complete repeats a request for as long as the server asks for input first.
func (s *Session) complete(
	ctx context.Context, method string, params rawjson.Object, o options,
) (json.RawMessage, rawjson.Object, error) {
	caller := s.client.caller(ctx)
	if caller != nil {
		s.answerRoots(ctx, caller)
	}
	if caller != nil && caller.LogLevel != "" {
		s.SetLevel(ctx, caller.LogLevel)
	}
	for round := range maxRounds {
		raw, err := s.exchange(ctx, method, params, o)
		if round > 0 && errors.Is(err, ErrNotSent) {
			err = s.lost(errors.New("it ended between two rounds of one request"))
		}
		if err != nil {
			return nil, nil, err
		}
		result, err := s.members(raw)
		switch {
		case err != nil:
			return nil, nil, err
		case rawjson.IsNull(raw):
			return nil, nil, s.malformed("its result is null")
		case !utf8.Valid(raw): // mending it would pass off changed data as the server's
			return nil, nil, s.malformed("its result is not valid UTF-8")
		case result.TextOf("resultType") != "input_required":
			return raw, result, nil
		}
		answers, err := s.inputs(ctx, caller, result)
		if err != nil {
			return nil, nil, err
		}
		if answers == nil && !sleep(ctx, min(maxPause, time.Duration(round*round)*50*time.Millisecond)) {
			return nil, nil, ctx.Err()
		}
		params = params.With("inputResponses", answers).With("requestState", result.Get("requestState"))
	}
	return nil, nil, fmt.Errorf("the server %s asked for input more than %d times", s.client.Name, maxRounds)
}

// inputs returns the caller's answers to a result of the type input_required, or nil if it asks nothing.
func (s *Session) inputs(ctx context.Context, caller *Caller, result rawjson.Object) (json.RawMessage, error) {
	questions, err := rawjson.Members(result.Get("inputRequests"))
	empty := questions == nil && result.Get("requestState") == nil
	if err != nil || empty {
		return nil, s.malformed("it requires input, and does not say what")
	}
	var answers rawjson.Object
	for _, q := range questions {
		answer, err := s.ask(ctx, caller, rawjson.Unquote(rawjson.Field(q.Value, "method")), rawjson.Field(q.Value, "params"))
		if e, ok := errors.AsType[*wire.Error](err); ok && e.Code == wire.CodeCapability {
			return nil, e
		}
		if err != nil { // not its chain, which would pass for the server's own error
			return nil, fmt.Errorf("the server %s asked for input: %s", s.client.Name, err.Error())
		}
		answers.Set(q.Key, answer)
	}
	if answers == nil {
		return nil, nil
	}
	return answers.JSON(), nil
}
