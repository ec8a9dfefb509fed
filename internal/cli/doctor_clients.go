package cli

import (
	"github.com/toolgrade/toolgrade/internal/clients"
	"github.com/toolgrade/toolgrade/internal/disk"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/workspace"
)

// checkClients notices a server that a client of this workspace reaches past toolgrade.
func (a *app) checkClients() (checks []check) {
	root := workspace.Find(a.dir)
	if _, err := workspace.Load(root); err != nil {
		return nil // there is no workspace, or checkState has said what is wrong with it
	}
	root = disk.Resolve(root)
	for _, c := range clients.UsedIn(root) {
		direct, err := c.Direct(root)
		if err != nil {
			checks = append(checks, check{"client", "warning", hint.Terminal.Line(err)})
		}
		for _, entry := range direct {
			detail := c.Title + " reaches " + entry + " directly, so nothing governs it; see `toolgrade setup`"
			checks = append(checks, check{"client", "warning", detail})
		}
	}
	return checks
}
