package dispatch_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/gate"
)

func counter() []contract.Tool {
	n := 0 // with no lock, since a write overlaps nothing
	return []contract.Tool{
		contract.Must(contract.Func("get", contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes, SpeculationSafe: true}},
			func(context.Context, struct{}) (int, error) { return n, nil })),
		contract.Must(contract.Func("add", contract.Spec{},
			func(context.Context, struct{}) (string, error) { n++; return "added", nil })),
	}
}

func ExampleNew() {
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: counter()})
	if err != nil {
		log.Fatal(err)
	}
	for _, outcome := range d.Batch(context.Background(), []dispatch.Call{{Name: "get"}, {Name: "add"}, {Name: "get"}}) {
		fmt.Println(outcome.Result.Text)
	}
	_, err = d.ReadOnly().Call(context.Background(), dispatch.Call{Name: "add"})
	fmt.Println(err)
	// Output:
	// 0
	// added
	// 1
	// add is refused: only trusted read-only tools pass the read-only fence
}

func ExampleDispatcher_Turn() {
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: counter()})
	if err != nil {
		log.Fatal(err)
	}
	calls, turn := []dispatch.Call{{Name: "get"}, {Name: "add"}, {Name: "get"}}, d.Turn(context.Background())
	for _, call := range calls { // as the model streams them
		fmt.Println(call.Name, "starts early:", turn.Offer(call))
	}
	fmt.Println(turn.Commit(calls)[2].Result.Text)
	// Output:
	// get starts early: true
	// add starts early: false
	// get starts early: false
	// 1
}

func ExampleDispatcher_Resume() {
	ctx := context.Background()
	later := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		return dispatch.Later, nil
	})
	d, err := dispatch.New(dispatch.Config{Gate: gate.Basic{Default: gate.Ask}, Tools: counter(), Approver: later})
	if err != nil {
		log.Fatal(err)
	}
	calls := []dispatch.Call{{ID: "c1", Name: "get"}, {ID: "c2", Name: "add"}, {ID: "c3", Name: "get"}}
	outcomes := d.Session("conv-1").Batch(ctx, calls)
	stored, err := json.Marshal(dispatch.PendingOf(outcomes...))
	if err != nil {
		log.Fatal(err)
	}

	// An hour later, on any replica that shares the sessions' store:
	var pending dispatch.Pending
	if err := json.Unmarshal(stored, &pending); err != nil {
		log.Fatal(err)
	}
	fmt.Println("run", pending.Question().Contract.Name()+"?")
	outcomes, err = d.Session("conv-1").Resume(ctx, &pending, dispatch.Once, "ann")
	if err != nil {
		log.Fatal(err)
	}
	for i, call := range pending.Calls() {
		fmt.Println(call.ID, outcomes[i].Text())
	}
	_, err = d.Session("conv-1").Resume(ctx, &pending, dispatch.Once, "bob")
	fmt.Println(errors.Is(err, dispatch.ErrNotPending))
	// Output:
	// run add?
	// c1 0
	// c2 added
	// c3 1
	// true
}

func ExamplePendingOf() {
	later := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		return dispatch.Later, nil
	})
	d, err := dispatch.New(dispatch.Config{Gate: gate.Basic{Default: gate.Ask}, Tools: counter(), Approver: later})
	if err != nil {
		log.Fatal(err)
	}
	_, err = d.Session("conv-1").Call(context.Background(), dispatch.Call{ID: "c1", Name: "add"})
	if pending := dispatch.PendingOf(dispatch.Outcome{Err: err}); pending != nil {
		fmt.Println(pending.Question().CallID+":", err)
	}
	// Output: c1: add waits for a person's answer
}

// A printer is an observer that prints how each call was allowed.
type printer struct{}

func (printer) Start(ctx context.Context, _ dispatch.Call) context.Context { return ctx }

func (printer) End(_ context.Context, r dispatch.Record) {
	fmt.Printf("%s %s, answered by %q\n", r.Call.Name, r.Outcome, r.AnsweredBy)
}

func ExampleAnsweredBy() {
	person := dispatch.AnswerFunc(func(ctx context.Context, _ dispatch.Question) (dispatch.Answer, error) {
		dispatch.AnsweredBy(ctx, "ann")
		return dispatch.ForSessionTheseArgs, nil
	})
	d, err := dispatch.New(dispatch.Config{
		Gate: gate.Basic{Default: gate.Ask}, Tools: counter(), Approver: person, Observers: []dispatch.Observer{printer{}},
	})
	if err != nil {
		log.Fatal(err)
	}
	d.Session("conv-1").Batch(context.Background(), []dispatch.Call{{Name: "add"}, {Name: "add"}})
	// Output:
	// add ok, answered by "ann"
	// add ok, answered by ""
}

func ExampleWithProgress() {
	ctx := context.Background()
	index := contract.Must(contract.Func("index", contract.Spec{}, func(ctx context.Context, _ struct{}) (string, error) {
		contract.ReportProgress(ctx, contract.Progress{Done: 1, Total: 2, Message: "reading"})
		return "indexed", nil
	}))
	d, err := dispatch.New(dispatch.Config{Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{index}})
	if err != nil {
		log.Fatal(err)
	}

	ctx = dispatch.WithProgress(ctx, func(r dispatch.Record, p contract.Progress) {
		fmt.Printf("%s: %v of %v, %s\n%s", r.Call.ID, p.Done, p.Total, p.Message, p.Output)
	})
	result, err := d.Call(ctx, dispatch.Call{ID: "call-1", Name: "index"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text)
	// Output:
	// call-1: 1 of 2, reading
	// indexed
}

func ExampleFilter() {
	whoami := contract.Must(contract.Func("whoami", contract.Spec{}, func(context.Context, struct{}) (string, error) {
		return "ann, with the token t-1234", nil
	}))
	redact := func(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
		out.Result.Text = strings.ReplaceAll(out.Result.Text, "t-1234", "[secret]")
		return out, nil
	}
	d, err := dispatch.New(dispatch.Config{
		Gate: gate.Ceiling(contract.High), Tools: []contract.Tool{whoami}, Filters: []dispatch.Filter{redact},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Batch(context.Background(), []dispatch.Call{{Name: "whoami"}})[0].Text())
	// Output: ann, with the token [secret]
}
