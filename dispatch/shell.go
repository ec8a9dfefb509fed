package dispatch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/steps"
	"github.com/toolgrade/toolgrade/internal/text"
)

// Wanted is what a command of the built-in shell was refused while it was held to reading. It
// was stopped there, and may do more once it is allowed. So this is for a person, and no gate sees it.
type Wanted struct {
	Writes []string `json:"writes"` // paths; one in the workspace starts there
	Reads  []string `json:"reads"`
	Hosts  []string `json:"hosts"`
}

// String returns one line, such as "to write a.txt, and to reach api.example.com". It is "" for nothing, or nil.
func (w *Wanted) String() string {
	if w == nil {
		return ""
	}
	var parts []string
	add := func(verb string, list []string) {
		if len(list) > 0 {
			parts = append(parts, verb+" "+text.Clip(strings.Join(list, ", "), 1000))
		}
	}
	add("to write", w.Writes)
	add("to read", w.Reads)
	add("to reach", w.Hosts)
	return text.Line(strings.Join(parts, ", and "))
}

// clone returns a copy in which no list is nil, so that JSON has all three.
func (w *Wanted) clone() *Wanted {
	if w == nil {
		return nil
	}
	return &Wanted{
		Writes: append([]string{}, w.Writes...),
		Reads:  append([]string{}, w.Reads...),
		Hosts:  append([]string{}, w.Hosts...),
	}
}

// isShell reports whether the call is of the shell, and starts with a try as a read.
func (r *request) isShell() bool { return r.shell != nil && r.tool == r.shell.Writer }

func (r *request) isUnconfinedShell() bool {
	return r.shell != nil && r.tool == r.shell.Unconfined
}

// chooseShell gives a call of the shell the tool that its arguments ask for, and refuses one
// that could not run, before anyone is asked. No handler reads that argument, so what is
// decided on is what runs.
func (r *request) chooseShell() {
	if !r.isShell() {
		return
	}
	wellFormed := rawjson.Check(r.call.Args) == nil
	if wellFormed && rawjson.IsTrue(rawjson.Field(r.call.Args, steps.UnconfinedKey)) {
		r.tool = r.shell.Unconfined
	}
	r.err = r.tool.Check()
	r.noteWithheld()
}

// allows says all that a yes to a call of the shell allows. It is nil for any other tool.
func (r *request) allows() []string {
	if !r.isShell() && !r.isUnconfinedShell() {
		return nil
	}
	return slices.Clone(r.shell.Allows(r.isUnconfinedShell()))
}

// commands returns the patterns of a grant that would answer the question about a call of the shell.
func (r *request) commands() []string {
	wasAsked := r.decision.Effect == gate.Ask || r.approved
	if !r.isShell() || !wasAsked || r.asksEveryTime() || r.shell.Patterns == nil {
		return nil
	}
	return r.shell.Patterns(r.call.Args)
}

// mayTry reports whether a call that has been decided may be tried as a read with no question.
//
// A question that a default or plan mode puts is about what a command may change, and waits for
// evidence. One that the gate would also put to a read of that name is a rule's, and comes first.
func (r *request) mayTry() bool {
	if r.decision.Effect != gate.Ask {
		return r.decision.Effect == gate.Allow
	}
	asRead := r.request(false)
	asRead.Tool = gate.Describe(r.shell.Read)
	asRead.Tool.Name = r.tool.Contract().Name()
	return r.askGate(asRead).Effect == gate.Allow
}

// firstStep returns the call of read_shell that a call of the shell makes. Its arguments have passed the schema.
func (r *request) firstStep(ctx context.Context) *request {
	tool := r.shell.Read
	args := rawjson.One("command", rawjson.Field(r.call.Args, "command"))
	read := &request{
		core: r.core, view: r.view, ctx: ctx, parent: r.parent, holder: r.holder,
		call: Call{ID: r.call.ID, Name: tool.Contract().Name(), Args: args},
		tool: tool, stepOf: r.name(), parentRef: r.ref,
	}
	read.profiles = nil // the shell has passed them, and a profile that has it has all its steps
	read.further = nil  // and these, whose question would else be put twice
	return read
}

