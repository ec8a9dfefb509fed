package postgres_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/sessions"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/test/pgtest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

var mail = contract.Must(contract.Func("mail", contract.Spec{}, func(context.Context, struct{}) (string, error) { return "sent", nil }))

// tenant opens a workspace in which mail needs the ledger, for its grant, and the sessions, for its budget of 2.
func tenant(t *testing.T, store *postgres.Store, key ssh.Signer, project string) *toolgrade.Workspace {
	rules := "default = 'ask'\n[[rule]]\neffect = 'deny'\ntools = ['mail']\nwhen = 'session.calls(\"mail\") >= 2'\n"
	p, err := policy.Parse(".", "policy.toml", []byte(rules))
	testenv.OK(t, err)
	w, err := toolgrade.Open(t.Context(), t.TempDir(), toolgrade.WithTools(mail),
		toolgrade.AsService(toolgrade.Service{Gate: p, Project: project, Approvers: []ssh.PublicKey{key.PublicKey()}}),
		toolgrade.WithLedger(store), toolgrade.WithSessions(store.Sessions()))
	testenv.OK(t, err)
	t.Cleanup(func() { w.Close() })
	testenv.OK(t, w.Foundry().Grant(t.Context(), mail.Contract(), "default", key, time.Time{}))
	return w
}

func send(w *toolgrade.Workspace, session string) error {
	_, err := testspace.Call(w.Session(session), "mail", "")
	return err
}

func count(t *testing.T, url, query string) (n int) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	testenv.OK(t, err)
	defer conn.Close(t.Context())
	testenv.OK(t, conn.QueryRow(t.Context(), query).Scan(&n))
	return n
}

const ours = " FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'toolgrade'"

func TestTenTenantsShareAPoolAndOneCloses(t *testing.T) {
	url, key := pgtest.Database(t), testspace.Key(t)
	store := open(t, url+"&pool_max_conns=2")
	var tenants []*toolgrade.Workspace
	for i := range 10 {
		tenants = append(tenants, tenant(t, store, key, fmt.Sprint("tenant-", i)))
	}
	testenv.OK(t, tenants[0].Close())
	_, err := toolgrade.Open(t.Context(), t.TempDir(), toolgrade.AsService(toolgrade.Service{}), toolgrade.WithLedger(store))
	testenv.Says(t, err, "no project")

	var all sync.WaitGroup
	for _, w := range tenants[1:] {
		all.Go(func() {
			for i := range 3 {
				if err := send(w, "conv-1"); (err == nil) != (i < 2) {
					t.Errorf("mail %d: %v", i, err)
				}
			}
		})
	}
	all.Wait()
	testenv.Eventually(t, "there are three connections at most", func() bool { return count(t, url, "SELECT count(*)"+ours) <= 3 })
}

func TestARowThatCannotBeReadDenies(t *testing.T) {
	url := pgtest.Database(t)
	store := open(t, url)
	w := tenant(t, store, testspace.Key(t), "shop")
	for edit, says := range map[string]string{
		"version = 2":          "version 2",
		"counts = '{}'":        "damaged",
		"counts = '{-1}'":      "damaged",
		"times = '{abc}'":      "damaged",
		"tools = '{NULL}'":     "damaged",
		"keys = '{too short}'": "damaged",
	} {
		testenv.OK(t, send(w, edit))
		pgtest.Exec(t, url, "UPDATE toolgrade.sessions SET "+edit)
		err := send(w, edit)
		testenv.Says(t, err, "refused", "store failed", says)
		if !errors.Is(err, dispatch.ErrRefused) {
			t.Errorf("%s: %v", edit, err)
		}
	}
}

// The row is what the package comment describes, so this is what later releases must go on reading.
func TestAStoredSessionOfVersion1(t *testing.T) {
	url := pgtest.Database(t)
	w := tenant(t, open(t, url), testspace.Key(t), "shop")
	testenv.OK(t, send(w, "another"))
	pgtest.Exec(t, url, `INSERT INTO toolgrade.sessions (id, version, changed, tools, counts, times, keys) VALUES (
		sha256(int8send(7) || 'session' || int8send(4) || 'shop' || int8send(6) || 'conv-1'),
		1, now(), ARRAY['\x010101'::bytea || 'mail'], '{1}', ARRAY['\x0080280d15650600'::bytea], '{}')`)
	testenv.OK(t, send(w, "conv-1"))
	testenv.Says(t, send(w, "conv-1"), "2 × mail")
}

func TestOnlyIdleSessionsAreForgotten(t *testing.T) {
	url := pgtest.Database(t)
	store := open(t, url)
	w := tenant(t, store, testspace.Key(t), "shop")
	testenv.OK(t, send(w, "idle"))
	pgtest.Exec(t, url, "UPDATE toolgrade.sessions SET changed = changed - interval '31 days'")
	testenv.OK(t, send(w, "busy"))
	for _, want := range []int64{1, 0} {
		if n, err := store.ForgetIdleSessions(t.Context(), 30*24*time.Hour); n != want || err != nil {
			t.Errorf("it forgot %d: %v", n, err)
		}
	}
	testenv.Says(t, send(w, "idle"), "refused", "unknown")
	testenv.OK(t, send(w, "busy"))
}

