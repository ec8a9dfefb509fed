package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/test/pgtest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// A balancer sends each request to the replica that did not get the last.
type balancer struct {
	urls     [2]string
	requests atomic.Int64
}

func (b *balancer) next(token string) client { return client{b.urls[b.requests.Add(1)%2], token} }

func (b *balancer) last() int { return int(b.requests.Load() % 2) }

func mailOf(text string) dispatch.Call {
	return dispatch.Call{Name: "mail", Args: fmt.Appendf(nil, `{"text":%q}`, text)}
}

func TestTwoReplicasOnOneDatabase(t *testing.T) {
	if testing.Short() {
		t.Skip("starts processes")
	}
	database, in := pgtest.Database(t), install(t)
	var fleet balancer
	var kill [2]func()
	var operator client
	start := func(i int) {
		operator, kill[i] = in.start(t, "DATABASE_URL="+database, "SERVICE_SECRET=made up for a test", fmt.Sprint("REPLICA=", i))
		fleet.urls[i] = operator.url
	}
	start(0)
	start(1)
	var ann, bob map[string]string
	testenv.OK(t, fleet.next(operator.token).post("/tenants/ann", nil, &ann))
	testenv.OK(t, fleet.next(operator.token).post("/tenants/bob", nil, &bob))

	converse := func(tenant map[string]string, id string, calls ...dispatch.Call) []result {
		results := make([]result, len(calls))
		if err := fleet.next(tenant["worker"]).post("/conversations/"+id, calls, &results); err != nil {
			t.Error(err)
		}
		return results
	}
	sayYes := func(token string, p *dispatch.Pending) (results []result, err error) {
		err = fleet.next(token).post("/answer", answered{Pending: *p, Answer: dispatch.Once}, &results)
		return results, err
	}
	says := func(r result, words string) {
		t.Helper()
		if !strings.Contains(r.Text, words) {
			t.Fatalf("got %q, which lacks %q", r.Text, words)
		}
	}
	hasSent := func(tenant, want string) {
		t.Helper()
		outbox, err := os.ReadFile(filepath.Join(in.data, tenant, "outbox"))
		testenv.OK(t, err)
		if got := strings.Join(strings.Fields(strings.ReplaceAll(string(outbox), `"`, "")), " "); got != want {
			t.Fatalf("%s has sent %q, and not %q", tenant, got, want)
		}
	}

	// What one replica has read, the other does not send unasked.
	says(converse(ann, "1", mailOf("first"))[0], "sent")
	says(converse(ann, "1", dispatch.Call{Name: "read_shell", Args: []byte(`{"command":"ls"}`)})[0], "tools")
	write := dispatch.Call{Name: "write_file", Args: []byte(`{"path":"after.txt","content":""}`)}
	stopped := converse(ann, "1", mailOf("approved"), write)
	says(stopped[0], "waits")
	says(stopped[1], "has not run")
	hasSent("ann", "first")

	// The replica that asked dies, and a new process takes its place.
	asker := fleet.last()
	kill[asker]()
	start(asker)

	// Only this tenant's person can answer, and of ten answers one counts.
	_, err := sayYes(ann["worker"], stopped[0].Pending)
	testenv.Says(t, err, "403")
	_, err = sayYes(strings.Replace(bob["person"], "bob", "ann", 1), stopped[0].Pending)
	testenv.Says(t, err, "403")
	_, err = sayYes(bob["person"], stopped[0].Pending)
	testenv.Says(t, err, "not pending")
	var racers sync.WaitGroup
	var resumed atomic.Int32
	for range 10 {
		racers.Go(func() {
			if _, err := sayYes(ann["person"], stopped[0].Pending); err == nil {
				resumed.Add(1)
			} else if !strings.Contains(err.Error(), "not pending") {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	hasSent("ann", "first approved")
	if _, err := os.Stat(filepath.Join(in.data, "ann", "work", "after.txt")); err != nil || resumed.Load() != 1 {
		t.Errorf("the turn was resumed %d times: %v", resumed.Load(), err)
	}

	// Two questions wait for the last mail of the budget. A yes does not stretch it.
	third, fourth := converse(ann, "1", mailOf("third"))[0], converse(ann, "1", mailOf("fourth"))[0]
	says(third, "waits")
	says(fourth, "waits")
	results, err := sayYes(ann["person"], third.Pending)
	testenv.OK(t, err)
	says(results[0], "sent")
	results, err = sayYes(ann["person"], fourth.Pending)
	testenv.OK(t, err)
	says(results[0], "3 × mail")
	says(converse(ann, "1", mailOf("fifth"))[0], "3 × mail")
	hasSent("ann", "first approved third")

	// Another tenant's conversation of the same name has its own budget, for which 200 calls race.
	for range 200 {
		racers.Go(func() {
			if r := converse(bob, "1", mailOf("race"))[0]; r.Text != "sent" && !strings.Contains(r.Text, "3 × mail") {
				t.Errorf("a racing call got %q", r.Text)
			}
		})
	}
	racers.Wait()
	hasSent("bob", "race race race")

	// A script is adopted on one replica, enabled on the other, and then a fact on both.
	fleet.next(ann["worker"]).writeTool("hello", reader, "echo hello")
	var seen consent
	testenv.OK(t, fleet.next(ann["person"]).post("/tools/hello/adopt", nil, &seen))
	testenv.OK(t, fleet.next(ann["person"]).post("/tools/hello/enable", seen, &nothing{}))
	for _, url := range fleet.urls {
		verifier := client{url, ann["verifier"]}
		testenv.Eventually(t, "it is enabled", func() bool { return strings.HasPrefix(verifier.call("hello", nil), "ok: hello") })
	}
}
