package fantasytools

import (
	"strings"

	"charm.land/fantasy"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
)

// response has the first picture or recording that the provider passes on: fantasy has room for
// one, and for none with an error. Structured data is not for the model: it is the metadata.
func response(outcome dispatch.Outcome, provider string) fantasy.ToolResponse {
	r := fantasy.ToolResponse{Type: "text", IsError: outcome.Err != nil, Metadata: string(outcome.Result.Structured)}
	var lines []string
	for _, part := range outcome.Content() {
		line := part.String()
		switch kind := mediaKind(part, provider); {
		case len(part.Data) == 0:
		case kind == "" || r.IsError || r.Data != nil:
			line += " is left out: this tool result can't carry it"
		default:
			r.Type = kind
			r.Data = part.Data
			r.MediaType = part.MIMEType
		}
		lines = append(lines, line)
	}
	r.Content = strings.Join(lines, "\n")
	return r
}

// mediaKind returns the type of response for a part, or "" if fantasy's code for the provider does not pass it on.
func mediaKind(part contract.Part, provider string) string {
	switch provider {
	case "google", "kronk", "openrouter", "vercel": // these drop the whole of a result that has media
		return ""
	}
	switch part.MIMEType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return "image"
	case "audio/wav", "audio/mpeg", "audio/mp3":
		if provider != "anthropic" && provider != "bedrock" { // these send any media as an image
			return "media"
		}
	}
	return ""
}
