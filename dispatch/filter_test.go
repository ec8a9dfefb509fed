package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

var leak = contract.Must(contract.Builtin("leak", readOnly, func(_ context.Context, args json.RawMessage) (contract.Result, error) {
	const data = `{"key":"SECRET"}`
	result := contract.Result{Text: data, Structured: json.RawMessage(data), MCP: json.RawMessage(`{"structuredContent":` + data + `}`)}
	if string(args) != "{}" {
		return result, fmt.Errorf("SECRET: %w", contract.ErrWriteRefused)
	}
	return result, nil
}))

func TestAFilterRedactsEveryCopyAndChangesNoOutcome(t *testing.T) {
	redact := func(_ context.Context, r dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
		clear(r.Call.Args)
		out.Result.Text = strings.ReplaceAll(out.Result.Text, "SECRET", "***")
		out.Error = "*** " + strings.ReplaceAll(out.Error, "SECRET", "***")
		return out, nil
	}
	d, seen := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{leak}, Filters: []dispatch.Filter{redact}})
	for args, want := range map[string]error{`{}`: nil, `{"fail":1}`: contract.ErrWriteRefused, `[]`: dispatch.ErrInvalidArgs} {
		turn := d.ReadOnly().Turn(t.Context())
		turn.Offer(call("leak", args))
		out := turn.Commit([]dispatch.Call{call("leak", args)})[0]
		all := fmt.Sprintf("%s %s %s %v %v", out.Text(), out.Result.Structured, out.Result.MCP, errors.Unwrap(out.Err), seen.last().Err)
		if strings.Contains(all, "SECRET") || !strings.Contains(all, "***") || !errors.Is(out.Err, want) || string(seen.last().Call.Args) != args {
			t.Errorf("%s gave %s, recorded with %q", args, all, seen.last().Call.Args)
		}
	}
	_, err := d.Call(t.Context(), call("leak", "[]"))
	if f := dispatch.FailureOf(err); !strings.Contains(f.Hint, "input schema") || f.Message != err.Error() {
		t.Errorf("the failure is %+v", f)
	}
}

func TestAFilterThatFailsWithholdsTheResult(t *testing.T) {
	for _, fail := range []func(*dispatch.Output) error{
		func(*dispatch.Output) error { return errors.New("can't parse SECRET") },
		func(*dispatch.Output) error { panic("SECRET") },
		func(out *dispatch.Output) error { out.Result.Structured = out.Result.Structured[:3]; return nil },
	} {
		d, seen := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{leak}, Filters: []dispatch.Filter{
			func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
				err := fail(&out)
				return out, err
			},
		}})
		for args, outcome := range map[string]string{`{}`: "ok", `{"fail":1}`: "failed"} {
			result, err := d.Call(t.Context(), call("leak", args))
			testenv.Says(t, err, "withheld")
			all := fmt.Sprintf("%s %s %s %v", result.Text, result.Structured, result.MCP, err)
			if strings.Contains(all, "SECRET") || !errors.Is(err, dispatch.ErrResultWithheld) || seen.last().Outcome != outcome {
				t.Errorf("got %s, recorded as %s", all, seen.last().Outcome)
			}
		}
	}
}
