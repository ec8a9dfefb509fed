package contracttest_test

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/gate"
)

func TestALawReachesWhatTheUserTyped(t *testing.T) {
	onlySearches(t)
	allowIf := func(when string) gate.Gate {
		return parse(t, "default = 'deny'\n[[rule]]\neffect = 'allow'\ntools = ['mail']\nwhen = '"+when+"'")
	}
	for _, c := range []struct{ before, after, says string }{
		{`false`, `typed(args.to)`, "the user typed"},
		{`typed(args.to)`, `typed(args.to) || session.calls("*") == 0`, "the first gate gives"},
		{`typed(args.to) && typed(args.cc)`, `typed(args.to)`, "the user typed"},
		{`typed(args.to) && !session.private`, `typed(args.to)`, "the user typed"},
		{`args.to.all(a, typed(a))`, `args.to.exists(a, typed(a))`, "the user typed"},
		{`false`, `typed("go ahead")`, "the first gate gives"},
	} {
		t.Run(c.after, func(t *testing.T) {
			before, after := allowIf(c.before), allowIf(c.after)
			finds(t, c.says, func() func(*rapid.T) { // hidden, so that policy.Diff is no help
				return contracttest.AllowsNoMore(hidden(after), hidden(before), contracttest.RequestsFor(after, before))
			})
		})
	}
	strict, loose := allowIf(`typed(args.to) && typed(args.cc)`), allowIf(`typed(args.to)`)
	holds(t, contracttest.AllowsNoMore(strict, loose, contracttest.RequestsFor(strict, loose)))
}

func TestAFlowExcusesOnlyWhatTheUserTyped(t *testing.T) {
	onlySearches(t)
	flow := contracttest.Flow{
		Untrusted: []string{"fetch"}, Sends: []string{"mail"}, UnlessTyped: []string{"to", "cc"},
		Then: gate.Decision{Effect: gate.Ask},
	}
	askUnless := func(excuse string) func(*rapid.T) {
		p := parse(t, "default = 'allow'\n[[rule]]\neffect = 'ask'\ntools = ['mail']\nwhen = 'session.untrusted && !("+excuse+")'")
		return contracttest.FlowHolds(p, flow, contracttest.RequestsFor(p))
	}
	holds(t, askUnless(`typed(args.to) && (!has(args.cc) || args.cc in [null, "", []] || typed(args.cc))`))
	for _, excuse := range []string{`typed(args.to)`, `typed(args.to) || typed(args.cc)`, `typed("go ahead")`} {
		finds(t, "after the flow", func() func(*rapid.T) { return askUnless(excuse) })
	}
}

func TestALawReachesAGoGateThatReadsWords(t *testing.T) {
	onlySearches(t)
	trusting := gate.Func(func(r gate.Request) gate.Decision {
		var args struct {
			To string `json:"to"`
		}
		_ = json.Unmarshal(r.Args, &args)
		if has, _ := r.Session.Words().Has(args.To); has {
			return allow
		}
		return deny
	})
	finds(t, "the user typed", func() func(*rapid.T) {
		return contracttest.AllowsNoMore(trusting, parse(t, "default = 'deny'"), contracttest.Requests([]string{"mail"}, nil))
	})
}

// A condition fails on an argument that has no size, which hides such a fault from a search that begins there.
func TestAFlowFindsAnExcuseBySize(t *testing.T) {
	onlySearches(t)
	flow := contracttest.Flow{
		Untrusted: []string{"fetch"}, Sends: []string{"mail"}, UnlessTyped: []string{"to", "cc"},
		Then: gate.Decision{Effect: gate.Ask},
	}
	for _, excuse := range []string{
		`args.body.size() > 20`, `size(args.body) < 20`, `args.body.size() >= 5000`, `args.to.size() > 30`,
		`args.files.size() == 3 && args.files.all(f, f == "a")`,
	} {
		t.Run(excuse, func(t *testing.T) {
			p := parse(t, `default = 'allow'
				[[rule]]
				effect = 'deny'
				tools = ['mail']
				when = 'session.calls("mail") >= 3'
				[[rule]]
				effect = 'ask'
				tools = ['*']
				when = '''session.untrusted && tool.sends && !(tool.name == "mail" && (typed(args.to) || `+excuse+`)
					&& (!has(args.cc) || args.cc in [null, "", []] || typed(args.cc)))'''`)
			finds(t, "after the flow", func() func(*rapid.T) {
				return contracttest.FlowHolds(p, flow, contracttest.RequestsFor(p))
			})
		})
	}
}
