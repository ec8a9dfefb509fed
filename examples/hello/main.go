// Hello is the README's program: an agent with a governed shell, and a verifier that can only read.
// Run it in a module in which `toolgrade init` has been run.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
)

func main() {
	ctx := context.Background()
	person := dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		fmt.Println("a command wanted", q.Wanted)
		return dispatch.No, nil // or dispatch.Once, to let it change this folder
	})
	agent, err := toolgrade.Open(ctx, ".", toolgrade.WithShell(), toolgrade.WithApprover(person))
	if err != nil {
		log.Fatal(err)
	}
	defer agent.Close()

	read := dispatch.Call{Name: "shell", Args: []byte(`{"command": "head -1 go.mod"}`)}    // asks no one
	write := dispatch.Call{Name: "shell", Args: []byte(`{"command": "echo 8080 > port"}`)} // asks the person
	for _, outcome := range agent.Batch(ctx, []dispatch.Call{read, write}) {
		fmt.Println(outcome.Text()) // what the model gets back
	}

	verifier := agent.ReadOnly() // its shell is read_shell, in which the kernel refuses every write
	write.Name = "read_shell"
	fmt.Println(verifier.Batch(ctx, []dispatch.Call{write})[0].Text())
}
