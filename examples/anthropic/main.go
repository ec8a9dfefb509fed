// Anthropic puts governed tools into the tool runner of github.com/anthropics/anthropic-sdk-go/v2.
// The model is a script behind the client's HTTP transport, so nothing is sent anywhere.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolgrade/toolgrade/adapters/anthropictools"
	"github.com/toolgrade/toolgrade/examples/internal/notes"
)

func main() {
	ctx, pad := context.Background(), new(notes.Pad)
	client := anthropic.NewClient(option.WithAPIKey("none"), option.WithHTTPClient(&http.Client{Transport: scripted{}}))

	tools := anthropictools.Tools(ctx, pad.Dispatcher())
	runner := client.Beta.Messages.NewToolRunner(tools, anthropic.BetaToolRunnerParams{
		DisableThread: true, // the script keeps no history
		BetaMessageNewParams: anthropic.BetaMessageNewParams{
			Model: "scripted", MaxTokens: 1024,
			Messages: []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock("Revise the note."))},
		},
	})
	answer, err := runner.RunToCompletion(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("with toolgrade:", pad)
	fmt.Println(answer.Content[0].Text)
}

// scripted makes one turn of calls, and then repeats the errors that it was told of.
type scripted struct{}

func (scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	var request struct {
		Tools []struct {
			Name   string
			Schema json.RawMessage `json:"input_schema"`
		}
		Messages []struct {
			Content []struct {
				IsError bool `json:"is_error"`
				Content []struct{ Text string }
			}
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return nil, err
	}
	var content []map[string]any
	stop := "end_turn"
	if len(request.Messages) == 1 {
		fmt.Printf("the model is offered %s with %s\n", request.Tools[0].Name, request.Tools[0].Schema)
		stop = "tool_use"
		for i, name := range notes.Turn {
			use := map[string]any{"type": "tool_use", "id": fmt.Sprint("call_", i), "name": name, "input": struct{}{}}
			content = append(content, use)
		}
	}
	for _, result := range request.Messages[len(request.Messages)-1].Content {
		if result.IsError {
			content = append(content, map[string]any{"type": "text", "text": "the model read: " + result.Content[0].Text})
		}
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	err := json.NewEncoder(w).Encode(map[string]any{
		"id": "msg", "type": "message", "role": "assistant", "stop_reason": stop, "content": content,
	})
	return w.Result(), err
}
