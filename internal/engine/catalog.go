package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/gate"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/run/script"
	"github.com/toolgrade/toolgrade/internal/run/server"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// Find returns the judgement of the tool with a name or an alias. It starts only a server
// that the name could belong to and, when fenced, only as its tools were enabled to run.
func (e *Engine) Find(ctx context.Context, name string, fenced bool) (*judge.Judgement, error) {
	src := e.Sources()
	if src.Err != nil {
		return nil, judge.Withheld(name, src.Err)
	}
	view, err := e.host.Ledger.View()
	if err != nil {
		return nil, judge.Withheld(name, err)
	}
	m := src.Resolve(name)
	var found []*judge.Judgement
	for _, s := range m.Scripts {
		if err := s.CheckBound(view); err != nil {
			return nil, judge.Withheld(name, err)
		}
		found = append(found, s.Judge(view))
	}
	var failure error
	for _, s := range m.Owners {
		if _, err := src.admission(s); err != nil {
			failure = cmp.Or(failure, judge.Withheld(name, err))
			continue
		}
		j, err := s.Find(ctx, view, name, fenced)
		if j != nil {
			found = append(found, j)
		}
		failure = cmp.Or(failure, err)
	}
	switch {
	case len(found) == 1 && !e.IsReserved(found[0].Contract.Name()):
		return found[0], nil
	case len(found) > 0:
		return nil, judge.Withheld(name, conflict(found))
	case failure != nil:
		return nil, failure
	case e.IsReserved(name):
		err := fmt.Errorf("%w %q: it is built in, so the ledger has nothing on it", contract.ErrUnknownTool, name)
		return nil, hint.Command(err, "", "see `toolgrade explain %s`", text.Word(name))
	}
	return nil, src.Unknown(name)
}

// conflict refuses all who share a name: policy and the ledger could not tell them apart.
func conflict(rivals []*judge.Judgement) error {
	var places []string
	for _, j := range rivals {
		places = append(places, j.Source)
	}
	if len(rivals) == 1 {
		places = append(places, "the host")
	}
	return taken(rivals[0].Contract.Name(), places)
}

func taken(name string, places []string) error {
	err := fmt.Errorf("the name %q is taken more than once, by %s", name, strings.Join(places, " and "))
	return hint.Wrap(err, "rename a tool or a server")
}

// Lookup implements [dispatch.Catalog].
func (e *Engine) Lookup(ctx context.Context, name string, fenced bool) (contract.Tool, error) {
	j, err := e.Find(ctx, name, fenced)
	if err != nil {
		return contract.Tool{}, err
	}
	if j.Withheld != nil {
		return contract.Tool{}, j.Withheld
	}
	if e.host.UnderClient {
		e.questions.Store(j.Contract.Name(), question{why: j.Question, isAstray: e.isAstray(j), suspended: j.Suspended})
	}
	return j.Tool, nil
}

// Peek gives a dispatcher the contract for the record of a call that it has refused by its name.
// It finds only a script, since to find a server's tool could start the server.
func (e *Engine) Peek(ctx context.Context, name string) (contract.Tool, error) {
	if len(e.Sources().Resolve(name).Owners) > 0 {
		return contract.Tool{}, errors.ErrUnsupported
	}
	return e.Lookup(ctx, name, true)
}

// Tools implements [dispatch.Catalog]. What keeps a tool out is logged or, with a proxy in
// front, kept for that to report.
func (e *Engine) Tools(ctx context.Context, fenced bool, wanted func(server string) bool) (tools []contract.Tool) {
	judgements, problems := e.Survey(ctx, fenced, wanted)
	for _, j := range judgements {
		switch {
		case j.Withheld == nil && (!fenced || j.Tool.Contract().TrustedReadOnly()):
			tools = append(tools, j.Tool)
		case j.Withheld != nil && e.relay != nil:
			p := e.host.Problem("", j.Withheld)
			p.Tool = j.Contract.Name()
			problems = append(problems, p)
		}
	}
	if ctx.Err() != nil { // its problems are only that it was cut short
		return tools
	}
	before := e.Losses()
	e.reported.Store(&problems)
	for _, p := range problems {
		if e.relay == nil && !slices.Contains(before, p) { // one that lasts is logged once
			e.host.Logger.WarnContext(ctx, p.Message, "source", p.Source, "hint", p.Hint)
		}
	}
	return tools
}

