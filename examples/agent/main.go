// Agent is a loop with a worker that has the whole shell, and a verifier behind the read-only
// fence, whose reads start while its model is still streaming. Both models are scripts.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

// A model streams one turn's calls. A real one is sent the tools and the last results.
type model func(tools []json.RawMessage, results []dispatch.Outcome) iter.Seq[dispatch.Call]

// loop runs turns until the model makes no call.
func loop(ctx context.Context, out io.Writer, who string, next model, d *dispatch.Dispatcher) {
	tools := d.AnthropicTools(ctx)
	fmt.Fprintln(out, who, "is offered", len(tools), "of the tools")
	for results := []dispatch.Outcome(nil); ; {
		var calls []dispatch.Call
		turn := d.Turn(ctx)
		for call := range next(tools, results) {
			calls = append(calls, call)
			if turn.Offer(call) {
				fmt.Fprintf(out, "  %s starts early\n", call.Name)
			}
		}
		results = turn.Commit(calls)
		if len(results) == 0 {
			return
		}
		for i, r := range results {
			line := fmt.Sprintf("%s %s: %s", calls[i].Name, calls[i].Args, r.Text())
			fmt.Fprintln(out, " ", strings.TrimSpace(line))
		}
	}
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	tmp, err := os.MkdirTemp("", "agent-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tmp)
	project := filepath.Join(tmp, "project")
	if err := os.Mkdir(project, 0o755); err != nil {
		return err
	}
	portFile := filepath.Join(project, "port")
	if err := os.WriteFile(portFile, []byte("80\n"), 0o644); err != nil {
		return err
	}

	reading := contract.Claims{ReadOnly: contract.Yes, SpeculationSafe: true}
	getPort := contract.Must(contract.Func("get_port", contract.Spec{Description: "Read the port.", Claims: reading},
		func(context.Context, struct{}) (string, error) {
			port, err := os.ReadFile(portFile) // with no lock: a write overlaps nothing
			return string(port), err
		}))
	policy := gate.Basic{Default: gate.Ask, Principals: map[string]gate.Limits{"worker": {}, "verifier": {ReadOnly: true}}}
	w, err := toolgrade.Open(ctx, project,
		toolgrade.AsService(toolgrade.Service{Project: "agent", Gate: policy, Folder: filepath.Join(tmp, "state")}),
		toolgrade.WithShell(), // which needs the sandbox, and so Linux
		toolgrade.WithTools(getPort),
		toolgrade.WithApprover(person{out}))
	if err != nil {
		return err
	}
	defer w.Close()

	worker := script(shell("ls"), shell("cat port"), shell("echo 8080 > port"), shell("cat port"))
	loop(ctx, out, "the worker", worker, w.As("worker"))
	readPort := dispatch.Call{Name: "get_port", Args: json.RawMessage("{}")}
	loop(ctx, out, "the verifier", script(readPort, shell("rm port")), w.As("verifier"))
	return nil
}

// A person is asked only about a command that does more than read. This one always says yes.
type person struct{ out io.Writer }

func (p person) Approve(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
	fmt.Fprintf(p.out, "  a person is asked about %s: %s\n", q.Request.Args, q.Decision.Reason)
	if wanted := q.Wanted.String(); wanted != "" {
		fmt.Fprintln(p.out, "    it wanted", wanted)
	}
	for _, allowed := range q.Allows {
		fmt.Fprintln(p.out, "    with a yes,", allowed)
	}
	return dispatch.Once, nil
}

func shell(command string) dispatch.Call {
	return dispatch.Call{Name: "shell", Args: fmt.Appendf(nil, `{"command":%q}`, command)}
}

// script makes its calls in the first turn, and then stops.
func script(calls ...dispatch.Call) model {
	return func(_ []json.RawMessage, results []dispatch.Outcome) iter.Seq[dispatch.Call] {
		return slices.Values(calls[len(results):])
	}
}
