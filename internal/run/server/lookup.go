package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/mcp/client"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/text"
)

const adoptAgain = "have its server adopted and enabled again"

// Find returns the judgement of one tool, or nil if the server has none of that name.
// When fenced, it starts only what was enabled, and only for a read-only tool.
// Its caller has just found the server admitted. Each start and each run asks that again.
func (s *Server) Find(ctx context.Context, view *ledger.View, name string, fenced bool) (*judge.Judgement, error) {
	a := s.approvals(view)
	t, enabled := a.enabled[name]
	if fenced && !t.readOnly {
		shown := text.Line(text.Clip(name, 200))
		err := fmt.Errorf("%s is refused: only trusted read-only tools pass the read-only fence", shown)
		return nil, hint.Command(hint.Mark(err, contract.ErrWithheld),
			"if it only reads, have it adopted and enabled", "see its standing with `toolgrade list`")
	}
	for _, session := range s.Upstream().Sessions() {
		session.Expire(0) // the gate decides on a definition that is within its time to live
	}
	servedByReader := enabled && t.power == run.Confined && s.missedWrite(a) == ""
	if fenced || servedByReader {
		l, err := s.listEnabled(ctx, t.power, a)
		switch {
		case err == nil:
			j := s.judgeInBoth(ctx, view, l, name)
			if fenced && j != nil && j.Suspended != "" {
				return nil, refuseSuspended(j)
			}
			return j, nil
		case errors.Is(err, errLastListed):
			last, _ := s.lastListed(ctx, a)
			return findAmong(last, name, err)
		case !errors.Is(err, client.ErrNotAllowed):
			return nil, err
		case fenced:
			return nil, hint.Command(judge.Withheld(name, err), adoptAgain, "see why with `toolgrade show %s`",
				text.Word(name))
		}
	}
	l, err := s.listAll(ctx, a)
	if err == nil {
		return l.judgementFor(ctx, view, name, servedByReader), nil // whose start has then just been refused
	}
	if errors.Is(err, errLastListed) {
		last, _ := s.lastListed(ctx, a)
		return findAmong(last, name, err)
	}
	return findAmong(s.recalled(ctx, a), name, err)
}

// findAmong looks among the tools that stand in for a listing, and else returns that listing's failure.
func findAmong(judgements []*judge.Judgement, name string, failure error) (*judge.Judgement, error) {
	for _, j := range judgements {
		if slices.Contains(judge.Names(j.Contract), name) {
			return j, nil
		}
	}
	return nil, failure
}

// Survey returns the judgement of each tool. When fenced, it starts only what was enabled.
// Behind a proxy, a [savedListing] may answer while the server first starts.
func (s *Server) Survey(ctx context.Context, view *ledger.View, fenced bool) ([]*judge.Judgement, []contract.Problem) {
	if err := s.Admitted(); err != nil {
		return nil, s.unlisted(err)
	}
	if judgements, problems, ok := s.surveySaved(ctx, view, fenced); ok {
		return judgements, problems
	}
	return s.surveyLive(ctx, view, fenced)
}

func (s *Server) surveyLive(
	ctx context.Context, view *ledger.View, fenced bool,
) ([]*judge.Judgement, []contract.Problem) {
	a, list := s.approvals(view), s.listAll
	if fenced {
		list = s.listReads
	}
	l, err := list(ctx, a)
	if ctx.Err() == nil {
		s.noteListing(l, a, fenced)
	}
	switch {
	case errors.Is(err, errNoReads):
		return nil, nil
	case errors.Is(err, errLastListed):
		last, all := s.lastListed(ctx, a)
		switch {
		case all:
			return last, nil
		case last != nil:
			return last, []contract.Problem{s.problem(fmt.Errorf("only its enabled tools are offered: %w", err))}
		}
		return nil, s.unlisted(err)
	case fenced && errors.Is(err, client.ErrNotAllowed):
		return nil, s.unlisted(hint.Command(err, adoptAgain, "see why with `toolgrade list`"))
	case err != nil:
		return s.recalled(ctx, a), s.unlisted(err)
	}
	var judgements []*judge.Judgement
	for _, c := range l.Tools {
		if j := s.judgeInBoth(ctx, view, l, c.Name()); j != nil {
			judgements = append(judgements, j)
		}
	}
	return judgements, s.problemsIn(l.Listing)
}

