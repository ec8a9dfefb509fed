package content

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
)

// maxParts bounds the searches for notes in one result. Blocks past it are only in its text and its MCP form.
const maxParts = 1000

// FromMCP returns a CallToolResult in its other forms. It refuses one that could be taken
// for an empty success, or that a client would refuse.
func FromMCP(result rawjson.Object) (contract.Result, error) {
	r := contract.Result{Structured: result.Get("structuredContent")}
	content := result.Get("content")
	switch flag := rawjson.Kind(result.Get("isError")); {
	case result.Get("isError") != nil && flag != 't' && flag != 'f':
		return contract.Result{}, errors.New("isError is not true or false")
	case content == nil && result.Get("task") != nil:
		return contract.Result{}, errors.New("it is a task, and tasks are not served")
	case content == nil:
		return Complete(r), nil
	}
	blocks, err := rawjson.Items(content)
	if err != nil {
		return contract.Result{}, errors.New("content is not an array")
	}
	all := make([]contract.Part, len(blocks))
	var typed []*contract.Part
	for i, raw := range blocks {
		block, _ := rawjson.Members(raw)
		kind := block.TextOf("type")
		lacksText := kind == "text" && rawjson.Kind(block.Get("text")) != '"'
		if kind == "" || lacksText {
			return contract.Result{}, fmt.Errorf("block %d of content lacks its type or its text, or has a key twice", i+1)
		}
		var isTyped bool
		all[i], isTyped = partOf(block)
		if isTyped && len(typed) < maxParts {
			typed = append(typed, &all[i])
		}
	}
	tagQuoted(typed, all)
	for _, part := range typed {
		r.Parts = append(r.Parts, *part)
	}
	notes := make([]string, len(all))
	for i, part := range all {
		notes[i] = part.String()
	}
	r.Text = cmp.Or(strings.Join(notes, "\n"), string(r.Structured))
	return r, nil
}

// tagQuoted gives a tag to each typed part whose note the server's own words have, so that they
// are not taken for its place. The tag comes from a hash of those words, so they do not have it too.
func tagQuoted(typed []*contract.Part, all []contract.Part) {
	if len(typed) == 0 {
		return
	}
	var said strings.Builder
	for _, part := range all {
		said.WriteString(part.Text + "\n")
	}
	sum := sha256.Sum256([]byte(said.String()))
	for _, part := range typed {
		if strings.Contains(said.String(), part.String()) {
			part.Tag = hex.EncodeToString(sum[:4])
		}
	}
}

// partOf reads a block. typed is false for text, and for a block of which only the note can be had.
func partOf(block rawjson.Object) (part contract.Part, typed bool) {
	part.Kind = contract.PartKind(block.TextOf("type"))
	if part.Kind == contract.ResourcePart {
		block = block.Child("resource")
	}
	part.MIMEType = block.TextOf("mimeType")
	switch part.Kind {
	case contract.ImagePart, contract.AudioPart:
		part.Data = decode(block.TextOf("data"))
		return part, part.Data != nil
	case contract.LinkPart:
		part.URI = block.TextOf("uri")
		return part, true
	case contract.ResourcePart:
		part.URI = block.TextOf("uri")
		part.Text = block.TextOf("text")
		if part.Text != "" {
			return part, true
		}
		blob := decode(block.TextOf("blob"))
		if isText(part.MIMEType, blob) { // as Data it would reach a model past every filter
			part.Text = string(blob)
		} else {
			part.Data = blob
		}
		return part, true
	}
	words := block.TextOf("text")
	if block.Get("text") == nil {
		words = fmt.Sprintf("[%s %s]", part.Kind, cmp.Or(block.TextOf("uri"), part.MIMEType))
	}
	return contract.Part{Kind: contract.TextPart, Text: words}, false
}

// decode returns nil for what is empty, or is not base64.
func decode(encoded string) []byte {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	if err != nil || len(data) == 0 {
		return nil
	}
	return data
}

func isText(mimeType string, data []byte) bool {
	if isMedia(mimeType) || mimeType == "application/pdf" {
		return false
	}
	return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0
}

// isMedia reports whether a type is that of a picture or a recording, which has no text for a filter to redact.
func isMedia(mimeType string) bool {
	family, format, _ := strings.Cut(strings.ToLower(mimeType), "/")
	if strings.Contains(format, "xml") { // SVG
		return false
	}
	return family == "image" || family == "audio" || family == "video"
}

// Block returns a part as a block of a CallToolResult's content.
func Block(part contract.Part) []byte {
	var fields rawjson.Object
	set := func(key, value string) { fields.Set(key, rawjson.Quote(value)) }
	switch part.Kind {
	case contract.ImagePart, contract.AudioPart:
		set("data", base64.StdEncoding.EncodeToString(part.Data))
	case contract.LinkPart:
		set("uri", part.URI)
		set("name", part.URI) // which clients require
	case contract.ResourcePart:
		set("uri", part.URI)
		if len(part.Data) > 0 {
			set("blob", base64.StdEncoding.EncodeToString(part.Data))
		} else {
			set("text", part.Text)
		}
	default:
		set("type", "text")
		set("text", part.String())
		return fields.JSON()
	}
	if part.MIMEType != "" {
		set("mimeType", part.MIMEType)
	}
	if part.Kind == contract.ResourcePart {
		fields = rawjson.Object{{Key: "resource", Value: fields.JSON()}}
	}
	set("type", string(part.Kind))
	return fields.JSON()
}
