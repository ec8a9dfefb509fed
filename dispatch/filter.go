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
	"github.com/toolgrade/toolgrade/internal/text"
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
// A filter need edit only Result.Text. It may be called several times for one call: words that it has left as they
// were, and that are not in Text, are given to it again as a Text with no other form. What it only adds to such
// words is ignored, and if it fails on them, they are withheld. Of the forms that it leaves as they were:
//
//   - The error of a call that has run, each of Refused, and a part's fields that its note lacks are given to it again.
//   - Structured follows an edit of a Text that was the same JSON, or is dropped if that is no longer JSON. After
//     any other edit of Text it is given to the filter again, and is dropped if what comes back is no JSON, unless
//     both were only cut short.
//   - A part stays if its [contract.Part.String] still stands in Text. A file that is no picture
//     or recording, such as a PDF, may repeat the text, and goes if that loses anything.
//   - MCP is dropped at an edit of any other form. To drop it drops its parts.
//   - Text follows an edit of a part, of MCP, or of Structured if it is the same JSON or only stood in for that.
//     It is emptied if the error's quote of it is edited. A tool's prose stays.
//
// So a secret stays in a form in which the filter does not know it, such as a picture, or in data when the filter
// knows it only by the prose around it. What only Structured, MCP or a part's Data holds, it has to look for
// there. A [Record]'s Refused, and so the audit log, is not filtered. For progress, see [Config.ProgressFilter].
type Filter func(ctx context.Context, r Record, out Output) (Output, error)

// filter passes the call's result and error through each [Filter].
func (r *request) filter() {
	hasOnlyData := content.HasOnlyData(r.result)
	r.result = content.Complete(r.result)
	for i, f := range r.config.Filters {
		before := Output{Result: r.result, Error: FailureOf(r.err).Message}
		after, ok := f.apply(r.ctx, r.record(), before)
		if !ok {
			r.withholdResult()
			return
		}
		edit := content.Edit{Was: before.Result, Is: after.Result}
		edit.Again = func(words string) string { return r.filterWords(words, f) }
		if hasOnlyData {
			edit.ShowData = func(data string) string { return r.filterWords(data, r.config.Filters[:i+1]...) }
		}
		message := r.followError(&edit, before.Error, after.Error)
		r.result = edit.InStep()
		if message != before.Error {
			r.err = &reworded{message: message, next: hint.Of(r.err), original: r.err}
			if bytes.Equal(r.result.MCP, before.Result.MCP) {
				r.result.MCP = nil
			}
		}
	}
}

// filterWords returns what filters make of words as a result's text. One that fails on them lets none through.
func (r *request) filterWords(words string, filters ...Filter) string {
	for _, f := range filters {
		out, ok := f.apply(r.ctx, r.record(), Output{Result: contract.Result{Text: words}, Error: FailureOf(r.err).Message})
		if !ok {
			return "[withheld]"
		}
		words = out.Result.Text
	}
	return words
}

// A server's error quotes its text, as far as maxQuote.
const (
	quoteStart = 64
	maxQuote   = 4 << 10
)

// followError returns the text for the call's error, which a filter has turned from was into is.
func (r *request) followError(edit *content.Edit, was, is string) string {
	if r.err == nil {
		return ""
	}
	said := edit.Was.Text
	if is != was {
		editsItsQuote := strings.Contains(was, said) && !strings.Contains(is, said)
		if editsItsQuote && edit.Is.Text == said {
			edit.Is.Text = ""
		}
		return is
	}
	if r.outcome != "failed" && r.outcome != "unknown" {
		return was // it has no words of the tool's
	}
	// The cut of a long quote may hide from the filter what it has found in the whole.
	if len(said) > maxQuote && !strings.Contains(edit.Is.Text, said) {
		if cause, _, quotes := strings.Cut(was, said[:quoteStart]); quotes {
			return edit.Redacted(cause) + text.Clip(edit.Is.Text, maxQuote)
		}
	}
	// The tool's words are given as it began them, for a filter that looks at the start of a line.
	opening := r.name() + " failed: "
	if words, found := strings.CutPrefix(was, opening); found {
		return opening + edit.Redacted(words)
	}
	return edit.Redacted(was)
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
	if len(out.Result.Structured) == 0 { // as is left by a filter that rewrites data which is not there
		out.Result.Structured = nil
	}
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