// listAll lists the server for anyone who looks. Code that the guard will not start
// unconfined for that is listed by the inspector.
func (s *Server) listAll(ctx context.Context, a approvals) (listing, error) {
	l, err := s.look(ctx, s.ordinary, need{purpose: toList}, a)
	unshown := errors.Is(err, errNotShown)
	changed := unshown || errors.Is(err, errNotEnabled)
	if session, r := s.inspector.running(); r != nil && (!changed || r.Sum != s.build(ctx, a).Sum) {
		session.Kill()
	}
	if !changed {
		return l, err
	}
	if s.HasLastListing() {
		return listing{}, hint.Mark(err, errLastListed)
	}
	l, err = s.inspector.list(ctx, need{purpose: toList})
	if err != nil && unshown {
		err = whyBare(err, errNotShown)
	}
	return l, err
}

// listEnabled lists the instance that has a power, on behalf of its enabled tools.
func (s *Server) listEnabled(ctx context.Context, power run.Power, a approvals) (listing, error) {
	if session, r := s.reader.running(); r != nil && !a.counting[version{r.Sum, r.Power}] {
		session.Kill() // what it runs is enabled no longer
	}
	return s.look(ctx, s.instanceWith(power), need{purpose: toList, enabledOnly: true}, a)
}

var errNoReads = hint.Mark(errors.New("it has no enabled read-only tool"), client.ErrNotAllowed)

// listReads lists the first instance that has an enabled read-only tool, and may start.
func (s *Server) listReads(ctx context.Context, a approvals) (l listing, err error) {
	err = errNoReads
	for _, power := range []run.Power{run.Confined, run.Unconfined} {
		if a.reads(power) && errors.Is(err, client.ErrNotAllowed) {
			l, err = s.listEnabled(ctx, power, a)
		}
	}
	return l, err
}

// recalled stands in for changed code that could not be listed. It judges the tools as
// they were enabled, so that each is reported as withheld, and not as unknown.
func (s *Server) recalled(ctx context.Context, a approvals) (judgements []*judge.Judgement) {
	if len(a.contracts) == 0 {
		return nil
	}
	b := s.build(ctx, a)
	if !a.hasLeft(b.Sum) || ctx.Err() != nil {
		return nil
	}
	for _, c := range a.contracts {
		if s.Entry.Offers(c.LocalName()) {
			judgements = append(judgements, s.bind(a.view, s.Subject(c, b), c))
		}
	}
	return judgements
}

// judgeInBoth judges a listed tool, and withholds an enabled one whose definition has
// drifted in the other instance, if that is running.
func (s *Server) judgeInBoth(ctx context.Context, view *ledger.View, l listing, name string) *judge.Judgement {
	j, other := l.judgement(ctx, view, name), s.reader
	if l.instance == s.reader {
		other = s.ordinary
	}
	session, r := other.running()
	if j == nil || j.Status != standing.Enabled || r == nil {
		return j
	}
	tools, err := session.Tools(ctx)
	if err != nil {
		return j
	}
	second := listing{other, r, session, tools}.judgement(ctx, view, j.Contract.Name())
	if second != nil && second.Status == standing.Changed && !second.Contract.Equal(j.Contract) {
		return second
	}
	return j
}

func (s *Server) problemsIn(l *client.Listing) (problems []contract.Problem) {
	for _, p := range l.Problems {
		problem := s.problem(hint.Wrap(errors.New(p.Message), "report it to the server's authors"))
		problem.Tool = p.Tool
		problems = append(problems, problem)
	}
	for _, c := range l.Tasks {
		if !s.Entry.Offers(c.LocalName()) {
			continue
		}
		err := fmt.Errorf("the tool %s is left out: it runs only as a task, and toolgrade starts none", text.Line(c.Name()))
		note := s.problem(hint.Wrap(err, "reach the server directly for it, or list it in exclude_tools"))
		note.Severity = contract.SeverityWarning
		note.Tool = c.Name()
		problems = append(problems, note)
	}
	if err := s.CheckKeys(l.Tools); err != nil {
		problems = append(problems, s.problem(err))
	}
	for _, name := range s.Entry.ReadOnly {
		isNamed := func(c contract.ToolContract) bool { return c.LocalName() == name || c.Name() == name }
		if !slices.ContainsFunc(l.Tools, isNamed) {
			err := fmt.Errorf("read_only names %q, which it does not list", name)
			problems = append(problems, s.problem(hint.Wrap(err, "correct or remove that name")))
		}
	}
	return problems
}

// Known returns the tools that the server last listed. It starts nothing.
func (s *Server) Known() []contract.ToolContract {
	l := s.ordinary.client.Known()
	if l == nil {
		l = s.browser.client.Known()
	}
	if l == nil {
		return nil
	}
	leftOut := func(c contract.ToolContract) bool { return !s.Entry.Offers(c.LocalName()) }
	return slices.DeleteFunc(slices.Clone(l.Tools), leftOut)
}
