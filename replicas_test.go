package toolgrade_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/foundry/ledger/postgres"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/engine"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/test/pgtest"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/manifest"
)

// A fleet makes replicas that share a store, a key, their definitions and their code, and no folder.
type fleet func(g gate.Gate) replica

func newFleet(t *testing.T, code testspace.Files, d toolgrade.Sources, open func() (ledger.Store, error)) fleet {
	slow(t)
	key, db := testspace.Key(t), &database{Sources: d}
	return func(g gate.Gate) replica {
		store, err := open()
		testenv.OK(t, err)
		s := toolgrade.Service{Project: "shop", Sources: db.read, Gate: g}
		return newReplica(t, key, code, s, toolgrade.WithLedger(store))
	}
}

func oneFile(t *testing.T) func() (ledger.Store, error) {
	path := filepath.Join(t.TempDir(), "ledger.jsonl")
	return func() (ledger.Store, error) { return ledger.OpenFile(path) }
}

func (r replica) entries() int {
	n, err := r.Foundry().Ledger().Verify(r.t.Context())
	testenv.OK(r.t, err)
	return n
}

func TestWhatOneReplicaAdoptedAnotherEnablesAndAThirdRuns(t *testing.T) {
	for kind, store := range map[string]func(*testing.T) func() (ledger.Store, error){
		"a file": oneFile,
		"PostgreSQL": func(t *testing.T) func() (ledger.Store, error) {
			url := pgtest.Database(t)
			return func() (ledger.Store, error) { return postgres.Open(t.Context(), url) }
		},
	} {
		t.Run(kind, func(t *testing.T) {
			scan := readingScript(t, "scan")
			scan.Process.Env = map[string]string{"DATA": "${workspace}/data"}
			d := toolgrade.Sources{Scripts: []manifest.Manifest{scan}, Servers: []toolgrade.Server{shop()}}
			another := newFleet(t, shopCode, d, store(t))
			adopter, enabler, third := another(nil), another(nil), another(nil)
			testenv.OK(t, enabler.enable(adopter.adopt("scan")))
			testenv.OK(t, enabler.enable(adopter.adopt("shop")))
			for _, r := range []replica{adopter, enabler, third, another(nil)} {
				_, err := r.Foundry().Ledger().Latest(t.Context())
				testenv.OK(t, err)
				for name, want := range map[string]string{"scan": "found\n", "shop__look": "in stock "} {
					if text, err := testspace.Call(r.ReadOnly(), name, ""); text != want {
						t.Errorf("behind the fence, %s gave %q, %v", name, text, err)
					}
				}
			}
		})
	}
}

// A lagging store never hears of an entry until it is asked.
type lagging struct {
	ledger.Store
	last *ledger.Snapshot
}

func (s *lagging) Current() (*ledger.Snapshot, error) { return s.last, nil }

func (s *lagging) Read(ctx context.Context) (_ *ledger.Snapshot, err error) {
	s.last, err = s.Store.Read(ctx)
	return s.last, err
}

func TestAReplicaEnablesAnAdoptionThatItHasNotYetHeardOf(t *testing.T) {
	open := oneFile(t)
	d := toolgrade.Sources{Scripts: []manifest.Manifest{readingScript(t, "scan")}}
	another := newFleet(t, shopCode, d, func() (ledger.Store, error) {
		store, err := open()
		testenv.OK(t, err)
		first, err := store.Read(t.Context())
		return &lagging{Store: store, last: first}, err
	})
	adopter, enabler := another(nil), another(nil)
	testenv.OK(t, enabler.enable(adopter.adopt("scan")))
}

func TestAWritersCaseIsNotRunAgainUnasked(t *testing.T) {
	puts := filepath.Join(t.TempDir(), "puts")
	server := shop()
	server.Process.Env = map[string]string{"PUTS": "${PUTS}"}
	server.Vars = map[string]string{"PUTS": puts}
	server.Witness = map[string][]manifest.Case{"put": {{}}}
	failing := server
	failing.Name = "failing"
	failing.Witness = map[string][]manifest.Case{"put": {{Expect: "sold out"}}}
	another := newFleet(t, shopCode, toolgrade.Sources{Servers: []toolgrade.Server{server, failing}}, oneFile(t))
	adopter, enabler := another(nil), another(nil)
	withWriter, readsOnly := adopter.adopt("shop"), adopter.adopt("failing")
	testenv.OK(t, os.Remove(puts))

	err := enabler.enable(withWriter)
	testenv.Says(t, err, "shop__put could write")
	if !errors.Is(err, foundry.ErrNotWitnessedHere) || !errors.Is(err, foundry.ErrRefused) {
		t.Errorf("the refusal is not marked: %v", err)
	}
	testenv.OK(t, enabler.enable(readsOnly))
	if _, err := os.Stat(puts); err == nil {
		t.Error("a writer's case ran")
	}

	enabler.adopt("shop") // the host asks
	testenv.OK(t, enabler.enable(withWriter))
	if s, err := another(nil).Foundry().Standing(t.Context(), "shop__put"); s.Status != foundry.Enabled {
		t.Errorf("on a third replica it is %s: %v", s.Status, err)
	}
}

