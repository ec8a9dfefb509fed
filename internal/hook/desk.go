package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolgrade/toolgrade/dispatch"
	"github.com/toolgrade/toolgrade/dispatch/audit"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/gate/policy"
	"github.com/toolgrade/toolgrade/internal/clientrun"
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/clients/rules"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/limit"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/provenance"
)

// Served is what one serve offers to Claude Code, and as which of the client's entries.
type Served struct {
	Places     workspace.Places
	Project    string               // the folder in which the client was started
	Dispatcher *dispatch.Dispatcher // the view that is served, in the session of the client's run
	Policy     *policy.Policy       // the one that it decides by
	Grants     dispatch.Grants
	// Remedy, unless it is nil, returns that for a tool which is new or changed since setup, and else "".
	Remedy func(gate.Tool) audit.Remedy
	// Suspended, unless it is nil, returns why an enabled read is Declared for now, and else "".
	Suspended func(gate.Tool) string

	Server string // in the config; "" for the workspace's own tools
	IsOpen bool   // that server is remote, or has the open network
	Entry  string // the client's name for it
	Scope  string // "project", "local" or "user"
}

// A Desk is where the hook asks a live serve about a call. It is that serve's [serve.Hook] too.
type Desk struct {
	served   Served
	client   rules.Run
	listener net.Listener
	stop     context.CancelFunc
	work     sync.WaitGroup
	notes    notes
}

// deskName is that of an entry's desk. It is how the names of the entry's tools begin.
func deskName(entry string) string { return clients.ClaudeName(entry, "") }

// OpenDesk begins to answer the hooks of the client's run that started this process.
func OpenDesk(s Served) (*Desk, error) {
	listener, err := clientrun.Listen(s.Places.State, deskName(s.Entry))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	d := &Desk{served: s, client: rules.Running(clients.Claude.Name, s.Project), listener: listener, stop: stop}
	d.work.Go(func() {
		defer listener.Close() // so that no hook waits for a desk that has stopped accepting
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			d.work.Go(func() { d.attend(ctx, conn) })
		}
	})
	return d, nil
}

// Close ends the questions that are under way, and waits for them.
func (d *Desk) Close() {
	d.stop()
	d.listener.Close()
	d.work.Wait()
}

// A reply is a desk's to one event.
type reply struct {
	Version int    `json:"version"`
	Tool    string `json:"tool"` // by the policy's name for it; "" if the event is about another entry
	Answer  Answer `json:"answer"`
}

const replyVersion = 1

// attend reads one event, to the end of the stream, and replies. If it can't, the hook gets nothing, and asks.
func (d *Desk) attend(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer func() { _ = recover() }() // the serve goes on
	release := context.AfterFunc(ctx, func() { conn.Close() })
	defer release()
	input, err := limit.Read("the event", conn, MaxInput)
	if err != nil || len(input) == 0 {
		return
	}
	r := d.answer(ctx, parse(input))
	r.Version = replyVersion
	if ctx.Err() == nil {
		_ = json.MarshalWrite(conn, r, jsontext.AllowInvalidUTF8(true))
	}
}

func (d *Desk) answer(ctx context.Context, e event) reply {
	s := d.served
	local, fits := clients.ClaudeLocal(s.Entry, e.tool)
	isOtherEntry := e.entry != "" && e.entry != s.Entry
	isOtherScope := e.scope != "" && e.scope != s.Scope
	if !fits || isOtherEntry || isOtherScope {
		return reply{}
	}
	name, isSure := d.resolve(ctx, e.tool, local)
	a, q := d.decide(ctx, e, name)
	if a.Effect == Allow && !isSure {
		a = Answer{Reason: "the client's name for it does not say which tool it is", Remedy: audit.ByClientRule}
	}

	call := likenessOf(e.tool, e.args)
	switch {
	case e.name == clients.PreToolUse && a.Effect != Deny:
		fact := a.Effect == Allow && IsFact(q.Request.Tool)
		n := note{callID: e.callID, call: call, plan: e.mode.IsPlan(), fact: fact}
		// A program may answer before the client has sent PermissionRequest, which then never comes. So a
		// prompt that is certain counts at once: one that we force, or plan mode's for a tool with no hint.
		isPlansOwn := n.plan && q.Decision.Source == "" && !q.Request.Tool.TrustedReadOnly
		isCertain := a.Effect == Ask || (a.Effect == Leave && isPlansOwn)
		if isCertain && q.Decision.Effect == gate.Ask && d.client.HasPermissionTool() {
			n.answers = true
			n.shown = q.Contract
		}
		d.notes.add(n)
	case e.name == clients.PermissionRequest && !e.skipsPrompt(a):
		d.notes.prompt(call, q.Decision.Effect == gate.Ask, q.Contract)
	}
	return reply{Tool: name, Answer: a}
}

