package foundry

import (
	"context"

	"github.com/toolgrade/toolgrade/foundry/ledger"
)

// prune removes the copies that no project's last adoption or enablement refers to. A
// copy that is missed is made again when it is needed, so a failure here harms nothing.
func (f *Foundry) prune(ctx context.Context) {
	err := f.store.Prune(func() (map[string]bool, error) {
		view, err := f.ledger.View()
		if err != nil {
			return nil, err
		}
		keep := map[string]bool{}
		for _, project := range f.places.Projects() {
			for _, name := range view.Names(project) {
				h := historyIn(view, project, name)
				for _, e := range []*ledger.Event{h.witness, h.pending} {
					if e == nil {
						continue
					}
					if r, ok := readRecord(e.Tool); ok && r.Run.Code != nil {
						keep[r.Run.Code.Tree] = true
					}
				}
			}
		}
		for _, s := range f.current("").servers {
			if pkg := f.store.Installed(f.project, s.entry.Launch.Command); pkg != nil {
				keep[pkg.Tree] = true
			}
		}
		return keep, nil
	})
	if err != nil {
		f.options.Logger.WarnContext(ctx, "old copies of code were not removed", "error", err)
	}
}