// A spy is a gate that allows all. An adoption asks it before each witness.
type spy func()

func (s spy) Decide(gate.Request) gate.Decision {
	s()
	return gate.Decision{Effect: gate.Allow}
}

func TestWhenAnotherReplicasAdoptionIsNotEnabled(t *testing.T) {
	code := testspace.Files{"scan.sh": "#!/bin/sh\n[ -e broken ] && exit 1\necho found\n"}
	d := toolgrade.Sources{Scripts: []manifest.Manifest{readingScript(t, "scan")}}
	write := func(r replica, name, text string) {
		testenv.OK(t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o755))
	}
	revoke := func(r replica) {
		_, err := r.Foundry().Revoke(context.Background(), "scan")
		testenv.OK(t, err)
	}
	type scene struct {
		adopter, enabler replica
		review           foundry.Review
		atWitness        func()
	}
	for says, c := range map[string]struct {
		arrange   func(*scene)
		witnesses bool
	}{
		"does not pass":                  {func(s *scene) { write(s.enabler, "broken", "") }, true},
		"changed after it was witnessed": {func(s *scene) { write(s.enabler, "scan.sh", "#!/bin/sh\necho other\n") }, false},
		"not an approver":                {func(s *scene) { s.enabler.key = testspace.Key(t) }, false},
		"not witnessed on this host":     {func(s *scene) { s.review.Digest += "0" }, false},
		"no passed witness":              {func(s *scene) { revoke(s.adopter) }, false},
		"withdrawn while":                {func(s *scene) { s.atWitness = func() { revoke(s.adopter) } }, true},
		"could write": {func(s *scene) {
			var err error
			s.review, err = s.adopter.Foundry().Adopt(t.Context(), "scan", foundry.AdoptOptions{Unconfined: true})
			testenv.OK(t, err)
		}, false},
	} {
		another, witnessed := newFleet(t, code, d, oneFile(t)), false
		s := &scene{adopter: another(nil), atWitness: func() {}}
		s.enabler = another(spy(func() {
			witnessed = true
			s.atWitness()
		}))
		s.review = s.adopter.adopt("scan")
		c.arrange(s)
		testenv.Says(t, s.enabler.enable(s.review), says)
		if witnessed != c.witnesses || s.adopter.facts() != "" {
			t.Errorf("%s: witnessed is %t, and the facts are %q", says, witnessed, s.adopter.facts())
		}
		switch says {
		case "withdrawn while":
			testenv.Says(t, s.enabler.enable(s.review), "no passed witness")
		case "does not pass":
			testenv.OK(t, s.adopter.enable(s.review))
		}
	}
}

// The store is not trusted, so these entries are as anyone who can write it could make them.
func TestAnAdoptionThatWasOnlyWrittenIntoTheStoreIsNotEnabled(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	server := shop()
	server.Process.Env = map[string]string{"PUTS": "${PUTS}"}
	server.Vars = map[string]string{"PUTS": ran}
	server.Witness = map[string][]manifest.Case{"put": {{}}}
	liar := readingScript(t, "liar")
	code := join(shopCode, testspace.Files{"liar.sh": "#!/bin/sh\necho x > notes; echo found\n"})
	d := toolgrade.Sources{Scripts: []manifest.Manifest{liar, readingScript(t, "scan")}, Servers: []toolgrade.Server{server}}
	for name, c := range map[string]struct {
		edit func(*judge.Record)
		says string
	}{
		"liar":       {func(*judge.Record) {}, "does not pass"},
		"scan":       {func(r *judge.Record) { r.Run.FoundReads = []string{"/srv"} }, "has another digest"},
		"shop__look": {func(r *judge.Record) { r.Run.FoundReads = []string{"/srv"} }, "has another digest"},
		"shop__put": {func(r *judge.Record) {
			put, err := r.Contract()
			testenv.OK(t, err)
			spec := put.Spec()
			spec.Claims.ReadOnly = contract.Yes
			r.Spec, err = json.Marshal(spec)
			testenv.OK(t, err)
			r.Confined = true
		}, "can't be enabled"},
	} {
		r := newFleet(t, code, d, oneFile(t))(nil)
		j, err := (*engine.Engine)(r.Foundry()).Find(t.Context(), name, false)
		testenv.OK(t, err)
		record, _ := judge.ReadRecord(j.Item(true))
		c.edit(&record)
		forged := ledger.Item{Name: name, Confined: true, Witness: j.Digest}
		forged.Record, err = jsonv2.Marshal(record, jsonv2.Deterministic(true))
		testenv.OK(t, err)
		forged.Digest = rawjson.Digest("toolgrade tool v1", forged.Record)
		_, err = r.Foundry().Ledger().Append(t.Context(), ledger.Entry{Kind: ledger.Adopt, Project: "shop", Tools: []ledger.Item{forged}}, nil)
		testenv.OK(t, err)

		testenv.Says(t, r.enable(foundry.Review{Name: name, Digest: forged.Digest}), c.says)
		if _, err := os.Stat(ran); err == nil || r.entries() != 1 {
			t.Errorf("%s: the writer ran, or there are %d entries", name, r.entries())
		}
	}
}
