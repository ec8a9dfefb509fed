package provenance_test

import (
	"context"
	"fmt"

	"github.com/toolgrade/toolgrade/contract"
)

func Example() {
	clock := contract.Must(contract.Func("clock", contract.Spec{},
		func(context.Context, struct{}) (string, error) { return "noon", nil }))
	builtIn := clock.Contract().Provenance()
	fmt.Println(builtIn.Level(), builtIn.Origin())

	// The same contract with other code vouches only for itself.
	rebound := contract.Bind(clock.Contract(), clock.Run).Contract().Provenance()
	fmt.Println(rebound.Level(), rebound.Origin())
	// Output:
	// trusted host
	// declared host
}
