// Agent is a loop with a worker, whose reads start while its model is still streaming,
// and a verifier behind the read-only fence. Both models are scripts.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"log"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

// A model streams one turn's calls. A real one is sent the tools and the last results.
type model func(tools []json.RawMessage, results []dispatch.Outcome) iter.Seq[dispatch.Call]

// loop runs turns until the model makes no call.
func loop(ctx context.Context, who string, next model, d *dispatch.Dispatcher) {
	tools := d.AnthropicTools(ctx)
	fmt.Println(who, "is offered", len(tools), "of the tools")
	for results := []dispatch.Outcome(nil); ; {
		var calls []dispatch.Call
		turn := d.Turn(ctx)
		for call := range next(tools, results) {
			calls = append(calls, call)
			if turn.Offer(call) {
				fmt.Printf("  %s starts early\n", call.Name)
			}
		}
		results = turn.Commit(calls)
		if len(results) == 0 {
			return
		}
		for i, r := range results {
			if r.Err != nil {
				r.Result.Text = r.Err.Error()
			}
			fmt.Printf("  %s %s: %s\n", calls[i].Name, calls[i].Args, r.Result.Text)
		}
	}
}

func main() {
	type entry struct {
		Key   string `json:"key"`
		Value string `json:"value,omitempty"`
	}
	settings := map[string]string{"port": "80"} // with no lock: a write overlaps nothing
	reading := contract.Claims{ReadOnly: contract.Yes, SpeculationSafe: true}
	d, err := dispatch.New(dispatch.Config{
		Gate: gate.Basic{Default: gate.Allow, Principals: map[string]gate.Limits{"worker": {}, "verifier": {ReadOnly: true}}},
		Tools: []contract.Tool{
			contract.Must(contract.Func("get", contract.Spec{Description: "Read a setting.", Claims: reading},
				func(_ context.Context, in entry) (string, error) { return settings[in.Key], nil })),
			contract.Must(contract.Func("set", contract.Spec{Description: "Change a setting."},
				func(_ context.Context, in entry) (string, error) {
					settings[in.Key] = in.Value
					return "done", nil
				})),
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	get := dispatch.Call{Name: "get", Args: json.RawMessage(`{"key":"port"}`)}
	set := dispatch.Call{Name: "set", Args: json.RawMessage(`{"key":"port","value":"8080"}`)}
	loop(context.Background(), "the worker", script(get, set, get), d.As("worker"))
	loop(context.Background(), "the verifier", script(get, set), d.As("verifier"))
}

// script makes its calls in the first turn, and then stops.
func script(calls ...dispatch.Call) model {
	return func(_ []json.RawMessage, results []dispatch.Outcome) iter.Seq[dispatch.Call] {
		return slices.Values(calls[len(results):])
	}
}
