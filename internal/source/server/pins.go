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
	"github.com/toolgrade/toolgrade/internal/source"
	"github.com/toolgrade/toolgrade/internal/standing"
)

// pins are the definitions that an approver has signed for a server's Declared tools.
type pins struct {
	last map[string]ledger.Event // by name: the last pin, or a return to Declared that came after it
	seq  int                     // of the server's newest pin that still holds for some tool; 0 if there is none
}

func (s *Server) addPin(p *pins, view *ledger.View, name string) {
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

// of returns what the pins say of a definition, as the server lists it.
func (p pins) of(listed contract.ToolContract) source.Pin {
	e, known := p.last[listed.Name()]
	switch {
	case p.seq == 0 || known && e.Kind == ledger.Declare && e.Seq > p.seq:
		return source.Pin{}
	case !known || e.Kind == ledger.Declare:
		return source.Pin{Broken: true}
	}
	// Were a removed approver's pin to lapse, every definition would be let through.
	return source.Pin{Signed: &e, Listed: listed, Broken: e.ApproverRemoved || e.Tool.Digest != listed.Provenance().Digest()}
}

// A Definition is a Declared tool, as a pin would sign it.
type Definition struct {
	*source.Judgement
	Entry ledger.Item
}

// Definitions lists the server, and returns the tools that a pin is for: all but those
// whose standing rests on an enablement or a revocation, which a pin must not lift.
func (s *Server) Definitions(ctx context.Context, view *ledger.View) ([]Definition, error) {
	if err := s.Admitted(); err != nil {
		return nil, err
	}
	l, err := s.listAll(ctx, s.approvals(view))
	if err != nil {
		return nil, err
	}
	if l.instance == s.inspector { // it was given no secrets, so it may not list what it would
		return nil, errors.New("its code is not what was enabled; adopt it again first")
	}
	var definitions []Definition
	for _, listed := range l.Tools {
		j := l.judge(ctx, view, listed.Name())
		if j == nil || j.Status != standing.Declared && j.Status != standing.Witnessed && !errors.Is(j.Reason, source.ErrUnpinned) {
			continue
		}
		spec, err := listed.Spec().MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("the tool %q: %w", listed.Name(), err)
		}
		record := []byte(s.vars.Redact(string(spec))) // the digest is of the real definition; this is to show a change by
		if rawjson.Check(record) != nil {
			record = rawjson.Object{{Key: "server", Value: rawjson.Quote(s.Entry.Name)}}.JSON()
		}
		definitions = append(definitions, Definition{j, ledger.Item{Name: listed.Name(), Digest: listed.Provenance().Digest(), Record: record}})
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
		if j := l.judge(ctx, view, c.Name()); j != nil && j.Withheld == nil {
			names = append(names, c.Name())
		}
	}
	return names, nil
}
