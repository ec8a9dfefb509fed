package contract

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/toolgrade/toolgrade/internal/running"
	"github.com/toolgrade/toolgrade/internal/trust"
	"github.com/toolgrade/toolgrade/provenance"
)

// Outside this package only an untyped constant converts to a constant, so a name
// that was read at run time can't become a built-in's.
type constant string

// Builtin returns a Trusted tool whose handler is compiled into the host. The name
// must be a compile-time constant, and spec must not be an ingested one: its Name,
// Server and Origin stay zero.
//
// The grade is the claimed Risk. With none, it is Medium for a read-only tool and
// High for any other.
func Builtin(name constant, spec Spec, h Handler) (Tool, error) {
	if spec.Name != "" || spec.Server != "" || spec.Origin != provenance.Host {
		return Tool{}, fmt.Errorf("built-in %s: its Spec has a Name, Server or Origin; "+
			"use Bind for a contract that was read from data", name)
	}
	if h == nil {
		return Tool{}, fmt.Errorf("built-in %s: the handler is nil", name)
	}
	spec.Name = string(name)
	def, err := define(spec)
	if err != nil {
		return Tool{}, fmt.Errorf("built-in %s: %w", name, err)
	}
	c := ToolContract{def: def}
	floor := High
	if spec.Claims.Risk != 0 {
		floor = Low
	} else if spec.Claims.ReadOnly == Yes {
		floor = Medium
	}
	vouch := trust.Vouch.(func(provenance.Provenance, provenance.Evidence) provenance.Provenance)
	c.vouch = &standing{vouch(c.Provenance(), provenance.Evidence{}), spec.Claims.grade(floor)}
	return Tool{&binding{contract: c, handler: h}}, nil
}

// Struct tags mean what they do to encoding/json, but keys match by exact case, as
// they do for the schema and the gate.
var goTypes = jsonv2.JoinOptions(
	jsonv1.FormatDurationAsNano(true),
	jsonv1.OmitEmptyWithLegacySemantics(true),
	jsonv1.FormatByteArrayAsArray(true),
)

// Func is [Builtin] for a typed function. Unless spec has its own, the input schema
// comes from In, and the output schema from Out if that is a struct. A field is
// optional if its json tag says omitempty or omitzero, and a jsonschema tag is its
// description. 1.0 fits an int. Arguments that pass the schema and still do not fit In are invalid.
//
// An Out that is a string is the result's Text. A [Result] is returned as it is, and
// has no output schema unless spec does. Any other is encoded as JSON, and is both Text and
// Structured. One that comes with an error is kept, unless it is zero.
func Func[In, Out any](name constant, spec Spec, fn func(context.Context, In) (Out, error)) (Tool, error) {
	if fn == nil {
		return Builtin(name, spec, nil)
	}
	var inErr, outErr error
	if spec.Input == nil {
		spec.Input, inErr = schemaOf[In]()
	}
	outType := reflect.TypeFor[Out]()
	if spec.Output == nil && outType.Kind() == reflect.Struct && outType != reflect.TypeFor[Result]() {
		spec.Output, outErr = schemaOf[Out]()
	}
	if err := errors.Join(inErr, outErr); err != nil {
		return Tool{}, fmt.Errorf("built-in %s: %w; give the schema as JSON in its Spec", name, err)
	}
	return Builtin(name, spec, func(ctx context.Context, args json.RawMessage) (Result, error) {
		in, err := decode[In](args)
		if err != nil {
			return Result{}, &running.BadArguments{Tool: string(name), Cause: err}
		}
		out, failure := fn(ctx, in)
		if failure != nil && reflect.ValueOf(&out).Elem().IsZero() {
			return Result{}, failure
		}
		switch out := any(out).(type) {
		case string:
			return Result{Text: out}, failure
		case Result:
			return out, failure
		}
		data, err := jsonv2.Marshal(out, goTypes, jsonv2.Deterministic(true))
		if err != nil {
			return Result{}, errors.Join(failure, err)
		}
		return Result{Text: string(data), Structured: data}, failure
	})
}

// These types are not encoded as the slices that they are.
var encodedTypes = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
	reflect.TypeFor[json.RawMessage](): {},
}

func schemaOf[T any]() (json.RawMessage, error) {
	s, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: encodedTypes})
	if err != nil {
		return nil, err
	}
	return json.Marshal(s)
}

// Must returns t, and panics on an error. It is for built-ins, whose faults are
// faults in the program.
func Must(t Tool, err error) Tool {
	if err != nil {
		panic(err)
	}
	return t
}
