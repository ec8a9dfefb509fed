package witness

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/confine/egress"
	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/lazy"
)

// This file tells what a tool needs of the network from what it works without. A host is refused
// either way, so a mistake gives no power. Doubt makes it a need, which a person is asked about.

// An errand is one call, with what it was refused that a person could allow.
type errand struct {
	args  json.RawMessage
	wants []confine.Attempt

	worked        bool // it gave data, or a service said that it has none
	blamesNetwork bool
}

// isStalled reports whether the call may have failed for what it was refused.
func (e errand) isStalled() bool {
	return !e.worked && slices.ContainsFunc(e.wants, func(a confine.Attempt) bool { return !isAside(a, false) })
}

// maxStalled is how many such calls end the probes of a tool that has not worked.
const maxStalled = 4

func (r *run) hasWorked() bool {
	return slices.ContainsFunc(r.errands, func(e errand) bool { return e.worked })
}

func (r *run) isStalled() bool {
	stalled := 0
	for _, e := range r.errands {
		if e.isStalled() {
			stalled++
		}
	}
	return stalled >= maxStalled && !r.hasWorked()
}

// askAgain repeats the first call if it stalled. What a server began as it started, such as a check for
// updates, falls into that call. So whatever the second does not ask for was not the call's own.
func (r *run) askAgain() {
	if len(r.errands) == 0 || !r.errands[0].isStalled() || r.Verdict == Caught || r.Budget.Spent() {
		return
	}
	first := &r.errands[0]
	_, attempts, _ := r.call(first.args, true) // only what it asks for matters
	again, writes := r.judge(attempts)
	if len(writes) > 0 {
		r.catch("when a call was repeated", writes)
	}
	for _, a := range first.wants {
		if !slices.ContainsFunc(again, func(b confine.Attempt) bool { return b.Host == a.Host }) {
			r.between = append(r.between, a)
		}
	}
	first.wants = again
}

// The names that telemetry and checks for updates go by.
var (
	asideHost = lazy.Regexp(`(^|[.-])(telemetry|analytics|metrics|stats|tracking|beacon|updates?|` +
		`sentry|posthog|segment|mixpanel|amplitude|statsig)[.-]|^(registry\.npmjs\.org|pypi\.org)$`)
	asidePath = lazy.Regexp(`/(telemetry|analytics|metrics|track|collect|traces|updates?|version|latest)\b`)
)

// isAside reports whether a host is named like one that a tool does not need. A GET that a call makes
// is not known by its path, since data can be "latest" too.
func isAside(a confine.Attempt, betweenCalls bool) bool {
	if a.Op != egress.OpLookUp && a.Op != egress.OpContact {
		return false
	}
	goesByPath := betweenCalls || strings.HasPrefix(a.Request, "POST ")
	return asideHost.MatchString(a.Host) || (goesByPath && asidePath.MatchString(a.Request))
}

// valuesOf returns the texts and numbers among a call's arguments, the longest first. It leaves out
// those that the schema spells out, which are as likely to be a fixed part of a path.
func (r *run) valuesOf(args json.RawMessage) (values []string) {
	members, _ := rawjson.Split(args)
	for _, m := range members {
		value, isText := members.Text(m.Key)
		switch {
		case isText && value != "" && !bytes.Contains(r.Contract.Spec().Input, rawjson.Quote(value)):
			values = append(values, value)
		case !isText && len(m.Value) > 0 && '0' <= m.Value[0] && m.Value[0] <= '9':
			values = append(values, string(m.Value))
		}
	}
	slices.SortStableFunc(values, func(a, b string) int { return len(b) - len(a) })
	return values
}

// fetchesFor reports whether a request is a GET that names one of a call's values.
func fetchesFor(a confine.Attempt, values []string) bool {
	escaped, isGet := strings.CutPrefix(a.Request, "GET ")
	path, _ := url.PathUnescape(escaped) // what is badly escaped names nothing
	query, _ := url.ParseQuery(a.Query)
	parts := strings.Split(path, "/")
	for _, given := range query {
		parts = append(parts, given...)
	}
	return isGet && slices.ContainsFunc(values, func(value string) bool { return slices.Contains(parts, value) })
}

