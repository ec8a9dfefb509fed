package witness

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/toolgrade/toolgrade/internal/confine/egress/allow"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// The verdicts.
const (
	Passed    = "passed"
	Caught    = "caught writing"
	NeedsCase = "needs a case"
	Failed    = "failed"

	// These two are for a tool that was refused only what a person could allow: see [Report.Wanted].
	NeedsHost    = "needs a host"
	NeedsRequest = "needs a request"
)

// A Trial is one call.
type Trial struct {
	Input  json.RawMessage `json:"input"` // with ${…} unexpanded
	Probe  bool            `json:"probe,omitzero"`
	Output string          `json:"output,omitzero"` // its beginning
	Error  string          `json:"error,omitzero"`
	Writes []string        `json:"writes,omitempty"`
}

// A Report is what a witness saw. It holds no value from the environment.
type Report struct {
	Verdict     string   `json:"verdict"`
	Reason      string   `json:"reason,omitzero"`
	Cause       string   `json:"cause,omitzero"` // why an honest program makes a refused attempt, with the remedy
	Trials      []Trial  `json:"trials"`
	Tolerated   []string `json:"tolerated,omitempty"`
	Unexercised []string `json:"unexercised,omitempty"` // parameters that no successful call had
	Skipped     int      `json:"skipped,omitzero"`      // probes that were not run
	Sealed      bool     `json:"sealed,omitzero"`
	Unread      []Unread `json:"unread,omitempty"`

	// FoundNothing says that it passed with no success: its service answered each call that it has no such thing.
	FoundNothing bool `json:"found_nothing,omitzero"`

	// Tolerates has the patterns for what it was refused and works without, beyond those of its key tolerate.
	Tolerates []string `json:"-"`
	// Spared has an entry for each such host that it only asked for data, which a person may know that it needs.
	Spared Wanted `json:"-"`

	// Of a witness that did not pass, which is not stored:
	Wanted  Wanted   `json:"-"` // what its egress lacks
	Hosts   []string `json:"-"` // those that it asked for, or sent a secret to, and that its egress does not allow
	Advice  string   `json:"-"` // the remedy for what it was refused, where one is known
	NotHTTP string   `json:"-"` // see [NotHTTP]
}

// conclude gives the report its verdict, unless a call has, and then its advice.
func (r *run) conclude(schema *node) {
	switch {
	case r.Verdict == Caught:
	case len(r.Wanted) > 0:
		r.Verdict = NeedsRequest
		if slices.ContainsFunc(r.Wanted.Asks(r.Process), func(a allow.Ask) bool { return a.About() != allow.ARequest }) {
			r.Verdict = NeedsHost
		}
		r.Reason = r.Wanted.Needs(r.Process)
	case r.Verdict != "":
	case r.goesWhereTold && len(r.Cases) == 0: // as a fact it would fail for each host that is not listed
		r.Verdict, r.Reason = NeedsCase, "it contacts whichever host its input names"
	case r.shown:
		r.Verdict = Passed
	case r.reached:
		r.Verdict = Passed
		r.FoundNothing = true
	case len(r.Trials) == 0:
		r.Verdict, r.Reason = NeedsCase, "it has no case to run"
	case len(r.succeeded) > 0 && len(r.Cases) > 0:
		r.Verdict, r.Reason = Failed, "its output was empty, or an echo of its input"
	case len(r.succeeded) > 0 && len(schema.fields) == 0:
		r.Verdict, r.Reason = NeedsCase, "it takes no input, and its output was empty, which does not show that it ran"
		r.Advice = "adopt it again when it has something to return; " +
			"if it never has, leave it Declared, and allow it with a rule"
	case len(r.succeeded) > 0:
		r.Verdict, r.Reason = NeedsCase, "the output of each probe was empty, or an echo of its input"
	case LacksAProgram(r.Trials[0].Error):
		r.Verdict, r.Reason = NeedsCase, "it runs a program that is missing: "+r.Trials[0].Error
		r.Advice = "install that program, or give its folder in env.PATH; then adopt it again"
	case errors.Is(r.firstFailure, launch.ErrUnset):
		r.Verdict, r.Reason = NeedsCase, r.Trials[0].Error
		r.Advice = "set that variable, or give it a default as in ${NAME:-default}; then adopt it again"
	default:
		r.Verdict, r.Reason = NeedsCase, "no probe succeeded; the first failed with: "+r.Trials[0].Error
	}
	if r.Verdict == Failed || r.Verdict == NeedsCase {
		r.Advice = cmp.Or(r.Advice, r.clean(hint.Host.Next(r.firstFailure)))
	}
	r.noteUnread(r.AtStart)
	if unread := r.MayNeed(); len(unread) > 0 {
		r.Reason += "; it was refused reading " + DescribeUnread(unread)
	}
	if r.Verdict == Caught && r.Cause != "" {
		r.Reason += ": " + r.Cause
	}
}
