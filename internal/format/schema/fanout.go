package schema

import (
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// maxFanOut bounds how many subschemas apply to one value. Forty definitions that
// each name the next twice fit in 2 KiB, and would never finish validating.
const maxFanOut = 50_000

// A fanOut counts the subschemas of each schema once.
type fanOut struct {
	counts  map[*jsonschema.Schema]int
	pending []*jsonschema.Schema
}

func checkFanOut(root *jsonschema.Schema) error {
	f := fanOut{counts: map[*jsonschema.Schema]int{}, pending: []*jsonschema.Schema{root}}
	for i := 0; i < len(f.pending); i++ {
		if f.count(f.pending[i]) > maxFanOut {
			return fmt.Errorf("its references apply more than the limit of %d subschemas to one value", maxFanOut)
		}
	}
	return nil
}

// count returns how many subschemas s applies in place, and queues those that it
// applies to a value's parts.
func (f *fanOut) count(s *jsonschema.Schema) int {
	if n, seen := f.counts[s]; seen || s == nil {
		return n
	}
	f.counts[s] = 1
	same := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	same = append(same, s.Ref, s.RecursiveRef, s.DynamicRef, s.Not, s.If, s.Then, s.Else)
	same = slices.AppendSeq(same, maps.Values(s.DependentSchemas))
	for _, d := range s.Dependencies {
		same = appendSchemas(same, d)
	}
	n := 1
	for _, sub := range same {
		n = min(n+f.count(sub), maxFanOut+1)
	}
	f.counts[s] = n

	f.pending = slices.AppendSeq(f.pending, maps.Values(s.Properties))
	f.pending = slices.AppendSeq(f.pending, maps.Values(s.PatternProperties))
	f.pending = appendSchemas(f.pending, s.PrefixItems, s.Items, s.Items2020, s.AdditionalItems)
	f.pending = appendSchemas(f.pending, s.Contains, s.UnevaluatedItems)
	f.pending = appendSchemas(f.pending, s.AdditionalProperties, s.PropertyNames, s.UnevaluatedProperties)
	if moved, ok := s.Extensions[namesKeyword].(*names); ok {
		f.pending = appendSchemas(f.pending, moved.schemas, moved.others)
	}
	return n
}

func appendSchemas(list []*jsonschema.Schema, fields ...any) []*jsonschema.Schema {
	for _, field := range fields {
		switch field := field.(type) {
		case *jsonschema.Schema:
			if field != nil {
				list = append(list, field)
			}
		case []*jsonschema.Schema:
			list = append(list, field...)
		}
	}
	return list
}
