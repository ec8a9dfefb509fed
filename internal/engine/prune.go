package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/toolgrade/toolgrade/foundry/ledger"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/judge/standing"
	"github.com/toolgrade/toolgrade/internal/pin"
	"github.com/toolgrade/toolgrade/internal/run/shell"
)

// Prune removes the copies that no project's enablement or last adoption refers to. With
// all, it also removes such packages, the reports of such witnesses, and the shell's caches.
func (e *Engine) Prune(all bool) (pin.Pruned, error) {
	h := e.host
	pruned, err := h.Store.Prune(all, func() (map[string]bool, error) {
		view, err := h.Ledger.View()
		if err != nil {
			return nil, err
		}
		sums, reports := map[string]bool{}, map[string]bool{}
		for _, adoption := range e.adoptionsInUse(view) {
			reports[h.State.Witness(adoption.Tool.Witness)] = true
			if r, ok := judge.ReadRecord(adoption.Tool); ok && r.Run.Summary != nil {
				for _, sum := range r.Run.Summary.Sums() {
					sums[sum] = true
				}
			}
		}
		if all { // here no adoption is under way, which would have a report and no entry yet
			err = removeAllBut(filepath.Dir(h.State.Witness("")), reports)
		}
		return sums, err
	})
	if all && !pruned.Busy {
		cleared := shell.ClearCaches(h.State)
		pruned.Removed += cleared.Removed
		pruned.Bytes += cleared.Bytes
	}
	return pruned, err
}

// Tidy prunes the copies of code. One that is missed is made again when it is needed, so a failure harms nothing.
func (e *Engine) Tidy(ctx context.Context) {
	if _, err := e.Prune(false); err != nil {
		e.host.Logger.WarnContext(ctx, "old copies of code were not removed", "error", err)
	}
}

func (e *Engine) adoptionsInUse(view *ledger.View) (adoptions []*ledger.Event) {
	for _, project := range append(e.host.Projects(), e.host.Project) {
		for _, name := range view.Names(project) {
			history := standing.HistoryOf(view, project, name)
			if pending := history.Pending(time.Now()); pending != nil {
				adoptions = append(adoptions, pending)
			}
			for _, v := range history.Versions() {
				if v.Witness != nil {
					adoptions = append(adoptions, v.Witness)
				}
			}
		}
	}
	return adoptions
}

func removeAllBut(dir string, keep map[string]bool) (err error) {
	entries, _ := os.ReadDir(dir) // there may be none yet
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !keep[path] {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
