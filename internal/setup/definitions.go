package setup

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/foundry"
	"github.com/toolgrade/toolgrade/internal/hint"
)

// planDefinitions adds those that will stay Declared once the reviews are signed, unless they are signed already.
func (p *Plan) planDefinitions(ctx context.Context) error {
	toBeEnabled := map[string]bool{}
	for _, r := range p.Reviews {
		for _, t := range r.Tools {
			toBeEnabled[t.Contract.Name()] = true
		}
	}
	for _, server := range p.listed() {
		if server == "" { // the scripts
			continue
		}
		d, err := p.w.Foundry().Definitions(ctx, server)
		if err != nil {
			p.note("%s", hint.Terminal.Line(err))
		}
		d.Tools = slices.DeleteFunc(d.Tools, func(c contract.ToolContract) bool { return toBeEnabled[c.Name()] })
		if !d.Current && len(d.Tools) > 0 {
			p.Definitions = append(p.Definitions, d)
		}
	}
	return ctx.Err()
}

// signDefinitions comes after the enablements, which change each digest. So it checks the definitions themselves.
func (p *Plan) signDefinitions(ctx context.Context, approver ssh.Signer) error {
	for _, shown := range p.Definitions {
		d, err := p.w.Foundry().Definitions(ctx, shown.Server)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(d.Tools, shown.Tools, contract.ToolContract.Equal) {
			err := fmt.Errorf("the tools of %s are not what was reviewed", d.Server)
			return hint.Wrap(hint.Mark(err, foundry.ErrRefused), "run `toolgrade setup` again")
		}
		if err := p.w.Foundry().SignDefinitions(ctx, d.Server, approver, d.Digest); err != nil {
			return err
		}
	}
	return nil
}