// tryAsRead takes a call of the shell through its first step, and reports whether that has
// ended it. If not, it is to run as any writer does. early is that step, if it has started ahead.
func (r *request) tryAsRead(early *speculation) (ended bool) {
	if !r.admitToTry() {
		if early != nil {
			early.drop()
		}
		return r.err != nil
	}
	if r.tried {
		return false
	}
	read := r.firstStep(r.ctx)
	if r.stepReply != nil && read.toolID() == r.stepReply.batch.Step {
		read.accept(r.stepReply)
	}
	result, err := early.resolve(read)
	if read.waitsFor != nil {
		r.waitsFor = read
		r.err = err
		return true
	}
	r.tried = true

	if more, ok := errors.AsType[*steps.NotARead](err); ok {
		r.wanted = &Wanted{Writes: more.Writes, Reads: more.Reads, Hosts: more.Hosts}
		if !more.PathSaysAll {
			r.notARead = more.Why
		}
		if more.Beyond != nil {
			r.decision = gate.Decision{Reason: more.Beyond.Error()}
			r.err = hint.Mark(fmt.Errorf("%s is refused: %w", r.name(), more.Beyond), ErrRefused)
		}
		return r.err != nil
	}
	if errors.Is(err, ErrRefused) {
		// A policy may allow the shell and not read_shell. But a person's no is about the command.
		isByPolicy := !errors.Is(err, contract.ErrWithheld) && !errors.Is(err, errStore)
		if read.decision.Effect == gate.Deny && isByPolicy {
			return false
		}
		r.decision = gate.Decision{Reason: err.Error()}
		r.err = err
		return true
	}
	// The read may have waited, and its result is the shell's, so that is judged again.
	if read.place.fixed {
		r.place.before = read.place.before // the shell's own decision may have needed no history
	}
	if now := r.judge(false); now.Effect == gate.Deny {
		r.decision = now
		r.refuse()
		return true
	}
	if !r.approved {
		r.decision = gate.Decision{Effect: gate.Allow, Reason: "the command was held to reading"}
	}
	r.result, r.err = result, err
	r.takeFeed(read, early)
	return true
}

// admitToTry applies what comes before the first step: the limits, and the rules that deny or ask.
// It counts nothing in the session. It is false, with no error, for arguments that admit has to refuse.
func (r *request) admitToTry() bool {
	if r.err != nil || r.tool.Contract().ValidateInput(r.call.Args) != nil {
		return false
	}
	r.decide()
	if r.mayTry() {
		return true
	}
	if r.decision.Effect == gate.Ask {
		r.ask()
		if r.err == nil {
			r.decide()
		}
	}
	if r.err == nil && r.decision.Effect != gate.Allow {
		r.refuse()
	}
	return r.err == nil
}

// A lookahead runs the first steps of a batch's neighbouring commands side by side. Each is a
// speculation, since a command before it may turn out to write.
type lookahead struct {
	turn    *Turn
	started []*speculation // of the next calls, in their order
	depth   int            // how many may be started
}

// minLookahead is the depth in a batch of many writers, each of which spoils all that was started.
const minLookahead = 8

// fill starts the first steps of calls, which are the rest of the batch, up to one that has to wait for its turn.
func (l *lookahead) fill(calls []Call) {
	for len(l.started) < min(len(calls), l.depth) {
		read := l.foresee(calls[len(l.started)])
		if read == nil {
			return
		}
		l.started = append(l.started, speculate(read))
	}
}

// foresee returns a call's first step, if it is a command that may be tried now with no question.
func (l *lookahead) foresee(call Call) *request {
	r := l.turn.d.prepare(l.turn.ctx, call)
	r.tool, r.own = r.hosted.Load().byName[call.Name] // not the catalog, which may start a server
	r.chooseShell()
	if !r.isShell() || r.err != nil || r.tool.Contract().ValidateInput(r.call.Args) != nil {
		return nil
	}
	r.decide()
	if !r.mayTry() {
		return nil
	}
	r.ref = rand.Text()
	read := r.firstStep(l.turn.ctx)
	read.speculative = true
	read.admit()
	// The calls before it have yet to be counted. A result can be dropped, but no request can be taken back.
	restsOnSession := r.place.looked.Load() || read.place.looked.Load()
	mayBeTooSoon := restsOnSession && gate.Describe(read.tool).Labels().Sends
	if read.err != nil || mayBeTooSoon {
		return nil
	}
	return read
}

// run takes the next call of the batch, which is a command, to its result.
func (l *lookahead) run(r *request) (contract.Result, error) {
	var early *speculation
	if len(l.started) > 0 {
		early = l.started[0]
		l.started = l.started[1:]
		r.ref = early.parentRef
	}
	r.observe()
	if !r.tryAsRead(early) {
		// They would hold up the writer, and be stale after it or after a person's time.
		l.drop()
		l.depth = max(l.depth/2, minLookahead)
		r.run()
	}
	return r.end()
}

func (l *lookahead) drop() {
	for _, s := range l.started {
		s.cancel() // all at once, since each takes a moment to end
	}
	for _, s := range l.started {
		s.drop()
	}
	l.started = nil
}
