package contract_test

import (
	"context"
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
)

func ExampleFunc() {
	type query struct {
		Word string `json:"word" jsonschema:"the word to measure"`
	}
	length := contract.Must(contract.Func("length", contract.Spec{Claims: contract.Claims{ReadOnly: contract.Yes, Risk: contract.Low}},
		func(_ context.Context, q query) (int, error) { return len(q.Word), nil }))

	fmt.Println(length.Contract())
	fmt.Println(contract.Bind(length.Contract(), nil).Contract()) // trust does not follow a contract to other code
	// Output:
	// length: trusted read-only, risk low
	// length: claims read-only, declared, risk high
}
