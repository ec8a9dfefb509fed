package adopt

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/toolgrade/toolgrade/contract"
	"github.com/toolgrade/toolgrade/internal/format/rawjson"
	"github.com/toolgrade/toolgrade/internal/format/tomlfile"
	"github.com/toolgrade/toolgrade/internal/hint"
	"github.com/toolgrade/toolgrade/internal/judge"
	"github.com/toolgrade/toolgrade/internal/run"
	"github.com/toolgrade/toolgrade/internal/text"
	"github.com/toolgrade/toolgrade/internal/witness"
	"github.com/toolgrade/toolgrade/internal/workspace"
	"github.com/toolgrade/toolgrade/internal/workspace/launch"
)

// NextStep returns what to do about a witness that did not pass. hosts are those to offer it.
func (o Outcome) NextStep(hosts witness.Wanted) hint.Step {
	file := o.Subject.File
	if o.Subject.Contract.Server() != "" {
		file = workspace.PlaceOf(file)
	}
	step := o.stepFor(file, hosts)
	if o.mayHaveLackedAValue() {
		recipe := o.Subject.Build.Recipe
		power := run.PowerFor(o.Subject.Contract, o.Item.Confined)
		step = withHowToHold(step, file, recipe.Process, run.Unreplaced(recipe, power, o.Subject.Vars.In(os.DevNull)))
	}
	if unread := o.Seen.MayNeed(); len(unread) > 0 {
		return howToAllowReads(judge.Owner(o.Subject.Contract), file, o.Subject.Build.Process, unread, step)
	}
	return step
}

// mayHaveLackedAValue reports whether the tool ran and failed, with no refusal to explain it.
func (o Outcome) mayHaveLackedAValue() bool {
	hasFailed := o.Seen.Verdict == witness.Failed || o.Seen.Verdict == witness.NeedsCase
	return hasFailed && len(o.Seen.Trials) > 0 && !o.Seen.Sealed
}

// withHowToHold adds to a step the line that gives a process the values of some keys, if there are any.
// It comes last, since a tool that fails for another cause must not be given a secret.
func withHowToHold(step hint.Step, file string, p launch.Process, keys []string) hint.Step {
	if len(keys) == 0 {
		return step
	}
	more := fmt.Sprintf("\nit had only a placeholder for %s; if it needs the value itself, "+
		"as to compute with it or because it is no secret, set in %s:\nholds = %s",
		strings.Join(keys, ", "), file, tomlfile.List(slices.Concat(p.Holds, keys)))
	return hint.Step{Host: step.Host + more, Terminal: step.Terminal + more}
}

// stepFor returns the step for the verdict. file is the one that has the tool's keys.
func (o Outcome) stepFor(file string, hosts witness.Wanted) hint.Step {
	c, process, seen := o.Subject.Contract, o.Subject.Build.Process, o.Seen
	readOnly := c.Claims().ReadOnly == contract.Yes
	switch {
	case o.Unclaimed:
		const form = "if it only reads, add %s to read_only in %s, and adopt it again"
		return forAll(fmt.Sprintf(form, rawjson.Quote(c.LocalName()), file))

	case seen.Verdict == witness.Passed:
		return hint.Step{}

	case seen.Sealed && !readOnly:
		const why = "policy would deny it, so its witness could write only in a copy of the workspace, " +
			"and had no network; change the policy or, for a tool with no writes key, "
		return hint.Step{Host: why + "adopt it unconfined", Terminal: why + "add --unconfined"}

	case seen.Sealed && (process.Network || len(process.Egress) > 0):
		const why = "policy would deny it, so its witness had no network; "
		explain := "see why with `toolgrade explain " + text.Word(c.Name()) + "`"
		return hint.Step{Host: why + "change the policy first", Terminal: why + explain}

	case seen.Verdict == witness.NeedsHost || seen.Verdict == witness.NeedsRequest:
		return howToAllowHosts(judge.Owner(c), c.Server(), file, process, hosts)

	case o.ByName && seen.Verdict == witness.Caught:
		return forAll("leave it Declared")

	case o.ByName:
		const form = "if it only reads, add %s to read_only in %s, and adopt it with real values as its input"
		return forAll(fmt.Sprintf(form, rawjson.Quote(c.LocalName()), file))

	case seen.Advice != "":
		return forAll(seen.Advice)

	case seen.Verdict == witness.NeedsCase:
		table := "[[witness]]\n"
		if c.Server() != "" {
			table = fmt.Sprintf("[[servers.%s.witness]]\ntool = %s\n", c.Server(), rawjson.Quote(c.LocalName()))
		}
		input := tomlfile.Inline(witness.Example(c.Spec().Input))
		add := fmt.Sprintf("add a case with real values to %s:\n%sinput = %s", file, table, input)
		return hint.Step{Host: add, Terminal: "pass --input JSON, or " + add}

	case seen.Verdict == witness.Caught && !readOnly:
		return forAll("if it should change that, add it to writes in " + file +
			"; if it works on when that is refused, list it in tolerate")

	case seen.Verdict == witness.Caught && seen.Cause != "":
		return forAll("apply that remedy, or leave it Declared")

	case seen.Verdict == witness.Caught:
		return forAll("leave it Declared; or, if it works on when that write is refused, " +
			"list the path in tolerate in " + file)
	}
	next := "mend the tool or its case"
	if code := o.Subject.Build.Code; code.Tree != nil && !code.InPlace {
		next += "; it ran from a copy of its code, so list in files whatever it loads from beside itself"
	}
	return forAll(next)
}

func forAll(step string) hint.Step { return hint.Step{Host: step, Terminal: step} }
