package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
)

// signedDefinitions are those that an approver has signed for a server's Declared tools.
type signedDefinitions struct {
	last map[string]ledger.Event // by name: the last signature, or a return to Declared that came after it
	seq  int                     // of the server's newest signature that still holds for some tool; 0 if there is none
}

func (s *Server) addDefinition(p *signedDefinitions, view *ledger.View, name string) {
	for e := range view.History(s.host.Project, name, ledger.Definitions, ledger.Declare) {
		if e.Kind == ledger.Declare && e.ApproverRemoved {
			continue
		}
		definition, _ := rawjson.Split(e.Tool.Record)
		if server, _ := definition.Text("server"); e.Kind == ledger.Definitions && server == s.Entry.Name {
			p.seq = max(p.seq, e.Seq)
		}
		p.last[name] = e
		return
	}
}

// of returns what is signed of a definition, as the server lists it.
func (p signedDefinitions) of(listed contract.ToolContract) judge.Definition {
	e, known := p.last[listed.Name()]
	declared := known && e.Kind == ledger.Declare
	switch {
	case p.seq == 0:
		return judge.Definition{}
	case declared && e.Seq > p.seq: // an approver has let this one go since
		return judge.Definition{}
	case !known || declared:
		return judge.Definition{Broken: true}
	}
	// Were a removed approver's signature to lapse, every definition would be let through.
	broken := e.ApproverRemoved || e.Tool.Digest != listed.Provenance().Digest()
	return judge.Definition{Signed: &e, Listed: listed, Broken: broken}
}

// A Definition is a Declared tool, with the entry by which its definition would be signed.
type Definition struct {
	*judge.Judgement
	Entry ledger.Item
}

// isDeclared is false for a standing that rests on an enablement or a revocation, which a
// signed definition must not lift.
func isDeclared(j *judge.Judgement) bool {
	if errors.Is(j.Withheld, judge.ErrDefinitionChanged) {
		return true
	}
	return j.Status == standing.Declared || j.Status == standing.Witnessed
}

// Definitions lists the server, and returns the tools whose definitions can be signed.
func (s *Server) Definitions(ctx context.Context, view *ledger.View) ([]Definition, error) {
	if err := s.Admitted(); err != nil {
		return nil, err
	}
	l, err := s.listAll(ctx, s.approvals(view))
	if err != nil {
		return nil, err
	}
	if l.instance == s.inspector { // it was given no secrets, so it may not list what it would
		if len(s.approvals(view).everSigned) == 0 {
			return nil, errNotShown
		}
		return nil, errors.New("its code is not what was enabled; adopt it again first")
	}
	var definitions []Definition
	for _, listed := range l.Tools {
		j := l.judgement(ctx, view, listed.Name())
		if j == nil || !isDeclared(j) {
			continue
		}
		spec, err := listed.Spec().MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("the tool %q: %w", listed.Name(), err)
		}
		if l.instance == s.browser && s.holdsValue(spec) { // the ordinary instance would not list a placeholder
			return nil, errSourceEdited
		}
		// The digest is of the real definition. The record is only to show a change by.
		record := []byte(s.vars.Redact(string(spec)))
		if rawjson.Check(record) != nil {
			record = rawjson.Object{{Key: "server", Value: rawjson.Quote(s.Entry.Name)}}.JSON()
		}
		entry := ledger.Item{Name: listed.Name(), Digest: listed.Provenance().Digest(), Record: record}
		definitions = append(definitions, Definition{Judgement: j, Entry: entry})
	}
	slices.SortFunc(definitions, func(a, b Definition) int { return strings.Compare(a.Entry.Name, b.Entry.Name) })
	return definitions, nil
}

// Callable returns the names of the tools that are not withheld. It starts nothing with more than Bare power.
func (s *Server) Callable(ctx context.Context, view *ledger.View) (names []string, err error) {
	in := s.inspector
	if s.Entry.URL != "" {
		in = s.ordinary
	}
	l, err := in.list(ctx, need{purpose: toList})
	if err != nil {
		return nil, err
	}
	for _, c := range l.Tools {
		if j := l.judgement(ctx, view, c.Name()); j != nil && j.Withheld == nil {
			names = append(names, c.Name())
		}
	}
	return names, nil
}
