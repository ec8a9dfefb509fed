package manual_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"golang.org/x/crypto/ssh"
	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/test/pgtest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// This file has each block of docs/library.md, word for word, with what it needs around it.

func TestRunningCalls(t *testing.T) {
	testspace.Sandbox(t)
	s := testspace.New(t, testspace.Script("hello", "echo hello", ""))
	t.Setenv("TOOLGRADE_HOME", s.Home)
	ctx, dir, approver := t.Context(), s.Dir, s.Key

	clock := contract.Must(contract.Func("clock",
		contract.Spec{Description: "Tell the time.", Claims: contract.Claims{ReadOnly: contract.Yes, OpenWorld: contract.No}},
		func(context.Context, struct{}) (string, error) { return "noon", nil }))

	person := dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
		fmt.Printf("Run %s with %s? %s\n", q.Contract.Name(), q.Request.Args, q.Decision.Reason)
		return dispatch.Once, nil // or No, or another of q.Answers
	})

	w, err := toolgrade.Open(ctx, dir, toolgrade.WithTools(clock), toolgrade.WithShell(), toolgrade.WithApprover(person))
	if err != nil {
		log.Fatal(err)
	}
	defer w.Close()

	tools := w.AnthropicTools(ctx) // or OpenAITools: send these to the model
	calls := []dispatch.Call{{ID: "call_1", Name: "clock", Args: []byte(`{}`)}}
	for _, outcome := range w.Batch(ctx, calls) {
		fmt.Println(outcome.Text()) // give this to the model, whether the call failed or not
	}

	verifier := w.ReadOnly()        // lists and runs only trusted read-only tools
	planner := w.InMode(gate.Plan)  // asks about any other
	few := w.Only("clock", "fs__*") // has only these

	review, err := w.Foundry().Adopt(ctx, "hello", foundry.AdoptOptions{})
	if err != nil {
		log.Fatal(err)
	}
	err = w.Foundry().Enable(ctx, "hello", approver, foundry.Terms{Digest: review.Digest})
	OK(t, err)

	got := fmt.Sprintf("%d; %s; %d; %s", len(tools), testspace.Names(verifier), len(planner.Tools(ctx)), testspace.Names(few))
	if want := "4; clock hello read_shell; 4; clock"; got != want {
		t.Errorf("the views have %s, want %s", got, want)
	}

	verify := contract.Must(contract.Func("verify",
		contract.Spec{Description: "Check the work.", Delegates: true, Claims: contract.Claims{ReadOnly: contract.Yes}},
		func(ctx context.Context, _ struct{}) (string, error) {
			fenced := dispatch.From(ctx) // run the verifier's own model on this view
			return fenced.Batch(ctx, calls)[0].Text(), nil
		}))
	OK(t, w.Add(verify))
	if got, err := testspace.Call(w.WithApprover(nil), "verify", "{}"); got != "noon" || err != nil {
		t.Errorf("with no one to ask, the verifier gave %q, %v", got, err)
	}
}

func TestAService(t *testing.T) {
	t.Setenv("DATABASE_URL", pgtest.Database(t))
	ctx, dir, folder, approver := t.Context(), t.TempDir(), t.TempDir(), testspace.Key(t)
	files := fstest.MapFS{"policy.toml": {Data: []byte(`default = "ask"`)}}

	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL")) // once in each process
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close() // after the workspaces

	w, err := toolgrade.Open(ctx, dir, toolgrade.AsService(toolgrade.Service{
		Files:     files,      // an fs.FS with policy.toml, and perhaps config.toml and tools/
		Project:   "tenant-7", // its part of the ledger and of the sessions
		Approvers: []ssh.PublicKey{approver.PublicKey()},
		Folder:    folder, // one that it may write, for the shell, scripts and local servers
	}), toolgrade.WithLedger(store), toolgrade.WithSessions(store.Sessions()))
	OK(t, err)
	defer w.Close()

	send := func(context.Context, struct{}) (string, error) { return "sent", nil }
	OK(t, w.Add(contract.Must(contract.Func("mail", contract.Spec{}, send))))
	later := func(context.Context, dispatch.Question) (dispatch.Answer, error) { return dispatch.Later, nil }
	answerLater(t, w.WithApprover(dispatch.AnswerFunc(later)), []dispatch.Call{{ID: "call_1", Name: "mail"}})
}

func answerLater(t *testing.T, w *dispatch.Dispatcher, calls []dispatch.Call) {
	ctx := t.Context()

	conversation := w.Session("conv-1")
	if err := conversation.UserTyped(ctx, "Tell bob@shop.test the time."); err != nil { // for the policy's typed()
		log.Fatal(err)
	}

	pending := dispatch.PendingOf(conversation.Batch(ctx, calls)...) // nil unless the batch has stopped
	stored, err := json.Marshal(pending)
	OK(t, err)

	var waiting dispatch.Pending
	if err := json.Unmarshal(stored, &waiting); err != nil {
		log.Fatal(err)
	}
	outcomes, err := w.Session("conv-1").Resume(ctx, &waiting, dispatch.Once, "ann")
	OK(t, err)

	if got := outcomes[0].Text(); got != "sent" {
		t.Errorf("the answered call gave %q", got)
	}
}

func TestTheLaws(t *testing.T) {
	OK(t, flag.Set("rapid.seed", "1"))
	// The policy is the block under "Set a ceiling, and fence a verifier".
	blocks := fenced.FindAllStringSubmatch(read(t, filepath.Join(Root(), "docs", "policy.md")), -1)
	t.Chdir(Folder(t, map[string]string{".toolgrade/policy.toml": blocks[2][3]}))

	text, err := os.ReadFile(".toolgrade/policy.toml")
	if err != nil {
		t.Fatal(err)
	}
	p, err := policy.Parse(".", "policy.toml", text)
	if err != nil {
		t.Fatal(err)
	}
	requests := contracttest.RequestsFor(p)
	rapid.Check(t, contracttest.CeilingHolds(p, contract.High, requests))
	rapid.Check(t, contracttest.FenceHolds(p, "verifier", requests))
	rapid.Check(t, contracttest.ClaimsAddNoPower(p, requests))
}
