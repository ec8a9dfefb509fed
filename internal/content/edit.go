package content

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// An Edit is what a filter has made of a result.
type Edit struct {
	Was, Is contract.Result

	// Again returns what the same filter makes of other words, given as a result's text.
	// So nothing has to be guessed about what it meant to take out.
	Again func(words string) string

	// ShowData is set if the text only stands in for the structured data: see [HasOnlyData].
	// It returns the text for other data.
	ShowData func(data string) string
}

// InStep returns the edited result. A form that the filter has edited is taken at its word, and
// each other follows. What a picture or a recording shows is not looked at.
func (e Edit) InStep() contract.Result {
	e.followParts()
	e.followMCP()
	if e.editsText() {
		e.Is.Parts = e.partsThatStand()
	}
	switch {
	case e.editsStructured():
		e.followStructured()
	case e.Is.Structured != nil:
		e.Is.Structured = e.dataThatStands()
	}
	e.redactOtherWords()
	editsAnother := e.editsText() || e.editsParts() || e.editsStructured()
	if editsAnother && !e.editsMCP() {
		e.Is.MCP = nil
	}
	return withNotes(e.Is)
}

// Redacted returns what the filter makes of words that are no part of the text, unless it only adds to them.
func (e Edit) Redacted(words string) string {
	if words == "" {
		return ""
	}
	if answer := e.Again(words); !strings.Contains(answer, words) {
		return answer
	}
	return words
}

func (e *Edit) editsText() bool       { return e.Is.Text != e.Was.Text }
func (e *Edit) editsParts() bool      { return !slices.EqualFunc(e.Is.Parts, e.Was.Parts, samePart) }
func (e *Edit) editsStructured() bool { return !bytes.Equal(e.Is.Structured, e.Was.Structured) }
func (e *Edit) editsMCP() bool        { return !bytes.Equal(e.Is.MCP, e.Was.MCP) }

func samePart(a, b contract.Part) bool {
	return a.Kind == b.Kind && a.MIMEType == b.MIMEType && a.URI == b.URI && a.Text == b.Text &&
		a.Tag == b.Tag && bytes.Equal(a.Data, b.Data)
}

func hasPart(parts []contract.Part, part contract.Part) bool {
	return slices.ContainsFunc(parts, func(other contract.Part) bool { return samePart(other, part) })
}

// followParts takes out of the text the words of each part that was removed or reworded.
func (e *Edit) followParts() {
	keepsOnlyText := e.Is.Parts == nil && e.Is.MCP == nil && e.Was.MCP != nil // as in Result{Text: redacted}
	if !e.editsParts() || keepsOnlyText {
		return
	}
	remaining := map[string]int{}
	for _, part := range e.Is.Parts {
		remaining[part.String()]++
	}
	for _, part := range e.Was.Parts {
		note := part.String()
		remaining[note]--
		if remaining[note] < 0 {
			e.Is.Text = strings.Replace(e.Is.Text, note, "", 1)
		}
	}
}

// followMCP carries an edit of the MCP form over to the others. To drop that form drops the parts that it had.
func (e *Edit) followMCP() {
	if !e.editsMCP() {
		return
	}
	was, is := otherForms(e.Was.MCP), otherForms(e.Is.MCP)
	if !e.editsParts() && !slices.EqualFunc(is.Parts, was.Parts, samePart) {
		e.Is.Parts = is.Parts
	}
	if e.Is.MCP == nil {
		return
	}
	if !e.editsText() && is.Text != was.Text {
		e.Is.Text = is.Text
	}
	if !e.editsStructured() && !bytes.Equal(is.Structured, was.Structured) {
		e.Is.Structured = is.Structured
	}
}

// otherForms is zero for what is no CallToolResult.
func otherForms(mcp json.RawMessage) contract.Result {
	members, _ := rawjson.Members(mcp)
	r, _ := FromMCP(members)
	return r
}

// partsThatStand drops each part that the filter left as it was, if it cut or reworded that part's note.
// Of parts with one note there is no telling which was meant, so all go.
func (e *Edit) partsThatStand() []contract.Part {
	unclaimed := countNotes(e.Is.Text, e.Is.Parts)
	for _, part := range e.Is.Parts {
		unclaimed[part.String()]--
	}
	losesWords := !strings.Contains(e.Is.Text, e.Was.Text)
	return slices.DeleteFunc(slices.Clone(e.Is.Parts), func(part contract.Part) bool {
		// A file, such as a PDF, may be another form of the text that was redacted.
		mayRepeatText := len(part.Data) > 0 && !isMedia(part.MIMEType)
		isStale := unclaimed[part.String()] < 0 || (mayRepeatText && losesWords)
		return isStale && hasPart(e.Was.Parts, part)
	})
}

// followStructured carries an edit of the data over to a text that is a copy of it. A tool's prose stays.
func (e *Edit) followStructured() {
	switch {
	case e.ShowData != nil:
		e.Is.Text = e.ShowData(string(e.Is.Structured))
	case !e.editsText() && e.Is.Structured != nil && sameJSON(e.Was.Text, e.Was.Structured):
		e.Is.Text = string(e.Is.Structured)
	}
}

// dataThatStands returns what becomes of structured data that the filter has left as it was.
func (e *Edit) dataThatStands() json.RawMessage {
	data := e.Was.Structured
	switch {
	case e.holdsALostPart(data):
		return nil
	case !e.editsText():
		return data
	case sameJSON(e.Was.Text, data) && json.Valid([]byte(e.Is.Text)):
		return json.RawMessage(e.Is.Text)
	case e.Was.Text == string(data) && e.ShowData == nil:
		return nil
	}
	plain := string(rawjson.Canonical(data)) // with no escape for a secret to hide in
	answer := e.Redacted(plain)
	switch {
	case answer == plain:
		return data
	case json.Valid([]byte(answer)):
		return json.RawMessage(answer)
	case strings.HasPrefix(e.Was.Text, e.Is.Text) && strings.HasPrefix(plain, answer):
		return data // it cuts what is long, and that is no redaction
	}
	return nil
}

// holdsALostPart reports whether the data has, in base64, the bytes of a part that is gone.
func (e *Edit) holdsALostPart(data json.RawMessage) bool {
	if !e.editsParts() {
		return false
	}
	plain := rawjson.Canonical(data)
	return slices.ContainsFunc(e.Was.Parts, func(part contract.Part) bool {
		held := part.Data
		if part.Text != "" { // it may have come as a blob
			held = []byte(part.Text)
		}
		isGone := len(held) > 0 && !hasPart(e.Is.Parts, part)
		return isGone && bytes.Contains(plain, base64.RawStdEncoding.AppendEncode(nil, held))
	})
}

// redactOtherWords covers the words that no note brings into the text.
func (e *Edit) redactOtherWords() {
	if slices.Equal(e.Is.Refused, e.Was.Refused) {
		e.Is.Refused = slices.Clone(e.Is.Refused)
		for i, refusal := range e.Is.Refused {
			e.Is.Refused[i] = e.Redacted(refusal)
		}
	}
	e.Is.Parts = slices.Clone(e.Is.Parts)
	for i := range e.Is.Parts {
		part := &e.Is.Parts[i]
		note := part.String()
		for _, field := range []*string{&part.URI, &part.Text, &part.MIMEType} {
			if !strings.Contains(note, *field) {
				*field = e.Redacted(*field)
			}
		}
	}
}

func sameJSON(text string, data json.RawMessage) bool {
	return json.Valid([]byte(text)) && bytes.Equal(rawjson.Canonical([]byte(text)), rawjson.Canonical(data))
}
