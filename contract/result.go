package contract

import (
	"encoding/json"
	"unicode/utf8"
)

// A Result is what a call returns. A tool that fails may return one beside its error. Of a server's
// parts it has the first 1,000, and a blob that is text counts as text.
//
// It encodes as JSON, and decodes whole; only the spacing and escapes of Structured and MCP may differ.
type Result struct {
	// Text is what to show a model that takes only text. It has all the words of the result:
	// each of Parts stands in it, in its place, as its [Part.String]. A handler may leave those
	// out, and a dispatcher then adds them at the end. If it has no other words, Structured is put in it.
	Text string `json:"text"`

	Parts      []Part          `json:"parts,omitempty"`      // its images, audio, resources and links
	Structured json.RawMessage `json:"structured,omitempty"` // what the output schema describes, if anything
	Truncated  bool            `json:"truncated"`            // Text was cut at the limit on output, 4 MiB

	// MCP is, for a server's tool, the whole CallToolResult as it arrived.
	MCP json.RawMessage `json:"mcp,omitempty"`

	// Refused lists the writes and requests that the sandbox refused during the call,
	// whether or not the call succeeded.
	Refused []string `json:"refused,omitempty"`
}

// A PartKind says what a [Part] is. Its values are those of MCP's content.
type PartKind string

// The kinds of part, each with the fields that it has.
const (
	TextPart     PartKind = "text"          // Text
	ImagePart    PartKind = "image"         // MIMEType and Data
	AudioPart    PartKind = "audio"         // MIMEType and Data
	ResourcePart PartKind = "resource"      // URI, perhaps MIMEType, and Text or, if it is not text, Data
	LinkPart     PartKind = "resource_link" // URI, and perhaps MIMEType
)

// A Part is one typed piece of a result.
type Part struct {
	Kind     PartKind `json:"kind"`
	MIMEType string   `json:"mime_type,omitempty"`
	URI      string   `json:"uri,omitempty"`
	Text     string   `json:"text,omitempty"`
	Data     []byte   `json:"data,omitempty"`

	// Tag sets the part's note apart from the same words elsewhere in the result's text. A built-in whose
	// text may quote a note gives one, as is done for a server's parts. It is usually empty.
	Tag string `json:"tag,omitempty"`
}

// String returns the part's note, such as "[image image/png]". A resource's text follows on the next line.
func (p Part) String() string {
	if p.Kind == TextPart {
		return p.Text
	}
	note := "[" + string(p.Kind) + " "
	if p.Tag != "" {
		note += "#" + p.Tag + " "
	}
	switch {
	case p.Kind == ImagePart, p.Kind == AudioPart:
		return note + p.MIMEType + "]"
	case p.Text == "":
		return note + p.URI + "]"
	}
	return note + p.URI + "]\n" + p.Text
}

// resultFields is a [Result] without its methods.
type resultFields Result

type storedResult struct {
	resultFields
	// A script may print any bytes, and a JSON string holds only UTF-8.
	TextBytes []byte `json:"text_bytes,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (r Result) MarshalJSON() ([]byte, error) {
	stored := storedResult{resultFields: resultFields(r)}
	if !utf8.ValidString(r.Text) {
		stored.TextBytes = []byte(r.Text)
	}
	return json.Marshal(stored)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *Result) UnmarshalJSON(data []byte) error {
	var stored storedResult
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*r = Result(stored.resultFields)
	if stored.TextBytes != nil {
		r.Text = string(stored.TextBytes)
	}
	return nil
}
