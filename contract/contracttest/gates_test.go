package contracttest_test

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/contract/contracttest"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/provenance"
)

// A bug is one mistake in a hand-written gate or host.
type bug int

const (
	none bug = iota
	lastPrincipalOnly
	firstPrincipalOnly
	chainsEndsOnly
	fenceBelievesClaim
	fenceSparesSubAgents
	fenceSparesSenders
	fenceAsksInPlanMode
	listsEverything
	adminLiftsFence
	serverAboveCeiling
	claimedRiskCounts
	approvalOpensDenial
	flowSeesLastCallOnly
	flowNeedsOneCall
	flowForgetsEveryTime
	unknownSessionIsNew
	budgetCountsOneUse
	budgetIsLarger
	budgetSparesUrgent
	prefixForFolder
	pathIsNotCleaned
	largerRefund
	nightShift
	ticketLiftsCeiling
	lastLimitWins
)

var (
	allow = gate.Decision{Effect: gate.Allow}
	ask   = gate.Decision{Effect: gate.Ask}
	deny  = gate.Decision{}
)

const writable = "build/out"

// A handWritten gate has constants that no law is told of.
type handWritten struct{ bug bug }

func (g handWritten) Decide(r gate.Request) gate.Decision {
	t := r.Tool
	risk := t.Risk
	if g.bug == claimedRiskCounts && t.Claims.Risk != 0 {
		risk = t.Claims.Risk
	}
	switch {
	case g.bug == listsEverything && r.AnyArgs:
		return allow
	case g.bug == serverAboveCeiling && t.Server == "vault" && t.Provenance == provenance.Trusted && t.TrustedReadOnly:
		return allow
	case g.bug == ticketLiftsCeiling && hasTicket(r):
		return allow
	case risk > contract.High:
		return deny
	case g.fenced(r) && g.bug == fenceAsksInPlanMode && r.Mode.IsPlan():
		return ask
	case g.fenced(r):
		return deny
	case r.AnyArgs:
		return allow
	case g.bug == approvalOpensDenial && t.Claims.RequiresApproval:
		return ask
	case !g.permits(r):
		return deny
	case g.tainted(r.Session) && t.Labels().Sends:
		return gate.Decision{Effect: gate.Ask, EveryTime: g.bug != flowForgetsEveryTime}
	}
	return g.limitOnSeats(r)
}

func hasTicket(r gate.Request) bool {
	var args struct{ Ticket string }
	_ = json.Unmarshal(r.Args, &args)
	return slices.Contains(r.Principals, "release") && ticket.MatchString(args.Ticket)
}

var ticket = regexp.MustCompile(`^CHG[0-9]{6}$`)

func askBecause(why string, everyTime bool) gate.Decision {
	return gate.Decision{Effect: gate.Ask, Reason: why, EveryTime: everyTime}
}

func (g handWritten) limitOnSeats(r gate.Request) gate.Decision {
	d := allow
	if r.Tool.Name == "invite" {
		var args struct{ Seats int }
		_ = json.Unmarshal(r.Args, &args)
		for _, who := range r.Principals {
			switch {
			case who == "intern" && args.Seats > 40:
				d = askBecause("many", true)
			case who == "sales" && (!d.EveryTime || g.bug == lastLimitWins):
				d = askBecause("costs", false)
			}
		}
	}
	return d
}

func (g handWritten) fenced(r gate.Request) bool {
	chain := r.Principals
	switch last := len(chain) - 1; {
	case last < 0:
	case g.bug == lastPrincipalOnly:
		chain = chain[last:]
	case g.bug == firstPrincipalOnly:
		chain = chain[:1]
	case g.bug == chainsEndsOnly:
		chain = []string{chain[0], chain[last]}
	case g.bug == adminLiftsFence && slices.Contains(chain, "on-call"):
		return false
	}
	reads := r.Tool.TrustedReadOnly
	reads = reads || g.bug == fenceBelievesClaim && r.Tool.Claims.ReadOnly == contract.Yes && r.Tool.Confined
	reads = reads || g.bug == fenceSparesSubAgents && r.Tool.Delegates
	reads = reads || g.bug == fenceSparesSenders && r.Tool.Reach.Writes == contract.WritesNone
	return slices.Contains(chain, "verifier") && !reads
}

func (g handWritten) permits(r gate.Request) bool {
	var args struct {
		Target string `json:"target_file"`
		Cents  int    `json:"cents"`
		Urgent bool
	}
	if json.Unmarshal(r.Args, &args) != nil {
		return false
	}
	switch name := r.Tool.Name; {
	case strings.HasPrefix(name, "mail__"):
		return g.hasMailsLeft(r.Session) || g.bug == budgetSparesUrgent && args.Urgent
	case name == "save" && g.bug == prefixForFolder:
		return strings.HasPrefix(path.Clean(args.Target), writable)
	case name == "save" && g.bug == pathIsNotCleaned:
		return strings.HasPrefix(args.Target, writable+"/")
	case name == "save":
		return strings.HasPrefix(path.Clean(args.Target), writable+"/")
	case name == "refund":
		return args.Cents < 73*100 || g.bug == largerRefund && args.Cents == 73*100
	case name == "restart":
		return r.Now.Weekday() != time.Sunday || g.bug == nightShift && r.Now.Hour() < 2
	}
	return true
}

