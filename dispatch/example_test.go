package dispatch_test

import (
	"context"
	"fmt"
	"log"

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
