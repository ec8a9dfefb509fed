// Package trips counts the round trips that calls make to PostgreSQL, on the wire, with the
// ledger and the sessions in one database. The benchmark prints the counts, and a test holds them.
package trips

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing/fstest"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
)

// A Row is some calls of one tool in a new session, which take turns on two replicas.
type Row struct {
	What   string
	Calls  int
	Target int // the most round trips for each call

	tool    string
	atOnce  bool
	allowed int // how many the policy lets run

	Trips int // but for the ledger's
	Took  time.Duration
}

// A Result is what [Count] found.
type Result struct {
	Rows []Row

	// The ledger is read at intervals, whatever is called. Polls is the most that this can explain.
	LedgerTrips, Polls int
}

var rows = []Row{
	{What: "a built-in, with no session rule", tool: "builtin", Calls: 20, allowed: 20, Target: 1},
	{What: "a Declared script, with no session rule", tool: "declared", Calls: 10, allowed: 10, Target: 1},
	{What: "an enabled script, with no session rule", tool: "enabled", Calls: 10, allowed: 10, Target: 1},
	{What: "a built-in that a grant answers for", tool: "granted", Calls: 20, allowed: 20, Target: 1},
	{What: "racing calls, with no session rule", tool: "builtin", atOnce: true, Calls: 200, allowed: 200, Target: 1},
	{What: "a built-in, under a budget", tool: "builtin_budget", Calls: 20, allowed: 8, Target: 2},
	{What: "a Declared script, under a budget", tool: "declared_budget", Calls: 10, allowed: 8, Target: 2},
	{What: "an enabled script, under a budget", tool: "enabled_budget", Calls: 10, allowed: 8, Target: 2},
	{What: "racing calls, of which a budget allows 150", tool: "race", atOnce: true, Calls: 200, allowed: 150, Target: 2},
	{What: "a call that a person is asked about", tool: "asked", Calls: 20, allowed: 20, Target: 2},
	{What: "a call that a session rule has a person asked about", tool: "flow", Calls: 20, allowed: 20, Target: 4},
}

const policy = `
default = "allow"

[[rule]]
effect = "deny"
tools = ["*_budget"]
when = 'session.calls("*") >= 8'

[[rule]]
effect = "deny"
tools = ["race"]
when = 'session.calls("race") >= 150'

[[rule]]
effect = "ask"
tools = ["granted", "asked"]

[[rule]]
effect = "ask"
tools = ["flow"]
when = 'session.calls("*") >= 0'
`

// Count makes the calls. It needs an empty database on a TCP port, an empty folder, and a sandbox.
func Count(ctx context.Context, database, dir string) (Result, error) {
	wire, err := newWire(database)
	if err != nil {
		return Result{}, err
	}
	defer wire.Close()
	key, err := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return Result{}, err
	}
	work := filepath.Join(dir, "work")
	if err := os.MkdirAll(work, 0o700); err != nil {
		return Result{}, err
	}

	var replicas []*toolgrade.Workspace
	for i := range 2 {
		store, err := postgres.Open(ctx, wire.url, postgres.WithStaleAfter(time.Hour))
		if err != nil {
			return Result{}, err
		}
		defer store.Close()
		w, err := open(ctx, store, key, work, filepath.Join(dir, fmt.Sprint("own-", i)))
		if err != nil {
			return Result{}, err
		}
		defer w.Close()
		if i == 0 {
			err = approve(ctx, w, key)
		}
		_, firstUse := w.Session("").Call(ctx, dispatch.Call{Name: "builtin"}) // makes the table
		if err := errors.Join(err, firstUse); err != nil {
			return Result{}, err
		}
		replicas = append(replicas, w)
	}

	var result Result
	start, ledgerBefore := time.Now(), wire.ledger.Load()
	for _, row := range rows {
		began, before := time.Now(), wire.others.Load()
		if err := row.call(ctx, replicas); err != nil {
			return Result{}, fmt.Errorf("%s: %w", row.What, err)
		}
		row.Trips = int(wire.others.Load() - before)
		row.Took = time.Since(began)
		result.Rows = append(result.Rows, row)
	}
	result.LedgerTrips = int(wire.ledger.Load() - ledgerBefore)
	const whileStarting = 4 // to listen, and to read at the first notices
	result.Polls = len(replicas) * (int(time.Since(start)/time.Second) + whileStarting)
	return result, nil
}

func open(ctx context.Context, store *postgres.Store, key ssh.Signer, dir, own string) (*toolgrade.Workspace, error) {
	files := fstest.MapFS{"policy.toml": {Data: []byte(policy)}}
	for _, name := range []string{"declared", "declared_budget", "enabled", "enabled_budget"} {
		manifest := fmt.Appendf(nil, "name = %q\ncommand = ['echo', 'ok']\nread_only = true\n[[witness]]\ninput = {}\n", name)
		files["tools/"+name+".toml"] = &fstest.MapFile{Data: manifest}
	}
	yes := func(context.Context, dispatch.Question) (dispatch.Answer, error) { return dispatch.Once, nil }
	return toolgrade.Open(ctx, dir,
		toolgrade.AsService(toolgrade.Service{
			Files: files, Project: "trips", Folder: own, Approvers: []ssh.PublicKey{key.PublicKey()},
		}),
		toolgrade.WithLedger(store),
		toolgrade.WithSessions(store.Sessions()),
		toolgrade.WithApprover(dispatch.AnswerFunc(yes)),
		toolgrade.WithTools(
			granted,
			contract.Must(contract.Func("builtin", contract.Spec{}, nothing)),
			contract.Must(contract.Func("builtin_budget", contract.Spec{}, nothing)),
			contract.Must(contract.Func("race", contract.Spec{}, nothing)),
			contract.Must(contract.Func("asked", contract.Spec{}, nothing)),
			contract.Must(contract.Func("flow", contract.Spec{}, nothing)),
		),
	)
}

var granted = contract.Must(contract.Func("granted", contract.Spec{}, nothing))

func nothing(context.Context, struct{}) (string, error) { return "", nil }

func approve(ctx context.Context, w *toolgrade.Workspace, key ssh.Signer) error {
	for _, name := range []string{"enabled", "enabled_budget"} {
		review, err := w.Foundry().Adopt(ctx, name, foundry.AdoptOptions{})
		if err != nil {
			return err
		}
		if err := w.Foundry().Enable(ctx, name, key, foundry.Terms{Digest: review.Digest}); err != nil {
			return err
		}
	}
	return w.Foundry().Grant(ctx, granted.Contract(), "default", key, time.Time{})
}

func (r Row) call(ctx context.Context, replicas []*toolgrade.Workspace) error {
	var callers sync.WaitGroup
	var ran atomic.Int64
	var failure atomic.Pointer[error]
	for i := range r.Calls {
		callers.Go(func() {
			if _, err := replicas[i%2].Session(r.What).Call(ctx, dispatch.Call{Name: r.tool}); err != nil {
				failure.Store(&err)
				return
			}
			ran.Add(1)
		})
		if !r.atOnce {
			callers.Wait()
		}
	}
	callers.Wait()
	if int(ran.Load()) == r.allowed {
		return nil
	}
	err := fmt.Errorf("%d calls ran, and not %d", ran.Load(), r.allowed)
	if last := failure.Load(); last != nil {
		err = fmt.Errorf("%w: %w", err, *last)
	}
	return err
}
