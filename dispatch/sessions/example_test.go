package sessions_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/gate/policy"
)

// Two dispatchers that share a store share each session's budget.
func ExampleMemory() {
	ctx := context.Background()
	oneMail, err := policy.Parse(".", "policy.toml", []byte(`
default = "allow"

[[rule]]
effect = "deny"
tools = ["mail"]
when = 'session.calls("mail") >= 1'
`))
	if err != nil {
		log.Fatal(err)
	}
	mail := contract.Must(contract.Func("mail", contract.Spec{},
		func(context.Context, struct{}) (string, error) { return "sent", nil }))
	store := &sessions.Memory{MaxBytes: 16 << 20}

	for _, id := range []string{"conv-1", "conv-1", "conv-2"} {
		d, err := dispatch.New(dispatch.Config{Gate: oneMail, Tools: []contract.Tool{mail}, Sessions: store})
		if err != nil {
			log.Fatal(err)
		}
		_, err = d.Session(id).Call(ctx, dispatch.Call{Name: "mail"})
		fmt.Println(id, "may send:", err == nil)
	}
	// Output:
	// conv-1 may send: true
	// conv-1 may send: false
	// conv-2 may send: true
}
