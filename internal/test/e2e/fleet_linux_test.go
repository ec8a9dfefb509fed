package e2e_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
	"github.com/toolgrade/toolgrade/internal/test/pgtest"
	. "github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

func TestEightProcessesMakeOneChain(t *testing.T) {
	for _, store := range []string{"file", "postgres"} {
		t.Run(store, func(t *testing.T) {
			if store == "postgres" {
				t.Setenv("TOOLGRADE_LEDGER", pgtest.Database(t))
			}
			s, _ := initialized(t)
			var writers sync.WaitGroup
			for range 8 {
				writers.Go(func() {
					for range 6 {
						if out, err := command(s, "revoke", "scan").CombinedOutput(); err != nil {
							t.Errorf("%v: %s", err, out)
						}
					}
				})
			}
			writers.Wait()
			has(t, output(t, command(s, "ledger", "verify")), "entries: 49")
		})
	}
}

func TestASecondHostNeedsNoAdoption(t *testing.T) {
	url := pgtest.Database(t)
	first, digest := initialized(t)
	output(t, command(first, "enable", "scan", "--digest", digest))
	output(t, command(first, "ledger", "export", "../backup.jsonl"))
	t.Setenv("TOOLGRADE_LEDGER", url)
	output(t, command(first, "ledger", "import", "../backup.jsonl"))

	second := testspace.New(t, testspace.Script("scan", "echo found", ""))
	if out, err := command(second, "call", "scan", "--read-only").CombinedOutput(); err == nil {
		t.Errorf("a host with other root keys trusts it: %s", out)
	}
	second.Home += "2"
	output(t, command(second, "init", "--key", filepath.Join(first.Home, "approver_key.pub")))
	has(t, output(t, command(second, "call", "scan", "--read-only")), "found")

	pgtest.Exec(t, url, "UPDATE toolgrade.entries SET line = replace(line, 'low', 'high') WHERE seq = 2")
	out, _ := command(second, "ledger", "verify").CombinedOutput()
	has(t, string(out), "entry 2")
}

func TestThePasswordReachesNoMessage(t *testing.T) {
	s := testspace.New(t, testspace.Script("scan", "echo found", ""))
	real := pgtest.Database(t)
	for _, url := range []string{"postgres://toolgrade:hunter2@" + real[strings.LastIndex(real, "@")+1:], "postgres://me:hunter2@127.0.0.1:port/db", "postgress://me:hunter2@127.0.0.1/db", "postgres://me:hun/ter2@127.0.0.1/db"} {
		t.Setenv("TOOLGRADE_LEDGER", url)
		for _, args := range [][]string{{"call", "scan"}, {"doctor"}, {"audit", "--json"}} {
			if out, err := command(s, args...).CombinedOutput(); strings.Contains(string(out), "ter2") || strings.Contains(string(out), ":hun") || err == nil && args[0] == "call" {
				t.Errorf("%v: %v, %s", args, err, out)
			}
		}
	}
}

// fleet opens hosts that share an approver and a database, and enables scan on the first.
func fleet(t *testing.T, n int, url string, bound time.Duration, observer dispatch.Observer) (hosts []testspace.Host) {
	for range n {
		s := testspace.New(t, testspace.Script("scan", "echo found", ""))
		if len(hosts) > 0 {
			s.Home, s.Key = s.Home+"2", hosts[0].Key
			s.Configure("")
		}
		store, err := postgres.Open(t.Context(), url, postgres.WithStaleAfter(bound))
		OK(t, err)
		t.Cleanup(func() { OK(t, store.Close()) })
		options := []toolgrade.Option{toolgrade.WithLedger(store)}
		if observer != nil {
			options = append(options, toolgrade.WithObserver(observer))
		}
		hosts = append(hosts, s.Open(options...))
	}
	hosts[0].Trust("scan")
	return hosts
}

// await returns how long each host took to show scan behind the fence, or to stop.
func await(t *testing.T, hosts []testspace.Host, since time.Time, fence string) []time.Duration {
	took := make([]time.Duration, len(hosts))
	Eventually(t, "every host has heard", func() bool {
		for i, h := range hosts {
			if took[i] == 0 && testspace.Names(h.ReadOnly()) == fence {
				took[i] = time.Since(since)
			}
		}
		return !slices.Contains(took, 0)
	})
	return took
}

func TestARevocationReachesTwentyHosts(t *testing.T) {
	hosts := fleet(t, 20, pgtest.Database(t), 10*time.Second, nil)
	var took []time.Duration
	for range 10 {
		await(t, hosts, time.Now(), "scan")
		start := time.Now()
		_, err := hosts[7].Foundry().Revoke(t.Context(), "scan")
		OK(t, err)
		took = append(took, await(t, hosts, start, "")...)
		hosts[0].Trust("scan")
	}
	slices.Sort(took)
	t.Logf("from the start of a revocation until it holds, over %d: median %v, p99 %v", len(took), took[len(took)/2], took[len(took)*99/100])
}

// A startLog keeps when the latest call began that went on to run.
type startLog struct{ latest atomic.Int64 }

func (*startLog) Start(ctx context.Context, _ dispatch.Call) context.Context { return ctx }

func (l *startLog) End(_ context.Context, r dispatch.Record) {
	for old := l.latest.Load(); r.Attempts > 0 && r.Start.UnixNano() > old && !l.latest.CompareAndSwap(old, r.Start.UnixNano()); {
		old = l.latest.Load()
	}
}

func TestTheDatabaseStopsAndRestartsUnderLoad(t *testing.T) {
	Var(t, "TOOLGRADE_TEST_POSTGRES")
	dir, err := os.MkdirTemp("", "cluster") // which the database's own user must be able to enter
	OK(t, err)
	OK(t, os.Chmod(dir, 0o755))
	cluster := func(verb string) string {
		cmd := exec.Command(filepath.Join(Root(), ".ci", "postgres"), verb)
		cmd.Env = append(os.Environ(), "TOOLGRADE_TEST_POSTGRES_DIR="+filepath.Join(dir, "own"))
		return strings.TrimSpace(output(t, cmd))
	}
	t.Cleanup(func() { cluster("stop"); os.RemoveAll(dir) })
	const bound = time.Second
	var starts startLog
	hosts := fleet(t, 3, cluster("start"), bound, &starts)
	await(t, hosts, time.Now(), "scan")

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	for _, h := range hosts {
		load.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				_, _ = h.Call(ctx, dispatch.Call{Name: "scan", Args: json.RawMessage("{}")})
			}
		})
	}
	noneStartsAfter := func(event string) {
		limit := time.Now().Add(bound)
		await(t, hosts, time.Now(), "")
		time.Sleep(bound + 200*time.Millisecond)
		if starts.latest.Load() > limit.UnixNano() {
			t.Errorf("a call started past the bound after %s", event)
		}
	}
	cluster("crash")
	noneStartsAfter("the crash")
	_, err = hosts[1].Try("scan", "")
	Says(t, err, "withheld", "database")

	recovered := time.Now()
	cluster("start")
	await(t, hosts, recovered, "scan")
	Eventually(t, "calls run again", func() bool { return starts.latest.Load() > recovered.UnixNano() })

	_, err = hosts[0].Foundry().Revoke(t.Context(), "scan")
	OK(t, err)
	cluster("crash")
	cluster("start")
	noneStartsAfter("the revocation")
}
