package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// Outdated returns a warning for each script and server that is enabled by earlier rules of
// pinning, where adopting it again would enforce more. It runs no tool.
func (e *Engine) Outdated(ctx context.Context) (warnings []contract.Problem) {
	view, err := e.host.Ledger.View()
	if err != nil {
		return nil
	}
	byEarlierRules := func(bases judge.Bases) bool {
		return slices.ContainsFunc(bases, func(b judge.Basis) bool {
			return b.Rank == judge.Counting && b.ByEarlierRules()
		})
	}
	check := func(name, source string, b *judge.Build) {
		if b.Code == nil || b.Code.Unpinned != nil {
			return
		}
		reason := e.host.Store.Stricter(b.Code)
		if reason == "" {
			return
		}
		err := hint.Command(fmt.Errorf("%s was enabled by earlier rules: %s", name, reason),
			"adopting it again would enforce more", "`toolgrade adopt %s` would enforce more", text.Word(name))
		warnings = append(warnings, e.warning(source, err))
	}
	src := e.Sources()
	for _, s := range src.Scripts {
		if bases := s.Bases(view); byEarlierRules(bases) {
			check(s.Contract.Name(), s.Source, s.Subject(bases).Build)
		}
	}
	for _, s := range src.Servers {
		if bases := s.Bases(view); byEarlierRules(bases) {
			check(s.Entry.Name, s.Entry.Source, s.Scan(ctx, bases))
		}
	}
	return warnings
}

// ReadingAll returns a warning for each script and server that reads everything but what is hidden,
// only because an earlier release enabled it with no reads.
func (e *Engine) ReadingAll() (warnings []contract.Problem) {
	view, err := e.host.Ledger.View()
	if err != nil {
		return nil
	}
	check := func(name, source string, bases judge.Bases) {
		readsAll := func(b judge.Basis) bool { return b.Rank == judge.Counting && b.ReadsAll && b.Confined }
		if !slices.ContainsFunc(bases, readsAll) {
			return
		}
		err := fmt.Errorf("%s was enabled with no reads by an earlier release, so it reads all but what is hidden", name)
		err = hint.Command(err, "adopt it again, and enable it, to hold it to the workspace",
			"to hold it to the workspace, run `toolgrade adopt %s`, then `toolgrade enable %[1]s`", text.Word(name))
		warnings = append(warnings, e.warning(source, err))
	}
	src := e.Sources()
	for _, s := range src.Scripts {
		check(s.Contract.Name(), s.Source, s.Bases(view))
	}
	for _, s := range src.Servers {
		check(s.Entry.Name, s.Entry.Source, s.Bases(view))
	}
	return warnings
}

// Unwitnessed returns a warning for each script and server that an earlier release enabled, and that now runs in
// a way which no witness has seen: with a placeholder that no egress entry names, or with untried writers.
func (e *Engine) Unwitnessed() (warnings []contract.Problem) {
	view, err := e.host.Ledger.View()
	if err != nil {
		return nil
	}
	warn := func(name, source string, err error, before string) {
		err = hint.Command(err, before+"adopt it again, and enable it",
			"%srun `toolgrade adopt %s`, then `toolgrade enable %[2]s`", before, text.Word(name))
		warnings = append(warnings, e.warning(source, err))
	}
	isEarlier := func(b judge.Basis) bool { return b.Rank == judge.Counting && b.Former && b.Confined }
	check := func(name, source string, bases judge.Bases, power run.Power, vars *launch.Vars) {
		at := slices.IndexFunc(bases, isEarlier)
		if at < 0 {
			return
		}
		// A variable that is not set here may be set for the client.
		keys := run.Unreplaced(bases[at].Recipe, power, vars.In(os.DevNull).Lenient())
		if len(keys) == 0 {
			return
		}
		const form = "%s was enabled by an earlier release, and now has only a placeholder for %s"
		err := fmt.Errorf(form, name, strings.Join(keys, ", "))
		warn(name, source, err, "if it needs the value itself, set holds = "+tomlfile.List(keys)+"; either way, ")
	}
	src := e.Sources()
	for _, s := range src.Scripts {
		check(s.Contract.Name(), s.Source, s.Bases(view), run.PowerFor(s.Contract, true), e.host.Vars())
	}
	for _, s := range src.Servers {
		bases := s.Bases(view)
		check(s.Entry.Name, s.Entry.Source, bases, run.Confined, s.Entry.Vars(e.host.Root))
		if slices.ContainsFunc(bases, func(b judge.Basis) bool { return isEarlier(b) && !b.IsStateless() }) {
			const form = "%s was enabled by an earlier release, so its reads are Declared after a call of any of its writers"
			warn(s.Entry.Name, s.Entry.Source, fmt.Errorf(form, s.Entry.Name), "")
		}
	}
	return warnings
}

func (e *Engine) warning(source string, err error) contract.Problem {
	p := e.host.Problem(source, err)
	p.Severity = contract.SeverityWarning
	return p
}
