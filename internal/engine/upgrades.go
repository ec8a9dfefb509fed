package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/toolgrade/toolgrade/internal/judge"
)

// An Upgrade is a version of a server's package that its command would now run without toolgrade.
type Upgrade struct {
	Server   string
	Package  string
	From, To string // the version that is enabled, and that one
}

func (u Upgrade) String() string {
	return fmt.Sprintf("%s stays on %s %s, which was signed, and %s has appeared", u.Server, u.Package, u.From, u.To)
}

// Upgrades asks the registries, all at once, about each server that is enabled as it now is.
// One that gives no answer has none.
func (e *Engine) Upgrades(ctx context.Context) []Upgrade {
	view, err := e.host.Ledger.View()
	if err != nil {
		return nil
	}
	servers := e.Sources().Servers
	upgrades := make([]Upgrade, len(servers))
	var asking sync.WaitGroup
	for i, s := range servers {
		bases := slices.DeleteFunc(slices.Clone(s.Bases(view)), func(b judge.Basis) bool {
			return b.Rank != judge.Counting || b.Summary.Package == nil
		})
		if len(bases) == 0 {
			continue
		}
		asking.Go(func() {
			if build := s.Scan(ctx, bases); build.Code != nil && bases.Has(build.Sum) {
				signed := build.Code.Package
				upgrades[i] = Upgrade{Server: s.Entry.Name, Package: signed.Name, From: signed.Version, To: build.Code.Newer(ctx)}
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(upgrades, func(u Upgrade) bool { return u.To == "" })
}
