package toolgrade_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestAScopeIsNeverOverlooked(t *testing.T) {
	h := testspace.New(t, testspace.Files{testspace.Policy: "default = 'ask'", testspace.Manifest("git"): "name = 'git'\ncommand = ['echo', 'done']"}).Open()
	c := h.Standing("git").Tool.Contract()
	testenv.OK(t, h.Foundry().Grant(t.Context(), c, gate.Default, h.Key, time.Time{}, foundry.Scope{When: `args.n == 1`}))
	testenv.Says(t, h.Foundry().Grant(t.Context(), c, gate.Default, h.Key, time.Time{}, foundry.Scope{When: `no condition`}))
	testenv.Says(t, h.Foundry().Grant(t.Context(), c, "review", h.Key, time.Time{}), "not a mode")
	for _, record := range []string{`{"mode":"default","when":"no condition"}`, `{"mode":"default","only_on":"Mondays"}`} {
		later := ledger.Item{Name: "git", Digest: c.Provenance().Digest(), Mode: "scoped", Record: []byte(record)}
		_, err := h.Foundry().Ledger().Append(t.Context(), ledger.Entry{Kind: ledger.Grant, Project: "test", Tools: []ledger.Item{later}}, h.Key)
		testenv.OK(t, err)
	}

	h.Run("git", `{"n":1}`)
	_, err := h.Try("git", `{"n":2}`)
	testenv.Says(t, err, "needs approval")
}

// asking returns a workspace whose policy asks about its tool git, and a way to grant that.
func asking(t *testing.T) (h testspace.Host, grant func(foundry.Scope, time.Time)) {
	h = testspace.New(t, testspace.Files{
		testspace.Policy:          "default = 'ask'\n[principals.'*']",
		testspace.Manifest("git"): "name = 'git'\ncommand = ['echo', 'done']",
	}).Open()
	return h, func(scope foundry.Scope, expires time.Time) {
		testenv.OK(t, h.Foundry().Grant(t.Context(), h.Standing("git").Tool.Contract(), "default", h.Key, expires, scope))
	}
}

func TestAScopedGrantIsForOneDigest(t *testing.T) {
	h, grant := asking(t)
	grant(foundry.Scope{When: "true"}, time.Time{})
	h.Run("git", "{}")
	h.Edit(testspace.Manifest("git"), "done", "other")
	_, err := h.Try("git", "{}")
	testenv.Says(t, err, "needs approval")
}

func TestAScopeMustHoldForEachPrincipalOfAChain(t *testing.T) {
	for _, scope := range []foundry.Scope{{Principal: "ann"}, {When: "principal == 'ann'"}} {
		h, grant := asking(t)
		grant(scope, time.Time{})
		_, err := testspace.Call(h.As("ann"), "git", "{}")
		testenv.OK(t, err)
		for _, view := range []*dispatch.Dispatcher{h.As("ann").As("bob"), h.As("bob").As("ann")} {
			_, err = testspace.Call(view, "git", "{}")
			testenv.Says(t, err, "needs approval")
		}
	}
}

func TestAGrantReplacesOnlyOneWithTheSameScope(t *testing.T) {
	h, grant := asking(t)
	ann, bob, soon := foundry.Scope{Principal: "ann"}, foundry.Scope{Principal: "bob"}, time.Now().Add(time.Hour)
	grant(ann, time.Time{})
	grant(bob, time.Time{})
	grant(ann, soon)
	grants, err := h.Foundry().Grants()
	testenv.OK(t, err)
	if len(grants) != 2 || grants[0].Scope != ann || grants[0].Expires.IsZero() || grants[1].Scope != bob {
		t.Errorf("these stand: %+v", grants)
	}
}

func TestAlwaysForTheseArguments(t *testing.T) {
	h, _ := asking(t)
	const args = `{"command":"login hunter2"}`
	person := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		return dispatch.AlwaysTheseArgs, nil
	})
	_, err := testspace.Call(h.Open(toolgrade.WithApprover(person), toolgrade.WithGrantKey(h.Key)).As("ann"), "git", args)
	testenv.OK(t, err)

	later := h.Open()
	_, err = testspace.Call(later.As("ann"), "git", `{ "command": "login hunter2" }`)
	testenv.OK(t, err)
	_, err = testspace.Call(later.As("ann"), "git", `{"command":"push -f"}`)
	testenv.Says(t, err, "needs approval")
	_, err = testspace.Call(later.As("bob"), "git", args)
	testenv.Says(t, err, "needs approval")

	// A reader that knows no args_hash grants nothing by such a record, as TestAScopeIsNeverOverlooked shows.
	view, err := later.Foundry().Ledger().View()
	testenv.OK(t, err)
	var written []string
	for e := range view.History("test", "git", ledger.Grant) {
		written = append(written, e.Tool.Mode+" "+string(e.Tool.Record))
	}
	hash := sha256.Sum256([]byte("toolgrade arguments v1\n" + args))
	want := fmt.Sprintf(`scoped {"mode":"default","principal":"ann","args_hash":"sha256:%x"}`, hash)
	if len(written) != 1 || written[0] != want {
		t.Errorf("the ledger has %q", written)
	}
}
