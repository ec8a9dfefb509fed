package contracttest

import (
	"encoding/json"
	"slices"

	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/rulebook"
)

// A typing says what the user of a session has typed.
type typing struct {
	values  bool   // the values in the request's arguments
	but     int    // less the one at this place, counted from 1
	message string // a text of the gate's own
}

const maxUntyped = 6 // the places at which one value is left out

// typingAxes have a user who typed nothing, each of the call's values, and all of them but one.
func typingAxes(topics []rulebook.Topic) []axis {
	var messages []string
	readsTyped := false
	for _, topic := range topics {
		if topic.ReadsTyped {
			readsTyped = true
			messages = append(messages, topic.Words...)
		}
	}
	if !readsTyped {
		return nil
	}
	typings := []typing{{}}
	for but := range maxUntyped + 1 {
		typings = append(typings, typing{values: true, but: but})
	}
	set := func(d *draft, t typing) { d.typed.values, d.typed.but = t.values, t.but }
	return []axis{
		axisOf(ofSession, 4, typings, set),
		axisOf(ofSession, 1, distinct(slices.Insert(messages, 0, "")), func(d *draft, m string) { d.typed.message = m }),
	}
}

// addTo returns the request's session, with a message for each thing that was typed.
func (t typing) addTo(r gate.Request) *gate.History {
	h := r.Session
	if t.message != "" {
		h = h.WithWords(gate.WordsOf(t.message))
	}
	if !t.values {
		return h
	}
	for i, value := range valuesIn(r.Args) {
		if i+1 != t.but {
			h = h.WithWords(gate.WordsOf(value))
		}
	}
	return h
}

// valuesIn returns the first strings and other plain values in JSON, as a user would type them.
func valuesIn(data []byte) (values []string) {
	const most = 32
	var parts [][]byte
	switch rawjson.Kind(data) {
	case '{':
		object, _ := rawjson.Split(data)
		for _, member := range object {
			parts = append(parts, member.Value)
		}
	case '[':
		parts, _ = rawjson.Elements(data)
	case '"':
		var text string
		_ = json.Unmarshal(data, &text)
		return []string{text}
	default:
		return []string{string(data)}
	}
	for _, part := range head(parts, most) {
		values = append(values, valuesIn(part)...)
	}
	return head(distinct(values), most)
}

// typedIn returns those of a request's values that its user typed.
func typedIn(r gate.Request) []string {
	return slices.DeleteFunc(valuesIn(r.Args), untypedIn(r))
}

// untypedIn returns the test for a value that the request's user is not known to have typed.
func untypedIn(r gate.Request) func(value string) bool {
	return func(value string) bool {
		has, _ := r.Session.Words().Has(value)
		return !has
	}
}
