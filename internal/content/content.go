// Package content keeps the forms of one result in step: its text, its typed parts, its
// structured data, and MCP's CallToolResult.
//
// The text has all of a result's words, and each part stands in it as a note, which is the
// part's String. So a filter that reads only text has read every word that a model will get.
package content

import (
	"strings"

	"github.com/toolgrade/toolgrade/contract"
)

// Complete returns a handler's result with all its words in its text.
func Complete(r contract.Result) contract.Result {
	if HasOnlyData(r) {
		r.Text = string(r.Structured)
	}
	return withNotes(r)
}

// HasOnlyData reports whether a result has structured data, and no text but its parts' notes.
// The data then stands in for the text.
func HasOnlyData(r contract.Result) bool {
	if len(r.Structured) == 0 {
		return false
	}
	rest := r.Text
	for _, part := range r.Parts {
		rest = strings.TrimPrefix(strings.TrimLeft(rest, "\n"), part.String())
	}
	return strings.TrimLeft(rest, "\n") == ""
}

// withNotes adds to the text the note of each part that it lacks.
func withNotes(r contract.Result) contract.Result {
	if len(r.Parts) == 0 {
		return r
	}
	var lines []string
	if r.Text != "" {
		lines = append(lines, r.Text)
	}
	unclaimed := countNotes(r.Text, r.Parts)
	for _, part := range r.Parts {
		note := part.String()
		unclaimed[note]--
		if unclaimed[note] < 0 {
			lines = append(lines, note)
		}
	}
	r.Text = strings.Join(lines, "\n")
	return r
}

// countNotes returns how often the note of each part stands in text.
func countNotes(text string, parts []contract.Part) map[string]int {
	counts := map[string]int{}
	for _, part := range parts {
		note := part.String()
		if _, counted := counts[note]; !counted {
			counts[note] = strings.Count(text, note)
		}
	}
	return counts
}

// Interleave returns text as parts, with each typed part in the place of its note.
func Interleave(text string, parts []contract.Part) []contract.Part {
	var all, unplaced []contract.Part
	say := func(words string) {
		if words != "" {
			all = append(all, contract.Part{Kind: contract.TextPart, Text: words})
		}
	}
	for _, part := range parts {
		before, after, found := strings.Cut(text, part.String())
		if !found {
			unplaced = append(unplaced, part)
			continue
		}
		say(strings.TrimSuffix(before, "\n"))
		all = append(all, part)
		text = strings.TrimPrefix(after, "\n")
	}
	say(text)
	return append(all, unplaced...)
}
