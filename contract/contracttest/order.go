package contracttest

import (
	"context"
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/dispatch"
)

// RunsAsOneByOne is the law that a host's wrapper of a dispatcher gives a turn the results, the kinds
// of failure and the effects of running its calls one by one. run is that wrapper: it hands the calls
// to d in its own way, and returns an outcome for each, in their order.
//
// The law supplies d, whose tools read and write one note, fail, lose their connection, return an
// image, falsely claim to read, are forbidden, or have a budget. A drawn turn always has a write between two reads.
func RunsAsOneByOne(
	run func(ctx context.Context, d *dispatch.Dispatcher, calls []dispatch.Call) []dispatch.Outcome,
) func(*rapid.T) {
	tools := []string{"read", "write", "fail", "forbidden", "send", "lose", "look", "claims_to_read", "unknown"}
	some := rapid.SliceOfN(cuesOf(tools...), 0, 3)
	turns := rapid.Custom(func(t *rapid.T) []cue {
		middle := []cue{cuesOf("read").Draw(t, "read"), cuesOf("write").Draw(t, "write"), cuesOf("read").Draw(t, "read")}
		return slices.Concat(some.Draw(t, "first"), middle, some.Draw(t, "last"))
	})

	read, write := cue{Tool: "read", Args: argsA}, cue{Tool: "write", Args: argsB}
	const many = 50 // three times as many calls are more than a dispatcher has in flight
	listed := [][]cue{
		nil,
		slices.Repeat([]cue{read, write, {Tool: "send", Args: argsA}}, many),
		{{Tool: "write", Args: argsExact}, {Tool: "write"}, read},
		{{Tool: "write", Args: argsInvalid}, {Tool: "write", Args: argsBroken}, write},
	}
	for _, tool := range tools {
		quick, slow := cue{Tool: tool, Args: argsA}, cue{Tool: tool, Args: argsSlow}
		listed = append(listed,
			[]cue{quick},
			[]cue{read, slow, quick, read, write, read},
			[]cue{{Tool: "write", Args: argsSlow}, quick, quick, quick, {Tool: "read", Args: argsSlow}, quick},
		)
	}

	return law[[]cue]{cases: turns, listed: listed, check: func(turn []cue) (bool, error) {
		wrapped, err := newStage(nil)
		if err != nil {
			return false, err
		}
		direct, err := newStage(nil)
		if err != nil {
			return false, err
		}
		calls := callsFor(turn, 0)
		var want []dispatch.Outcome
		for _, call := range calls {
			result, err := direct.Call(callersContext(), call)
			want = append(want, dispatch.Outcome{Result: result, Err: err})
		}
		got := run(callersContext(), wrapped.Dispatcher, callsFor(turn, 0))
		if err := differ(calls, got, want, "one by one"); err != nil {
			return true, fmt.Errorf("%w\nturn: %v", err, head(turn, 12))
		}
		if a, b := wrapped.text(), direct.text(); a != b {
			return true, fmt.Errorf("the wrapper leaves the note as %q; one by one it is %q\nturn: %v", a, b, head(turn, 12))
		}
		return true, nil
	}}.property()
}
