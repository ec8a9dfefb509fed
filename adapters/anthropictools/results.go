package anthropictools

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
)

type block = anthropic.BetaToolResultBlockParamContentUnion

// Calls returns the calls that a message asks for, in its order. A turn that ended for
// another reason, such as a refusal or the limit on tokens, has none.
func Calls(message *anthropic.BetaMessage) []dispatch.Call {
	if message.StopReason != anthropic.BetaStopReasonToolUse {
		return nil
	}
	var calls []dispatch.Call
	for _, content := range message.Content {
		switch content.Type {
		case "fallback": // what came before it was another model's, which refused
			calls = nil
		case "tool_use":
			calls = append(calls, dispatch.Call{ID: content.ID, Name: content.Name, Args: content.Input})
		}
	}
	return calls
}

// Results returns the message that answers calls with their outcomes. While a question waits there
// is none, and the error is [dispatch.ErrPending]: store [dispatch.PendingOf], and resume it first.
func Results(calls []dispatch.Call, outcomes []dispatch.Outcome) (anthropic.BetaMessageParam, error) {
	if len(calls) != len(outcomes) {
		return anthropic.BetaMessageParam{}, fmt.Errorf("%d calls have %d outcomes", len(calls), len(outcomes))
	}
	var results []anthropic.BetaContentBlockParamUnion
	for i, outcome := range outcomes {
		if errors.Is(outcome.Err, dispatch.ErrPending) {
			return anthropic.BetaMessageParam{}, outcome.Err
		}
		results = append(results, anthropic.BetaContentBlockParamUnion{OfToolResult: &anthropic.BetaToolResultBlockParam{
			ToolUseID: calls[i].ID, IsError: anthropic.Bool(outcome.Err != nil), Content: blocks(outcome),
		}})
	}
	return anthropic.NewBetaUserMessage(results...), nil
}

// blocks has pictures and PDFs as what they are. The API takes no audio, and only text with an error.
func blocks(outcome dispatch.Outcome) []block {
	var all []block
	for _, part := range outcome.Content() {
		typed, ok := typedBlock(part)
		switch text := inWords(part); {
		case ok && outcome.Err == nil:
			all = append(all, typed)
		case strings.TrimSpace(text) != "": // the API refuses a blank block
			all = append(all, block{OfText: &anthropic.BetaTextBlockParam{Text: text}})
		}
	}
	if all == nil {
		return []block{{OfText: &anthropic.BetaTextBlockParam{Text: "(no output)"}}}
	}
	return all
}

func typedBlock(part contract.Part) (_ block, ok bool) {
	if len(part.Data) == 0 {
		return block{}, false
	}
	data := base64.StdEncoding.EncodeToString(part.Data)
	switch part.MIMEType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		image := &anthropic.BetaImageBlockParam{}
		image.Source.OfBase64 = &anthropic.BetaBase64ImageSourceParam{
			Data: data, MediaType: anthropic.BetaBase64ImageSourceMediaType(part.MIMEType),
		}
		return block{OfImage: image}, true
	case "application/pdf":
		document := &anthropic.BetaRequestDocumentBlockParam{}
		document.Source.OfBase64 = &anthropic.BetaBase64PDFSourceParam{Data: data}
		return block{OfDocument: document}, true
	}
	return block{}, false
}