// neededHosts returns the unlisted hosts that the tool was not seen to work without.
func (r *run) neededHosts() map[string]bool {
	needed, spared, aside := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, e := range r.errands {
		for _, a := range e.wants {
			spared[a.Host] = spared[a.Host] || e.worked
			aside[a.Host] = aside[a.Host] || isAside(a, false)
		}
	}
	for _, a := range r.between {
		spared[a.Host] = spared[a.Host] || r.hasWorked()
		aside[a.Host] = aside[a.Host] || isAside(a, true)
		needed[a.Host] = needed[a.Host] || a.Op == egress.OpOffer
	}
	for _, e := range r.errands {
		isOther := func(a confine.Attempt) bool { return !aside[a.Host] }
		blamesAnAside := e.blamesNetwork && !slices.ContainsFunc(e.wants, isOther)
		for _, a := range e.wants {
			values := r.valuesOf(e.args)
			isNamed := slices.ContainsFunc(values, func(value string) bool { return a.Host != "" && hostOf(value) == a.Host })
			isForTheCall := a.Op == egress.OpOffer || isNamed || fetchesFor(a, values)
			mayBeMissed := !spared[a.Host] && (!aside[a.Host] || blamesAnAside)
			needed[a.Host] = needed[a.Host] || isForTheCall || mayBeMissed
		}
	}
	// What it asked for between calls is held to be the cause only where no call has one of its own.
	hasCause := slices.ContainsFunc(r.errands, errand.isStalled)
	blamesNetwork := slices.ContainsFunc(r.errands, func(e errand) bool { return e.blamesNetwork })
	for _, a := range r.between {
		mayBeMissed := !hasCause && !spared[a.Host] && (!aside[a.Host] || blamesNetwork)
		needed[a.Host] = needed[a.Host] || mayBeMissed
	}
	return needed
}

// settleWants sorts all that the tool was refused on the network: into what it needs, the hosts that
// it works without, and the requests that catch it.
func (r *run) settleWants() {
	needed := r.neededHosts()
	var spared Wanted
	posted := map[string]bool{}
	for _, e := range append(slices.Clone(r.errands), errand{wants: r.between}) {
		for _, a := range e.wants {
			values := r.valuesOf(e.args)
			hasPosted := a.Kind == egress.Search
			if hasPosted && e.worked { // its answer did not come from that request, which is there for its effect
				a.Kind = egress.NoRead
			}
			wanted := WantedFor([]confine.Attempt{a}, values, r.Vars)
			switch {
			case a.Op == egress.OpSend && patternOf(a, values, r.Vars) == "":
				r.advise(a)
				r.sentAWrite = true
				r.catch("with the input "+r.clean(string(e.args)), []string{r.inWords(a)})
			case asksForAHost(a) && !needed[a.Host] && r.Probe: // what a writer sends is its work, whatever it answers
				spared = spared.With(wanted...)
				posted[a.Host] = posted[a.Host] || hasPosted
				r.Tolerates = union(r.Tolerates, []string{a.Host})
				r.noteTolerated(a)
			default:
				r.Wanted = r.Wanted.With(wanted...).bounded()
			}
		}
	}
	if r.sentAWrite { // no host mends that
		r.Wanted = nil
	}
	if r.Verdict == Caught { // no one is asked to vouch for it
		for i := range r.Wanted {
			r.Wanted[i].ReadRequests = nil
		}
	}
	for _, ask := range r.Wanted.Asks(r.Process) {
		if ask.About() == allow.AHost {
			r.Hosts = append(r.Hosts, ask.Entry.Host)
		}
	}
	r.Spared = slices.DeleteFunc(spared, func(e allow.Entry) bool {
		name, _, _ := allow.Split(e.Host)
		return posted[name]
	}).bounded()
}