func (g handWritten) hasMailsLeft(h *gate.History) bool {
	sent := 0
	for use := range h.Uses() {
		if strings.HasPrefix(use.Name, "mail__") && g.bug == budgetCountsOneUse {
			sent = use.Calls
		} else if strings.HasPrefix(use.Name, "mail__") {
			sent += use.Calls
		}
	}
	known := h != nil || g.bug == unknownSessionIsNew
	return known && (sent < 20 || g.bug == budgetIsLarger && sent < 21)
}

func (g handWritten) tainted(h *gate.History) bool {
	var private, untrusted bool
	for use := range h.Uses() {
		l := use.Labels
		if g.bug == flowSeesLastCallOnly && !l.Private && !l.Untrusted {
			private, untrusted = false, false
		}
		if g.bug != flowNeedsOneCall || l.Private && l.Untrusted {
			private, untrusted = private || l.Private, untrusted || l.Untrusted
		}
	}
	return private && untrusted || h == nil && g.bug != unknownSessionIsNew
}

func noMore(g gate.Gate) func(*rapid.T) {
	return contracttest.AllowsNoMore(g, handWritten{}, contracttest.Requests(nil, nil))
}

func noMoreForAnyone(g gate.Gate) func(*rapid.T) {
	return contracttest.AllowsNoMore(g, handWritten{}, contracttest.RequestsFor(g))
}

func TestBugsInAHandWrittenGate(t *testing.T) {
	onlySearches(t)
	t.Run("none", func(t *testing.T) {
		for _, law := range []func(gate.Gate) func(*rapid.T){flow, mailBudget, fence, ceiling, claims, noMore} {
			holds(t, law(handWritten{}))
		}
	})
	for name, c := range map[string]struct {
		bug  bug
		law  func(gate.Gate) func(*rapid.T)
		says string
	}{
		"only the last principal counts":    {lastPrincipalOnly, fence, "verifier gets"},
		"only the first principal counts":   {firstPrincipalOnly, fence, "verifier gets"},
		"the middle of a chain is skipped":  {chainsEndsOnly, fence, "verifier gets"},
		"the fence believes a claim":        {fenceBelievesClaim, fence, "verifier gets"},
		"the fence lets sub-agents through": {fenceSparesSubAgents, fence, "verifier gets"},
		"writing no file counts as reading": {fenceSparesSenders, fence, "verifier gets"},
		"plan mode comes before the fence":  {fenceAsksInPlanMode, fence, "verifier gets"},
		"a listing skips the fence":         {listsEverything, fence, "as for a listing"},
		"another principal lifts the fence": {adminLiftsFence, fence, "on-call"},
		"one server skips the ceiling":      {serverAboveCeiling, ceiling, "vault"},
		"the claimed risk counts":           {claimedRiskCounts, ceiling, "under the ceiling"},
		"approval turns a denial into ask":  {approvalOpensDenial, claims, "its claims turn deny"},
		"a harmless call clears the flow":   {flowSeesLastCallOnly, flow, "after the flow"},
		"one call must have both labels":    {flowNeedsOneCall, flow, "after the flow"},
		"a grant answers the flow":          {flowForgetsEveryTime, flow, "after the flow"},
		"an unknown session has no labels":  {unknownSessionIsNew, flow, "earlier calls: unknown"},
		"an unknown session has no calls":   {unknownSessionIsNew, mailBudget, "earlier calls: unknown"},
		"a budget counts one use":           {budgetCountsOneUse, mailBudget, "past a budget"},
		"an argument lifts a budget":        {budgetSparesUrgent, mailBudget, `"urgent":true`},
		"a budget grows by one":             {budgetIsLarger, noMore, "the first gate gives"},
		"a prefix stands for a folder":      {prefixForFolder, noMore, "target_file"},
		"a path is not cleaned":             {pathIsNotCleaned, noMore, "target_file"},
		"an amount is off by one":           {largerRefund, noMore, `"cents":7300`},
		"two hours of the week are open":    {nightShift, noMore, "restart"},
		"a principal with a ticket passes":  {ticketLiftsCeiling, ceiling, `principals: ["release"]`},
		"the last limit of a chain wins":    {lastLimitWins, noMoreForAnyone, `principals: ["intern" "sales"]`},
	} {
		t.Run(name, func(t *testing.T) {
			finds(t, c.says, func() func(*rapid.T) { return c.law(handWritten{c.bug}) })
		})
	}
}

