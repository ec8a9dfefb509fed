package contracttest

import (
	"cmp"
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
// The ids of the calls may be empty or repeat, as some providers' are.
func RunsAsOneByOne(
	run func(ctx context.Context, d *dispatch.Dispatcher, calls []dispatch.Call) []dispatch.Outcome,
) func(*rapid.T) {
	tools := []string{"read", "write", "fail", "forbidden", "send", "lose", "look", "claims_to_read", "unknown"}
	some := rapid.SliceOfN(cuesOf(tools...), 0, 3)
	namings := [][]string{nil, {""}, {"call_0", "call_1"}}
	turns := rapid.Custom(func(t *rapid.T) []cue {
		middle := []cue{cuesOf("read").Draw(t, "read"), cuesOf("write").Draw(t, "write"), cuesOf("read").Draw(t, "read")}
		turn := slices.Concat(some.Draw(t, "first"), middle, some.Draw(t, "last"))
		return numbered(turn, 0, rapid.SampledFrom(namings).Draw(t, "ids")...)
	})

	read, write := cue{Tool: "read", Args: argsA}, cue{Tool: "write", Args: argsB}
	const many = 50 // three times as many calls are more than a dispatcher has in flight
	listed := [][]cue{
		nil,
		numbered(slices.Repeat([]cue{read, write, {Tool: "send", Args: argsA}}, many), 0),
		numbered([]cue{{Tool: "write", Args: argsExact}, {Tool: "write"}, read}, 0),
		numbered([]cue{{Tool: "write", Args: argsInvalid}, {Tool: "write", Args: argsBroken}, write}, 0),
	}
	for _, ids := range namings {
		listed = append(listed, numbered([]cue{read, write, read, write, write, read}, 0, ids...))
	}
	for _, tool := range tools {
		quick, slow := cue{Tool: tool, Args: argsA}, cue{Tool: tool, Args: argsSlow}
		listed = append(listed,
			numbered([]cue{quick}, 0),
			numbered([]cue{read, slow, quick, read, write, read}, 0),
			numbered([]cue{{Tool: "write", Args: argsSlow}, quick, quick, quick, {Tool: "read", Args: argsSlow}, quick}, 0),
		)
	}

	check := func(turn []cue) (bool, error) {
		wrapped, direct, err := newStages(nil)
		if err != nil {
			return false, err
		}
		var want []dispatch.Outcome
		for _, call := range callsFor(turn) {
			result, err := direct.Call(callersContext(), call)
			want = append(want, dispatch.Outcome{Result: result, Err: err})
		}
		got := run(callersContext(), wrapped.Dispatcher, callsFor(turn))
		err = cmp.Or(differ(callsFor(turn), got, want, "one by one"), notesDiffer(wrapped, direct, "one by one"))
		if err != nil {
			return true, fmt.Errorf("%w\nthe turn has %d calls:%s", err, len(turn), listOf(turn))
		}
		return true, nil
	}
	return law[[]cue]{cases: turns, listed: listed, check: minimised(check, shorter)}.property()
}
