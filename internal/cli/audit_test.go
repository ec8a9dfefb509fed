package cli

import (
	"testing"

	"github.com/toolgrade/toolgrade/dispatch/audit"
)

func TestAPendingQuestionAndItsAnswerAreOneQuestion(t *testing.T) {
	q := newQuestions()
	for _, e := range []audit.Entry{
		{Ref: "yes", Effect: "ask", Outcome: "pending"},
		{Ref: "no", Effect: "ask", Outcome: "pending"},
		{Ref: "open", Effect: "ask", Outcome: "pending"},
		{Ref: "its try", Parent: "open", Effect: "ask", Outcome: "pending"},
		{Ref: "yes", Effect: "allow", Reason: "approved when asked: the default", Outcome: "ok"},
		{Ref: "no", Effect: "ask", Outcome: "refused"},
		{Effect: "ask", Outcome: "refused"}, // the first release wrote no ref
	} {
		e.Tool = "deploy"
		q.add(e)
	}
	if len(q.counts) != 1 {
		t.Fatalf("there are %d rows", len(q.counts))
	}
	for _, c := range q.counts {
		if c.Asked != 4 || *c.Approved != 1 || c.Pending != 1 {
			t.Errorf("%d asked, %d approved and %d pending", c.Asked, *c.Approved, c.Pending)
		}
	}
}
