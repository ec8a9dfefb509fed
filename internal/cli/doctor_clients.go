package cli

import (
	"fmt"

	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/setup/wiring"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// checkClients notices wiring that no longer leads here, and names each server that a client reaches directly.
func (a *app) checkClients() (checks []check) {
	places, err := workspace.Locate(workspace.FindOrTop(a.dir), "")
	if err != nil {
		return nil // checkState has said what is wrong
	}
	record, isRecorded, damage := clients.LoadRecord(places)
	if parts, _ := wiring.Parts(places); len(parts) > 0 && !isRecorded && damage == nil { // Check reports an error
		damage = fmt.Errorf("%s is wired, but setup has no record of it, so nothing in it is governed", places.Main)
		damage = hint.Wrap(damage, "run `toolgrade setup` again")
	}
	for _, fault := range append(wiring.Check(places), damage) {
		if fault != nil {
			checks = append(checks, check{"client", "warning", hint.Terminal.Line(fault)})
		}
	}
	for _, c := range record.Wired() {
		entries, err := c.Entries(places, places.Root)
		if err != nil {
			checks = append(checks, check{"client", "warning", hint.Terminal.Line(err)})
		}
		for _, e := range entries {
			if _, isBehind := record.Behind(e); !isBehind {
				detail := c.Title + " reaches " + e.Name + " directly; `toolgrade setup` says why"
				checks = append(checks, check{"client", "ok", detail})
			}
		}
	}
	return checks
}
