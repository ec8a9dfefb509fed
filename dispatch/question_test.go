package dispatch_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/provenance"
)

var askEvenReads = gate.Func(func(gate.Request) gate.Decision { return gate.Decision{Effect: gate.Ask} })

func TestAQuestionAsJSON(t *testing.T) {
	d, _ := build(t, dispatch.Config{Gate: askEvenReads, Tools: new(world).tools()})
	view := d.Session("run").As("a").InMode(gate.Plan)
	q, err := view.Preview(t.Context(), dispatch.Call{ID: "call_1", Name: "get", Args: []byte(`{"n":1.50}`)})
	testenv.OK(t, err)
	q.Request.Tool.Reach = contract.Reach{Network: contract.NetworkNone, Writes: contract.WritesNone, ReadsNothing: true}
	data, err := json.Marshal(q)
	testenv.OK(t, err)
	for _, want := range []string{
		`"Contract":{"name":"get"`, `"level":"trusted"`, `"Provenance":"trusted"`, `"Effect":"ask"`, `"Mode":"plan"`,
		`"CallID":"call_1","Session":"run","Answers":["no","once","session-these-args","session"]`,
	} {
		if !strings.Contains(string(data), want) {
			t.Errorf("%s lacks %s", data, want)
		}
	}

	var back dispatch.Question
	testenv.OK(t, json.Unmarshal(data, &back))
	if diff := cmp.Diff(q, back, cmpopts.IgnoreFields(q, "Contract", "Request.Session")); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(q.Contract.Spec(), back.Contract.Spec(), cmpopts.IgnoreFields(contract.Spec{}, "Timeout")); diff != "" {
		t.Error(diff)
	}
	c, digest := back.Contract, q.Contract.Provenance().Digest()
	if c.Provenance().Digest() != digest || c.Timeout() != q.Contract.Timeout() {
		t.Errorf("it has the digest %q and the timeout %v", c.Provenance().Digest(), c.Timeout())
	}
	if c.Provenance().Level() != provenance.Declared || c.TrustedReadOnly() || c.Risk() != contract.High {
		t.Errorf("decoding gave trust: %v", c)
	}

	testenv.OK(t, json.Unmarshal([]byte(strings.Replace(string(data), digest, "sha256:granted", 1)), &back))
	if got := contract.Bind(back.Contract, succeed).Contract().Provenance().Digest(); got == "sha256:granted" {
		t.Error("a handler took its digest from data")
	}
	testenv.Says(t, json.Unmarshal([]byte(`{"Decision":{"Effect":"permit"}}`), &back), "not an effect")
}

// A wrapper is an approver of a host's own type, as one that logs would be.
type wrapper struct{ inner dispatch.Approver }

func (w wrapper) Approve(ctx context.Context, q dispatch.Question) (dispatch.Answer, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return w.inner.Approve(ctx, q)
}

func TestAWrappedApproverKeepsItsAnswerAndItsName(t *testing.T) {
	person := dispatch.AnswerFunc(func(ctx context.Context, _ dispatch.Question) (dispatch.Answer, error) {
		dispatch.AnsweredBy(ctx, "ann")
		return dispatch.ForSession, nil
	})
	d, seen := build(t, dispatch.Config{Gate: askAll, Tools: []contract.Tool{sleep}, Approver: wrapper{person}})
	session := d.Session("run")
	timed(t, session, call("sleep", ""))
	timed(t, session, call("sleep", ""))
	first, second := (*seen)[0], (*seen)[1]
	if first.AnsweredBy != "ann" || second.AnsweredBy != "" {
		t.Errorf("they were answered by %q and %q", first.AnsweredBy, second.AnsweredBy)
	}
	if !strings.HasPrefix(second.Decision.Reason, "approved for this session") {
		t.Errorf("the second: %v", second.Decision)
	}
}

// argsGrants are a host's own, by the hash of the arguments.
type argsGrants struct{ keptGrants }

func (g argsGrants) Granted(c contract.ToolContract, r gate.Request) bool {
	return g.keptGrants.Granted(c, r) || g.names[r.ArgsHash()]
}

func (g argsGrants) KeepForArgs(_ context.Context, q dispatch.Question) error {
	g.names[q.Request.ArgsHash()] = true
	return nil
}

func TestAnAnswerForTheseArguments(t *testing.T) {
	broad := func() keptGrants { return keptGrants{names: map[string]bool{}} }
	for name, c := range map[string]struct {
		answer dispatch.Answer
		grants dispatch.Grants
		want   []int // the questions so far: after a call, the same respelt, another, and the first in another session
	}{
		"for the session":            {dispatch.ForSessionTheseArgs, nil, []int{1, 1, 2, 3}},
		"always":                     {dispatch.AlwaysTheseArgs, argsGrants{broad()}, []int{1, 1, 2, 2}},
		"a keeper that can't narrow": {dispatch.AlwaysTheseArgs, broad(), []int{1, 2, 3, 4}},
	} {
		asked := 0
		d, _ := build(t, dispatch.Config{
			Gate: askAll, Tools: []contract.Tool{sleep}, Grants: c.grants, Approver: counting(c.answer, &asked),
		})
		session := d.Session("run")
		var got []int
		for _, args := range []string{`{"text":"a","fail":""}`, `{ "fail": "", "text": "\u0061" }`, `{"text":"b"}`} {
			timed(t, session, call("sleep", args))
			got = append(got, asked)
		}
		timed(t, d.Session("other"), call("sleep", `{"text":"a","fail":""}`))
		if got = append(got, asked); !cmp.Equal(got, c.want) {
			t.Errorf("%s: asked %v", name, got)
		}
	}
}

func TestANestedCallNamesItsParent(t *testing.T) {
	outer := contract.Must(contract.Builtin("outer", contract.Spec{}, func(ctx context.Context, _ json.RawMessage) (contract.Result, error) {
		return dispatch.From(ctx).Call(ctx, call("sleep", ""))
	}))
	d, seen := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{sleep, outer}})
	d.Batch(t.Context(), []dispatch.Call{{Name: "outer"}, {Name: "outer"}})
	records := *seen
	for i := 0; i < 4; i += 2 {
		inner, outer := records[i], records[i+1]
		if inner.Parent == "" || inner.Parent != outer.Ref || outer.Parent != "" {
			t.Errorf("%q has the parent %q, and %q has %q", inner.Ref, inner.Parent, outer.Ref, outer.Parent)
		}
	}
	if records[1].Ref == records[3].Ref {
		t.Error("two calls have one ref")
	}
}

func TestATryNamesItsCommand(t *testing.T) {
	for _, calls := range [][]dispatch.Call{{command("cat")}, {command("cat"), command("cat")}} {
		synctest.Test(t, func(t *testing.T) {
			s := newShell(t, "")
			s.Batch(t.Context(), calls)
			if len(s.records) != 2*len(calls) {
				t.Fatalf("there are %d records", len(s.records))
			}
			for i := 0; i < len(s.records); i += 2 {
				if try, whole := s.records[i], s.records[i+1]; try.Parent == "" || try.Parent != whole.Ref {
					t.Errorf("the try has the parent %q, and its command is %q", try.Parent, whole.Ref)
				}
			}
		})
	}
}
