package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/schema"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/provenance"
)

const maxName = 512

func printable(name string) string { return text.Line(text.Clip(name, maxName)) }

func define(spec Spec) (*definition, error) {
	if err := checkScalars(spec); err != nil {
		return nil, err
	}
	if len(spec.Input) == 0 {
		spec.Input = json.RawMessage(`{"type":"object"}`)
	}
	d := &definition{spec: spec, alias: toolname.Alias(spec.Name)}
	var err error
	if d.spec.Input, d.input, err = compile(spec.Input, true); err != nil {
		return nil, hint.InField("input_schema", err)
	}
	if d.spec.Output, d.output, err = compile(spec.Output, false); err != nil {
		return nil, hint.InField("output_schema", err)
	}
	if d.spec.Extra, err = checkExtra(spec.Extra); err != nil {
		return nil, hint.InField("extra", err)
	}
	data, err := d.spec.MarshalJSON()
	if err != nil {
		return nil, err
	}
	digest := rawjson.Digest("toolgrade contract v1", data)
	risk := Grade(provenance.Declared, spec.Claims.grade(0))
	d.declared = standing{provenance.Declare(spec.Origin, digest), risk}
	return d, nil
}

func checkScalars(s Spec) error {
	local, prefixed := toolname.Local(s.Server, s.Name)
	longest := limit.MaxTimeout
	if s.Delegates {
		longest = limit.MaxSubAgentTimeout
	}
	switch {
	case len(s.Name)+len(s.Description)+len(s.Input)+len(s.Output)+len(s.Extra) > limit.File:
		return limit.TooLarge("the definition", limit.File)
	case strings.TrimSpace(s.Name) == "" || len(s.Name) > maxName || !utf8.ValidString(s.Name):
		return hint.InField("name", fmt.Errorf("it must be 1 to %d bytes of UTF-8, and not blank", maxName))
	case s.Server != "" && (!prefixed || local == ""):
		return hint.InField("name", fmt.Errorf("it must be %q and then the tool's own name", toolname.Join(s.Server, "")))
	case !utf8.ValidString(s.Description):
		return hint.InField("description", errors.New("it is not UTF-8"))
	case s.Timeout < 0 || s.Timeout > longest || s.Timeout%time.Millisecond != 0:
		return hint.InField("timeout_ms", fmt.Errorf("it must be whole milliseconds, up to the limit of %v", longest))
	case !s.Claims.valid():
		return errors.New("a claim is outside its range")
	}
	return nil
}

func object(data json.RawMessage) (rawjson.Object, error) {
	if err := rawjson.Check(data); err != nil {
		return nil, err
	}
	return rawjson.Split(data)
}

func compile(data json.RawMessage, objectRoot bool) (json.RawMessage, *schema.Schema, error) {
	if len(data) == 0 {
		return nil, nil, nil
	}
	root, err := object(data)
	if err != nil {
		return nil, nil, err
	}
	if kind, _ := root.Text("type"); objectRoot && kind != "object" {
		return nil, nil, errors.New(`its root must have the type "object"`)
	}
	own := rawjson.Compact(data)
	s, err := schema.Compile(own)
	return own, s, err
}

// checkExtra keeps a claim from riding along in Extra. That includes a key in
// another letter case, which some clients read as the real one.
func checkExtra(data json.RawMessage) (json.RawMessage, error) {
	if len(data) == 0 {
		return nil, nil
	}
	members, err := object(data)
	if err != nil || len(members) == 0 {
		return nil, err
	}
	for _, m := range members {
		switch {
		case m.Key == "description" && string(m.Value) == `""`: // distinct from an absent one
		case m.Key == "annotations" || m.Key == "_meta":
			if rawjson.Kind(m.Value) != '{' {
				return nil, fmt.Errorf("%s is not an object", m.Key)
			}
		default:
			if err := reserved(m.Key, "name", "description", "inputSchema", "outputSchema", "annotations", "_meta"); err != nil {
				return nil, err
			}
		}
	}
	for _, m := range members.Child("annotations") {
		if err := reserved(m.Key, "readOnlyHint", "idempotentHint", "destructiveHint", "openWorldHint"); err != nil {
			return nil, err
		}
	}
	return rawjson.Compact(data), nil
}

func reserved(key string, names ...string) error {
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key) }); i >= 0 {
		return fmt.Errorf("the key %q could be taken for the definition's own %q", key, names[i])
	}
	return nil
}

// MarshalJSON returns the form that a digest covers. It has no Origin.
func (s Spec) MarshalJSON() ([]byte, error) {
	claims, err := json.Marshal(s.Claims)
	o := rawjson.Object{{Key: "name", Value: rawjson.Quote(s.Name)}, {Key: "claims", Value: claims}}
	add := func(key string, present bool, value []byte) {
		if present {
			o.Set(key, value)
		}
	}
	add("server", s.Server != "", rawjson.Quote(s.Server))
	add("description", s.Description != "", rawjson.Quote(s.Description))
	add("input_schema", len(s.Input) > 0, s.Input)
	add("output_schema", len(s.Output) > 0, s.Output)
	add("extra", len(s.Extra) > 0, s.Extra)
	add("timeout_ms", s.Timeout != 0, strconv.AppendInt(nil, s.Timeout.Milliseconds(), 10))
	add("delegates", s.Delegates, []byte("true"))
	return o.JSON(), err
}
