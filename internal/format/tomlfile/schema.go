package tomlfile

import (
	"encoding/json"
	"strings"
)

// A node is a JSON Schema. It has only keywords of draft 4, which is all that some editors know.
type node struct {
	Draft       string           `json:"$schema,omitempty"`
	Title       string           `json:"title,omitempty"`
	Description string           `json:"description,omitempty"`
	Type        string           `json:"type,omitempty"`
	Format      string           `json:"format,omitempty"`
	Enum        []string         `json:"enum,omitempty"`
	Pattern     string           `json:"pattern,omitempty"`
	Minimum     *int64           `json:"minimum,omitempty"`
	Maximum     *int64           `json:"maximum,omitempty"`
	AnyOf       []*node          `json:"anyOf,omitempty"`
	Items       *node            `json:"items,omitempty"`
	MinItems    int              `json:"minItems,omitempty"`
	Required    []string         `json:"required,omitempty"`
	Properties  map[string]*node `json:"properties,omitempty"`
	Others      any              `json:"additionalProperties,omitempty"` // a bool or a *node
}

// Schema returns a JSON Schema for an editor. It accepts every file that passes [Table.Check].
func Schema(title string, keys Keys) []byte {
	top := TableOf(keys).schema()
	top.Draft = "http://json-schema.org/draft-07/schema#"
	top.Title = title
	data, _ := json.MarshalIndent(top, "", "  ") // a node always encodes
	return append(data, '\n')
}

func (t Type) schema() *node {
	switch t.kind {
	case kindStrings:
		return &node{Type: "array", Items: String.schema(), MinItems: t.minItems()}
	case kindBool:
		return &node{Type: "boolean"}
	case kindInt:
		return &node{Type: "integer", Minimum: &t.least, Maximum: &t.most}
	case kindTime: // by this format an editor takes TOML's own times too
		return &node{AnyOf: []*node{{Type: "string", Format: "date-time"}, {Type: "string", Pattern: timeWithOffset}}}
	case kindJSON: // some editors allow no other members unless they are told to
		return &node{AnyOf: []*node{{Type: "object", Others: true}, {Type: "string"}}}
	case kindChoice: // an editor completes from the list, and accepts by the pattern
		return &node{AnyOf: []*node{{Type: "string", Enum: t.options}, {Type: "string", Pattern: inAnyCase(t.options)}}}
	case kindChoices:
		return &node{Type: "array", Items: Choice(t.options...).schema(), MinItems: t.minItems()}
	case kindTable:
		table := &node{Type: "object", Properties: map[string]*node{}, Others: false}
		for _, key := range t.keys {
			value := key.Type.schema()
			value.Description = key.Help
			table.Properties[key.Name] = value
			if key.Need != "" {
				table.Required = append(table.Required, key.Name)
			}
		}
		return table
	case kindTables:
		return &node{Type: "array", Items: TableOf(t.keys).schema()}
	case kindMap:
		return &node{Type: "object", Others: t.element.schema()}
	default:
		return &node{Type: "string"}
	}
}

func (t Type) minItems() int {
	if t.ifEmpty == "" {
		return 0
	}
	return 1
}

const timeWithOffset = `^\d{4}-\d\d-\d\d[Tt ][\d:.,]+([Zz]|[+-]\d\d:\d\d)$`

// inAnyCase returns a pattern for the words. JSON Schema's patterns have no flag for letter case.
func inAnyCase(words []string) string {
	patterns := make([]string, len(words))
	for i, word := range words {
		for _, letter := range strings.Split(word, "") {
			patterns[i] += "[" + letter + strings.ToUpper(letter) + "]"
		}
	}
	return `^\s*(` + strings.Join(patterns, "|") + `)\s*$`
}