func TestADatabaseThatIsGoneDeniesUntilItIsBack(t *testing.T) {
	url := pgtest.Database(t)
	config, err := pgx.ParseConfig(url)
	testenv.OK(t, err)
	server := testenv.Var(t, "TOOLGRADE_TEST_POSTGRES")
	w := tenant(t, open(t, url, postgres.WithStaleAfter(time.Hour)), testspace.Key(t), "shop")
	testenv.OK(t, send(w, "conv-1"))

	pgtest.Exec(t, server, "ALTER DATABASE "+config.Database+" ALLOW_CONNECTIONS false")
	testenv.Eventually(t, "its connections have ended", func() bool {
		return count(t, server, "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = '"+config.Database+"'") == 0
	})
	testenv.Says(t, send(w, "conv-1"), "refused", "store failed", config.Database)

	pgtest.Exec(t, server, "ALTER DATABASE "+config.Database+" ALLOW_CONNECTIONS true")
	testenv.Eventually(t, "a mail is sent", func() bool { return send(w, "conv-1") == nil })
	testenv.Says(t, send(w, "conv-1"), "2 × mail")
}

func TestTheFirstCallAfterARestartIsNotDenied(t *testing.T) {
	url := pgtest.Database(t)
	store := open(t, url, postgres.WithStaleAfter(time.Hour)).Sessions()
	for range 5 {
		testenv.OK(t, store.Put(t.Context(), sessions.ID{1}, sessions.Key{}))
		// The listener stays, so that nothing but the call itself finds out. This waits for the others' end.
		count(t, url, "SELECT count(pg_terminate_backend(pid, 60000))"+ours+" AND query NOT ILIKE 'LISTEN%'")
	}
}

func TestAPendingQuestionOutlastsJSONB(t *testing.T) {
	conn, err := pgx.Connect(t.Context(), pgtest.Database(t))
	testenv.OK(t, err)
	defer conn.Close(t.Context())
	later := dispatch.AnswerFunc(func(context.Context, dispatch.Question) (dispatch.Answer, error) {
		return dispatch.Later, nil
	})
	echo := contract.Must(contract.Builtin("echo", contract.Spec{Description: "\x00"},
		func(_ context.Context, args json.RawMessage) (contract.Result, error) {
			return contract.Result{Text: "\x00" + string(args)}, nil
		}))
	d, err := dispatch.New(dispatch.Config{Gate: gate.Basic{Default: gate.Ask}, Approver: later, Tools: []contract.Tool{echo}})
	testenv.OK(t, err)
	const odd, args = "a\x00\xff", `{"b": "\u0000", "a": 1.50e1}`
	call := dispatch.Call{ID: odd, Name: "echo", Args: []byte(args)}
	outcomes := d.Session(odd).Batch(t.Context(), []dispatch.Call{call, call, {Name: odd, Args: []byte(odd)}})
	for range 2 {
		if dispatch.PendingOf(outcomes...) == nil {
			t.Fatalf("nothing is pending: %v", outcomes)
		}
		data, err := json.Marshal(dispatch.PendingOf(outcomes...))
		testenv.OK(t, err)
		var back string
		testenv.OK(t, conn.QueryRow(t.Context(), "SELECT $1::text::jsonb::text", string(data)).Scan(&back))
		p := new(dispatch.Pending)
		testenv.OK(t, json.Unmarshal([]byte(back), p))
		q := p.Question()
		if q.CallID != odd || string(q.Request.Args) != args {
			t.Errorf("the question is %+v", q)
		}
		outcomes, err = d.Session(q.Session).Resume(t.Context(), p, dispatch.Once, "")
		testenv.OK(t, err)
	}
	if outcomes[0].Text() != "\x00"+args || outcomes[1].Text() != "\x00"+args {
		t.Errorf("it gave %+v", outcomes)
	}
}

// stall has a replica take a session's lock, and decide nothing until resume is called.
func stall(t *testing.T, url string, id sessions.ID) (resume func() error) {
	store := open(t, url).Sessions()
	locked, goOn, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		ended <- store.AddIf(t.Context(), id, func(sessions.State) *sessions.Call {
			close(locked)
			<-goOn
			return &sessions.Call{Name: "late"}
		})
	}()
	<-locked
	return func() error {
		close(goOn)
		return <-ended
	}
}

func TestAStalledReplicaLosesItsLockAndItsCall(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the server to give up")
	}
	url, id := pgtest.Database(t), sessions.ID{1}
	resume := stall(t, url, id)
	store := open(t, url).Sessions()
	testenv.Eventually(t, "another replica goes on", func() bool { return store.Put(t.Context(), id, sessions.Key{}) == nil })
	if resume() == nil {
		t.Error("the stalled call was counted on a session that had moved on")
	}
}

func TestCallsThatWaitForOneSessionHoldUpNoOther(t *testing.T) {
	url, busy := pgtest.Database(t), sessions.ID{1}
	store := open(t, url+"&pool_max_conns=2").Sessions()
	testenv.OK(t, store.Put(t.Context(), busy, sessions.Key{}))
	holder, err := pgx.Connect(t.Context(), url)
	testenv.OK(t, err)
	defer holder.Close(t.Context())
	_, err = holder.Exec(t.Context(), "BEGIN; SELECT FROM toolgrade.sessions FOR UPDATE")
	testenv.OK(t, err)

	ctx, giveUp := context.WithCancel(t.Context())
	var waiting sync.WaitGroup
	for range 20 {
		waiting.Go(func() {
			if _, err := store.Add(ctx, busy, sessions.Call{}); !errors.Is(err, context.Canceled) {
				t.Errorf("a call that waited and gave up returns %v", err)
			}
		})
	}
	testenv.Eventually(t, "a call waits for the row", func() bool {
		return count(t, url, "SELECT count(*)"+ours+" AND wait_event_type = 'Lock'") > 0
	})
	_, err = store.Add(t.Context(), sessions.ID{2}, sessions.Call{})
	giveUp()
	waiting.Wait()
	testenv.OK(t, err)
}
