package adopt

import (
	"slices"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/manifest"
)

// A tool shows what it does only with an id that exists, and only a sibling can give one. So the tools that
// take no argument go first, and one that has had no success is witnessed again once there are new values.

// rounds is how often a server's tools are gone through.
const rounds = 3

// witnessAll fills in a sighting for each wanted tool. all are the server's tools.
func (w *serverWitness) witnessAll(
	t *trial, wanted, all []contract.ToolContract, cases map[string][]manifest.Case,
) (err error) {
	var order, later []int
	for i, c := range wanted {
		if needsNoArgument(c) {
			order = append(order, i)
		} else {
			later = append(later, i)
		}
	}
	order = append(order, later...)

	w.sightings = make([]sighting, len(wanted))
	valuesThen := make([]int, len(wanted)) // how many there were when each tool was last witnessed
	for round := range rounds {
		if round == 1 && w.Tool != "" && w.sightings[0].lacksValues() {
			w.askSiblings(t, wanted[0], all)
		}
		for _, i := range order {
			// Each round sends a service more requests, so a tool that has passed gets only one more.
			isDue := w.sightings[i].lacksValues() && (round == 1 || !w.sightings[i].seen.FoundNothing)
			mayNeedAHost := round == 1 && w.sightings[i].hasNewURL(w.values)
			isDue = isDue || mayNeedAHost
			if round > 0 && (!isDue || valuesThen[i] == w.values.Count()) {
				continue
			}
			valuesThen[i] = w.values.Count()
			if w.sightings[i], err = w.witnessTool(t, wanted[i], cases[wanted[i].LocalName()]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s sighting) lacksValues() bool {
	return s.seen.Verdict == witness.NeedsCase || s.seen.FoundNothing
}

// hasNewURL reports whether the tool has passed without a URL that a sibling has returned for it.
func (s sighting) hasNewURL(values *witness.Values) bool {
	return s.isForTheReader() && values.HasNewURL(s.subject.Contract, s.seen.Trials)
}

func needsNoArgument(c contract.ToolContract) bool {
	required, _ := rawjson.Elements(rawjson.Field(c.Spec().Input, "required")) // there may be no such list
	return len(required) == 0
}

// askSiblings gives a tool that is adopted alone the values that it would have among the others. It calls
// only claimed reads, held to reading, and keeps no verdict on them.
func (w *serverWitness) askSiblings(t *trial, tool contract.ToolContract, all []contract.ToolContract) {
	if w.Input != nil || tool.Claims().ReadOnly != contract.Yes {
		return
	}
	for _, c := range all {
		p, err := w.plan(c)
		isHeld := err == nil && p.power == run.Confined
		isClaimed := !slices.Contains(w.likely, c.LocalName()) && w.Server.Entry.Offers(c.LocalName())
		if isHeld && isClaimed && needsNoArgument(c) && c.Name() != tool.Name() {
			_, _ = w.witnessTool(t, c, nil) // a fault of the server's shows in the tool's own witness
		}
	}
}
