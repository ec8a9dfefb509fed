package dispatch

import (
	"context"
	"encoding/json"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/offer"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// OpenAITools returns [Dispatcher.Tools] as the "tools" of a Chat Completions request.
// None is left out. Past an API's limit, such as OpenAI's 128, offer fewer with [Dispatcher.Only].
//
// Here and in the other two forms, what the APIs are reported to refuse is adapted. An anyOf, oneOf, allOf, not,
// enum or const at a schema's root becomes the parameters of all branches, with the constraint in words. An array
// with no items gets "items": {}. Calls are still checked against the real schema.
func (d *Dispatcher) OpenAITools(ctx context.Context) []json.RawMessage {
	return define(d.Tools(ctx), func(c contract.ToolContract) rawjson.Object {
		return rawjson.Object{{Key: "type", Value: []byte(`"function"`)}, {Key: "function", Value: openAIFunction(c).JSON()}}
	})
}

// OpenAIResponsesTools returns [Dispatcher.Tools] as the "tools" of a Responses request.
// They are not strict, since strict mode takes only a subset of JSON Schema.
func (d *Dispatcher) OpenAIResponsesTools(ctx context.Context) []json.RawMessage {
	return define(d.Tools(ctx), func(c contract.ToolContract) rawjson.Object {
		o := openAIFunction(c)
		o.Set("type", []byte(`"function"`))
		o.Set("strict", []byte("false"))
		return o
	})
}

// FlatSchema returns a tool's input schema as [Dispatcher.AnthropicTools] has it, but with each reference
// replaced by what it points to. It is for a framework that passes on only a schema's properties.
func FlatSchema(c contract.ToolContract) json.RawMessage {
	schema, _ := offer.PlainNames(offer.Inline(c.Spec().Input))
	return schema
}

// AnthropicTools returns [Dispatcher.Tools] as the "tools" of a Messages request. Beside what
// [Dispatcher.OpenAITools] adapts, a parameter with a name such as filter[x] becomes a sentence in the
// schema's description.
func (d *Dispatcher) AnthropicTools(ctx context.Context) []json.RawMessage {
	return define(d.Tools(ctx), func(c contract.ToolContract) rawjson.Object {
		schema, _ := offer.PlainNames(c.Spec().Input)
		return function(c, "input_schema", schema)
	})
}

func define(tools []contract.ToolContract, form func(contract.ToolContract) rawjson.Object) []json.RawMessage {
	list := []json.RawMessage{}
	for _, c := range tools {
		list = append(list, form(c).JSON())
	}
	return list
}

func openAIFunction(c contract.ToolContract) rawjson.Object {
	schema, _ := offer.Portable(c.Spec().Input)
	return function(c, "parameters", schema)
}

func function(c contract.ToolContract, schemaKey string, schema []byte) rawjson.Object {
	return rawjson.Object{
		{Key: "name", Value: rawjson.Quote(c.Alias())},
		{Key: "description", Value: rawjson.Quote(c.Description())},
		{Key: schemaKey, Value: schema},
	}
}
