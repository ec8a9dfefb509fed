package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/source"
)

// planPins adds the definitions that will stay Declared once the plan's reviews are signed, unless they are pinned already.
func (s *setup) planPins(ctx context.Context, p *setupPlan, servers []string) error {
	toBeEnabled := func(c contract.ToolContract) bool {
		return slices.ContainsFunc(p.reviews, func(r foundry.Review) bool {
			return slices.ContainsFunc(r.Tools, func(t foundry.Report) bool { return t.Contract.Name() == c.Name() })
		})
	}
	for _, server := range servers {
		if server == "" { // the scripts
			continue
		}
		d, err := s.w.Foundry().Definitions(ctx, server)
		if err != nil && !errors.Is(err, source.ErrNothingToPin) {
			s.notes = append(s.notes, hint.Terminal.Line(err))
		}
		d.Tools = slices.DeleteFunc(d.Tools, toBeEnabled)
		if !d.Current && len(d.Tools) > 0 {
			p.pins = append(p.pins, d)
		}
	}
	return ctx.Err()
}

// signPins comes after the enablements, which change each pin's digest. So it checks the definitions themselves.
func (s *setup) signPins(ctx context.Context, p *setupPlan, signer ssh.Signer) error {
	for _, shown := range p.pins {
		d, err := s.w.Foundry().Definitions(ctx, shown.Server)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(d.Tools, shown.Tools, contract.ToolContract.Equal) {
			return hint.Wrap(hint.Mark(fmt.Errorf("the tools of %s are not what was reviewed", d.Server), foundry.ErrRefused), "run `toolgrade setup` again")
		}
		if err := s.w.Foundry().Pin(ctx, d.Server, signer, d.Digest); err != nil {
			return err
		}
	}
	return nil
}
