package content

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/text"
)

// An Output is a result, with the text of the error that came beside it.
type Output struct {
	Result contract.Result
	Error  string
}

// InStep returns what a filter made of an output, less any copy of what it took out. A form that
// the filter left as it was follows one that it edited, or is dropped. A form that it edited is
// taken at its word. What a picture or a recording shows is not looked at.
func InStep(before, after Output) Output {
	e := edit{was: before.Result, is: after.Result, wasError: before.Error, isError: after.Error}
	e.followParts()
	e.followMCP()
	e.followError()
	e.followStructured()
	e.followText()
	if e.editsText() || e.editsParts() || e.editsStructured() || e.isError != e.wasError {
		if !e.editsMCP() {
			e.is.MCP = nil
		}
	}
	return Output{Result: withNotes(e.is), Error: e.isError}
}

type edit struct {
	was, is           contract.Result
	wasError, isError string
}

func (e *edit) editsText() bool       { return e.is.Text != e.was.Text }
func (e *edit) editsParts() bool      { return !slices.EqualFunc(e.is.Parts, e.was.Parts, samePart) }
func (e *edit) editsStructured() bool { return !bytes.Equal(e.is.Structured, e.was.Structured) }
func (e *edit) editsMCP() bool        { return !bytes.Equal(e.is.MCP, e.was.MCP) }

func samePart(a, b contract.Part) bool {
	return a.Kind == b.Kind && a.MIMEType == b.MIMEType && a.URI == b.URI && a.Text == b.Text &&
		bytes.Equal(a.Data, b.Data)
}

func hasPart(parts []contract.Part, part contract.Part) bool {
	return slices.ContainsFunc(parts, func(other contract.Part) bool { return samePart(other, part) })
}

// followParts takes out of the text the words of each part that was removed or reworded.
func (e *edit) followParts() {
	keepsOnlyText := e.is.Parts == nil && e.is.MCP == nil && e.was.MCP != nil // as in Result{Text: redacted}
	if !e.editsParts() || keepsOnlyText {
		return
	}
	remaining := map[string]int{}
	for _, part := range e.is.Parts {
		remaining[part.String()]++
	}
	for _, part := range e.was.Parts {
		note := part.String()
		remaining[note]--
		if remaining[note] < 0 {
			e.is.Text = strings.Replace(e.is.Text, note, "", 1)
		}
	}
}

// followMCP carries an edit of the MCP form over to the others. To drop that form drops the parts that it had.
func (e *edit) followMCP() {
	if !e.editsMCP() {
		return
	}
	was, is := otherForms(e.was.MCP), otherForms(e.is.MCP)
	if !e.editsParts() && !slices.EqualFunc(is.Parts, was.Parts, samePart) {
		e.is.Parts = is.Parts
	}
	if e.is.MCP == nil {
		return
	}
	if !e.editsText() && is.Text != was.Text {
		e.is.Text = is.Text
	}
	if !e.editsStructured() && !bytes.Equal(is.Structured, was.Structured) {
		e.is.Structured = is.Structured
	}
}

// otherForms is zero for what is no CallToolResult.
func otherForms(mcp json.RawMessage) contract.Result {
	members, _ := rawjson.Members(mcp)
	r, _ := FromMCP(members)
	return r
}

// An error quotes a failed tool's text from its start, and perhaps not to its end.
const (
	quoteStart = 64
	maxQuote   = 4 << 10
)

// followError keeps the text in step with an error that quotes it.
func (e *edit) followError() {
	start := strings.TrimSpace(e.was.Text)
	start = start[:min(len(start), quoteStart)]
	cause, _, quotes := strings.Cut(e.wasError, start)
	if start == "" || !quotes {
		return
	}
	editsError := e.isError != e.wasError
	switch {
	case e.editsText() && !editsError:
		e.isError = cause + text.Clip(e.is.Text, maxQuote)
	case editsError && !e.editsText() && keepsAny(e.is.Text, takenOut(e.wasError, e.isError)):
		e.is.Text = ""
	}
}

// followStructured puts edited structured data in the place of a text that would give away what it has lost.
// To drop the data is no redaction of the text.
func (e *edit) followStructured() {
	if e.editsText() || !e.editsStructured() || e.is.Structured == nil {
		return
	}
	lost := takenOut(wordsOf(e.was.Structured), wordsOf(e.is.Structured))
	if sameJSON(e.was.Text, e.was.Structured) || keepsAny(e.is.Text, lost) {
		e.is.Text = string(e.is.Structured)
	}
}

// followText brings the parts and the structured data into step with the text.
func (e *edit) followText() {
	if e.editsText() {
		e.is.Parts = e.partsThatStand()
	}
	if e.is.Structured == nil || e.editsStructured() {
		return
	}
	isCopy := e.editsText() && sameJSON(e.was.Text, e.was.Structured)
	switch {
	case isCopy && json.Valid([]byte(e.is.Text)):
		e.is.Structured = json.RawMessage(e.is.Text)
	case isCopy, e.structuredIsStale():
		e.is.Structured = nil
	}
}

// partsThatStand drops each part that the filter left as it was, if it cut or reworded that part's note.
// Of parts with one note there is no telling which was meant, so all go.
func (e *edit) partsThatStand() []contract.Part {
	unclaimed := countNotes(e.is.Text, e.is.Parts)
	for _, part := range e.is.Parts {
		unclaimed[part.String()]--
	}
	return slices.DeleteFunc(slices.Clone(e.is.Parts), func(part contract.Part) bool {
		// A file, such as a PDF, may be another form of the text that was redacted.
		mayRepeatText := len(part.Data) > 0 && !isMedia(part.MIMEType)
		isStale := unclaimed[part.String()] < 0 || mayRepeatText
		return isStale && hasPart(e.was.Parts, part)
	})
}

// structuredIsStale reports whether the data has a word that the text has lost, or the bytes of a part that is gone.
func (e *edit) structuredIsStale() bool {
	if !e.editsText() && !e.editsParts() {
		return false
	}
	words := wordsOf(e.is.Structured)
	for _, part := range e.was.Parts {
		bytesOfPart := part.Data
		if part.Text != "" { // it may have come as a blob
			bytesOfPart = []byte(part.Text)
		}
		isGone := len(bytesOfPart) > 0 && !hasPart(e.is.Parts, part)
		if isGone && strings.Contains(words, base64.RawStdEncoding.EncodeToString(bytesOfPart)) {
			return true
		}
	}
	return keepsAny(words, takenOut(e.was.Text, e.is.Text))
}

func sameJSON(text string, data json.RawMessage) bool {
	return json.Valid([]byte(text)) && bytes.Equal(rawjson.Canonical([]byte(text)), rawjson.Canonical(data))
}
