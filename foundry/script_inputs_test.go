package foundry_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestAScriptGetsTheValueOfItsVariableOrDoesNotRun(t *testing.T) {
	const schema = `input_schema = { type = "object", properties = { a = {}, b = {}, c = {}, d = {}, e = {}, text = {} } }`
	sized := func(key string, n int) string { return fmt.Sprintf("%q:%q", key, strings.Repeat("x", n)) }
	var crowd string
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		crowd += sized(key, 120<<10) + ","
	}
	for _, body := range []string{
		`touch ran; printf %s "$TOOLGRADE_INPUT_TEXT" | wc -c`,
		`touch ran; key=TEXT; printenv "TOOLGRADE_INPUT_$key" | tr -d '\n' | wc -c`,
	} {
		h := writer(t, body, schema)
		for _, members := range []string{sized("text", 128<<10), `"text":"a\u0000"`, crowd + sized("text", 121<<10)} {
			if _, err := h.Try("tool", "{"+members+"}"); !errors.Is(err, dispatch.ErrInvalidArgs) {
				t.Errorf("%.30s: got %v", members, err)
			}
		}
		if _, err := os.Stat(h.Path("ran")); err == nil {
			t.Error("it ran")
		}
		for members, want := range map[string]int{sized("text", 40<<10): 40 << 10, `"text":[1, 2]`: len("[1,2]")} {
			if got := strings.TrimSpace(h.Run("tool", "{"+members+"}")); got != fmt.Sprint(want) {
				t.Errorf("%.30s: it got %s bytes", members, got)
			}
		}
	}

	h := writer(t, `printf %s "$TOOLGRADE_INPUT_TEXT"`, schema)
	if got := h.Run("tool", "{"+crowd+`"text":"last"}`); got != "last" {
		t.Errorf("after long arguments that it does not read, it got %q", got)
	}
}

func TestAConfinedScriptGetsTheLongestVariable(t *testing.T) {
	testspace.Sandbox(t)
	const schema = `input_schema = { type = "object", properties = { text = {} } }`
	h := testspace.New(t, testspace.Script("tool", `printf %s "$TOOLGRADE_INPUT_TEXT"`, schema)).Open()
	longest := strings.Repeat("x", 128<<10-len("TOOLGRADE_INPUT_TEXT=")-1)
	if got := h.Run("tool", `{"text":"`+longest+`"}`); got != longest {
		t.Errorf("it got %d bytes", len(got))
	}
}
