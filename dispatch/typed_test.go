package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

func TestTypedFollowsTheSessionAcrossReplicas(t *testing.T) {
	store := new(watchedStore)
	var questions []byte
	refuse := dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (no dispatch.Answer, err error) {
		data, err := json.Marshal(q)
		questions = append(questions, data...)
		return no, err
	})
	rules := sessionRule("ask", "mail", "!typed(args.to)")
	one := newDesk(t, rules, dispatch.Config{Sessions: store})
	other := newDesk(t, rules, dispatch.Config{Sessions: store, Approver: refuse})
	sends := func(session, to string) bool {
		_, err := other.Session(session).Call(t.Context(), dispatch.Call{Name: "mail", Args: []byte(`{"to":"` + to + `"}`)})
		if err != nil && !errors.Is(err, dispatch.ErrRefused) {
			t.Fatal(err)
		}
		return err == nil
	}

	testenv.OK(t, one.Session("a").UserTyped(t.Context(), "Tell bob@shop.test about the rhubarb."))
	if !sends("a", "bob@shop.test") || strings.Join(store.methods, " ") != "AddIf" {
		t.Errorf("a typed target was refused, or took %v", store.methods)
	}
	if sends("a", "eve@evil.test") || sends("b", "bob@shop.test") {
		t.Error("a target that was not typed in the session passed")
	}
	if len(questions) == 0 || strings.Contains(string(questions), "rhubarb") {
		t.Errorf("the questions are %s", questions)
	}
	testenv.OK(t, one.EndSession(t.Context(), "a"))
	testenv.OK(t, one.Session("a").UserTyped(t.Context(), "bob@shop.test"))
	if sends("a", "bob@shop.test") {
		t.Error("a forgotten session was read for the call")
	}
}
