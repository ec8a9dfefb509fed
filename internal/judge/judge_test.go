package judge_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
	"github.com/toolgrade/toolgrade/internal/test/testspace"
)

// withVersion returns an item as a release would have made it that wrote another version.
func withVersion(item ledger.Item, version string) ledger.Item {
	item.Record = bytes.Replace(item.Record, []byte(`"version":3`), []byte(`"version":`+version), 1)
	item.Digest = rawjson.Digest("toolgrade tool v1", item.Record)
	return item
}

func subject(t *testing.T, h testspace.Host, name string) judge.Subject {
	target, err := h.Engine().Target(name)
	testenv.OK(t, err)
	return target.Script.Subject(nil)
}

func TestARecordCountsOnlyInAVersionThatIsKnown(t *testing.T) {
	for keys, former := range map[string]string{"": "1", "hide = ['private']": "2"} {
		s := subject(t, testspace.New(t, testspace.Script("scan", "echo found", keys)).Open(), "scan")
		for _, version := range []string{"0", "1", "2", "3", "4"} {
			item := withVersion(s.Item(true), version)
			_, readable := judge.ReadRecord(item)
			if want := version == "3" || version == former; readable != want || s.Matches(item) != want {
				t.Errorf("with %q, version %s is read: %t, and matches: %t", keys, version, readable, s.Matches(item))
			}
			if judge.Outdated(item) != (version != "3") {
				t.Errorf("with %q, version %s is outdated: %t", keys, version, judge.Outdated(item))
			}
		}
		forged := s.Item(true)
		forged.Record = s.Item(false).Record
		if _, ok := judge.ReadRecord(forged); ok {
			t.Error("a record is read under another's digest")
		}
	}
}

// needsHelper asks at each call, and has code that only the present rules of pinning find.
var needsHelper = testspace.Files{
	testspace.Policy:          "default = 'ask'",
	testspace.Manifest("run"): "name = 'run'\ncommand = ['./run.sh']",
	"run.sh":                  "#!/bin/sh\n. ./helper.sh\n",
	"helper.sh":               "echo first\n",
}

// grantAsBefore signs a grant as the releases did, and returns its digest.
func grantAsBefore(t *testing.T, h testspace.Host) string {
	s := subject(t, h, "run")
	code, err := h.Engine().Host().Store.ScanFormer(s.Request)
	testenv.OK(t, err)
	s.Build = judge.NewBuild(s.Build.Recipe, code, nil)
	former := withVersion(s.Item(false), "1").Digest
	testenv.OK(t, h.Engine().Host().Grant(t.Context(), judge.Grant{Tool: "run", Digest: former}, h.Key))
	return former
}

func TestAStoredGrantIsJudgedByTheRulesThatMadeIt(t *testing.T) {
	h := testspace.New(t, needsHelper).Open()
	former := grantAsBefore(t, h)
	h.Run("run", "")
	if got := h.Standing("run").Digest; got != former {
		t.Errorf("its digest is %s, and not the granted %s", got, former)
	}
	h.Edit("run.sh", "helper.sh", "helper.sh # edited")
	_, err := h.Try("run", "")
	testenv.Says(t, err, "needs approval")
}

func TestAnEditedHelperBehindAWrapperIsAChange(t *testing.T) {
	space := testspace.New(t, testspace.Script("scan", `echo "item #1"; nice sh helper.sh`, ""))
	space.Write("helper.sh", "echo first\n")
	h := space.Open()
	h.Trust("scan")
	h.Edit("helper.sh", "first", "second")
	testenv.Says(t, h.Standing("scan").Withheld, "helper.sh changed")
}

func TestANewGrantCoversWhatThePresentRulesFind(t *testing.T) {
	for _, grantedBefore := range []bool{false, true} {
		h := testspace.New(t, needsHelper).Open()
		former := ""
		if grantedBefore {
			former = grantAsBefore(t, h)
		}
		testenv.OK(t, h.Foundry().Grant(t.Context(), h.Standing("run").Tool.Contract(), gate.Default, h.Key, time.Time{}))
		if h.Standing("run").Digest == former {
			t.Error("the new grant has the earlier one's digest")
		}
		h.Run("run", "")
		h.Edit("helper.sh", "first", "second")
		_, err := h.Try("run", "")
		testenv.Says(t, err, "needs approval")
	}
}

func TestAPresentSignatureCoversNoBuildThatReadsAll(t *testing.T) {
	s := subject(t, testspace.New(t, needsHelper).Open(), "run")
	signed := s.Item(true)
	if !s.Matches(signed) {
		t.Fatal("it does not match its own item")
	}
	recipe := s.Build.Recipe
	recipe.ReadsAll = true
	s.Build = judge.NewBuild(recipe, s.Build.Code, nil)
	if s.Matches(signed) {
		t.Error("it matches, though it would read more than was shown")
	}
}

func TestAPlainScriptIsAdoptedByThePresentRules(t *testing.T) {
	h := testspace.New(t, testspace.Script("scan", "echo found", "")).Open()
	h.Trust("scan")
	view, err := h.Foundry().Ledger().View()
	testenv.OK(t, err)
	history, _ := h.Engine().Host().History(view, "scan")
	record, ok := judge.ReadRecord(history.Witness.Tool)
	if !ok || record.Version != 3 || record.Run.ByEarlierRules() {
		t.Errorf("its record is %s", history.Witness.Tool.Record)
	}
}

func TestEachLossOfTrustHasANextStep(t *testing.T) {
	h := testspace.New(t, testspace.Script("scan", "echo found", "")).Open()
	h.Trust("scan")
	h.Edit("scan.sh", "found", "lost")
	changed := h.Standing("scan")
	testenv.Says(t, changed.Withheld, "scan.sh changed", "toolgrade show scan", "toolgrade adopt scan")
	h.Adopt("scan")
	if got := h.Standing("scan"); got.Status != foundry.Changed || !got.Ready || got.Next != "toolgrade enable scan" {
		t.Errorf("once it is adopted again: %+v", got)
	}
	if _, err := changed.Tool.Run(t.Context(), []byte("{}")); !errors.Is(err, changed.Withheld) {
		t.Errorf("a withheld tool ran: %v", err)
	}
}

func TestANameInACodePageHidesNoEditFromARecipesSum(t *testing.T) {
	sum := func(helper, tree string) judge.RecipeSum {
		return judge.Recipe{Summary: &pin.Summary{Loaded: []string{helper}, Tree: tree}}.Sum()
	}
	first := sum("caf\xe9.py", "as shown")
	if sum("caf\xe9.py", "edited") == first || sum("caf\xe8.py", "as shown") == first {
		t.Error("two recipes have one sum")
	}
}
