package dispatch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/content"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// ErrResultWithheld means that a [Filter] failed. The error also is whatever the call's
// own error was; if it had none, the tool ran and succeeded.
var ErrResultWithheld = errors.New("its result is withheld")

// An Output is what a call is about to return.
type Output struct {
	Result contract.Result
	Error  string // the text of its error, or "" if it has none
}

// A Filter redacts or trims what calls return, at no cost to a tool's trust. It sees
// every result and error, after the output schema has been checked, and works on copies:
// it can't change the arguments, or make a failure a success or a success a failure.
// If it fails or panics, the caller gets [ErrResultWithheld] and no result.
//
// Result.Text has all of the result's words, so a filter need edit only that. A copy that it
// leaves stale would give away what it took out, so each form that it leaves as it was follows:
//
//   - A part stays if its [contract.Part.String] still stands in Text. A file that is no picture
//     or recording, such as a PDF, may repeat the text, and goes at any edit of that.
//   - Structured follows a Text that was the same JSON. Otherwise it is dropped if it has a word
//     that the filter took out of Text.
//   - MCP is dropped.
//   - An error that quotes Text follows it, and Text follows an edit of any of these.
//
// What only Structured, MCP or a part's Data holds is not in Text: a filter has to look there itself.
type Filter func(ctx context.Context, r Record, out Output) (Output, error)

// filter passes the call's result and error through each [Filter].
func (r *request) filter() {
	r.result = content.Complete(r.result)
	for _, f := range r.config.Filters {
		before := Output{Result: r.result}
		if r.err != nil {
			before.Error = r.err.Error()
		}
		after, ok := f.apply(r.ctx, r.record(), before)
		if !ok {
			r.withholdResult()
			return
		}
		after = Output(content.InStep(content.Output(before), content.Output(after)))
		r.result = after.Result
		if r.err != nil && after.Error != before.Error {
			r.err = &reworded{after.Error, hint.Of(r.err), r.err}
		}
	}
}

// apply calls f with copies, and reports whether it succeeded.
func (f Filter) apply(ctx context.Context, record Record, out Output) (_ Output, ok bool) {
	defer func() {
		if recover() != nil {
			ok = false
		}
	}()
	record.Call.Args = bytes.Clone(record.Call.Args)
	record.Principals, record.Refused = slices.Clone(record.Principals), slices.Clone(record.Refused)
	out.Result.Structured, out.Result.MCP = bytes.Clone(out.Result.Structured), bytes.Clone(out.Result.MCP)
	out.Result.Refused = slices.Clone(out.Result.Refused)
	out.Result.Parts = slices.Clone(out.Result.Parts)
	for i, part := range out.Result.Parts {
		out.Result.Parts[i].Data = bytes.Clone(part.Data)
	}
	out, err := f(ctx, record, out)
	return out, err == nil && validJSON(out.Result.Structured) && validJSON(out.Result.MCP)
}

func validJSON(data json.RawMessage) bool { return data == nil || json.Valid(data) }

// withholdResult says nothing of the filter's own error, which may quote the result.
func (r *request) withholdResult() {
	message := fmt.Sprintf("%s ended as %q, but %v: the host's filter failed", r.name(), r.outcome, ErrResultWithheld)
	r.result = contract.Result{}
	r.err = &reworded{message, hint.Step{}, errors.Join(ErrResultWithheld, r.err)}
}

// A reworded error is of the same kinds as its original, whose text can't be reached through it.
type reworded struct {
	message  string
	next     hint.Step
	original error
}

func (e *reworded) Error() string        { return e.message }
func (e *reworded) NextStep() hint.Step  { return e.next }
func (e *reworded) Is(target error) bool { return errors.Is(e.original, target) }

// A Failure is an error as plain data, for a host's own screens. It encodes as JSON.
type Failure struct {
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"` // the next step, where one is known
}

// FailureOf returns the cause and the next step of any error from this module. The step
// names no command, since a host's users may have none. It is zero for nil.
func FailureOf(err error) Failure {
	if err == nil {
		return Failure{}
	}
	return Failure{Message: err.Error(), Hint: hint.Host.Next(err)}
}

// Text returns what to show a model: the result's text or, after a failure, the cause
// and then any output that came with it.
func (o Outcome) Text() string {
	if o.Err == nil {
		return o.Result.Text
	}
	cause := o.Err.Error()
	if strings.Contains(cause, o.Result.Text) {
		return cause
	}
	return cause + "\n" + o.Result.Text
}

// Content is [Outcome.Text] for a model that takes more than text: each of the result's parts
// stands in the place of its note. Where one can't be passed on, say so, with its String.
func (o Outcome) Content() []contract.Part { return content.Interleave(o.Text(), o.Result.Parts) }
