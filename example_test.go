package toolgrade_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/manifest"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// workspace stands in for a folder in which a person has run `toolgrade init`.
func workspace() (dir string, approver ssh.Signer, remove func()) {
	tmp, err := os.MkdirTemp("", "example")
	check(err)
	_, key, err := ed25519.GenerateKey(nil)
	check(err)
	approver, err = ssh.NewSignerFromKey(key)
	check(err)
	dir = filepath.Join(tmp, "project")
	check(os.Mkdir(dir, 0o755))
	check(os.Setenv("TOOLGRADE_HOME", filepath.Join(tmp, "state")))
	check(toolgrade.Init(dir, "", approver.PublicKey()))
	return dir, approver, func() { os.RemoveAll(tmp) }
}

func ExampleOpen() {
	dir, _, remove := workspace()
	defer remove()
	ctx := context.Background()
	clock := contract.Must(contract.Func("clock",
		contract.Spec{Description: "Tell the time.", Claims: contract.Claims{ReadOnly: contract.Yes}},
		func(context.Context, struct{}) (string, error) { return "noon", nil }))

	w, err := toolgrade.Open(ctx, dir, toolgrade.WithTools(clock))
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()

	tools := w.AnthropicTools(ctx) // or OpenAITools: send these to the model
	// Checked reads run side by side. Any other call overlaps nothing.
	outcomes := w.Batch(ctx, []dispatch.Call{{Name: "clock"}, {Name: "clock"}})
	verifier := w.ReadOnly() // lists and runs only tools that can't write

	fmt.Println(len(tools), outcomes[0].Result.Text, verifier.Tools(ctx))
	// Output: 1 noon [clock: trusted read-only, risk medium]
}

func ExampleWithShell() {
	dir, _, remove := workspace()
	defer remove()
	ctx := context.Background()
	person := dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		fmt.Println("it wanted to write", q.Wanted.Writes)
		return dispatch.No, nil
	})
	calls := []dispatch.Call{
		{Name: "shell", Args: []byte(`{"command": "ls -A"}`)},
		{Name: "shell", Args: []byte(`{"command": "echo 8080 > port"}`)},
	}

	w, err := toolgrade.Open(ctx, dir, toolgrade.WithShell(), toolgrade.WithApprover(person))
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()
	outcomes := w.Batch(ctx, calls) // the model's calls of the tool shell

	fmt.Print(outcomes[0].Result.Text) // on Linux: it wanted to write [port], and then .toolgrade
}

func ExampleAsService() {
	dir, approver, remove := workspace()
	defer remove()
	ctx, files := context.Background(), fstest.MapFS{"policy.toml": {Data: []byte(`[principals."tenant-*"]`)}}
	clock := contract.Must(contract.Func("clock", contract.Spec{}, func(context.Context, struct{}) (string, error) { return "noon", nil }))

	w, err := toolgrade.Open(ctx, dir, toolgrade.WithTools(clock), toolgrade.AsService(toolgrade.Service{
		Files:     files, // an embed.FS, say
		Approvers: []ssh.PublicKey{approver.PublicKey()},
	}))
	check(err)
	defer w.Close()

	tenant := w.As("tenant-7").Isolated()
	run := tenant.Session("run-1").WithApprover(dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		fmt.Println(q.Session, "asks about", q.CallID, "and offers", q.Answers)
		return dispatch.ForSession, nil
	}))
	for _, outcome := range run.Batch(ctx, []dispatch.Call{{ID: "call_1", Name: "clock"}, {ID: "call_2", Name: "clock"}}) {
		fmt.Println(outcome.Text())
	}
	// Output:
	// run-1 asks about call_1 and offers [no once session-these-args session]
	// noon
	// noon
}

func ExampleSources() {
	dir, approver, remove := workspace()
	defer remove()
	ctx, folder := context.Background(), filepath.Join(dir, "..", "own")
	var stored toolgrade.Sources // stands in for the host's database

	w, err := toolgrade.Open(ctx, dir, toolgrade.AsService(toolgrade.Service{
		Sources:   func() (toolgrade.Sources, error) { return stored, nil },
		Gate:      gate.Basic{Default: gate.Ask},
		Approvers: []ssh.PublicKey{approver.PublicKey()},
		Folder:    folder,
	}))
	check(err)
	defer w.Close()

	hello, err := contract.New(contract.Spec{Name: "hello", Claims: contract.Claims{ReadOnly: contract.Yes}})
	check(err)
	stored.Scripts = append(stored.Scripts, manifest.Manifest{
		Contract: hello,
		Process:  manifest.Process{Command: []string{"echo", "hello"}},
		Witness:  []manifest.Case{{Expect: "hello"}},
	})
	check(w.ReloadTools())
	fmt.Println(w.Tools(ctx))

	// Leave Unconfined out wherever there is a sandbox.
	review, err := w.Foundry().Adopt(ctx, "hello", foundry.AdoptOptions{Unconfined: true})
	check(err)
	check(w.Foundry().Enable(ctx, "hello", approver, foundry.Terms{Digest: review.Digest}))

	tenantsToken := "made-up"
	stored.Servers = append(stored.Servers, toolgrade.Server{
		Name:    "shop",
		URL:     "https://mcp.shop.test",
		Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"},
		Vars:    map[string]string{"TOKEN": tenantsToken},
	})
	check(w.ReloadTools())
	fmt.Println(w.ReadOnly().Tools(ctx))
	// Output:
	// [hello: claims read-only, declared, risk high]
	// [hello: trusted read-only, risk high]
}
