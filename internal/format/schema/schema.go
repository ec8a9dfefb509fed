// Package schema compiles JSON Schemas from untrusted sources and validates against them.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// base is an address that no loader is ever asked for. It keeps the working
// folder out of messages.
const base = "schema://tool/"

// A Schema is safe for concurrent use.
type Schema struct {
	compiled func() (*jsonschema.Schema, error)
}

// Compile reads a schema in its declared dialect, 2020-12 by default (see [modernize]).
// It loads nothing from a file or the network, and treats format and content keywords
// as annotations. The data must have passed [rawjson.Check], and must not change afterwards:
// a plain schema, which is sure to compile, is compiled only when it is first used.
func Compile(data []byte) (*Schema, error) {
	s := &Schema{sync.OnceValues(func() (*jsonschema.Schema, error) { return compile(data) })}
	if isPlain(data) {
		return s, nil
	}
	if _, err := s.compiled(); err != nil {
		return nil, err
	}
	return s, nil
}

func compile(data []byte) (_ *jsonschema.Schema, err error) {
	defer recovered(&err)
	doc, err := rawjson.Decode(data)
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.Draft = jsonschema.Draft2020
	if root, ok := doc.(keywords); ok && root["$schema"] == nil {
		if older := modernize(root); older {
			c.Draft = jsonschema.Draft2019
		}
	}
	walk(doc, movePatterns)
	if data, err = json.Marshal(doc); err != nil {
		return nil, err
	}
	c.LoadURL = func(url string) (io.ReadCloser, error) {
		address := text.Clip(strings.TrimPrefix(url, base), 200)
		return nil, fmt.Errorf("it refers to %q, and a schema is never loaded from a file or the network", address)
	}
	c.Formats = noFormats
	c.Decoders = noDecoders
	c.MediaTypes = noMediaTypes
	c.RegisterExtension(patternKeyword, nil, patternCompiler{})
	c.RegisterExtension(namesKeyword, nil, namesCompiler{})
	if err := c.AddResource(base, bytes.NewReader(data)); err != nil {
		return nil, describe(err)
	}
	compiled, err := c.Compile(base)
	if err != nil {
		return nil, describe(err)
	}
	if err := checkFanOut(compiled); err != nil {
		return nil, err
	}
	return compiled, nil
}

var (
	noFormats    = disabled(jsonschema.Formats)
	noDecoders   = disabled(jsonschema.Decoders)
	noMediaTypes = disabled(jsonschema.MediaTypes)
)

// disabled maps each name to a nil check, which overrides the library's own.
func disabled[F any](checks map[string]F) map[string]F {
	off := make(map[string]F, len(checks))
	for name := range checks {
		var none F
		off[name] = none
	}
	return off
}

// Validate checks that data is unambiguous JSON that the schema accepts.
func (s *Schema) Validate(data []byte) (err error) {
	if err := rawjson.Check(data); err != nil {
		return err
	}
	defer recovered(&err)
	v, err := rawjson.Decode(data)
	if err != nil {
		return err
	}
	compiled, err := s.compiled()
	if err != nil {
		return err
	}
	return describe(compiled.Validate(v))
}

// recovered turns a panic into a refusal. The library panics on some odd
// schemas, and a pattern panics when it runs out of time.
func recovered(err *error) {
	if r := recover(); r != nil {
		*err = errors.New(text.Line(text.Clip(fmt.Sprint(r), 300)))
	}
}

// describe keeps the innermost causes of a validation error, on one line.
func describe(err error) error {
	var invalid *jsonschema.ValidationError
	var unusable *jsonschema.SchemaError
	switch {
	case errors.As(err, &invalid):
		causes := leaves(invalid, nil)
		slices.Sort(causes)
		causes = slices.Compact(causes)
		return errors.New(text.Line(strings.Join(causes[:min(len(causes), 4)], "; ")))
	case errors.As(err, &unusable) && unusable.Err != nil:
		cause := strings.NewReplacer(base, "", "jsonschema: ", "").Replace(unusable.Err.Error())
		return errors.New(text.Line(text.Clip(cause, 400)))
	}
	return err
}

func leaves(e *jsonschema.ValidationError, out []string) []string {
	for _, cause := range e.Causes {
		out = leaves(cause, out)
	}
	switch {
	case len(e.Causes) > 0:
		return out
	case e.InstanceLocation == "":
		return append(out, text.Clip(e.Message, 200))
	}
	return append(out, "at "+text.Clip(e.InstanceLocation, 100)+": "+text.Clip(e.Message, 200))
}
