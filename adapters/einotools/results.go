package einotools

import (
	"encoding/base64"
	"strings"

	"github.com/cloudwego/eino/schema"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
)

func textResult(outcome dispatch.Outcome) string {
	var lines []string
	for _, part := range outcome.Content() {
		lines = append(lines, inWords(part))
	}
	return strings.Join(lines, "\n")
}

// inWords returns a part as text, which says so if it has data that is left out.
func inWords(part contract.Part) string {
	if len(part.Data) > 0 {
		return part.String() + " is left out: this tool result can't carry it"
	}
	return part.String()
}

func typedResult(outcome dispatch.Outcome) *schema.ToolResult {
	var parts []schema.ToolOutputPart
	for _, part := range outcome.Content() {
		parts = append(parts, typedPart(part))
	}
	if parts == nil {
		parts = append(parts, schema.ToolOutputPart{Type: schema.ToolPartTypeText, Text: "(no output)"})
	}
	if structured := outcome.Result.Structured; structured != nil {
		parts[0].Extra = map[string]any{"structured": string(structured)}
	}
	return &schema.ToolResult{Parts: parts}
}

// typedPart has a link as text, since a provider would fetch a part's URL.
func typedPart(part contract.Part) schema.ToolOutputPart {
	data := schema.MessagePartCommon{
		MIMEType:   part.MIMEType,
		Base64Data: new(base64.StdEncoding.EncodeToString(part.Data)),
	}
	family, format, _ := strings.Cut(part.MIMEType, "/")
	switch {
	case len(part.Data) == 0, strings.Contains(format, "xml"): // an SVG is text that no filter has read
		return schema.ToolOutputPart{Type: schema.ToolPartTypeText, Text: inWords(part)}
	case family == "image":
		return schema.ToolOutputPart{Type: schema.ToolPartTypeImage, Image: &schema.ToolOutputImage{MessagePartCommon: data}}
	case family == "audio":
		return schema.ToolOutputPart{Type: schema.ToolPartTypeAudio, Audio: &schema.ToolOutputAudio{MessagePartCommon: data}}
	case family == "video":
		return schema.ToolOutputPart{Type: schema.ToolPartTypeVideo, Video: &schema.ToolOutputVideo{MessagePartCommon: data}}
	}
	return schema.ToolOutputPart{Type: schema.ToolPartTypeFile, File: &schema.ToolOutputFile{MessagePartCommon: data}}
}
