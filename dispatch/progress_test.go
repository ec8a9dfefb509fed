package dispatch_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/test/testenv"
)

// hearing is what a host has heard, by each call's name and id.
type hearing map[string]string

func listening(t *testing.T) (context.Context, hearing) {
	heard := hearing{}
	return dispatch.WithProgress(t.Context(), func(r dispatch.Record, p contract.Progress) {
		if p.Done != 0 {
			heard[r.Call.Name+r.Call.ID] += fmt.Sprintf("(%v of %v)", p.Done, p.Total)
		}
		heard[r.Call.Name+r.Call.ID] += p.Message + p.Output
	}), heard
}

func (h hearing) is(t *testing.T, want hearing) {
	t.Helper()
	if diff := cmp.Diff(want, h); diff != "" {
		t.Error(diff)
	}
}

// bytePrinter returns a read that prints its argument a byte at a time, and lets each be heard before the next.
func bytePrinter() contract.Tool {
	return contract.Must(contract.Func("print", readOnly, func(ctx context.Context, in arguments) (string, error) {
		contract.ReportProgress(ctx, contract.Progress{Done: 1, Total: 2, Message: in.Fail})
		for i := range len(in.Text) {
			synctest.Wait()
			contract.ReportProgress(ctx, contract.Progress{Output: in.Text[i : i+1]})
		}
		return "", nil
	}))
}

func masking(_ context.Context, _ dispatch.Record, out dispatch.Output) (dispatch.Output, error) {
	if strings.Contains(out.Result.Text, "fail") {
		return out, errors.New("no")
	}
	maskText(&out)
	return out, nil
}

func TestProgressIsHeardWhileTheCallRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, heard := listening(t)
		var later context.Context
		work := contract.Must(contract.Func("work", readOnly, func(ctx context.Context, _ struct{}) (string, error) {
			contract.ReportProgress(ctx, contract.Progress{Message: "halfway"})
			synctest.Wait()
			heard.is(t, hearing{"work7": "halfway"})
			later = ctx
			return "", nil
		}))
		d, _ := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{work}})
		_, err := d.Call(ctx, dispatch.Call{ID: "7", Name: "work"})
		testenv.OK(t, err)
		contract.ReportProgress(later, contract.Progress{Message: "too late"})
		synctest.Wait()
		heard.is(t, hearing{"work7": "halfway"})
	})
}

func TestProgressPassesNoFilterBy(t *testing.T) {
	filters := []dispatch.Filter{masking}
	for name, c := range map[string]struct {
		config     dispatch.Config
		text, want string
	}{
		"no filter":           {dispatch.Config{}, "秘密\nSECRET", "(1 of 2)SECRET 秘密\nSECRET"},
		"a filter of results": {dispatch.Config{Filters: filters}, "SECRET\n", "(1 of 2)"},
		"a filter of lines":   {dispatch.Config{Filters: filters, ProgressFilter: masking}, "a SECRET\nSECRET", "(1 of 2)*** a ***\n***"},
		"one that fails":      {dispatch.Config{ProgressFilter: masking}, "a\nfail\nb\n", "(1 of 2)*** a\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c.config.Gate, c.config.Tools = allowAll, []contract.Tool{bytePrinter()}
				d, _ := build(t, c.config)
				ctx, heard := listening(t)
				_, err := d.Call(ctx, call("print", fmt.Sprintf(`{"text":%q,"fail":"SECRET "}`, c.text)))
				testenv.OK(t, err)
				heard.is(t, hearing{"print": c.want})
			})
		})
	}
}

func TestNoCharacterIsSplitAndAListenerMayPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, _ := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{bytePrinter()}})
		var pieces []string
		ctx := dispatch.WithProgress(t.Context(), func(_ dispatch.Record, p contract.Progress) {
			if p.Output == "!" {
				panic("boom")
			}
			pieces = append(pieces, p.Output)
		})
		_, err := d.Call(ctx, call("print", `{"text":"é😀!more"}`))
		testenv.OK(t, err)
		if diff := cmp.Diff([]string{"", "é", "😀"}, pieces); diff != "" {
			t.Error(diff)
		}
	})
}

func TestProgressEndsAtTheLimitOnOutputAndWaitsForNoListener(t *testing.T) {
	finished := make(chan struct{})
	flood := contract.Must(contract.Func("flood", readOnly, func(ctx context.Context, _ struct{}) (string, error) {
		defer close(finished)
		piece := strings.Repeat("x", 100_000)
		for range 100 {
			contract.ReportProgress(ctx, contract.Progress{Message: piece, Output: piece})
		}
		return "", nil
	}))
	d, _ := build(t, dispatch.Config{Gate: allowAll, Tools: []contract.Tool{flood}})
	total := 0
	_, err := d.Call(dispatch.WithProgress(t.Context(), func(_ dispatch.Record, p contract.Progress) {
		<-finished
		total += len(p.Message) + len(p.Output)
	}), call("flood", "{}"))
	testenv.OK(t, err)
	if total > limit.Output || total < limit.Output/2 {
		t.Errorf("heard %d bytes", total)
	}
}

func TestOnlyARunThatCountsIsHeard(t *testing.T) {
	say := contract.Must(contract.Func("say", readOnly, func(ctx context.Context, in arguments) (string, error) {
		contract.ReportProgress(ctx, contract.Progress{Output: in.Text})
		return "", nil
	}))
	// Its own dispatcher has no filter, and knows nothing of the speculation.
	inner, err := dispatch.New(dispatch.Config{Gate: allowAll, Tools: []contract.Tool{say}})
	testenv.OK(t, err)
	outer := contract.Must(contract.Func("outer", readOnly, func(ctx context.Context, in arguments) (string, error) {
		contract.ReportProgress(ctx, contract.Progress{Output: in.Text})
		_, err := inner.Call(ctx, call("say", fmt.Sprintf(`{"text":"%s SECRET"}`, in.Text)))
		return "", err
	}))
	synctest.Test(t, func(t *testing.T) {
		d, err := dispatch.New(dispatch.Config{Gate: allowAll, Tools: []contract.Tool{outer}, ProgressFilter: masking})
		testenv.OK(t, err)
		ctx, heard := listening(t)
		turn := d.Turn(ctx)
		kept := call("outer", `{"text":"kept"}`)
		if !turn.Offer(kept) || !turn.Offer(call("outer", `{"text":"dropped"}`)) {
			t.Fatal("nothing started early")
		}
		synctest.Wait()
		heard.is(t, hearing{})
		kept.ID = "7"
		turn.Commit([]dispatch.Call{kept})
		heard.is(t, hearing{"outer7": "kept", "say": "kept ***"})
	})
}
