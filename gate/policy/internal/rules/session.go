package rules

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A sessionValue is `session` in a condition. CEL passes only its own kind of value to a
// function such as calls(), and hands what Value returns to the getters of fields.
type sessionValue struct{ in *Input }

func (s sessionValue) Type() ref.Type { return SessionType }
func (s sessionValue) Value() any     { return s.in }

func (s sessionValue) Equal(other ref.Val) ref.Val { return types.Bool(other.Type() == SessionType) }

func (s sessionValue) ConvertToType(ref.Type) ref.Val { return types.WrapErr(errSessionIsNoValue) }

func (s sessionValue) ConvertToNative(reflect.Type) (any, error) { return nil, errSessionIsNoValue }

var errSessionIsNoValue = errors.New("session has only fields and calls()")

const unknownSession = "its earlier calls are unknown"

// sessionHas reports whether a tool that the session has called has the label, and notes which.
func (in *Input) sessionHas(l LabelKind) ref.Val {
	switch {
	case in.Request.Session == nil && in.Request.AnyArgs: // a listing serves the whole session
		return unknown()
	case in.Request.Session == nil:
		in.earlier = append(in.earlier, unknownSession)
		return types.True
	}
	var tools []string
	for use := range in.Request.Session.Uses() {
		if in.Labels.Has(l, use.Name, use.Labels) && !slices.Contains(tools, use.Name) {
			tools = append(tools, use.Name)
		}
	}
	if len(tools) > 0 {
		in.earlier = append(in.earlier, LabelNames[l]+" from "+List(tools))
	}
	return types.Bool(len(tools) > 0)
}

// countCalls is session.calls(pattern) and session.calls(pattern, window). Where the
// session is unknown so is the count, and a rule that rests on it is read against the call.
func countCalls(args ...ref.Val) ref.Val {
	in, pattern := args[0].(sessionValue).in, string(args[1].(types.String))
	var window time.Duration
	if len(args) > 2 {
		var err error
		if window, err = windowOf(args[2]); err != nil {
			return types.WrapErr(err)
		}
	}
	now, timeKnown := in.now()
	windowUnknown := window != 0 && !timeKnown
	if in.Request.Session == nil || windowUnknown {
		in.earlier = append(in.earlier, unknownSession)
		return unknown()
	}
	total := 0
	for use := range in.Request.Session.Uses() {
		if !text.Match(pattern, use.Name) {
			continue
		}
		n, when := use.Calls, ""
		if window != 0 {
			n, when = use.After(now.Add(-window)), " in the last "+window.String()
		}
		if n > 0 {
			in.earlier = append(in.earlier, fmt.Sprintf("%d × %s%s", n, text.Line(use.Name), when))
		}
		total += n
	}
	return types.Int(total)
}

// windowOf reads a duration, or a string that holds one.
func windowOf(v ref.Val) (time.Duration, error) {
	window, ok := v.ConvertToType(types.DurationType).(types.Duration)
	if !ok || window.Duration <= 0 {
		err := errors.New("the window of session.calls is not a length of time")
		return 0, hint.Wrap(err, `write it as "90s", "15m" or "24h"`)
	}
	return window.Duration, nil
}
