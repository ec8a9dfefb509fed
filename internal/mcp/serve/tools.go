package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/content"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/mcp/wire"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/mcpingest"
)

// Definition is [mcpingest.Advertise], less an output schema that the older revisions can't carry.
func Definition(c contract.ToolContract, name string, modern bool) json.RawMessage {
	definition := mcpingest.Advertise(c, name)
	if output := c.Spec().Output; !modern && output != nil && rawjson.Unquote(rawjson.Field(output, "type")) != "object" {
		o, _ := rawjson.Members(definition)
		return o.Without("outputSchema").JSON()
	}
	return definition
}

// Result returns the outcome of a call as a CallToolResult. A failure or a refusal has
// isError, and a text that tells the model why, with the next step for the audience.
func Result(r contract.Result, err error, modern bool, audience hint.Audience) json.RawMessage {
	fits := modern || r.Structured == nil || rawjson.Kind(r.Structured) == '{'
	// A server's own result is passed on, unless it would hide a failure or a refused write.
	truthful := err == nil || rawjson.IsTrue(rawjson.Field(r.MCP, "isError"))
	if r.MCP != nil && truthful && !errors.Is(err, contract.ErrWriteRefused) {
		o, _ := rawjson.Members(r.MCP)
		if fits && o.Get("content") != nil {
			return r.MCP
		}
		if !fits {
			o.Take("structuredContent")
		}
		if o.Get("content") == nil { // which clients require
			o.Set("content", []byte("[]"))
		}
		return o.JSON()
	}
	var blocks [][]byte
	say := func(s string) {
		blocks = append(blocks, content.Block(contract.Part{Kind: contract.TextPart, Text: s}))
	}
	var o rawjson.Object
	if err != nil {
		say(audience.Line(err))
		o = o.With("isError", json.RawMessage("true"))
	} else if fits {
		o = o.With("structuredContent", r.Structured)
	}
	if err == nil || r.MCP == nil {
		for _, part := range content.Interleave(r.Text, r.Parts) {
			blocks = append(blocks, content.Block(part))
		}
	}
	if len(blocks) == 0 {
		say("")
	}
	return o.With("content", rawjson.Array(blocks)).JSON()
}

func (x *exchange) listTools(ctx context.Context) (json.RawMessage, error) {
	if x.params.TextOf("cursor") != "" {
		return nil, invalid("the cursor is unknown: the list has one page")
	}
	s := x.server
	for _, up := range s.sessions() {
		up.Expire(0)
	}
	tools := s.Dispatcher.Tools(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	s.observe(tools)
	s.watching.Do(func() { s.work.Go(func() { Watch(s.ctx, s.Dispatcher, s.poke, s.observe) }) })
	x.tellLosses()
	keepsPrompts := s.HintsSkipPrompts && s.MayHint != nil && !s.MayHint()
	var definitions [][]byte
	for _, c := range tools {
		if err := x.unfitForHTTP(c); err != nil {
			s.logger.Warn(err.Error())
			x.tell("notifications/message", warning(err.Error()).JSON())
			continue
		}
		name := c.Alias()
		if s.only != "" {
			name = c.LocalName()
		}
		definition := Definition(c, name, x.modern())
		if keepsPrompts || (s.HintsSkipPrompts && !isFact(c)) {
			definition = withoutRelaxingHints(definition)
		}
		definitions = append(definitions, definition)
	}
	return rawjson.One("tools", rawjson.Array(definitions)), nil
}

// isFact reports whether a tool only reads, and the kernel holds it to that over the network too.
func isFact(c contract.ToolContract) bool {
	return c.TrustedReadOnly() && c.Reach().Network != contract.NetworkOpen
}

// relaxing are the hints on whose word some client runs a tool unasked.
var relaxing = map[string]string{"readOnlyHint": "true", "destructiveHint": "false", "openWorldHint": "false"}

// withoutRelaxingHints keeps each hint that makes a client more careful.
func withoutRelaxingHints(definition json.RawMessage) json.RawMessage {
	o, _ := rawjson.Split(definition) // it has just been encoded
	relaxes := func(m rawjson.Member) bool { return relaxing[m.Key] == string(m.Value) }
	return o.With("annotations", orNothing(slices.DeleteFunc(o.Child("annotations"), relaxes))).JSON()
}

// unfitForHTTP refuses a tool whose headers the client could not send. Over stdio nothing has checked them.
func (x *exchange) unfitForHTTP(c contract.ToolContract) error {
	if x.sole || !x.modern() {
		return nil
	}
	_, err := marksOf(c)
	return err
}

func marksOf(c contract.ToolContract) ([]wire.Param, error) {
	marked, err := wire.Params(c.Spec().Input)
	if err != nil {
		return nil, fmt.Errorf("%s is left out over HTTP: %w", text.Line(c.Name()), err)
	}
	return marked, nil
}

// observe takes a new listing, and tells clients what has changed and why.
func (s *Server) observe(tools []contract.ToolContract) {
	s.mu.Lock()
	before := s.listed
	s.listed = append([]contract.ToolContract{}, tools...)
	s.mu.Unlock()
	s.noteLosses(s.ctx)
	s.tellListeners()
	if before != nil && !slices.EqualFunc(before, tools, contract.ToolContract.Equal) {
		s.reportDenied(s.ctx, before, tools)
		s.broadcast("notifications/tools/list_changed", nil)
	}
}

// Watch shows a dispatcher's tools to see, until ctx ends: when poked, and else four
// times a second, or as often as takes a fiftieth of the time.
func Watch(ctx context.Context, d *dispatch.Dispatcher, poke <-chan struct{}, see func([]contract.ToolContract)) {
	for took := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-poke:
		case <-time.After(min(max(250*time.Millisecond, 50*took), 5*time.Second)):
		}
		start := time.Now()
		if tools := d.Tools(ctx); ctx.Err() == nil {
			see(tools)
		}
		took = time.Since(start)
	}
}

func (x *exchange) callTool(ctx context.Context) (json.RawMessage, error) {
	s := x.server
	name := x.params.TextOf("name")
	if name == "" {
		return nil, invalid("tools/call needs a name")
	}
	ctx, done := s.onBehalf(ctx, x.caller())
	defer done()
	call := dispatch.Call{ID: string(x.message.ID), Name: toolname.Join(s.only, name), Args: x.params.Get("arguments")}
	view := x.dispatcher.WithApprover(dispatch.AnswerFunc(x.approve))
	if s.Hook != nil {
		var err error
		view, err = s.Hook.View(ctx, view, call, name, x.meta)
		if err != nil {
			return Result(contract.Result{}, err, x.modern(), hint.Model), nil
		}
	}
	result, err := view.Call(ctx, call)
	upstream, fromServer := errors.AsType[*wire.Error](err)
	switch {
	case errors.Is(err, contract.ErrUnknownTool):
		// Not err itself, whose hint may name a tool outside the profile.
		unknown := fmt.Sprintf("unknown tool %q", text.Clip(name, 200))
		if cause := s.lossOf(call.Name); cause != "" {
			unknown += "; " + cause
		}
		err = invalid("%s", unknown)
		if s.only == "" {
			return nil, err
		}
	case fromServer && !errors.Is(err, dispatch.ErrRefused) && !errors.Is(err, contract.ErrWriteRefused):
		x.asker, _ = toolname.Split(call.Name)
		return nil, x.passOn(upstream)
	}
	return Result(result, err, x.modern(), hint.Model), nil
}
