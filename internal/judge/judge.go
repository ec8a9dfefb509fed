package judge

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/confine"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/state"
	"github.com/toolgrade/toolgrade/internal/text"
)

// A Judge has what the judgements of one project rest on.
type Judge struct {
	Project  string
	Ledger   *ledger.Ledger
	Store    *pin.Store
	Clock    *state.Clock
	Audience hint.Audience // who reads the next steps that are given as text
	// UnderClient says that an agent client makes each call, and can put a question to its user.
	UnderClient bool
}

// History returns what the ledger says of a name, and the time by which to judge that.
func (j *Judge) History(view *ledger.View, name string) (standing.History, time.Time) {
	history := standing.HistoryOf(view, j.Project, name)
	return history, j.Clock.Now(history.Expires())
}

// A Judgement is a subject's standing in one view of the ledger, with all that follows
// from it on this machine. It never changes once it is sealed.
type Judgement struct {
	Standing
	Subject
	RunsConfined bool      // whether its calls are confined
	Copy         *pin.Tree // what its calls run from, if it is enabled

	// Question, unless it is "", says why a tool that would be withheld asks a person at each call instead.
	Question string

	judge       *Judge
	view        *ledger.View
	history     standing.History
	callDigest  string // the one that a grant and the audit log name
	newDigest   string // the one by the present rules, where callDigest is an earlier grant's
	formerBuild *Build // its code by other rules, if the digest depends on that
	unsure      bool   // it rests on a failure that may pass
}

// Of finds a subject's standing. confined is how its calls run unless an enablement says.
func (j *Judge) Of(view *ledger.View, s Subject, confined bool) *Judgement {
	history := standing.HistoryOf(view, j.Project, s.Contract.Name()).For(s)
	now := j.Clock.Now(history.Expires())
	confinedAsDeclared := confined
	if history.Enabled() {
		// Even if it is withheld: an edit of the manifest must not be a way out of the sandbox.
		confined = history.Decision.Tool.Confined
	}
	status, cause := standing.Of(history, s, now)
	out := &Judgement{Subject: s, RunsConfined: confined, judge: j, view: view, history: history}
	out.Standing = Standing{Source: s.File, Status: status, Confined: confined, Digest: s.Item(confined).Digest}

	switch status {
	case standing.Enabled:
		out.Digest = history.Decision.Tool.Digest
		if cause = out.checkOverlooked(); cause == nil {
			cause = out.prepare()
		}
	case standing.Changed:
		out.Changes = j.changes(history.Witness.Tool, s)
		cause = fmt.Errorf("after it was enabled, %s", FirstFew(out.Changes))
	case standing.Declared, standing.Witnessed:
		cause = out.checkDefinition()
		out.Digest = s.declaredDigest(confined)
		out.newDigest = out.Digest
		out.keepGrantedDigest()
	}
	out.callDigest = out.Digest
	out.Reads = out.readsInWords()

	if adoption := history.Ready(s, now); adoption != nil && status != standing.Enabled {
		out.Digest = adoption.Tool.Digest
		out.Confined = adoption.Tool.Confined
		out.Ready = !Outdated(adoption.Tool)
	}
	next := out.nextStep(cause)
	out.Next = j.Audience.Choose(next)
	switch {
	case j.UnderClient && out.Status == standing.Changed:
		out.ask(cause.Error(), confinedAsDeclared)
	case cause != nil:
		out.Withheld = out.refusal(cause, next)
	case s.Doubt != "":
		out.ask(s.Doubt, confinedAsDeclared)
	}
	if out.isForTheReader() {
		out.Suspenders = s.Build.Suspenders()
		if out.Trusted() && s.MissedWrite != "" {
			out.suspend(confinedAsDeclared)
		}
	}
	return out
}

// ask makes the tool a Declared one whose every call a person must approve. A client would run it
// on their word without us, so to withhold it would only take it from them.
//
// A server's tool then runs as its other Declared tools do. A script stays in the sandbox that it was enabled in.
func (j *Judgement) ask(why string, confinedAsDeclared bool) {
	spec := j.Contract.Spec()
	spec.Claims.RequiresApproval = true
	asking, err := contract.New(spec)
	if err != nil {
		j.Withheld = Withheld(j.Contract.Name(), err)
		return
	}
	j.Contract = asking
	j.Question = why
	j.Status = standing.Changed
	j.Copy = nil
	if j.Contract.Server() != "" {
		j.RunsConfined = confinedAsDeclared
	}
}

// FirstFew joins as many changes as a sentence can bear.
func FirstFew(changes []string) string { return strings.Join(changes[:min(len(changes), 3)], "; ") }

// prepare returns why an enabled tool can't run as it was signed: from an unaltered copy,
// and confined if it was enabled so.
func (j *Judgement) prepare() (err error) {
	defer func() { j.unsure = err != nil }()
	j.Copy, err = j.judge.Store.Copy(j.Build.Code)
	if errors.Is(err, pin.ErrAltered) {
		j.Status = standing.Changed
		j.Changes = []string{err.Error()}
	}
	if err != nil || !j.RunsConfined {
		return err
	}
	if err := confine.Available(); err != nil {
		return fmt.Errorf("it was enabled as confined, and %w", err)
	}
	return nil
}

// ErrDefinitionChanged marks a Declared tool that is not among its server's signed definitions.
var ErrDefinitionChanged = errors.New("its definition is not what was signed")

// checkDefinition returns why a Declared tool is withheld all the same, or nil.
func (j *Judgement) checkDefinition() error {
	if !j.Definition.Broken {
		j.DefinitionSigned = j.Definition.Signed != nil
		return nil
	}
	j.Status = standing.Changed
	j.Changes = j.changesSinceSigned()
	return hint.Mark(fmt.Errorf("after its server was pinned, %s", FirstFew(j.Changes)), ErrDefinitionChanged)
}

// Trusted reports whether all three hold: a passed witness, an enablement and a matching digest.
// A read that is suspended is not trusted even so.
func (j *Judgement) Trusted() bool {
	return j.Status == standing.Enabled && j.Withheld == nil && j.Suspended == ""
}

// Holds reports whether judging again could give nothing new, the code in Build aside. j may be nil.
func (j *Judgement) Holds(view *ledger.View) bool {
	switch {
	case j == nil || j.view != view || j.unsure:
		return false
	case j.formerBuild != nil:
		return j.formerBuild.Fresh()
	case j.Status == standing.Enabled:
		return j.judge.Counts(j.history) // time alone can end it
	}
	return true
}

// KeepsData refuses a call that may write, where the write would go to the pinned copy and be lost.
func (j *Judgement) KeepsData(fromCopy bool) error {
	if !fromCopy || j.RunsConfined || j.Tool.Contract().TrustedReadOnly() {
		return nil
	}
	err := j.Build.Code.PinsData()
	if err == nil {
		return nil
	}
	err = Withheld(j.Contract.Name(), fmt.Errorf("%w, so a write would be lost", err))
	return hint.Command(err, "adopt it again, and enable it",
		"run `toolgrade adopt %s`, then `toolgrade enable %[1]s`", text.Word(Owner(j.Contract)))
}

// Owner returns the name under which a tool is adopted with its siblings: its server's, or its own.
func Owner(c contract.ToolContract) string { return cmp.Or(c.Server(), c.Name()) }

// Names returns a tool's name and, if that differs, its alias.
func Names(c contract.ToolContract) []string {
	if c.Alias() == c.Name() {
		return []string{c.Name()}
	}
	return []string{c.Name(), c.Alias()}
}
