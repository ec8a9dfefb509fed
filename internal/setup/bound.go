package setup

import (
	"context"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/toolname"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// readEnded notes the tools that were revoked, have expired or were returned to Declared. It goes by the
// ledger alone, since a server that can't be listed just now has them all the same.
func (p *Plan) readEnded(ctx context.Context) error {
	// The workspace itself may not open yet, for want of a project's name or a policy.
	if _, err := p.base.At(p.places.OnTrial()).Save(workspace.Code{}, p.policy); err != nil {
		return err
	}
	t, err := p.openTrial(ctx, false)
	if err != nil {
		return err
	}
	defer t.w.Close()
	host := t.engine.Host()
	view, err := host.Ledger.View()
	if err != nil {
		return err
	}
	for _, name := range view.Names(host.Project) {
		history, now := host.History(view, name)
		if status, _ := standing.Of(history, unlisted{}, now); status == standing.Revoked || status == standing.Expired {
			p.ended = append(p.ended, name)
		}
		if d := history.Decision; d != nil && d.Kind == ledger.Declare && !d.ApproverRemoved {
			p.returned = append(p.returned, name)
		}
	}
	return nil
}

// unlisted is a tool of which only the name is known.
type unlisted struct{}

func (unlisted) Matches(ledger.Item) bool { return false }

// isBound reports whether someone has decided about a server's tools: a rule names one, or one has
// ended. If such a server is behind toolgrade it stays there, since to step aside would take that back.
func (p *Plan) isBound(server string) bool {
	for _, name := range p.ended {
		if toolname.Under(server, name) {
			return true
		}
	}
	return p.isInRule(server)
}
