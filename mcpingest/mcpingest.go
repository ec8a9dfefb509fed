// Package mcpingest turns the raw JSON of an MCP tools/list into Declared contracts,
// and contracts into definitions whose hints are true. It does no I/O.
//
// Call [Decode] with the bytes as they arrived: a trip through an SDK's types turns absent hints into
// false ones and drops unknown members. Give a client what [Advertise] returns.
//
//	tools, problems, err := mcpingest.Decode("fs", listing) // problems name the tools that are left out
//	for _, c := range tools {
//		definitions = append(definitions, mcpingest.Advertise(c, c.Name()))
//	}
//
// # What is not enforced
//
// Only a definition's form is checked. Its hints stay claims, and its description, which a model
// will read, is passed on as the server wrote it.
package mcpingest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/provenance"
)

// Decode reads a tools/list result, or the JSON-RPC response around one. With a
// server, each tool is named server + "__" + its own name.
//
// A bad definition is a problem, with no Source, and leaves the others alone.
// Definitions that share a name are all left out.
// The error is for data that is no tools/list.
func Decode(server string, data []byte) ([]contract.ToolContract, []contract.Problem, error) {
	definitions, err := split(data)
	if err != nil {
		return nil, nil, err
	}
	names, uses := make([]string, len(definitions)), make(map[string]int, len(definitions))
	for i, d := range definitions {
		o, _ := rawjson.Split(d)
		if name, ok := o.Text("name"); ok {
			names[i] = toolname.Join(server, name)
			uses[names[i]]++
		}
	}
	var tools []contract.ToolContract
	var problems []contract.Problem
	for i, d := range definitions {
		c, err := DecodeTool(server, d)
		if err == nil && uses[names[i]] > 1 {
			err = errors.New("another tool in the list has the same name")
		}
		if err != nil {
			problems = append(problems, contract.Problem{
				Severity: contract.SeverityError, Tool: names[i], Hint: hint.Host.Next(err),
				Message: fmt.Sprintf("tool %d (%q) is left out: %v", i+1, text.Clip(names[i], 200), err),
			})
		} else {
			tools = append(tools, c)
		}
	}
	return tools, problems, nil
}

func split(data []byte) ([][]byte, error) {
	const save = `give the result of tools/list, {"tools": […]}, or the JSON-RPC response around it`
	if len(data) > limit.Message {
		return nil, limit.TooLarge("the list of tools", limit.Message)
	}
	data, err := text.Decode(data)
	if err != nil {
		return nil, hint.Wrap(err, "save the file as UTF-8")
	}
	o, err := rawjson.Split(data)
	if err == nil && o.Get("tools") == nil && o.Get("result") != nil {
		if err = once(o, "result"); err == nil {
			o, err = rawjson.Split(o.Get("result"))
		}
	}
	if err == nil {
		err = once(o, "tools")
	}
	if message, failed := o.Child("error").Text("message"); failed {
		err = fmt.Errorf("it is an error response: %q", text.Clip(message, 200))
	} else if err == nil && rawjson.Kind(o.Get("tools")) != '[' {
		err = errors.New(`it has no array "tools"`)
	}
	if err != nil {
		return nil, hint.Wrap(err, save)
	}
	definitions, err := rawjson.Elements(o.Get("tools"))
	if len(definitions) > limit.ToolsPerServer {
		return nil, hint.Wrap(fmt.Errorf("it has more than the limit of %d tools", limit.ToolsPerServer), "split the server")
	}
	return definitions, err
}

func once(o rawjson.Object, key string) error {
	named := func(m rawjson.Member) bool { return m.Key == key }
	if i := slices.IndexFunc(o, named); i >= 0 && slices.ContainsFunc(o[i+1:], named) {
		return fmt.Errorf("the key %q appears twice", key)
	}
	return nil
}

// DecodeTool reads one definition. A member that is null counts as absent.
func DecodeTool(server string, definition []byte) (contract.ToolContract, error) {
	spec, err := readSpec(server, definition)
	if err != nil {
		return contract.ToolContract{}, err
	}
	return contract.New(spec)
}

func readSpec(server string, definition []byte) (contract.Spec, error) {
	spec := contract.Spec{Origin: provenance.MCP, Server: server}
	if len(definition) > limit.File {
		return spec, limit.TooLarge("the definition", limit.File)
	}
	if err := rawjson.Check(definition); err != nil {
		return spec, err
	}
	o, err := rawjson.Split(definition)
	if err != nil {
		return spec, err
	}
	o = slices.DeleteFunc(o, func(m rawjson.Member) bool { return rawjson.Kind(m.Value) == 'n' })
	name, ok := o.Text("name")
	o.Take("name")
	if !ok {
		return spec, errors.New("name is missing, or is not a string")
	}
	spec.Name = toolname.Join(server, name)
	if spec.Description, ok = o.Text("description"); !ok && o.Get("description") != nil {
		return spec, errors.New("description is not a string")
	} else if spec.Description != "" {
		o.Take("description")
	}
	spec.Input, spec.Output = o.Take("inputSchema"), o.Take("outputSchema")
	if spec.Input == nil {
		return spec, errors.New("inputSchema is missing or null")
	}
	if annotations := o.Child("annotations"); len(annotations) > 0 {
		for _, h := range hints(&spec.Claims) {
			if value := annotations.Take(h.key); value != nil && h.claim.UnmarshalJSON(value) != nil {
				return spec, fmt.Errorf("%s is not true or false", h.key)
			}
		}
		o.Set("annotations", annotations.JSON())
		if len(annotations) == 0 {
			o.Take("annotations")
		}
	}
	spec.Extra = o.JSON()
	return spec, nil
}

type annotation struct {
	key   string
	claim *contract.Hint
}

func hints(c *contract.Claims) []annotation {
	return []annotation{
		{"readOnlyHint", &c.ReadOnly}, {"destructiveHint", &c.Destructive},
		{"idempotentHint", &c.Idempotent}, {"openWorldHint", &c.OpenWorld},
	}
}
