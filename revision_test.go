package toolgrade_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
	"github.com/toolgrade/toolgrade/manifest"
)

func (r replica) adoptWith(name string, o toolgrade.AdoptOptions) toolgrade.Adoption {
	r.t.Helper()
	adoptions, err := r.Adopt(r.t.Context(), []string{name}, o)
	testenv.OK(r.t, err)
	return adoptions[0]
}

func TestAValueIsToldWhatAFileWouldBeGiven(t *testing.T) {
	slow(t)
	outside, err := filepath.EvalSymlinks(t.TempDir())
	testenv.OK(t, err)
	stock := filepath.Join(outside, "stock")
	testenv.OK(t, os.WriteFile(stock, []byte("found\n"), 0o644))
	code := testspace.Files{"scan.sh": "#!/bin/sh\ngetent hosts a.shop.test >/dev/null\ncat \"$(cat where)\"\n", "where": stock}
	db := &database{Sources: toolgrade.Sources{Scripts: []manifest.Manifest{readingScript(t, "scan")}}}
	r := newReplica(t, testspace.Key(t), code, toolgrade.Service{Sources: db.read})

	if a := r.adoptWith("scan", toolgrade.AdoptOptions{}); a.Revision != nil || len(a.WantedReads) == 0 {
		t.Fatalf("with nothing allowed: %+v", a)
	}
	allowed := toolgrade.AdoptOptions{AllowHosts: []string{"a.shop.test", "unasked.test"}, AllowReads: []string{outside}}
	a := r.adoptWith("scan", allowed)
	if a.Revision == nil || a.Digest != "" {
		t.Fatalf("with both allowed: %+v", a)
	}
	if again := r.adoptWith("scan", allowed); !cmp.Equal(again.Revision, a.Revision) {
		t.Errorf("the definition has changed by itself: %+v", again.Revision)
	}
	db.Scripts[0].Process = a.Revision.Process
	r.reload()
	a = r.adoptWith("scan", allowed)
	if a.Revision != nil {
		t.Fatalf("once it is revised: %+v", a.Revision)
	}
	testenv.OK(t, r.enable(a.Review))
	if p := a.Process; len(p.Egress) != 1 || p.Egress[0].Host != "a.shop.test" || len(p.Reads) != 2 || p.Reads[0] != "@default" {
		t.Errorf("it has %+v", p)
	}

	allowed.AddUnasked = true
	if a := r.adoptWith("scan", allowed); a.Revision == nil || len(a.Revision.Process.Egress) != 2 || len(a.Revision.Process.Reads) != 2 {
		t.Errorf("with a host that a person has named: %+v", a.Revision)
	}
}

func TestNoRevisionGoesBeyondTheBound(t *testing.T) {
	db := &database{Sources: toolgrade.Sources{Scripts: []manifest.Manifest{readingScript(t, "scan")}}}
	bound := toolgrade.WithBound(toolgrade.Bound{Reads: []string{"."}})
	r := newReplica(t, testspace.Key(t), shopCode, toolgrade.Service{Sources: db.read}, bound)
	a := r.adoptWith("scan", toolgrade.AdoptOptions{AllowHosts: []string{"a.shop.test"}, AddUnasked: true})
	testenv.Says(t, a.Err, "more than this host allows")
	if a.Revision != nil {
		t.Errorf("it is told to add %+v", a.Revision)
	}
}

func TestAValueWithNoHintsIsToldItsLikelyReads(t *testing.T) {
	slow(t)
	code := testspace.Files{"shop.sh": strings.Replace(shopServer, `"annotations":{"readOnlyHint":true}`, `"description":"Show the shop."`, 1)}
	db := &database{Sources: toolgrade.Sources{Servers: []toolgrade.Server{shop()}}}
	r := newReplica(t, testspace.Key(t), code, toolgrade.Service{Sources: db.read})

	a := r.adoptWith("shop", toolgrade.AdoptOptions{})
	testenv.OK(t, a.Err)
	if a.Revision == nil || !slices.Equal(a.Revision.ReadOnly, []string{"look"}) {
		t.Fatalf("it is told %+v", a)
	}
	if look := a.Tools[0]; look.Passed() || a.Digest != "" || r.entries() != 0 || !strings.Contains(look.Next, `the definition of "shop"`) {
		t.Errorf("before anyone has made the claim: %d entries, and %+v", r.entries(), a)
	}
	db.Servers[0].Process = a.Revision.Process
	db.Servers[0].ReadOnly = a.Revision.ReadOnly
	r.reload()
	a = r.adoptWith("shop", toolgrade.AdoptOptions{})
	testenv.OK(t, r.enable(a.Review))
	if a.Revision != nil || r.facts() != "shop__look" {
		t.Errorf("the facts are %q, and it is told %+v", r.facts(), a.Revision)
	}
}