// Describe returns every tool as a gate sees it, whatever the policy says of it.
func (e *Engine) Describe(ctx context.Context) (tools []gate.Tool) {
	judgements, _ := e.Survey(ctx, false, EveryServer) // a listing reports what could not be read
	for _, j := range judgements {
		tools = append(tools, gate.Describe(j.Tool))
	}
	for _, tool := range e.own {
		tools = append(tools, gate.Describe(tool))
	}
	return tools
}

// EveryServer wants them all.
func EveryServer(string) bool { return true }

// Survey returns every tool by name, withheld ones too, and what could not be read. It leaves
// out the servers that are not wanted and, when fenced, those with no trusted read-only tool.
func (e *Engine) Survey(
	ctx context.Context, fenced bool, wanted func(server string) bool,
) ([]*judge.Judgement, []contract.Problem) {
	src := e.Sources()
	if src.unreadable() {
		return nil, []contract.Problem{e.host.Problem(workspace.File, src.Err)}
	}
	view, err := e.host.Ledger.View()
	if err != nil {
		return nil, []contract.Problem{e.host.Problem("the ledger", err)}
	}
	survey := (*server.Server).Survey
	if e.relay != nil && e.only.Server == "" { // one slow server must not hold up a client's list of the others
		survey = (*server.Server).SurveyPromptly
	}
	served := make([][]*judge.Judgement, len(src.Servers))
	faults := make([][]contract.Problem, len(src.Servers))
	var listing sync.WaitGroup
	for i, s := range src.Servers {
		if wanted(s.Entry.Name) {
			listing.Go(func() { served[i], faults[i] = survey(s, ctx, view, fenced) })
		}
	}
	scripts, scriptProblems := e.surveyScripts(src, view)
	listing.Wait()

	all, conflicts := e.withoutConflicts(append(scripts, slices.Concat(served...)...))
	slices.SortFunc(all, func(a, b *judge.Judgement) int { return strings.Compare(a.Contract.Name(), b.Contract.Name()) })
	problems := slices.Concat(src.problems, scriptProblems, slices.Concat(faults...))
	if src.Err != nil {
		problems = append(problems, e.host.Problem(workspace.File, src.Err))
	}
	return all, append(problems, conflicts...)
}

func (e *Engine) surveyScripts(src *Sources, view *ledger.View) (all []*judge.Judgement, problems []contract.Problem) {
	for _, s := range src.Scripts {
		if err := s.CheckBound(view); err != nil {
			problems = append(problems, e.host.Problem(s.Source, err))
			continue
		}
		if err := idleKey(s); err != nil {
			problems = append(problems, e.host.Problem(s.Source, err))
		}
		j := s.Judge(view)
		if src.Err != nil {
			j = j.Withhold(src.Err, workspace.InitCommand)
		}
		all = append(all, j)
	}
	return all, problems
}

// idleKey returns why a key of a script can't take effect, or nil.
func idleKey(s *script.Script) error {
	if err := s.CheckKeys(); err != nil {
		return err
	}
	if s.Process.Reads != nil && s.Process.Writes == nil && !s.ClaimsReadOnly() {
		return run.Unheld([]string{"reads"}, "a tool that has neither read_only nor writes")
	}
	return nil
}

func (e *Engine) withoutConflicts(all []*judge.Judgement) (kept []*judge.Judgement, problems []contract.Problem) {
	named := map[string][]*judge.Judgement{}
	for _, j := range all {
		for _, name := range judge.Names(j.Contract) {
			named[name] = append(named[name], j)
		}
	}
	taken := func(name string) bool { return len(named[name]) > 1 || e.IsReserved(name) }
	for _, j := range all {
		names := judge.Names(j.Contract)
		if i := slices.IndexFunc(names, taken); i >= 0 {
			problems = append(problems, e.host.Problem(j.Source, conflict(named[names[i]])))
		} else {
			kept = append(kept, j)
		}
	}
	return kept, problems
}