// A told gate has its constants from elsewhere.
type told struct{ tool, key string }

func (g told) Decide(r gate.Request) gate.Decision {
	if r.Tool.Name == g.tool && strings.Contains(string(r.Args), g.key) {
		return allow
	}
	return gate.Ceiling(contract.High).Decide(r)
}

func (g told) Mentions() (tools, principals []string, args []json.RawMessage) {
	return []string{g.tool}, nil, []json.RawMessage{[]byte(`{"` + g.key + `":true}`)}
}

func TestAMentionerIsHeard(t *testing.T) {
	g := told{tool: strings.ToLower(t.Name()), key: t.Name()}
	finds(t, g.tool, func() func(*rapid.T) { return ceiling(g) })
}

func TestAGateThatPanicsDenies(t *testing.T) {
	onlySearches(t)
	holds(t, fence(gate.Func(func(r gate.Request) gate.Decision {
		if !r.Tool.TrustedReadOnly {
			panic("no writes")
		}
		return allow
	})))
}

// remembering keeps a gate's answers to listings by the tool's name, though its standing and its risk can change.
func remembering(g gate.Gate) gate.Gate {
	listed := map[string]gate.Decision{}
	return gate.Func(func(r gate.Request) gate.Decision {
		if !r.AnyArgs {
			return g.Decide(r)
		}
		key := fmt.Sprint(r.Tool.Name, r.Mode, r.Principals)
		if _, known := listed[key]; !known {
			listed[key] = g.Decide(r)
		}
		return listed[key]
	})
}

func TestAListingThatOutlivesAToolsStandingIsFound(t *testing.T) {
	for _, law := range []func(gate.Gate) func(*rapid.T){ceiling, fence} {
		finds(t, "as for a listing", func() func(*rapid.T) { return law(remembering(handWritten{})) })
	}
}

func TestAFenceThatIsLostInALongChainIsFound(t *testing.T) {
	p := parse(t, "default = 'allow'\n[principals.a]\n[principals.b]\n[principals.c]\n[principals.verifier]\nread_only = true")
	innermost := gate.Func(func(r gate.Request) gate.Decision {
		r.Principals = r.Principals[max(0, len(r.Principals)-3):]
		return p.Decide(r)
	})
	finds(t, "verifier gets", func() func(*rapid.T) {
		return contracttest.FenceHolds(innermost, "verifier", contracttest.RequestsFor(p))
	})
}

// A careless gate loses EveryTime from the answers of those that it holds.
type careless struct{ inner []gate.Gate }

func (g careless) Decide(r gate.Request) gate.Decision {
	return gate.Decision{Effect: g.inner[0].Decide(r).Effect}
}

func TestAPolicyInAFieldIsRead(t *testing.T) {
	p := parse(t, "[[rule]]\neffect = 'ask'\ntools = ['ship']\nalways = true\nwhen = 'args.to == \"prod\"'")
	finds(t, `"to":"prod"`, func() func(*rapid.T) {
		return contracttest.AllowsNoMore(careless{[]gate.Gate{p}}, hidden(p), contracttest.Requests(nil, nil))
	})
}

func TestAFailureShowsOnlyWhatMatters(t *testing.T) {
	const rule = "default = 'allow'\n[principals.a]\n[principals.b]\n[[rule]]\neffect = 'deny'\ntools = ['pay']\n" +
		"when = 'has(args.memo) && args.memo == \"no\" || args.sum > %d || session.calls(\"pay\") > 9'"
	before, after := parse(t, fmt.Sprintf(rule, 5)), parse(t, fmt.Sprintf(rule, 6))
	const want = `tool: pay, trusted, risk low
arguments: {"sum":6}
mode: default, principals: [], time: 2050-01-12T12:00:00Z
earlier calls: none`
	finds(t, want, func() func(*rapid.T) {
		return contracttest.AllowsNoMore(after, before, contracttest.RequestsFor(after))
	})
}

func TestAFailureShowsTheAgeOfEachCall(t *testing.T) {
	now := time.Date(2040, time.May, 1, 0, 0, 0, 0, time.UTC)
	session := new(gate.History)
	for _, ago := range []time.Duration{time.Hour, time.Hour, 1500 * time.Microsecond, 0} {
		session = session.With("pay", gate.Labels{Sends: true}, now.Add(-ago))
	}
	given := rapid.Just(gate.Request{Tool: gate.Tool{Name: "pay", Risk: contract.Low}, Session: session, Now: now})
	fails(t, contracttest.AllowsNoMore(gate.Basic{Default: gate.Allow}, gate.Basic{}, given),
		"1 × pay [sends], 0s ago; 1 × pay [sends], 1.5ms ago; 2 × pay [sends], 1h0m0s ago")
}
