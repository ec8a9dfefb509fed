package hint_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/toolgrade/toolgrade/internal/hint"
)

func TestEachAudienceGetsItsOwnStep(t *testing.T) {
	inner := hint.Wrap(errors.New("it broke"), "an inner step")
	err := fmt.Errorf("saving: %w", hint.Command(inner, "mend it", "run `%s`", "mend"))
	if got := hint.Host.Line(err); got != "saving: it broke; mend it" {
		t.Errorf("a host reads %q", got)
	}
	if got := hint.Terminal.Line(err); got != "saving: it broke; run `mend`" {
		t.Errorf("a terminal reads %q", got)
	}
	if got := hint.Host.Line(hint.Command(inner, "", "run `mend`")); got != "it broke" {
		t.Errorf("with no step of its own, a host reads %q", got)
	}
	if err := hint.Wrap(nil, "a step"); err != nil {
		t.Errorf("no error became %v", err)
	}
}

func TestMarks(t *testing.T) {
	cause, kind := errors.New("cause"), errors.New("kind")
	marked := hint.Mark(cause, kind)
	if marked.Error() != "cause" || !errors.Is(marked, cause) || !errors.Is(marked, kind) {
		t.Errorf("marked: %v", marked)
	}
	if unmarked := hint.Unmark(marked, kind); errors.Is(unmarked, kind) || !errors.Is(unmarked, cause) {
		t.Errorf("unmarked: %v", unmarked)
	}
}
