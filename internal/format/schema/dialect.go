package schema

import "slices"

// keywords is one schema that is an object, as it was decoded.
type keywords = map[string]any

// walk calls visit for each schema in doc, the outermost first.
func walk(doc any, visit func(keywords)) {
	switch doc := doc.(type) {
	case []any:
		for _, sub := range doc {
			walk(sub, visit)
		}
	case keywords:
		visit(doc)
		for key, value := range doc {
			switch key {
			case "const", "enum", "default", "examples": // data, not schemas
			case "properties", "patternProperties", namesKeyword, "$defs", "definitions", "dependentSchemas", "dependencies":
				named, _ := value.(map[string]any)
				for _, sub := range named {
					walk(sub, visit)
				}
			default:
				walk(value, visit)
			}
		}
	}
}

// modernize rewrites the idioms of OpenAPI and of older drafts in a schema that names no
// dialect. Each means nothing in 2020-12, or is an error there, so there is one way to read it.
// It reports whether the schema is to be read as 2019-09, the last draft with tuples in items.
func modernize(root keywords) (older bool) {
	delete(root, "nullable") // arguments and results are never null
	var tuples, newer bool
	walk(root, func(k keywords) {
		allowNull(k)
		liftRequired(k)
		excludeBound(k, "exclusiveMinimum", "minimum")
		excludeBound(k, "exclusiveMaximum", "maximum")
		_, tuple := k["items"].([]any)
		tuples = tuples || tuple
		newer = newer || k["prefixItems"] != nil || k["$dynamicRef"] != nil
	})
	return tuples && !newer
}

// allowNull applies "nullable": true, by exempting null from each keyword that could refuse it.
func allowNull(k keywords) {
	if k["nullable"] != true || k["if"] != nil {
		return
	}
	if branches, ok := k["anyOf"].([]any); ok { // it stays in place, since generators point references into it
		k["anyOf"] = append(branches, keywords{"type": "null"})
	}
	otherwise := keywords{}
	for _, key := range []string{"type", "enum", "const", "$ref", "allOf", "oneOf"} {
		if value, ok := k[key]; ok {
			otherwise[key] = value
			delete(k, key)
		}
	}
	k["if"] = keywords{"type": "null"}
	k["else"] = otherwise
}

// liftRequired moves "required": true from a property to the list of its object.
func liftRequired(k keywords) {
	properties, _ := k["properties"].(map[string]any)
	for name, sub := range properties {
		property, _ := sub.(keywords)
		required, isFlag := property["required"].(bool)
		if isFlag {
			delete(property, "required")
		}
		names, _ := k["required"].([]any)
		if required && !slices.Contains(names, any(name)) {
			k["required"] = append(names, name)
		}
	}
}

// excludeBound turns the flag of draft 4 into the number that later drafts have.
func excludeBound(k keywords, flag, bound string) {
	excluded, isFlag := k[flag].(bool)
	if !isFlag {
		return
	}
	delete(k, flag)
	if excluded && k[bound] != nil {
		k[flag] = k[bound]
	}
}