// resolve returns the tool that the client means. It is sure if just one that is listed has that
// spelling. One that is not listed, as when the policy denies it, is taken to be spelt as it is named.
func (d *Desk) resolve(ctx context.Context, spelt, local string) (name string, isSure bool) {
	var found []string
	for _, c := range d.served.Dispatcher.Tools(ctx) {
		offered := c.Alias()
		if d.served.Server != "" {
			offered = c.LocalName()
		}
		if clients.ClaudeName(d.served.Entry, offered) == spelt {
			found = append(found, c.Name())
		}
	}
	if len(found) != 1 {
		return toolname.Join(d.served.Server, local), false
	}
	return found[0], true
}

// decide gathers what bears on a call, and also returns the dispatcher's own view of it.
func (d *Desk) decide(ctx context.Context, e event, name string) (Answer, dispatch.Question) {
	s := d.served
	call := dispatch.Call{Name: name, Args: e.args}
	q, err := s.Dispatcher.InMode(e.mode).Preview(ctx, call)
	if err != nil { // the call will fail in the same way, and say why
		return Answer{Reason: text.Line(err.Error()), Remedy: audit.ByNothing}, q
	}
	recorded, _ := recordedPolicy(s.Places) // with none nothing is allowed, and the hook reports a damaged one
	a := Decide(Call{
		Request:  q.Request,
		Decision: q.Decision,
		Granted:  q.Decision.Effect != gate.Deny && s.Grants.Granted(q.Contract, q.Request),
		Recorded: recorded,
		Present:  s.Policy,
		User:     UsersWord(d.client.Read(), e.tool, q.Request),
		IsOpen:   s.IsOpen,
	})
	if a.Remedy == audit.ByAdoption && s.Suspended != nil {
		if why := s.Suspended(q.Request.Tool); why != "" {
			a.Reason = why
			a.Remedy = audit.ByClientRule
		}
	}
	if a.Effect == Ask && s.Remedy != nil {
		if a.Rule == "" || s.Policy.Decide(q.Request).Effect == gate.Allow { // or a rule would go on asking
			a.Remedy = cmp.Or(s.Remedy(q.Request.Tool), a.Remedy)
		}
	}
	if a.Effect == Ask && e.mode.IsPlan() && q.Decision.Effect == gate.Ask {
		// The client's plan mode has a prompt of its own, which answers a question that only the mode raises.
		if outside, err := s.Dispatcher.Preview(ctx, call); err == nil && outside.Decision.Effect == gate.Allow {
			a.Effect = Leave
		}
	}
	return a, q
}

// View returns the view in which to make a call that has arrived. offered is the name that the client was given.
func (d *Desk) View(
	ctx context.Context, view *dispatch.Dispatcher, call dispatch.Call, offered string, meta rawjson.Object,
) (*dispatch.Dispatcher, error) {
	spelt := clients.ClaudeName(d.served.Entry, offered)
	n := d.notes.take(meta.TextOf("claudecode/toolUseId"), likenessOf(spelt, call.Args))
	if n.plan {
		view = view.InMode(gate.Plan)
	}
	if n.answers {
		view = view.WithApprover(dispatch.AnswerFunc(func(_ context.Context, q dispatch.Question) (dispatch.Answer, error) {
			isOwnQuestion := q.Contract.Name() == n.shown.Name() // and not that of the shell's first step
			if isOwnQuestion && q.Contract.Provenance().Digest() != n.shown.Provenance().Digest() {
				return dispatch.No, errors.New("it has changed since the client's prompt")
			}
			return dispatch.Once, nil
		}))
	}
	if !n.fact {
		return view, nil
	}
	fenced := view.ReadOnly()
	q, err := fenced.Preview(ctx, call)
	if err == nil && q.Decision.Effect != gate.Deny && !IsFact(q.Request.Tool) {
		err := fmt.Errorf("%s is refused: its prompt was skipped, but it is no longer held to reading", text.Line(call.Name))
		return nil, hint.Wrap(hint.Mark(err, dispatch.ErrRefused), "call it again")
	}
	// A built-in can't stop being a fact. Behind the fence, read_shell would be a verifier's, whose builds are cold.
	if err == nil && q.Contract.Provenance().Origin() == provenance.Host && IsFact(q.Request.Tool) {
		return view, nil
	}
	return fenced, nil
}
